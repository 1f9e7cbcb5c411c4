/*
 * The head of an HTTP request or response, apart from any wire format. Whatever decides where a
 * message goes or where it ends is a member of its own, and never among the fields.
 */
#pragma once

#include "base/base.h"

enum {
    HEAD_MAX = 64 << 10,
    FIELDS_MAX = 256
};

struct field_line {
    char *name, *value;
};

struct fields {
    struct field_line *items;
    size_t count, capacity;
};

struct head {
    char *method;
    char *path;      /* with the query; NULL for CONNECT */
    char *authority; /* of CONNECT or an absolute URL; or NULL */
    char *host;      /* the Host field; or NULL */
    bool https;      /* the URL's scheme */

    int status;
    char *phrase;

    struct fields fields;
    bool has_length; /* Content-Length was given */
    uint64_t length;
    bool streamed;  /* a body of unknown length follows */
    bool to_close;  /* and only the connection's close ends it */
    bool old;       /* HTTP/1.0 */
    bool last;      /* the connection ends after this message */
    bool websocket; /* it asks for that upgrade, or grants it */
};

/* Names match in any case. */
void fields_add(struct fields *fields, const char *name, const char *value);
void fields_take(struct fields *fields, struct field_line line); /* whose texts are on the heap */
const char *fields_get(const struct fields *fields, const char *name);
size_t fields_count(const struct fields *fields, const char *name);
void fields_set(struct fields *fields, const char *name, const char *value);
void fields_remove(struct fields *fields, const char *name);
void fields_free(struct fields *fields);

/* All the fields of this name as one value, on the heap; or NULL. RFC 9110, section 5.3. */
char *fields_join(const struct fields *fields, const char *name);

/* Whether any field of this name has `item` in its comma-separated list. */
bool fields_list(const struct fields *fields, const char *name, const char *item);

/* Removes the fields that concern only one connection, or that the head holds as members. */
void fields_remove_hop_by_hop(struct fields *fields);

/* RFC 9110, sections 5.6.2 and 5.5. */
bool http_is_token(const char *text, size_t length);
bool http_is_value(const char *text, size_t length);

/* The bytes that the fields, or a whole request head, take in HTTP/1.1. */
size_t fields_size(const struct fields *fields);
size_t request_size(const struct head *request);

/* Whether a response has no body, whatever its fields say: RFC 9110, section 6.4.1. */
bool response_is_bodiless(const struct head *request, const struct head *response);

/* Whether it is idempotent, as in RFC 9110, section 9.2.2, and has no body to keep. */
bool request_is_repeatable(const struct head *request);

bool head_has_body(const struct head *head);
struct head head_copy(const struct head *head);
void head_free(struct head *head);
