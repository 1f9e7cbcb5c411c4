#include "proxy/channel.h"

#include "proxy/context.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    FIRST_READ = 4096
};

static void on_event(int fd, short what, void *context)
{
    struct channel *channel = context;
    (void)fd;
    channel->readable |= (what & EV_READ) != 0;
    channel->writable |= (what & EV_WRITE) != 0;
    if (channel->ready)
        channel->ready(channel->owner);
}

struct channel *channel_new(struct event_base *base, int fd, void (*ready)(void *), void *owner)
{
    struct channel *channel = xalloc(sizeof *channel);
    *channel = (struct channel){
        .fd = fd, .ready = ready, .owner = owner, .readable = true, .writable = true};
    channel->event = watch_new(base, fd, EV_READ | EV_WRITE | EV_ET, on_event, channel);
    return channel;
}

void channel_free(struct channel **channel)
{
    if (!*channel)
        return;
    event_free((*channel)->event);
    close((*channel)->fd);
    buffer_free(&(*channel)->in);
    buffer_free(&(*channel)->out);
    free(*channel);
    *channel = NULL;
}

void channel_arm_reset(const struct channel *channel)
{
    struct linger now = {.l_onoff = 1};
    setsockopt(channel->fd, SOL_SOCKET, SO_LINGER, &now, sizeof now);
}

void channel_wake(const struct channel *channel)
{
    event_active(channel->event, EV_TIMEOUT, 0);
}

void channel_park(struct channel *channel)
{
    channel->ready = NULL;
    channel->owner = NULL;
}

void channel_note_read(struct channel *channel, ssize_t result)
{
    if (result < 0 && errno == EAGAIN) {
        channel->readable = false;
    } else if (result <= 0) {
        channel->ended = true;
        channel->reset = result < 0;
    }
}

void channel_note_write(struct channel *channel, ssize_t result)
{
    if (result < 0 && errno == EAGAIN)
        channel->writable = false;
    else if (result < 0)
        channel->unwritable = true;
}

bool channel_fill(struct channel *channel, size_t limit)
{
    bool progress = false;
    struct buffer *in = &channel->in;
    while (channel->readable && !channel->ended && in->length < limit) {
        size_t wanted =
            size_min(limit - in->length,
                     in->capacity > FIRST_READ || in->length ? CHANNEL_WINDOW : FIRST_READ);
        ssize_t count = recv(channel->fd, buffer_reserve(in, wanted), wanted, 0);
        channel_note_read(channel, count);
        in->length += count > 0 ? (size_t)count : 0;
        progress |= count > 0 || channel->ended;
    }
    return progress;
}

bool channel_flush(struct channel *channel)
{
    struct buffer *out = &channel->out;
    size_t before = out->length;
    while (out->length && channel->writable && !channel->unwritable) {
        ssize_t count = send(channel->fd, out->data, out->length, MSG_NOSIGNAL);
        channel_note_write(channel, count);
        buffer_drop(out, count > 0 ? (size_t)count : 0);
    }
    if (channel->unwritable)
        buffer_free(out);
    return out->length < before;
}

void channel_shut(struct channel *channel)
{
    if (channel->shut || channel->out.length)
        return;
    shutdown(channel->fd, SHUT_WR);
    channel->shut = true;
}

bool channel_is_settled(const struct channel *channel)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    int queued = 0;
    if (getsockopt(channel->fd, IPPROTO_TCP, TCP_INFO, &info, &size) < 0 ||
        info.tcpi_state == TCP_CLOSE || ioctl(channel->fd, SIOCOUTQ, &queued) < 0)
        return true;
    /* The end of stream counts as one byte in the queue. */
    return channel->out.length == 0 && queued <= (channel->shut ? 1 : 0);
}

void channel_trim(struct channel *channel)
{
    if (channel->in.length == 0)
        buffer_free(&channel->in);
    if (channel->out.length == 0)
        buffer_free(&channel->out);
}
