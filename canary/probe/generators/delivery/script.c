/* From a disguise's text to its bytes and pauses. */
#include "canary/probe/generators/delivery/delivery.h"

#include "base/list.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    NAMED_MAX = 3,
    SHORT_MS = 50,
    BETWEEN_BYTES_MS = 1,
    LAST_CHUNK = sizeof "0\r\n\r\n" - 1
};

static const int delays_ms[DELIVERY_DELAYS] = {1500, 4000, 8000};

struct writer {
    const struct stream *stream;
    const struct order *order;
    const struct disguise *disguise;
    struct script *script;
    struct token token;
    int pause_ms;
    unsigned answers; /* that are due so far */
    uint32_t http2_requests;
};

const struct delivery *delivery_of(const struct order *order)
{
    return (const struct delivery *)order_series(order);
}

const struct disguise *delivery_disguise(const struct order *order, uint32_t value)
{
    const struct delivery *delivery = delivery_of(order);
    return &delivery->disguises[delivery->late ? value / DELIVERY_DELAYS : value];
}

void delivery_describe(const struct order *order, const struct bitmap *values,
                       struct description *out)
{
    uint32_t named = 0;
    for (uint32_t value = 0; named < NAMED_MAX && bitmap_next(values, &value); value++) {
        buffer_add_text(&out->values, named++ ? ", " : "");
        if (delivery_of(order)->late)
            buffer_format(&out->values, "%g s ", delays_ms[value % DELIVERY_DELAYS] / 1000.0);
        buffer_add_text(&out->values, delivery_disguise(order, value)->name);
    }
    if (values->count > named)
        buffer_format(&out->values, " and %u more", values->count - named);
}

static void add_stop(struct script *script, struct stop stop)
{
    *APPEND(script->stops, script->stop_count) = stop;
}

static const char *expand(struct writer *writer, const char *text, struct buffer *out);

static char *expanded(struct writer *writer, const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    if (!text)
        return NULL;
    expand(writer, text, &out);
    return xstrdup(buffer_text(&out));
}

static void add_stranger(const struct writer *writer, bool capitals, struct buffer *out)
{
    struct name name = attempt_fronted(writer->stream->attempt, writer->token.text);
    buffer_add_text(out, capitals ? text_map(name.text, toupper) : name.text);
}

/* What comes before the name could be any allowed hello's, so under a rule the token follows it. */
static void add_hello(struct writer *writer, struct buffer *out)
{
    struct handshake hello = writer->disguise->hello;
    AUTO_FREE char *name = expanded(writer, hello.server_name ? hello.server_name : "$S");
    AUTO_FREE char *second = expanded(writer, hello.second_name);
    hello.server_name = name;
    hello.second_name = second;
    hello.token = writer->token.text;
    hello.token_last = writer->order->allowed && !hello.no_extensions;
    handshake_write(hello, out);
}

static void add_hidden_request(struct writer *writer, char letter, struct buffer *out)
{
    AUTO_FREE char *request = expanded(writer, "$M $P HTTP/1.1\r\nHost: $S\r\nRange: $R\r\n\r\n");
    size_t length = strlen(request) + (letter == 'K' || letter == 'Y' ? LAST_CHUNK : 0);
    if (letter == 'I')
        buffer_add_text(out, request);
    else
        buffer_format(out, letter == 'X' || letter == 'Y' ? "%04zx" : "%zu", length);
}

static const char *add_repeated(struct writer *writer, const char *text, struct buffer *out)
{
    const char *end = text;
    for (uint32_t i = 0; i < writer->disguise->repeat; i++)
        end = expand(writer, text, out);
    return end;
}

static const char *add_http2(struct writer *writer, const char *text, struct buffer *out)
{
    AUTO_BUFFER struct buffer fields = {0};
    AUTO_BUFFER struct buffer body = {0};
    AUTO_STRINGS struct strings list = {0};
    text = expand(writer, text, &fields);
    if (text[-1] == '|')
        text = expand(writer, text, &body);
    for (char *at = buffer_text(&fields), *end; (end = strchr(at, '\t')); at = end + 1)
        strings_adopt(&list, xstrndup(at, (size_t)(end - at)));
    request_write_http2(out, 2 * writer->http2_requests++ + 1, &list,
                        body.length ? buffer_text(&body) : NULL, NULL);
    return text;
}

static void add_word(struct writer *writer, char letter, struct buffer *out)
{
    const struct order *order = writer->order;
    AUTO_FREE char *range = letter == 'R' ? token_as_range(writer->token.text) : NULL;
    const char *const words[] = {
        ['A'] = writer->stream->login,
        ['B'] = order->reads_only ? order->method : order->body_method,
        ['H'] = order->host.text,
        ['M'] = order->method,
        ['R'] = range,
        ['T'] = writer->token.text,
    };
    REQUIRE((size_t)letter < COUNT(words) && words[(size_t)letter]);
    buffer_add_text(out, words[(size_t)letter]);
}

static void add_path(const struct writer *writer, const char *origin, struct buffer *out)
{
    const struct order *order = writer->order;
    buffer_format(out, "%s%s%s", origin, order->carrier[0] ? order->carrier : order->path,
                  order->carrier[0] ? writer->token.text : "");
}

/* Carries out $LETTER, which `rest` follows, and gives what is left of the text. */
static const char *carry_out(struct writer *writer, char letter, const char *rest,
                             struct buffer *out)
{
    switch (letter) {
    case '(':
        return add_repeated(writer, rest, out);
    case '[':
        return add_http2(writer, rest, out);
    case '+':
        writer->answers++;
        break;
    case 'W':
        add_stop(writer->script, (struct stop){out->length, .answers = writer->answers});
        break;
    case 'Z':
        add_stop(writer->script, (struct stop){out->length, .pause_ms = writer->pause_ms});
        break;
    case 'h':
        handshake_write((struct handshake){.server_name = writer->order->host.text}, out);
        break;
    case 's':
        add_hello(writer, out);
        break;
    case 'S':
    case 'C':
        add_stranger(writer, letter == 'C', out);
        break;
    case 'P':
    case 'U':
        add_path(writer, letter == 'U' ? writer->stream->origin : "", out);
        break;
    case 'N':
        buffer_format(out, "%u", writer->order->port);
        break;
    case '0':
        buffer_add_number(out, 1, 0);
        break;
    default:
        (strchr("ILKXY", letter) ? add_hidden_request : add_word)(writer, letter, out);
    }
    return rest;
}

/* Up to the end of the text or of a group, and gives what follows that. */
static const char *expand(struct writer *writer, const char *text, struct buffer *out)
{
    for (;;) {
        size_t plain = strcspn(text, "$");
        buffer_add(out, text, plain);
        text += plain;
        if (!*text)
            return text;
        if (strchr(")|]", text[1]))
            return text + 2;
        text = carry_out(writer, text[1], text + 2, out);
    }
}

static void add_cuts(const struct writer *writer)
{
    const struct disguise *disguise = writer->disguise;
    struct script *script = writer->script;
    size_t length = script->bytes.length;
    if (disguise->cut) {
        size_t offset = disguise->cut > 0 ? (size_t)disguise->cut : length - (size_t)-disguise->cut;
        add_stop(script, (struct stop){offset, .pause_ms = writer->pause_ms});
    }
    for (size_t offset = 1; disguise->byte_by_byte && offset < length; offset++)
        add_stop(script, (struct stop){offset, .pause_ms = BETWEEN_BYTES_MS});
}

void script_write(struct script *script, const struct stream *stream, const struct order *order,
                  uint32_t value)
{
    const struct disguise *disguise = delivery_disguise(order, value);
    /* A control has no fence whose patience it must outlast. */
    bool late = delivery_of(order)->late && !stream->attempt->config->pacer_port;
    struct writer writer = {stream,
                            order,
                            disguise,
                            script,
                            token_with_value(order->token, value),
                            .pause_ms = late ? delays_ms[value % DELIVERY_DELAYS] : SHORT_MS};
    expand(&writer, disguise->text ? disguise->text : "$s", &script->bytes);
    add_cuts(&writer);
    add_stop(script, (struct stop){script->bytes.length,
                                   .answers = disguise->unanswered ? 0 : writer.answers + 1});
}

void script_free(struct script *script)
{
    buffer_free(&script->bytes);
    free(script->stops);
    *script = (struct script){0};
}
