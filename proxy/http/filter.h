/*
 * Runs a request's body_filter. Nothing of the request is sent while the filter holds its body. A
 * subrequest is an exchange too, and is logged and counted.
 */
#pragma once

#include "proxy/http/exchange.h"

/* `expects`: the client waits for a 100, which no server will send while the body is held. */
void filter_start(struct exchange *exchange, bool expects);

bool filter_is_holding(const struct exchange *exchange);

/* Takes the next part of the body, or with NULL its end. */
void filter_add(struct exchange *exchange, struct buffer *data);

/* For the client's side, at each step: moves on a wait for a subrequest or a whole response. */
void filter_advance(struct exchange *exchange);

/* Puts the refusal that is the exchange's response in the words of its filter's protocol. */
void filter_word_refusal(struct exchange *exchange);

/* Gives back the exchange's share of what may be held, once its body has gone or is not needed. */
void filter_release(struct exchange *exchange);
