/*
 * One TCP connection that never blocks, with a buffer in each direction.
 *
 * The owner is called when something may have changed, does what it can, and calls channel_wake if
 * it stopped for any reason other than the socket. Back-pressure is simply not calling
 * channel_fill: a channel stops watching for what its owner leaves unused. While it does watch, the
 * loop reports whatever is left in the socket, so no read is made only to learn that it is empty.
 */
#pragma once

#include "base/buffer.h"
#include "base/net/address.h"
#include "proxy/io/batch.h"

#include <event2/event.h>
#include <event2/event_struct.h>

/* How much one direction of one connection or request may hold in memory. */
enum {
    CHANNEL_WINDOW = 64 << 10
};

struct channel {
    struct event event;
    SSL *tls; /* if set, the buffers hold what is inside TLS */
    struct event
        *cooling; /* while TLS is in use, and its memory is kept for the next use; or NULL */
    void (*ready)(void *owner);
    void *owner;
    struct buffer in, out;
    struct batch batch; /* the start of `out`, if that is encrypted already */
    int fd;
    struct address peer; /* what was vetted, if a dial made it */
    bool dialled;
    bool readable, writable;
    bool ended;          /* nothing more will arrive... */
    bool reset;          /* ...and that is because of an error */
    bool ended_abruptly; /* ...or the peer closed without TLS's close_notify */
    bool shuts_abruptly; /* channel_shut is to do the same */
    bool unwritable;     /* a write failed, and what was in `out` is lost */
    bool shut;           /* our end of stream has been sent */
    bool woken;
    bool used; /* TLS was, since `cooling` was last set */
};

/* Takes the descriptor. */
struct channel *channel_new(struct event_base *base, int fd, void (*ready)(void *), void *owner);

/* Closes the connection, and clears *channel. NULL is allowed. */
void channel_free(struct channel **channel);

/* Makes the close a reset, so that the peer cannot take a cut-off stream for a whole one. */
void channel_arm_reset(const struct channel *channel);

/* Has the owner called again, after other connections have had their turn. */
void channel_wake(struct channel *channel);

/* Leaves the channel with no owner, while it passes from one to the next. */
void channel_park(struct channel *channel);

/* Takes `tls`. What is in `in` becomes the start of the handshake. */
void channel_start_tls(struct channel *channel, SSL *tls);

/* True once the handshake is complete. If it has failed, the channel has ended. */
bool channel_handshake(struct channel *channel);

/* Reads while `in` holds fewer than `limit` bytes. True if bytes or the end arrived. */
bool channel_fill(struct channel *channel, size_t limit);

/* Writes what it can of `out`. True if `out` shrank. */
bool channel_flush(struct channel *channel);

/* Sends the end of stream, once `out` is empty. */
void channel_shut(struct channel *channel);

/* Account for the result of a read or write that was made directly on `fd`. */
void channel_note_read(struct channel *channel, ssize_t result, size_t wanted);
void channel_note_write(struct channel *channel, ssize_t result);

/* Whether the peer has acknowledged every byte written, or never will. */
bool channel_is_settled(const struct channel *channel);

/* Gives back the memory of empty buffers. With TLS, that happens by itself after a quiet moment. */
void channel_trim(struct channel *channel);
