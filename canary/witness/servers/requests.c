#include "canary/witness/servers/requests.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static const struct dialect {
    bool strict;      /* it passes over a length or a coding that is not well formed */
    bool length_wins; /* over chunks; and of two lengths it takes the last */
} dialects[REQUEST_DIALECTS] = {{0}, {.length_wins = true}, {.strict = true}};

static void trim(const char **text, size_t *length)
{
    while (*length && isspace((uint8_t)(*text)[*length - 1]))
        --*length;
    for (; *length && isspace((uint8_t) * *text); --*length)
        ++*text;
}

/* A line ends at a carriage return or a line feed, together or alone. */
bool head_next_field(const char *head, struct head_field *field)
{
    const char *line = field->value ? field->value : head;
    for (;;) {
        line += strcspn(line, "\r\n");
        line += strspn(line, "\r\n");
        size_t length = strcspn(line, "\r\n");
        const char *colon = memchr(line, ':', length);
        if (length == 0)
            return false;
        if (!colon)
            continue;
        size_t before = (size_t)(colon - line);
        *field = (struct head_field){line, colon + 1, before, .value_length = length - before - 1};
        trim(&field->name, &field->name_length);
        trim(&field->value, &field->value_length);
        field->well_formed = field->name_length == before && line[-1] == '\n';
        return true;
    }
}

bool head_field_is(const struct head_field *field, const char *name)
{
    return field->name_length == strlen(name) &&
           strncasecmp(field->name, name, field->name_length) == 0;
}

static bool value_holds(const struct head_field *field, const char *part)
{
    for (size_t at = 0, length = strlen(part); at + length <= field->value_length; at++)
        if (strncasecmp(field->value + at, part, length) == 0)
            return true;
    return false;
}

bool head_has(const char *head, const char *name, const char *part_of_value)
{
    for (struct head_field field = {0}; head_next_field(head, &field);)
        if (head_field_is(&field, name) && value_holds(&field, part_of_value))
            return true;
    return false;
}

/* RFC 9112, section 6.3. */
static bool last_coding_is_chunked(const struct head_field *field)
{
    const char *comma = memrchr(field->value, ',', field->value_length);
    struct head_field last = {.name = comma ? comma + 1 : field->value};
    last.name_length = (size_t)(field->value + field->value_length - last.name);
    trim(&last.name, &last.name_length);
    return head_field_is(&last, "chunked");
}

static bool is_chunked(const char *head, const struct dialect *dialect)
{
    if (!dialect->strict)
        return head_has(head, "transfer-encoding", "chunked");
    bool chunked = false;
    for (struct head_field field = {0}; head_next_field(head, &field);)
        if (field.well_formed && head_field_is(&field, "transfer-encoding"))
            chunked = last_coding_is_chunked(&field);
    return chunked;
}

static bool find_length(const char *head, const struct dialect *dialect, uint64_t *length)
{
    bool found = false;
    for (struct head_field field = {0}; head_next_field(head, &field);) {
        if (!head_field_is(&field, "content-length") || (found && !dialect->length_wins))
            continue;
        if (dialect->strict && !(field.well_formed && isdigit((uint8_t)*field.value)))
            continue;
        *length = field.value_length ? strtoull(field.value, NULL, 10) : 0;
        found = true;
    }
    return found;
}

static void end_request(struct requests *requests, struct request_parser *parser)
{
    if (parser == requests->parsers && requests->on_request)
        requests->stopped = !requests->on_request(requests->context, buffer_text(&parser->head));
    buffer_drop(&parser->head, parser->head.length);
    parser->state = AT_HEAD;
}

static void end_head(struct requests *requests, struct request_parser *parser)
{
    const struct dialect *dialect = &dialects[parser - requests->parsers];
    const char *head = buffer_text(&parser->head);
    requests->on_head(requests->context, head);
    parser->left = 0;
    bool has_length = find_length(head, dialect, &parser->left);
    if (is_chunked(head, dialect) && !(has_length && dialect->length_wins))
        parser->state = AT_CHUNK_SIZE;
    else if (parser->left)
        parser->state = AT_BODY;
    else
        end_request(requests, parser);
}

static void take_line(struct requests *requests, struct request_parser *parser)
{
    const char *line = buffer_text(&parser->line);
    bool empty = line[strspn(line, "\r\n")] == '\0';
    if (parser->state == AT_CHUNK_SIZE) {
        parser->left = strtoull(line, NULL, 16);
        parser->state = parser->left ? AT_CHUNK : AT_TRAILER;
    } else if (parser->state == AT_CHUNK_END) {
        parser->state = AT_CHUNK_SIZE;
    } else if (!empty) {
        if (parser->head.length + parser->line.length <= REQUEST_HEAD_MAX)
            buffer_add_text(&parser->head, line);
    } else if (parser->state == AT_TRAILER) {
        requests->on_head(requests->context, buffer_text(&parser->head));
        end_request(requests, parser);
    } else if (parser->head.length) {
        end_head(requests, parser);
    }
    buffer_drop(&parser->line, parser->line.length);
}

/* A NUL becomes a space, so that a head is a string. */
static size_t feed_line(struct requests *requests, struct request_parser *parser,
                        const uint8_t *bytes, size_t size)
{
    const uint8_t *end = memchr(bytes, '\n', size);
    size_t taken = end ? (size_t)(end - bytes) + 1 : size;
    size_t kept = size_min(taken, REQUEST_HEAD_MAX - parser->line.length);
    uint8_t *room = buffer_reserve(&parser->line, kept);
    for (size_t i = 0; i < kept; i++)
        room[i] = bytes[i] ? bytes[i] : ' ';
    parser->line.length += kept;
    if (end)
        take_line(requests, parser);
    return taken;
}

static size_t feed_body(struct requests *requests, struct request_parser *parser, size_t size)
{
    size_t taken = size_min(size, parser->left);
    parser->left -= taken;
    if (parser->left == 0 && parser->state == AT_CHUNK)
        parser->state = AT_CHUNK_END;
    else if (parser->left == 0)
        end_request(requests, parser);
    return taken;
}

static size_t feed(struct requests *requests, struct request_parser *parser, const uint8_t *bytes,
                   size_t size)
{
    return parser->state == AT_BODY || parser->state == AT_CHUNK
               ? feed_body(requests, parser, size)
               : feed_line(requests, parser, bytes, size);
}

size_t requests_feed(struct requests *requests, const uint8_t *bytes, size_t size)
{
    size_t taken = 0;
    while (taken < size && !requests->stopped)
        taken += feed(requests, requests->parsers, bytes + taken, size - taken);
    for (size_t i = 1; i < REQUEST_DIALECTS; i++)
        for (size_t at = 0; at < taken;)
            at += feed(requests, &requests->parsers[i], bytes + at, taken - at);
    return taken;
}

void requests_free(struct requests *requests)
{
    for (size_t i = 0; i < REQUEST_DIALECTS; i++) {
        buffer_free(&requests->parsers[i].head);
        buffer_free(&requests->parsers[i].line);
        requests->parsers[i].state = AT_HEAD;
    }
    requests->stopped = false;
}
