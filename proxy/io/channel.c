#include "proxy/io/channel.h"

#include "base/os/events.h"
#include "base/text.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    FIRST_READ = 4096,
    TLS_RECORD = SSL3_RT_MAX_PLAIN_LENGTH,
    WARM_MS = 100
};

static void on_event(int fd, short what, void *context);

static void watch(struct channel *channel, int more, int less)
{
    struct event *event = &channel->event;
    short before = event_get_events(event), after = (short)((before | more) & ~less);
    if (after == before)
        return;
    event_del(event);
    event_assign(event, event_get_base(event), channel->fd, after, on_event, channel);
    REQUIRE(event_add(event, NULL) == 0);
    if (channel->woken)
        event_active(event, 0, 0);
}

static void free_empty_buffers(struct channel *channel)
{
    if (channel->in.length == 0)
        buffer_free(&channel->in);
    if (channel->out.length == 0)
        buffer_free(&channel->out);
}

static void cool(int fd, short what, void *context)
{
    struct channel *channel = context;
    (void)fd, (void)what;
    if (channel->used) {
        channel->used = false;
        timer_set(channel->cooling, WARM_MS);
        return;
    }
    watch_free(&channel->cooling);
    free_empty_buffers(channel);
    /* Before 3.0.14, OpenSSL would free a record that is partly read: CVE-2024-4741. */
    if (!SSL_has_pending(channel->tls) && text_equal(SSL_rstate_string(channel->tls), "RH"))
        SSL_free_buffers(channel->tls);
}

static void on_event(int fd, short what, void *context)
{
    struct channel *channel = context;
    int unused = EV_WRITE | (channel->readable || channel->ended ? EV_READ : 0);
    (void)fd;
    channel->woken = false;
    watch(channel, 0, what & unused);
    /* TLS may need to write in order to read, and the reverse. */
    channel->readable |= (what & (channel->tls ? EV_READ | EV_WRITE : EV_READ)) != 0;
    channel->writable |= (what & (channel->tls ? EV_READ | EV_WRITE : EV_WRITE)) != 0;
    if (channel->ready)
        channel->ready(channel->owner);
}

struct channel *channel_new(struct event_base *base, int fd, void (*ready)(void *), void *owner)
{
    struct channel *channel = xalloc(sizeof *channel);
    *channel = (struct channel){.fd = fd, .ready = ready, .owner = owner, .writable = true};
    event_assign(&channel->event, base, fd, EV_READ | EV_PERSIST, on_event, channel);
    REQUIRE(event_add(&channel->event, NULL) == 0);
    return channel;
}

void channel_free(struct channel **channel)
{
    if (!*channel)
        return;
    event_del(&(*channel)->event);
    watch_free(&(*channel)->cooling);
    SSL_free((*channel)->tls);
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

void channel_wake(struct channel *channel)
{
    if (!channel->woken)
        event_active(&channel->event, 0, 0);
    channel->woken = true;
}

void channel_park(struct channel *channel)
{
    channel->ready = NULL;
    channel->owner = NULL;
}

void channel_note_read(struct channel *channel, ssize_t result, size_t wanted)
{
    if (result < 0 ? errno == EAGAIN : result > 0 && (size_t)result < wanted) {
        channel->readable = false;
        if (result < 0 && channel->tls && SSL_want_write(channel->tls))
            watch(channel, EV_WRITE, EV_READ);
        else
            watch(channel, EV_READ, 0);
    } else if (result <= 0) {
        channel->ended = true;
        channel->reset = result < 0;
    }
}

void channel_note_write(struct channel *channel, ssize_t result)
{
    if (result < 0 && errno == EAGAIN) {
        channel->writable = false;
        bool must_read = channel->tls && !channel->batch.open && SSL_want_read(channel->tls);
        watch(channel, must_read ? EV_READ : EV_WRITE, 0);
    } else if (result < 0) {
        channel->unwritable = true;
    }
}

void channel_start_tls(struct channel *channel, SSL *tls)
{
    struct buffer *in = &channel->in;
    REQUIRE(SSL_set_fd(tls, channel->fd));
    if (in->length) {
        BIO *first = BIO_new(BIO_f_buffer()), *socket = BIO_new_socket(channel->fd, BIO_NOCLOSE);
        REQUIRE(first && socket && BIO_set_buffer_read_data(first, in->data, (long)in->length) > 0);
        SSL_set0_rbio(tls, BIO_push(first, socket));
        buffer_free(in);
    }
    channel->tls = tls;
    channel->readable = channel->writable = true;
    channel->ended = false;
    channel_wake(channel);
}

static void begin_tls_call(struct channel *channel)
{
    /* Looking costs far less than clearing, and there is seldom anything to clear. */
    if (ERR_peek_error())
        ERR_clear_error();
    channel->used = channel->cooling != NULL;
    if (!channel->cooling) {
        channel->cooling = timer_new(event_get_base(&channel->event), cool, channel);
        timer_set(channel->cooling, WARM_MS);
    }
}

/* Whether OpenSSL has bytes of which the socket knows nothing. Drops the first ones' holder. */
static bool tls_holds_input(SSL *tls)
{
    BIO *first = SSL_get_rbio(tls), *socket = BIO_next(first);
    if (socket) {
        if (BIO_pending(first))
            return true;
        BIO_set_next(first, NULL);
        SSL_set0_rbio(tls, socket);
    }
    return SSL_has_pending(tls);
}

/* Makes the result of an OpenSSL call look like that of a system call. */
static ssize_t from_tls(const struct channel *channel, int result)
{
    if (result > 0)
        return result;
    int code = SSL_get_error(channel->tls, result);
    errno = code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE ? EAGAIN : EPROTO;
    return code == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

bool channel_handshake(struct channel *channel)
{
    begin_tls_call(channel);
    ssize_t result = from_tls(channel, SSL_do_handshake(channel->tls));
    channel_note_read(channel, result, 0);
    channel->readable |= result > 0;
    return result > 0;
}

static ssize_t receive(struct channel *channel, void *bytes, size_t size)
{
    if (!channel->tls) {
        ssize_t count = recv(channel->fd, bytes, size, 0);
        channel_note_read(channel, count, size);
        return count;
    }
    begin_tls_call(channel);
    ssize_t count = from_tls(channel, SSL_read(channel->tls, bytes, (int)size));
    /* After a close_notify, OpenSSL does not read on to the socket's end. */
    channel->ended_abruptly = count == 0 && BIO_eof(SSL_get_rbio(channel->tls));
    channel_note_read(channel, count, count > 0 && tls_holds_input(channel->tls) ? 0 : size);
    return count;
}

static ssize_t transmit(struct channel *channel, const void *bytes, size_t size)
{
    if (!channel->tls)
        return send(channel->fd, bytes, size, MSG_NOSIGNAL);
    begin_tls_call(channel);
    if (!channel->batch.open && size > TLS_RECORD)
        batch_fill(&channel->batch, channel->tls, bytes, size);
    ssize_t count = channel->batch.open ? batch_send(&channel->batch, channel->tls) : 0;
    if (count == 0)
        count = from_tls(channel, SSL_write(channel->tls, bytes, (int)size_min(size, INT_MAX)));
    return count ? count : -1;
}

bool channel_fill(struct channel *channel, size_t limit)
{
    bool progress = false;
    struct buffer *in = &channel->in;
    while (channel->readable && !channel->ended && in->length < limit) {
        bool small = in->capacity <= FIRST_READ && in->length < FIRST_READ;
        size_t step = channel->tls ? TLS_RECORD : small ? FIRST_READ - in->length : CHANNEL_WINDOW;
        size_t wanted = size_min(limit - in->length, step);
        ssize_t count = receive(channel, buffer_reserve(in, wanted), wanted);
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
        ssize_t count = transmit(channel, out->data, out->length);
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
    bool failed = channel->reset || channel->unwritable;
    if (channel->tls && !failed && !channel->shuts_abruptly) {
        begin_tls_call(channel);
        if (SSL_shutdown(channel->tls) < 0 && SSL_want_write(channel->tls)) {
            watch(channel, EV_WRITE, 0);
            return;
        }
    }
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
    if (!channel->cooling)
        free_empty_buffers(channel);
}
