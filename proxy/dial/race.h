/*
 * Connects to whichever of some addresses answers first: Happy Eyeballs, RFC 8305. It vets nothing.
 */
#pragma once

#include "proxy/context.h"

/* `fd` is the connection to `address`, or -1 with the errno `code`. The race is gone by then. */
typedef void race_done(void *context, int fd, const struct address *address, int code);

/* Takes from 1 to ANSWER_MAX addresses. `done` is called once, and never from inside race_start. */
struct race *race_start(struct event_base *base, const struct address *addresses, size_t count,
                        uint16_t port, race_done *done, void *context);

/* Has a race that has just been started make its first attempt with this socket, which it takes. */
void race_give_socket(struct race *race, int fd);

/*
 * Promises a race that has just been started that bytes will be written at once. They then carry
 * the handshake's last acknowledgement, which saves a packet and wakes the server once.
 */
void race_speak_first(struct race *race);

/* Abandons *race unless it is NULL, and clears it. */
void race_cancel(struct race **race);
