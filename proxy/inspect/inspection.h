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

    char *path;  /* by which the rule was chosen, and with no secret in it */
    bool routed; /* another path or method could have met a sibling, or `deny` */
    struct locked locked;
    char *url; /* the record's */
    struct redactor redactor;
    struct margins margins;
    bool is_gzipped;                  /* so the response needs inspection_passes_gzipped */
    uint64_t margin;                  /* that a Range was given */
    const struct body_filter *filter; /* that the request's body has to pass; or NULL */
    enum body_coding {
        CODING_NONE,
        CODING_GZIP,
        CODING_OTHER
    } coding;                          /* of that body */
    struct strings refs, values;       /* the record's */
    struct buffer document;            /* the start of a response that the proxy learns from */
    bool buys_token;                   /* its path is in the credential's `issues` */
    const struct operation *operation; /* of a protocol; or NULL for a plain request */
    void *state;                       /* the operation's own */
};

enum filter_step {
    FILTER_REFUSE,     /* as inspection_refuse_body has it */
    FILTER_HOLD,       /* it needs more of the body, so this is no answer at its end */
    FILTER_SEND,       /* what is held goes to the server, and any rest follows unread */
    FILTER_SUBREQUEST, /* what is held is a body of the proxy's own, to be sent first */
};

enum {
    FILTER_HELD_MAX = 32 << 20
};

/*
 * Judges a request's body before any of the request is sent. It is given the start of the body
 * each time that grows, up to FILTER_HELD_MAX, and may rewrite it once it has `ended`. After a
 * subrequest it is called again, with the whole answer in `held`.
 */
struct body_filter {
    enum filter_step (*step)(struct inspection *inspection, struct buffer *held, bool ended);
    bool needs_all;

    /* May be NULL. Writes a refusal in the protocol's own words, or gives false. The client gets it
     * once it has sent its whole body. */
    bool (*answer)(const struct inspection *inspection, struct head *head, struct buffer *body);
};

/* Puts the rule that decides the request in the record, in place of its connection's. */
enum reason inspection_choose_rule(struct inspection *inspection, const struct head *request);

/* Checks a request, and rewrites it to what may be sent. */
enum reason inspection_request(struct inspection *inspection, struct head *request);
void inspection_request_trailers(const struct inspection *inspection, const struct head *request,
                                 struct fields *trailers);

/* Adds the rule's credential. This comes last, so that nothing else ever sees the secret. */
void inspection_sign(const struct inspection *inspection, struct head *request,
                     const struct buffer *body);

/* These remove the secret from a response, and remember what the server issued in it. */
enum reason inspection_response(struct inspection *inspection, const struct head *request,
                                struct head *response);
void inspection_response_data(struct inspection *inspection, const struct head *request,
                              struct buffer *data);
void inspection_response_end(struct inspection *inspection, const struct head *request,
                             struct buffer *body, struct fields *trailers);

/* Whether a whole compressed body, as inspection_response_data left it, is free of the secret. */
bool inspection_passes_gzipped(const struct inspection *inspection, const struct buffer *body);

/* In place of the end, if the server did not finish its response. */
void inspection_response_cut(const struct inspection *inspection);

void inspection_free(struct inspection *inspection);

/* For the files of this folder: gives `reason`, and puts `detail` in the record. */
enum reason inspection_refuse(const struct inspection *inspection, enum reason reason,
                              const char *detail);

/* The same for a body filter. It sets the record's reason too. */
enum filter_step inspection_refuse_body(const struct inspection *inspection, enum reason reason,
                                        const char *detail);

/* Also for those: undoes the coding of a whole body. */
MUST_CHECK bool inspection_decode_body(const struct inspection *inspection, struct buffer *body);

/* Also for those: the URL that a reference on the page at `path` leads to, on the heap; or NULL. */
char *inspection_resolve(const struct inspection *inspection, const char *path,
                         const char *reference);

/* Also for those: the rest of the request is a plain one. */
void inspection_end_operation(struct inspection *inspection);
