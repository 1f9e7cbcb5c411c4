/*
 * The window of a stream from a server. It grows while the path is what limits the stream, out of a
 * store that the whole sandbox shares, so a slow reader still holds its server back.
 */
#pragma once

#include "proxy/http/http2.h"

/* For a stream whose head has just been sent. */
void window_open(nghttp2_session *session, struct exchange *exchange, int64_t round_trip_ms);

/* Gives the server credit for what the client has taken. */
void window_advance(nghttp2_session *session, struct exchange *exchange, int64_t round_trip_ms);

/* Once the response's bytes are gone. */
void window_release(struct exchange *exchange);
