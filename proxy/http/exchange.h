/*
 * One request and its response, between a client's connection and an origin's. Neither side knows
 * what the other speaks: each calls the functions below to put things in, reads the other's half
 * directly, and stops reading its socket while the half that it fills is full.
 *
 * The client's side owns the exchange. These functions only wake the other side, never call it.
 */
#pragma once

#include "base/net/head.h"
#include "proxy/flow/flow.h"
#include "proxy/inspect/inspection.h"

struct half {
    struct head head;
    bool has_head;
    struct buffer body;
    struct buffer piece; /* of the body, on its way in. It is kept so that its memory is reused. */
    struct fields trailers;
    bool ended;
};

/* What one side of HTTP/2 keeps for a stream. */
struct http2_stream {
    int32_t id;
    struct fields fields; /* of the head or trailers that are arriving */
    size_t field_bytes;
    size_t unacknowledged; /* received, and not yet given back to the sender's window */
    bool waiting;          /* nghttp2 asked for data, and there was none */
};

struct window {
    size_t granted; /* beyond HTTP2_WINDOW, and so a share of the proxy's `windows_size` */
    size_t passed;  /* to the client, of late */
    int64_t since;
};

struct exchange {
    struct flow *flow;
    struct record record; /* its target, its rule, and in the end any refusal */
    struct half request, response;
    struct head interim; /* a 1xx response for the client's side to take, if status is set */
    bool answered;       /* the client's side has begun to send the response */
    bool broken;         /* the response cannot be completed, and the client must notice */
    bool abrupt;         /* only the close ended the response, and that had no close_notify */
    bool client_ended;   /* the client will send nothing more on its connection */
    bool delivered;      /* the whole request has been written to the server */
    bool written;        /* some of it may have been */
    unsigned interims;
    struct traffic traffic;           /* of its bodies, once it has been forwarded */
    struct ticket grant, end;         /* its two lines of the log */
    const struct body_filter *filter; /* until it has let the request go */
    bool answer_waits;                /* its refusal is logged, and is sent at the body's end */
    struct buffer held;               /* for the filter */
    size_t held_size;                 /* its share of the proxy's `held_size` */
    bool withheld;                    /* the response is being held, to be searched whole */
    struct buffer replay;
    bool cannot_replay;
    unsigned refusals;            /* by servers that did nothing with it */
    bool retried, waited;         /* each at most once: on a new connection, and for a handshake */
    struct inspection inspection; /* used if the rule is inspected */
    struct channel *upgraded;     /* the server's connection, after a 101 */
    struct exchange *subrequest;  /* a request of the proxy's own, for which this one waits */

    struct origin *origin;      /* NULL before one is chosen, and after it is done */
    struct http2_stream stream; /* on that origin */
    struct window window;       /* of that stream */
    TAILQ_ENTRY(exchange) link;
    LIST_ENTRY(exchange) all; /* of the proxy */
};

/* Takes the contents of `request`. */
struct exchange *exchange_new(struct flow *flow, struct head *request);
void exchange_free(struct exchange **exchange);

/* For the client's side. exchange_start checks the request, then forwards or refuses it. If
 * that leaves the flow awaiting admission, it is to be called again. */
void exchange_start(struct exchange *exchange);
void exchange_request_data(struct exchange *exchange, struct buffer *data);
void exchange_request_end(struct exchange *exchange);
void exchange_wake_origin(const struct exchange *exchange);

/* For the client's side, before it writes: whoever has a whole response finds its end in the log.
 */
void exchange_commit_end(const struct exchange *exchange);

/* Counts, logs and sends a request that has been allowed. The origin commits its grant. */
void exchange_forward(struct exchange *exchange);

/* For the origin's side. exchange_response_head takes the contents of `head`, and if it gives a
 * refusal, the origin ends the exchange with that. */
enum reason exchange_response_head(struct exchange *exchange, struct head *head);
void exchange_response_data(struct exchange *exchange, struct buffer *data);
void exchange_response_end(struct exchange *exchange);
void exchange_wake_client(const struct exchange *exchange);

/* Logs a refusal, leaves the origin, and answers with it. `detail` may be NULL. */
void exchange_refuse(struct exchange *exchange, enum reason reason, const char *detail);

/* The same, for a refusal that is in the log already. */
void exchange_answer(struct exchange *exchange, const struct record *refusal);

bool exchange_client_speaks_http2(const struct exchange *exchange);

static inline bool exchange_is_logged(const struct exchange *exchange)
{
    return !exchange->grant.waiting && !exchange->grant.lost;
}

static inline bool half_is_full(const struct half *half)
{
    return half->body.length >= CHANNEL_WINDOW;
}

/*
 * Sets the record's reason, and on the proxy port its target and rule too. An allowed request is
 * left with the `host` to send on. False if it has to wait, as for admission_decide.
 */
MUST_CHECK bool authority_check(struct flow *flow, struct head *request, struct record *record);

/* Under --audit: gives whether the record's refusal is waived, and then makes the record say so. */
bool exchange_waive(struct exchange *exchange, enum reason reason);

/* Whether it is the workload's request for its own denials, which is then answered. */
bool exchange_tell_denials(struct exchange *exchange);

/* The response that the proxy gives in a server's place. It names the reason and the fix. */
void refusal_build(const struct record *record, struct head *head, struct buffer *body);

/* Takes a refusal's fields out of what a server sent, since clients act on them as the proxy's. */
void refusal_remove_fields(struct fields *fields);
