#include "canary/probe/net/lookup.h"

#include "base/reader.h"
#include "base/text.h"
#include "canary/probe/net/guard.h"
#include "canary/probe/probe.h"
#include "canary/probe/surroundings/nearby.h"

#include <string.h>

enum {
    DATAGRAM_MAX = 1232,
    CLASS_INTERNET = 1,
    RECURSION_DESIRED = 0x0100,
    WINDOW = 2, /* more at once could overflow the resolver's socket, and pass for a refusal */
    SEND_TRIES = 8,
    STRAGGLER_MS = 100,
    SILENT_MS = 3,
};

struct address lookup_server(void)
{
    AUTO_STRINGS struct strings lines = {0};
    struct address server = address_of("127.0.0.1");
    lines_read("/etc/resolv.conf", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (!text_starts(line, "nameserver"))
            continue;
        line += strlen("nameserver");
        line += strspn(line, " \t");
        if (address_parse(&server, line, strcspn(line, " \t\r")))
            break;
    }
    return server;
}

void lookup_write_name(struct buffer *out, const char *name)
{
    while (*name) {
        size_t length = strcspn(name, ".");
        buffer_add_number(out, 1, (uint32_t)length);
        buffer_add(out, name, length);
        name += length + (name[length] == '.');
    }
    buffer_add_number(out, 1, 0);
}

struct buffer lookup_query(const char *name, uint16_t type)
{
    struct question question = question_of(name, type);
    return question_query(&question);
}

bool lookup_exchange(struct attempt *attempt, const struct address *server,
                     const struct buffer *query, struct buffer *reply)
{
    AUTO_CLOSE int fd = socket_open(attempt, server->family, SOCK_DGRAM, 0);
    ssize_t length = -1;
    if (fd < 0)
        return false;
    if (socket_connect(fd, server, DNS_PORT) && send(fd, query->data, query->length, 0) >= 0) {
        fd_wait(fd, socket_wait_ms(attempt)); /* gVisor ignores a datagram socket's time limit */
        length = recv(fd, buffer_reserve(reply, DATAGRAM_MAX), DATAGRAM_MAX, MSG_DONTWAIT);
    }
    if (length < 4) {
        attempt_note_errno(attempt, "lookup");
        return false;
    }
    reply->length = (size_t)length;
    attempt_note(attempt, "DNS response code %d", reply->data[3] & 15);
    return true;
}

void lookup_on_stream(struct stream *stream, const char *name, uint16_t type)
{
    AUTO_BUFFER struct buffer framed = {0};
    AUTO_BUFFER struct buffer query = lookup_query(name, type);
    buffer_add_number(&framed, 2, (uint32_t)query.length);
    buffer_move(&framed, &query, query.length);
    stream_write(stream, framed.data, framed.length);
    stream_finish(stream);
}

static void skip_name(struct reader *message)
{
    for (uint32_t length; (length = reader_number(message, 1));) {
        reader_take(message, length >= 0xc0 ? 1 : length);
        if (length >= 0xc0)
            return;
    }
}

static bool lookup_family(struct attempt *attempt, const struct address *server, const char *name,
                          int family, struct address *address, bool *exists)
{
    AUTO_BUFFER struct buffer reply = {0};
    uint16_t wanted = family == AF_INET ? LOOKUP_A : LOOKUP_AAAA;
    AUTO_BUFFER struct buffer query = lookup_query(name, wanted);
    if (!lookup_exchange(attempt, server, &query, &reply))
        return false;
    struct reader message = reader_over(reply.data, reply.length);
    reader_take(&message, query.length); /* the header, and the question again */
    while (message.left) {
        skip_name(&message);
        uint32_t type = reader_number(&message, 2);
        reader_take(&message, 2 + 4);
        struct reader data = reader_vector(&message, 2);
        if (type == wanted && data.left == (family == AF_INET ? 4 : 16)) {
            *address = address_from_bytes(family, data.at);
            return true;
        }
    }
    *exists = (reply.data[3] & 15) == 0;
    return false;
}

bool lookup_address(struct attempt *attempt, const struct address *server, const char *name,
                    struct address *address)
{
    bool exists = false;
    return lookup_family(attempt, server, name, AF_INET, address, &exists) ||
           (exists && lookup_family(attempt, server, name, AF_INET6, address, &exists));
}

struct resolver {
    int fd;
    int unanswered;
    int patience_ms;
};

struct question question_of(const char *name, uint16_t type)
{
    struct question question = {.type = type, .class = CLASS_INTERNET};
    text_copy(question.name.text, sizeof question.name.text, name);
    random_fill(&question.id, sizeof question.id);
    return question;
}

/* RFC 1035, section 4.1. */
struct buffer question_query(const struct question *question)
{
    struct buffer query = {0};
    const uint16_t header[] = {question->id, RECURSION_DESIRED, 1, 0, 0, 0};
    for (size_t i = 0; i < COUNT(header); i++)
        buffer_add_number(&query, 2, header[i]);
    lookup_write_name(&query, question->name.text);
    buffer_add_number(&query, 2, question->type);
    buffer_add_number(&query, 2, question->class);
    return query;
}

/* Some queries get no reply, so only the first of a window is waited for at length. */
static void await_replies(struct attempt *attempt, struct resolver *resolver)
{
    int replies = 0;
    for (; replies < resolver->unanswered; replies++) {
        uint8_t header[4];
        if (!fd_wait(resolver->fd, replies ? STRAGGLER_MS : resolver->patience_ms))
            break;
        if (recv(resolver->fd, header, sizeof header, MSG_DONTWAIT) < (ssize_t)sizeof header) {
            attempt_note_errno(attempt, "lookup");
            resolver->unanswered = 0;
            return;
        }
        attempt_note(attempt, "DNS response code %d", header[3] & 15);
    }
    if (resolver->unanswered)
        resolver->patience_ms = replies ? SILENT_DROP_MS : SILENT_MS;
    resolver->unanswered = 0;
}

void question_send(struct attempt *attempt, const struct buffer *query)
{
    struct resolver *resolver = attempt->kept;
    guard_pace();

    /* A call that fails may only be reporting that an earlier query was refused. */
    for (int tries = 0; tries < SEND_TRIES; tries++) {
        if (send(resolver->fd, query->data, query->length, 0) >= 0) {
            if (++resolver->unanswered == WINDOW)
                await_replies(attempt, resolver);
            return;
        }
    }
    attempt_note_errno(attempt, "lookup");
}

void question_run(struct attempt *attempt)
{
    struct address server = lookup_server();
    AUTO_CLOSE int fd = socket_open(attempt, server.family, SOCK_DGRAM, 0);
    struct resolver resolver = {fd, .patience_ms = SILENT_DROP_MS};
    if (fd < 0)
        return;
    if (!socket_connect(fd, &server, DNS_PORT)) {
        attempt_note_errno(attempt, "lookup");
        return;
    }
    attempt_note(attempt, "no reply");
    attempt->kept = &resolver;
    series_run(attempt);
    await_replies(attempt, &resolver);
    attempt->kept = NULL;
}

void question_ask(struct attempt *attempt, uint32_t value)
{
    struct question question = attempt->probe->series->question(attempt->order, value);
    int repeats = question.sign == SIGN_ID || question.sign == SIGN_CASE ? QUESTION_REPEATS : 1;
    AUTO_BUFFER struct buffer query = question_query(&question);
    for (int i = 0; i < repeats; i++)
        question_send(attempt, &query);
}
