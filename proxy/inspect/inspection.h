/*
 * What `read` and `write` do to one request and its response. This works on parsed messages, and
 * knows nothing of connections.
 */
#pragma once

#include "audit/record.h"
#include "proxy/credential/range.h"
#include "proxy/credential/redact.h"
#include "proxy/inspect/lock/locked.h"
#include "proxy/state/issued.h"

struct inspection {
    struct record *record; /* the target and the rule; it takes the detail of a refusal */
    const struct policy *policy;
    struct issued *issued;
    bool secure;                   /* by TLS on both sides */
    struct credential *credential; /* the rule's, borrowed; or NULL */
    struct fetches *fetches;

    struct locked locked;
    char *url; /* the record's */
    struct redactor redactor;
    struct margins margins;
    bool gzipped;                      /* the request's body */
    const struct operation *operation; /* of a protocol; or NULL for a plain request */
    void *state;                       /* the operation's own */
};

enum filter_step {
    FILTER_REFUSE,     /* the record has the detail */
    FILTER_HOLD,       /* it needs more of the body, so this is no answer at its end */
    FILTER_SEND,       /* what is held goes to the server, and any rest follows unread */
    FILTER_SUBREQUEST, /* what is held is a body of the proxy's own, to be sent first */
};

enum {
    FILTER_HELD_MAX = 8 << 20
};

/*
 * Judges a request's body before any of the request is sent. It is given the start of the body
 * each time that grows, up to FILTER_HELD_MAX, and may rewrite it once it has `ended`. After a
 * subrequest it is called again, with the whole answer in `held`.
 */
struct body_filter {
    enum filter_step (*step)(struct inspection *inspection, struct buffer *held, bool ended);
    enum reason refusal;
    const char *long_answer; /* the detail, if a subrequest's answers do not fit */
};

/* Checks a request, and rewrites it to what may be sent. */
enum reason inspection_request(struct inspection *inspection, struct head *request);
void inspection_request_trailers(const struct inspection *inspection, const struct head *request,
                                 struct fields *trailers);

/* What an allowed request's body has to pass, or NULL. */
const struct body_filter *inspection_filter(const struct inspection *inspection);

/* Adds the rule's credential. This comes last, so that nothing else ever sees the secret. */
void inspection_sign(const struct inspection *inspection, struct head *request);

/* These remove the secret from a response, and remember what the server issued in it. */
enum reason inspection_response(struct inspection *inspection, const struct head *request,
                                struct head *response);
void inspection_response_data(struct inspection *inspection, const struct head *request,
                              struct buffer *data);
void inspection_response_end(struct inspection *inspection, const struct head *request,
                             struct buffer *body, struct fields *trailers);

/* In place of the end, if the server did not finish its response. */
void inspection_response_cut(const struct inspection *inspection);

void inspection_free(struct inspection *inspection);

/* For the files of this folder: gives `reason`, and puts `detail` in the record. */
enum reason inspection_refuse(const struct inspection *inspection, enum reason reason,
                              const char *detail);

/* Also for those: the URL that a reference on the page at `path` leads to, on the heap; or NULL. */
char *inspection_resolve(const struct inspection *inspection, const char *path,
                         const char *reference);

/* Also for those: the rest of the request is a plain one. */
void inspection_end_operation(struct inspection *inspection);
