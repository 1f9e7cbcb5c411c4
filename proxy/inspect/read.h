/*
 * `access: read`. A request is rebuilt from nothing, so that only these come from the workload: a
 * bounded path, the numbers of a Range, and a choice among known values.
 */
#pragma once

#include "proxy/inspect/inspection.h"

enum reason read_request(struct inspection *inspection, struct head *request);

/* Remembers the links, validators and cookies in a response. */
void read_learn(struct inspection *inspection, const struct head *response);

/* Remembers one link. Gives its host, and its path on the heap; or NULL if it may not be sent. */
char *read_learn_url(struct inspection *inspection, const char *reference, struct target *host);

/* Whether it holds only cookies that this host handed out. Clients return those unasked. */
bool read_is_issued_cookie(const struct inspection *inspection, const struct field_line *line);

/* Replaces the request's fields. */
void read_rebuild_fields(struct inspection *inspection, struct head *request);

/* Whether the rule lists each key of a query, and its value. If not, the record says which. */
bool query_is_listed(const struct inspection *inspection, const char *query);

/* Whether it is the key in which the credential puts its secret, whatever value it came with. */
bool query_key_is_ours(const struct rule *rule, const char *key);

/* The part of read_request that judges the path and query. It may replace the path. */
enum reason read_check_url(struct inspection *inspection, struct head *request);

/* A path and query as a server issued them for this host, or NULL. */
const char *read_find_issued(const struct inspection *inspection, const char *path);

/* Holds a known spelling, which takes the place of the client's, to the rule's `paths` too. */
enum reason read_check_spelling(const struct inspection *inspection, const char *path);

/* Adds Accept and Accept-Encoding to `out`, with the known values that `given` accepts. */
void accept_rebuild(const struct fields *given, struct fields *out);

/* The same for a lock, with only the one that it prefers. */
void accept_rebuild_coarsely(const struct fields *given, struct fields *out);

/* Whether `sent` asks for the media type that `given` prefers, and prefers it as well. */
bool accept_is_kept(const struct fields *given, const struct fields *sent);
