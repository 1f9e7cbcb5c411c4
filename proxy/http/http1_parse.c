/*
 * Reads HTTP/1.1: RFC 9112. In a request, anything that two parsers could read differently is
 * malformed. A response is read as laxly as curl reads it. That is safe because nothing read here
 * is forwarded as it came: http1_write.c writes it afresh.
 */
#include "proxy/http/http1.h"

#include "base/text.h"

#include <string.h>

enum {
    CHUNK_LINE_MAX = 1024
};

struct span {
    const char *text;
    size_t length;
};

static enum parse read_line(struct reader *in, bool strict, struct span *line)
{
    const uint8_t *end = in->left ? memchr(in->at, '\n', in->left) : NULL;
    if (!end)
        return PARSE_NEED_MORE;
    *line = (struct span){(const char *)in->at, (size_t)(end - in->at)};
    reader_take(in, line->length + 1);
    bool has_return = line->length && line->text[line->length - 1] == '\r';
    line->length -= has_return;
    bool is_sound = strict ? has_return && http_is_value(line->text, line->length)
                           : !memchr(line->text, '\0', line->length);
    return is_sound ? PARSE_DONE : PARSE_MALFORMED;
}

/* Splits off what comes before the first `separator`, or everything if there is none. */
static struct span cut(struct span *rest, char separator)
{
    const char *at = memchr(rest->text, separator, rest->length);
    struct span first = {rest->text, at ? (size_t)(at - rest->text) : rest->length};
    size_t taken = first.length + (at != NULL);
    *rest = (struct span){rest->text + taken, rest->length - taken};
    return first;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool is_blank_or_control(char c)
{
    return (uint8_t)c <= ' ' || c == 0x7f;
}

/* With a space for each control character, and none at either end. */
static char *copy_value(struct span span)
{
    while (span.length && is_blank_or_control(span.text[span.length - 1]))
        span.length--;
    for (; span.length && is_blank_or_control(*span.text); span.text++)
        span.length--;
    char *copy = xstrndup(span.text, span.length);
    for (char *at = copy; *at; at++)
        if (is_blank_or_control(*at) && *at != '\t')
            *at = ' ';
    return copy;
}

/* Section 5.2. */
static void unfold(struct field_line *field, struct span line)
{
    AUTO_FREE char *more = copy_value(line);
    if (*more)
        text_replace(&field->value,
                     xformat("%s%s%s", field->value, *field->value ? " " : "", more));
}

/* Section 5. A server's field with a name that cannot be written is left out. */
static enum parse read_fields(struct reader *in, bool strict, struct fields *fields)
{
    struct span line;
    enum parse result;
    bool was_kept = false;
    for (size_t count = 0; (result = read_line(in, strict, &line)) == PARSE_DONE && line.length;) {
        if (count++ == FIELDS_MAX)
            return PARSE_TOO_LARGE;
        if (!strict && is_blank(line.text[0])) {
            if (was_kept)
                unfold(&fields->items[fields->count - 1], line);
            continue;
        }
        size_t whole = line.length;
        struct span name = cut(&line, ':');
        if (name.length == whole)
            return PARSE_MALFORMED;
        while (!strict && name.length && is_blank(name.text[name.length - 1]))
            name.length--;
        was_kept = http_is_token(name.text, name.length);
        if (was_kept)
            fields_take(fields,
                        (struct field_line){xstrndup(name.text, name.length), copy_value(line)});
        else if (strict)
            return PARSE_MALFORMED;
    }
    return result;
}

static bool read_version(struct span text, struct head *head)
{
    head->old = text.length == 8 && memcmp(text.text, "HTTP/1.0", 8) == 0;
    return head->old || (text.length == 8 && memcmp(text.text, "HTTP/1.1", 8) == 0);
}

/* Section 3.2. */
static bool read_target(struct span span, struct head *head)
{
    AUTO_FREE char *text = xstrndup(span.text, span.length);
    head->https = strncasecmp(text, "https://", 8) == 0;
    if (strchr(text, '\t'))
        return false;
    if (text_equal(head->method, "CONNECT")) {
        head->authority = xstrdup(text);
    } else if (text[0] == '/' || (text_equal(text, "*") && text_equal(head->method, "OPTIONS"))) {
        head->path = xstrdup(text);
    } else if (head->https || strncasecmp(text, "http://", 7) == 0) {
        const char *start = text + (head->https ? 8 : 7), *rest = start + strcspn(start, "/?");
        head->authority = xstrndup(start, (size_t)(rest - start));
        head->path = xformat("%s%s", *rest == '/' ? "" : "/", rest);
    }
    return head->path || head->authority;
}

static bool read_request_line(struct span line, struct head *head)
{
    struct span method = cut(&line, ' '), target = cut(&line, ' ');
    head->method = xstrndup(method.text, method.length);
    return http_is_token(method.text, method.length) && read_version(line, head) &&
           read_target(target, head);
}

static bool read_status_line(struct span line, struct head *head)
{
    struct span version = cut(&line, ' '), code = cut(&line, ' ');
    uint64_t status;
    if (!read_version(version, head) || code.length != 3 ||
        !text_number(code.text, code.length, 999, &status) || status < 100)
        return false;
    head->status = (int)status;
    head->phrase = copy_value(line);
    return true;
}

/* The one item that all the fields of this name repeat, if any. False if they have several. */
static bool find_sole_item(const struct fields *fields, const char *name, char **sole)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (strcasecmp(fields->items[i].name, name) != 0)
            continue;
        AUTO_FREE char *items = xstrdup(fields->items[i].value);
        for (char *rest = items, *item; (item = strsep(&rest, ", \t"));) {
            if (!*item || strcasecmp(item, "identity") == 0)
                continue;
            if (*sole && strcasecmp(*sole, item) != 0)
                return false;
            text_replace(sole, xstrdup(item));
        }
    }
    return true;
}

/* Gives a response the one framing that section 6.3 finds in it. */
static bool mend_framing(struct head *head)
{
    struct fields *fields = &head->fields;
    size_t count =
        fields_count(fields, "content-length") + fields_count(fields, "transfer-encoding");
    const char *given = fields_get(fields, "content-length");
    if (count == 0 || (count == 1 && given && !strchr(given, ',')))
        return true;
    AUTO_FREE char *length = NULL;
    AUTO_FREE char *coding = NULL;
    if (!find_sole_item(fields, "transfer-encoding", &coding) ||
        (!coding && !find_sole_item(fields, "content-length", &length)))
        return false;
    /* Whatever follows such a response is not trusted to be the next one. */
    head->last = coding && (given || head->old);
    fields_remove(fields, "content-length");
    fields_remove(fields, "transfer-encoding");
    if (coding || length)
        fields_add(fields, coding ? "transfer-encoding" : "content-length",
                   coding ? coding : length);
    return true;
}

/* Sections 6.1 to 6.3 and 9.3. */
static bool read_framing(struct head *head)
{
    struct fields *fields = &head->fields;
    if (!head->method && !mend_framing(head))
        return false;
    const char *length = fields_get(fields, "content-length");
    const char *coding = fields_get(fields, "transfer-encoding");
    const char *host = fields_get(fields, "host");
    if (fields_count(fields, "content-length") + fields_count(fields, "transfer-encoding") > 1 ||
        (length && !text_number(length, strlen(length), INT64_MAX, &head->length)) ||
        (coding && ((head->old && head->method) || strcasecmp(coding, "chunked") != 0)))
        return false;
    if (head->method && (fields_count(fields, "host") > 1 || (!host && !head->old && head->path)))
        return false;
    head->host = host && head->method ? xstrdup(host) : NULL;
    head->has_length = length != NULL;
    head->streamed = coding != NULL;
    head->last |= fields_list(fields, "connection", "close") ||
                  (head->old && !fields_list(fields, "connection", "keep-alive"));
    /* Other upgrades, h2c above all, would carry further requests that nobody checks. */
    const char *upgrade = fields_get(fields, "upgrade");
    head->websocket = !head->old && upgrade && strcasecmp(upgrade, "websocket") == 0 &&
                      fields_list(fields, "connection", "upgrade");
    fields_remove_hop_by_hop(fields);
    return true;
}

static enum parse read_head(struct reader *in, bool request, struct head *head)
{
    struct span line;
    enum parse result = read_line(in, request, &line);
    if (result == PARSE_DONE && line.length == 0) /* section 2.2 */
        result = read_line(in, request, &line);
    /* Another protocol may never send a line feed, so look at its first byte. */
    if (result == PARSE_NEED_MORE && in->left && in->at[0] != '\r' &&
        !http_is_token((const char *)in->at, 1))
        return PARSE_MALFORMED;
    if (result != PARSE_DONE)
        return result;
    if (!(request ? read_request_line(line, head) : read_status_line(line, head)))
        return PARSE_MALFORMED;
    result = read_fields(in, request, &head->fields);
    return result == PARSE_DONE && !read_framing(head) ? PARSE_MALFORMED : result;
}

/* Takes from `in` what `cursor` has read, if the parse succeeded. */
static enum parse settle(enum parse result, struct buffer *in, size_t limit,
                         const struct reader *cursor)
{
    if (result == PARSE_DONE)
        buffer_drop(in, size_min(in->length, limit) - cursor->left);
    return result == PARSE_NEED_MORE && in->length >= limit ? PARSE_TOO_LARGE : result;
}

static enum parse parse_head(struct buffer *in, bool request, struct head *head)
{
    struct head parsed = {0};
    struct reader cursor = reader_over(in->data, size_min(in->length, HEAD_MAX));
    enum parse result = read_head(&cursor, request, &parsed);
    if (result == PARSE_DONE)
        *head = parsed;
    else
        head_free(&parsed);
    return settle(result, in, HEAD_MAX, &cursor);
}

enum parse http1_parse_request(struct buffer *in, struct head *head)
{
    return parse_head(in, true, head);
}

enum parse http1_parse_response(struct buffer *in, struct head *head)
{
    return parse_head(in, false, head);
}

struct http1_body http1_request_body(const struct head *request)
{
    if (request->streamed)
        return (struct http1_body){CHUNK_SIZE, .lax = !request->method};
    return (struct http1_body){request->length ? BODY_LENGTH : BODY_DONE, .left = request->length};
}

struct http1_body http1_response_body(const struct head *request, struct head *response)
{
    if (response_is_bodiless(request, response)) {
        response->streamed = false;
        return (struct http1_body){.at = BODY_DONE};
    }
    if (response->streamed || response->has_length)
        return http1_request_body(response);
    response->streamed = response->to_close = response->last = true;
    return (struct http1_body){.at = BODY_TO_CLOSE};
}

/* Section 7.1. Extensions are dropped. */
static enum parse read_chunk_size(struct http1_body *body, struct buffer *in)
{
    struct reader cursor = reader_over(in->data, size_min(in->length, CHUNK_LINE_MAX));
    struct span line;
    enum parse result = read_line(&cursor, !body->lax, &line);
    if (result == PARSE_DONE) {
        struct span digits = cut(&line, ';');
        while (digits.length && is_blank(digits.text[digits.length - 1]))
            digits.length--;
        body->left = 0;
        for (size_t i = 0; i < digits.length; i++) {
            int digit = text_hex_digit(digits.text[i]);
            if (digit < 0 || body->left >> 56)
                return PARSE_MALFORMED;
            body->left = body->left << 4 | (uint64_t)digit;
        }
        if (digits.length == 0)
            return PARSE_MALFORMED;
        body->at = body->left ? CHUNK_DATA : TRAILERS;
    }
    return settle(result, in, CHUNK_LINE_MAX, &cursor);
}

static enum parse read_trailers(struct http1_body *body, struct buffer *in, struct fields *trailers)
{
    struct reader cursor = reader_over(in->data, size_min(in->length, HEAD_MAX));
    enum parse result = read_fields(&cursor, !body->lax, trailers);
    if (result == PARSE_DONE) {
        fields_remove_hop_by_hop(trailers);
        body->at = BODY_DONE;
    } else {
        fields_free(trailers);
    }
    return settle(result, in, HEAD_MAX, &cursor);
}

static enum parse read_piece(struct http1_body *body, struct buffer *in, struct buffer *out,
                             struct fields *trailers)
{
    if (body->at == CHUNK_SIZE)
        return read_chunk_size(body, in);
    if (body->at == TRAILERS)
        return read_trailers(body, in, trailers);
    if (body->at == CHUNK_END) {
        const char *end = body->lax && in->length && in->data[0] == '\n' ? "\n" : "\r\n";
        if (in->length < strlen(end))
            return PARSE_NEED_MORE;
        if (memcmp(in->data, end, strlen(end)) != 0)
            return PARSE_MALFORMED;
        buffer_drop(in, strlen(end));
        body->at = CHUNK_SIZE;
        return PARSE_DONE;
    }
    size_t size = in->length < body->left ? in->length : (size_t)body->left;
    buffer_move(out, in, size);
    if ((body->left -= size))
        return PARSE_NEED_MORE;
    body->at = body->at == CHUNK_DATA ? CHUNK_END : BODY_DONE;
    return PARSE_DONE;
}

enum parse http1_parse_body(struct http1_body *body, struct buffer *in, bool ended,
                            struct buffer *out, struct fields *trailers)
{
    if (body->at == BODY_TO_CLOSE) {
        buffer_move(out, in, in->length);
        body->at = ended ? BODY_DONE : BODY_TO_CLOSE;
        return ended ? PARSE_DONE : PARSE_NEED_MORE;
    }
    enum parse result = PARSE_DONE;
    while (body->at != BODY_DONE && result == PARSE_DONE)
        result = read_piece(body, in, out, trailers);
    return result == PARSE_NEED_MORE && ended ? PARSE_MALFORMED : result;
}
