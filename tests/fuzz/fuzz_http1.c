/* The input is a stream of HTTP/1 messages, read once as requests and once as responses. */
#include "tests/fuzz/fuzz.h"

#include "proxy/http/http1.h"

enum {
    MESSAGES_MAX = 4,
    PIECES_MAX = 64
};

/* Bytes that arrive all at once, or with dice in pieces. */
struct wire {
    struct buffer coming, arrived;
    struct dice *dice;
    size_t pieces;
};

struct message {
    enum parse head_result, body_result;
    struct head head;
    struct buffer content;
    struct fields trailers;
};

static void wire_free(struct wire *wire)
{
    buffer_free(&wire->coming);
    buffer_free(&wire->arrived);
}

static size_t wire_left(const struct wire *wire)
{
    return wire->coming.length + wire->arrived.length;
}

static bool wire_deliver(struct wire *wire)
{
    size_t size = wire->coming.length;
    if (size && wire->dice && wire->pieces++ < PIECES_MAX)
        size = 1 + dice_roll(wire->dice, size_min(size, (size_t)2 << dice_roll(wire->dice, 8)));
    buffer_move(&wire->arrived, &wire->coming, size);
    return size > 0;
}

static void message_free(struct message *message)
{
    head_free(&message->head);
    buffer_free(&message->content);
    fields_free(&message->trailers);
}

static struct message message_read(struct wire *wire, bool request)
{
    struct message message = {0};
    struct head get = {.method = "GET"}, *head = &message.head;
    do
        message.head_result =
            (request ? http1_parse_request : http1_parse_response)(&wire->arrived, head);
    while (message.head_result == PARSE_NEED_MORE && wire_deliver(wire));
    if (message.head_result != PARSE_DONE)
        return message;
    struct http1_body body = request ? http1_request_body(head) : http1_response_body(&get, head);
    for (bool ended = false;; ended = !wire_deliver(wire)) {
        message.body_result =
            http1_parse_body(&body, &wire->arrived, ended, &message.content, &message.trailers);
        if (message.body_result != PARSE_NEED_MORE)
            return message;
        REQUIRE(!ended);
    }
}

static void require_same_fields(const struct fields *a, const struct fields *b)
{
    REQUIRE(a->count == b->count);
    for (size_t i = 0; i < a->count; i++)
        REQUIRE(text_equal(a->items[i].name, b->items[i].name) &&
                text_equal(a->items[i].value, b->items[i].value));
}

static void require_same(const struct message *one, const struct message *other)
{
    const struct head *a = &one->head, *b = &other->head;
    REQUIRE(one->head_result == other->head_result && one->body_result == other->body_result);
    REQUIRE(texts_equal(a->method, b->method) && texts_equal(a->path, b->path));
    REQUIRE(texts_equal(a->host, b->host) && texts_equal(a->authority, b->authority));
    REQUIRE(a->status == b->status && texts_equal(a->phrase, b->phrase));
    REQUIRE(a->has_length == b->has_length && a->length == b->length && a->streamed == b->streamed);
    REQUIRE(a->last == b->last && a->websocket == b->websocket && a->old == b->old);
    require_same_fields(&a->fields, &b->fields);
    require_same_fields(&one->trailers, &other->trailers);
    REQUIRE(buffers_equal(&one->content, &other->content));
}

/* Only the writer ends a line or frames a message. */
static void check_fields(const struct fields *fields)
{
    REQUIRE(!fields_get(fields, "content-length") && !fields_get(fields, "transfer-encoding"));
    REQUIRE(!fields_get(fields, "host") && !fields_get(fields, "upgrade"));
    for (size_t i = 0; i < fields->count; i++)
        REQUIRE(!strpbrk(fields->items[i].name, "\r\n\t :") &&
                !strpbrk(fields->items[i].value, "\r\n"));
}

static void message_write(struct message *message, bool request, struct buffer *out)
{
    AUTO_BUFFER struct buffer content = {0};
    buffer_add(&content, message->content.data, message->content.length);
    (request ? http1_write_request : http1_write_response)(&message->head, out);
    http1_write_content(&content, content.length, message->head.streamed, out);
    if (message->head.streamed)
        http1_write_last_chunk(&message->trailers, out);
}

/* What is written is read as the same message, and as one message. */
static void check_rewritten(struct message *message, bool request)
{
    struct head *head = &message->head;
    if (request && !(head->path && head->host))
        return;
    REQUIRE(!request || (!strpbrk(head->path, "\r\n\t ") && !strpbrk(head->host, "\r\n")));
    /* The writer always speaks HTTP/1.1 to the server itself, and an upgrade is never the last. */
    text_replace(&head->authority, NULL);
    head->old = false;
    head->last &= !head->websocket;
    struct wire wire = {0};
    message_write(message, request, &wire.coming);
    bool may_outgrow = wire.coming.length > HEAD_MAX || head->fields.count > FIELDS_MAX - 4;
    struct message again = message_read(&wire, request);
    if (!may_outgrow) {
        require_same(message, &again);
        REQUIRE(wire_left(&wire) == 0);
    }
    message_free(&again);
    wire_free(&wire);
}

static void check_stream(const uint8_t *data, size_t size, bool request)
{
    struct dice dice = dice_from(data, size);
    struct wire whole = {0}, split = {.dice = &dice};
    buffer_add(&whole.coming, data, size);
    buffer_add(&split.coming, data, size);
    bool whole_message = true;
    for (size_t i = 0; i < MESSAGES_MAX && whole_message; i++) {
        struct message one = message_read(&whole, request), other = message_read(&split, request);
        require_same(&one, &other);
        check_fields(&one.head.fields);
        check_fields(&one.trailers);
        whole_message = one.head_result == PARSE_DONE && one.body_result == PARSE_DONE;
        if (whole_message) {
            REQUIRE(wire_left(&whole) == wire_left(&split));
            check_rewritten(&one, request);
        }
        message_free(&one);
        message_free(&other);
    }
    wire_free(&whole);
    wire_free(&split);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_stream(data, size, true);
    check_stream(data, size, false);
    return 0;
}
