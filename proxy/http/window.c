#include "proxy/http/window.h"

#include "netpolicy/limits.h"

enum {
    NEAR_MS = 4,
    NEAR_GRANT = 1 << 20,
    FIRST_SHARES = 32 /* a new stream takes no more than one such part of what is left */
};

static size_t left_in_store(const struct exchange *exchange)
{
    return ((size_t)LIMIT_WINDOWS_MIB << 20) - exchange->flow->proxy->windows_size;
}

static void widen(nghttp2_session *session, struct exchange *exchange, size_t more)
{
    exchange->flow->proxy->windows_size += more;
    exchange->window = (struct window){exchange->window.granted + more, .since = clock_ms()};
    nghttp2_session_set_local_window_size(session, 0, exchange->stream.id,
                                          (int32_t)(HTTP2_WINDOW + exchange->window.granted));
}

/* On a connection that is up to speed, a download that outgrows this waits a round trip. */
void window_open(nghttp2_session *session, struct exchange *exchange, int64_t round_trip_ms)
{
    window_release(exchange);
    size_t share = left_in_store(exchange) / FIRST_SHARES;
    widen(session, exchange, round_trip_ms > NEAR_MS ? share : size_min(share, NEAR_GRANT));
}

/* If half of the window passes within two round trips, the server may have had to wait for it. */
void window_advance(nghttp2_session *session, struct exchange *exchange, int64_t round_trip_ms)
{
    struct window *window = &exchange->window;
    size_t size = HTTP2_WINDOW + window->granted, most = (size_t)LIMIT_WINDOW_MIB << 20;
    if (window->passed == 0)
        window->since = clock_ms();
    window->passed += http2_open_window(session, &exchange->stream, &exchange->response);
    if (window->passed < size / 2)
        return;
    window->passed = 0;
    if (clock_ms() - window->since < 2 * round_trip_ms && size < most)
        widen(session, exchange,
              size_min(size_min(size, most - size), left_in_store(exchange) / 2));
}

void window_release(struct exchange *exchange)
{
    exchange->flow->proxy->windows_size -= exchange->window.granted;
    exchange->window = (struct window){0};
}
