/*
 * A minter is a process that keeps a proxy's secrets current. There is one for each command in a
 * policy's credentials, and one for all their files.
 *
 *     egress --forks--> minter --CONTROL_SECRET--> proxy
 *                         '----failures to revoke--> the proxy's parent
 *
 * It stays in the caller's network, has a session of its own, and reads nothing from the proxy. The
 * proxy alone holds the other end of its socket. So however the execution ends, that socket closes,
 * and the minter revokes what it has minted.
 */
#pragma once

#include "control/bodies.h"
#include "egress/sandbox/settings.h"

/* Returns once each command has given its first secret. Fills SLOT_SECRETS and SLOT_REVOKERS. */
MUST_CHECK bool minters_start(struct settings *settings, struct control_message *prepare,
                              struct error *error);

/* The rest is for the files of this folder. */
struct minter {
    const struct settings *settings;
    const struct credential_source *source; /* NULL for the one of the files */
    const char *folder;                     /* that of the command which forked it */
    int proxy, parent;
    int starter; /* which takes the outcome of the first mint */
};

void minter_serve_command(struct minter *minter);
void minter_serve_files(struct minter *minter);

void minter_send(const struct minter *minter, struct secret_update update);

/* Whether to go on, after a wait that `other` may cut short. `other` may be -1. */
bool minter_rest(const struct minter *minter, int other, int milliseconds);

/* Until the proxy has let go, or the minter is told to end. */
void minter_await_end(const struct minter *minter);
