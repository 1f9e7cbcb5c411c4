#include "base/net/head.h"

#include "base/buffer.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 8
};

/* Most names differ in their first letter, which saves the call. */
static bool is_named(const struct field_line *line, const char *name)
{
    return (line->name[0] | ' ') == (name[0] | ' ') && strcasecmp(line->name, name) == 0;
}

void fields_take(struct fields *fields, struct field_line line)
{
    if (fields->count == fields->capacity) {
        fields->capacity = 2 * fields->capacity + FIRST_CAPACITY;
        fields->items = xresize(fields->items, fields->capacity, sizeof *fields->items);
    }
    fields->items[fields->count++] = line;
}

void fields_add(struct fields *fields, const char *name, const char *value)
{
    fields_take(fields, (struct field_line){xstrdup(name), xstrdup(value)});
}

const char *fields_get(const struct fields *fields, const char *name)
{
    for (size_t i = 0; i < fields->count; i++)
        if (is_named(&fields->items[i], name))
            return fields->items[i].value;
    return NULL;
}

size_t fields_count(const struct fields *fields, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < fields->count; i++)
        count += is_named(&fields->items[i], name);
    return count;
}

void fields_remove(struct fields *fields, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++) {
        struct field_line line = fields->items[i];
        if (!is_named(&line, name)) {
            fields->items[kept++] = line;
        } else {
            memory_forget(line.name);
            memory_forget(line.value);
        }
    }
    fields->count = kept;
}

void fields_set(struct fields *fields, const char *name, const char *value)
{
    fields_remove(fields, name);
    fields_add(fields, name, value);
}

void fields_free(struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        memory_forget(fields->items[i].name);
        memory_forget(fields->items[i].value);
    }
    free(fields->items);
    *fields = (struct fields){0};
}

static bool list_has(const char *list, const char *item)
{
    while (*(list += strspn(list, ",; \t"))) {
        size_t length = strcspn(list, ",; \t");
        if (length == strlen(item) && strncasecmp(list, item, length) == 0)
            return true;
        list += length;
    }
    return false;
}

char *fields_join(const struct fields *fields, const char *name)
{
    AUTO_BUFFER struct buffer value = {0};
    const char *separator = NULL;
    for (size_t i = 0; i < fields->count; i++) {
        if (!is_named(&fields->items[i], name))
            continue;
        buffer_add_text(&value, separator ? separator : "");
        buffer_add_text(&value, fields->items[i].value);
        separator = strcasecmp(name, "cookie") == 0 ? "; " : ", ";
    }
    return separator ? xstrdup(buffer_text(&value)) : NULL;
}

bool fields_list(const struct fields *fields, const char *name, const char *item)
{
    for (size_t i = 0; i < fields->count; i++)
        if (is_named(&fields->items[i], name) && list_has(fields->items[i].value, item))
            return true;
    return false;
}

/* RFC 9110, section 7.6.1. Our own `Connection: close` would name a field called Close. */
void fields_remove_hop_by_hop(struct fields *fields)
{
    static const char *const names[] = {
        "close",      "connection",       "content-length",      "host", "http2-settings",
        "keep-alive", "proxy-connection", "proxy-authorization", "te",   "transfer-encoding",
        "upgrade"};
    bool takes_trailers = fields_list(fields, "te", "trailers");
    for (size_t i = fields->count; fields_get(fields, "connection") && i-- > 0;) {
        if (i >= fields->count || is_named(&fields->items[i], "connection") ||
            !fields_list(fields, "connection", fields->items[i].name))
            continue;
        AUTO_FREE char *name = xstrdup(fields->items[i].name);
        fields_remove(fields, name);
    }
    for (size_t i = 0; i < COUNT(names); i++)
        fields_remove(fields, names[i]);
    if (takes_trailers)
        fields_add(fields, "TE", "trailers");
}

bool http_is_token(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        uint8_t c = (uint8_t)text[i];
        bool usual = ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '-';
        if (!usual && (c <= ' ' || c >= 0x7f || strchr("\"(),/:;<=>?@[\\]{}", c)))
            return false;
    }
    return length > 0;
}

bool http_is_value(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (((uint8_t)text[i] < ' ' && text[i] != '\t') || text[i] == 0x7f)
            return false;
    return true;
}

size_t fields_size(const struct fields *fields)
{
    size_t size = 0;
    for (size_t i = 0; i < fields->count; i++)
        size += strlen(fields->items[i].name) + strlen(fields->items[i].value) + strlen(": \r\n");
    return size;
}

size_t request_size(const struct head *request)
{
    return strlen(request->method) + strlen(request->path) + strlen(request->host) +
           strlen("  HTTP/1.1\r\nHost: \r\n\r\n") + fields_size(&request->fields) +
           (request->streamed || request->has_length ? strlen("Transfer-Encoding: chunked\r\n")
                                                     : 0);
}

bool response_is_bodiless(const struct head *request, const struct head *response)
{
    return strcmp(request->method, "HEAD") == 0 || response->status < 200 ||
           response->status == 204 || response->status == 304;
}

bool request_is_repeatable(const struct head *request)
{
    static const char *const idempotent[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE", NULL};
    return !head_has_body(request) && text_listed(request->method, idempotent);
}

bool head_has_body(const struct head *head)
{
    return head->streamed || head->length > 0;
}

struct head head_copy(const struct head *head)
{
    struct head copy = *head;
    char **const texts[] = {&copy.method, &copy.path, &copy.authority, &copy.host, &copy.phrase};
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = *texts[i] ? xstrdup(*texts[i]) : NULL;
    copy.fields = (struct fields){0};
    for (size_t i = 0; i < head->fields.count; i++)
        fields_add(&copy.fields, head->fields.items[i].name, head->fields.items[i].value);
    return copy;
}

void head_free(struct head *head)
{
    memory_forget(head->method);
    memory_forget(head->path);
    memory_forget(head->authority);
    memory_forget(head->host);
    memory_forget(head->phrase);
    fields_free(&head->fields);
    *head = (struct head){0};
}
