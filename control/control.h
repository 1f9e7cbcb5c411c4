/*
 * The one format of the messages between a command, a keeper and a proxy.
 *
 *     command --requests--> keeper --requests--> proxy
 *                                  <--requests--  for what a confined process cannot open
 *
 * A message is one datagram: the release that sent it, its kind, and a body, with descriptors in
 * numbered slots. bodies.h has the bodies and the slots. Secrets cross in a file, which the keeper
 * passes on unread.
 */
#pragma once

#include "base/error.h"
#include "control/wire.h"

enum control_kind {
    /* The answers to a request. A keeper also greets each command with one of them. */
    CONTROL_FAILED,
    CONTROL_DONE,

    /* The first that a proxy gets. */
    CONTROL_START,
    CONTROL_EXPLAIN,

    /* The steps of a change. egress/sandbox/phase.c says which may follow which. */
    CONTROL_RELOAD,       /* begins one within the execution */
    CONTROL_BIND,         /* begins a new execution */
    CONTROL_HAS_LISTENER, /* fails if the proxy has none for this port */
    CONTROL_ADD_LISTENER,
    CONTROL_PREPARE, /* brings a policy. The answer's body is the CA's certificate, if there is one
                      */
    CONTROL_APPLY,
    CONTROL_FINISH,   /* the command has done all that it had to */
    CONTROL_ABANDON,  /* it has changed nothing, and will not */
    CONTROL_APPROVER, /* brings a socket for questions. Its body is the text of who answers */
    CONTROL_CLOSE,    /* it has failed in the middle, as hanging up also says */

    /* From the proxy. These have no body, so nothing that a workload wrote can travel in them. */
    CONTROL_GET_SOCKET,       /* in the gateway, for a connection into the sandbox */
    CONTROL_GET_INNER_SOCKET, /* in the sandbox itself, for one to its loopback */
    CONTROL_GET_HOST_FILES,   /* those are answered in their own kind, since the proxy does not wait
                               */
    CONTROL_GET_LOG, /* the file that has the log's name now. Each log has its own socket */

    CONTROL_SECRET, /* from a minter to the proxy, which never answers */

    /* Between the proxy and an approver. */
    CONTROL_QUESTION,
    CONTROL_ANSWER,

    /* The last that a proxy or a keeper sends. */
    CONTROL_STOPPED,
    CONTROL_TAKEN_DOWN, /* by another command */
    CONTROL_KINDS
};

enum {
    CONTROL_FDS = 8,
    CONTROL_BODY_MAX = 192 << 10, /* a socket's usual buffer has room for it */
    CONTROL_PROXY_MS = 10000,     /* how long a proxy may take to answer */
    CONTROL_KEEPER_MS = CONTROL_PROXY_MS + 2000
};

struct control_message {
    enum control_kind kind;
    struct buffer body;
    int fds[CONTROL_FDS]; /* -1 in an empty slot */
    bool owns_fds;        /* as one that was received does */
};

#define AUTO_MESSAGE __attribute__((cleanup(control_free)))
struct control_message control_message(enum control_kind kind);
void control_free(struct control_message *message);

/* On false, errno is the cause. control_notify sends a message that has only its kind. */
bool control_send(int socket, const struct control_message *message);
bool control_notify(int socket, enum control_kind kind);

/*
 * Replaces `message`. On false errno is EPIPE if the other side has gone, and EPROTO if it sent
 * something else. If this process has no room for every descriptor, all the slots are empty.
 */
MUST_CHECK bool control_receive(int socket, struct control_message *message);

/* Whether the next message is of this kind, or there will be none. It does not wait. */
bool control_ends_with(int socket, enum control_kind kind);

/* Answers with `failure` unless that is NULL, and otherwise with `reply`, which may be NULL too. */
void control_answer(int socket, const struct error *failure, const struct control_message *reply);

/*
 * Waits for an answer from `who`, and puts it in `reply` unless that is NULL. The error's code is
 * ETIMEDOUT if none came in time, and ENOTCONN if it is of another release.
 */
MUST_CHECK bool control_await(int socket, const char *who, int milliseconds,
                              struct control_message *reply, struct error *error);
