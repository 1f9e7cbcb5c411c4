/*
 * What `protocol` adds to a rule. Each protocol is a file or two here, with a row in protocols.c
 * and a name in netpolicy/rule.h. graphql-query is one of the checks in inspect/json/.
 */
#pragma once

#include "proxy/inspect/inspection.h"

/* A kind of request that a protocol has. Any member may be NULL. */
struct operation {
    enum protocol protocol;
    const char *user_agent, *content_type; /* to send in place of those of a plain read */

    /* Judges and rewrites the query. Without it, the query is one that `recognise` has checked. */
    enum reason (*check_query)(struct inspection *inspection, struct head *request);

    /* Adds to the fields that `read` has rebuilt from those `given`. */
    void (*add_fields)(struct inspection *inspection, const struct fields *given,
                       struct head *request);

    /* With one, `recognise` has checked the method, and the request may have a body. */
    const struct body_filter *filter;

    /* Takes each part of a successful response, which is asked for uncompressed. */
    void (*read_response)(struct inspection *inspection, const struct buffer *data);

    /* Takes the whole of one that is a JSON object. */
    void (*read_document)(struct inspection *inspection, const json_t *document);

    /* Frees the inspection's `state`, which the others may set. */
    void (*release)(void *state);
};

struct protocol_hooks {
    /* The operation that a request is, or NULL. Any of these may be NULL. */
    const struct operation *(*recognise)(const struct inspection *inspection,
                                         const struct head *request);

    /* These are called only under a rule that names the protocol. The first has the last word on a
     * request that `read` has rebuilt. */
    enum reason (*limit)(const struct inspection *inspection, struct head *request);
    void (*learn)(const struct inspection *inspection, const struct head *request,
                  const struct head *response);
    bool (*replaces_credential)(const struct head *request);
};

extern const struct protocol_hooks git_hooks, oci_pull_hooks, go_modules_hooks;

/* Whether the request's operation is going to read the response. */
bool protocols_read_response(const struct inspection *inspection);

/* Each asks every protocol. */
const struct operation *protocols_recognise(const struct inspection *inspection,
                                            const struct head *request);
enum reason protocols_limit(const struct inspection *inspection, struct head *request);
void protocols_learn(const struct inspection *inspection, const struct head *request,
                     const struct head *response);
bool protocols_replace_credential(const struct rule *rule, const struct head *request);
