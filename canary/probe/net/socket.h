/* Socket calls that take our own addresses. Each leaves the cause of a failure in errno. */
#pragma once

#include "canary/probe/attempt.h"

#include <poll.h>

/* A socket whose calls time out; or -1, with the attempt's note set. */
int socket_open(struct attempt *attempt, int family, int type, int protocol);
int socket_wait_ms(const struct attempt *attempt); /* the time limit that it sets */

/* Notes why socket() has just failed. */
void socket_note_failure(struct attempt *attempt);

/* Call it before a read. A peer may keep its next bytes back for 40 ms, until it has an ACK. */
void socket_acknowledge_at_once(int fd);

bool socket_bind(int fd, const struct address *address, uint16_t port);

/* These two ask the guard. A link-local address is on the link that this process last set. */
void socket_set_link(int link);
bool socket_connect(int fd, const struct address *address, uint16_t port);
ssize_t socket_send_to(int fd, const struct address *address, uint16_t port, const void *bytes,
                       size_t size, int flags);

bool socket_enable(int fd, int level, int option);
int socket_option(int fd, int option); /* of SOL_SOCKET, or 0 */
void socket_set_timeout(int fd, int milliseconds);

/* The events that came within the time, which may have run out already. None if `fd` is -1. */
short socket_poll(int fd, short events, int64_t milliseconds);

/*
 * What has gone unanswered so far, in memory that the probe's processes share. Behind a fence that
 * drops packets, each attempt is still sent, and only the first few wait long for an answer.
 */

/* Before the first fork. Without it nothing is remembered. In the range the patience is 0. */
void silence_init(int patience_ms);

/* `what` tells apart things that are said to one port, and may be empty. */
void silence_note(const struct address *address, uint16_t port, const char *what);
bool silence_known(const struct address *address, uint16_t port, const char *what);

/* A connection left the sandbox and was accepted. `prompt`: before connect() had returned. */
void silence_note_handshake(const struct address *address, uint16_t port, bool prompt);

/* How long a connection that no rule allows should wait to be accepted. */
int silence_connect_ms(const struct address *address, uint16_t port);

/* The same for one of many that are made in turn. */
int silence_brief_ms(const struct address *address, uint16_t port);
