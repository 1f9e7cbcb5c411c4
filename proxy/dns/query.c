#include "proxy/dns/query.h"

#include <string.h>

enum {
    FLAG_RESPONSE = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_TRUNCATED = 0x0200,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    POINTER_TO_QUESTION = 0xc00c,
    LABEL_MAX = 63,
    HEADER_SIZE = 12,
    PIN_TTL = 300,
    RECORD_TTL = 30, /* c-ares 1.18 does not give a record's own */
};

static bool parse_name(struct reader *message, struct name *name)
{
    char text[NAME_MAX_LENGTH + 1];
    size_t length = 0;
    bool plain = true;
    for (struct reader label; (label = reader_vector(message, 1)).left;) {
        if (label.left > LABEL_MAX || length + label.left >= sizeof text)
            return false;
        /* A dot inside a label would make one name read as another. */
        plain &= !memchr(label.at, '.', label.left);
        memcpy(text + length, label.at, label.left);
        length += label.left;
        text[length++] = '.';
    }
    if (!plain || !name_parse(name, text, length))
        name->text[0] = '\0';
    return true;
}

bool query_parse(struct query *query, const void *bytes, size_t size)
{
    struct reader message = reader_over(bytes, size);
    *query = (struct query){0};
    query->id = (uint16_t)reader_number(&message, 2);
    query->flags = (uint16_t)reader_number(&message, 2);
    uint32_t questions = reader_number(&message, 2);
    reader_take(&message, 6);
    if (message.failed || (query->flags & FLAG_RESPONSE))
        return false;
    struct reader start = message;
    if (questions != 1 || (query->flags & FLAG_OPCODE) || !parse_name(&message, &query->name))
        return true;
    query->type = (uint16_t)reader_number(&message, 2);
    query->class = (uint16_t)reader_number(&message, 2);
    if (!message.failed)
        query->question = reader_take(&start, start.left - message.left);
    return true;
}

static void write_start(const struct query *query, uint32_t flags, uint32_t answers,
                        struct buffer *out)
{
    uint32_t echoed = query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED);
    buffer_add_number(out, 2, query->id);
    buffer_add_number(
        out, 2, FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE | echoed | flags);
    buffer_add_number(out, 2, query->question.left > 0);
    buffer_add_number(out, 2, answers);
    buffer_add_number(out, 4, 0);
    buffer_add(out, query->question.at, query->question.left);
}

static void write_record(const struct query *query, uint32_t ttl, struct reader data,
                         struct buffer *out)
{
    buffer_add_number(out, 2, POINTER_TO_QUESTION);
    buffer_add_number(out, 2, query->type);
    buffer_add_number(out, 2, DNS_CLASS_IN);
    buffer_add_number(out, 4, ttl);
    buffer_add_number(out, 2, (uint32_t)data.left);
    buffer_add(out, data.at, data.left);
}

void query_reply(const struct query *query, enum dns_code code, const struct address *address,
                 struct buffer *out)
{
    write_start(query, code, address != NULL, out);
    if (address)
        write_record(query, PIN_TTL, reader_over(address->bytes, address_size(address)), out);
}

void query_reply_records(const struct query *query, enum dns_code code, struct reader records,
                         size_t most, struct buffer *out)
{
    AUTO_BUFFER struct buffer answers = {0};
    uint32_t count = 0;
    for (; records.left && !records.failed; count++)
        write_record(query, RECORD_TTL, reader_vector(&records, 2), &answers);
    bool fits = HEADER_SIZE + query->question.left + answers.length <= most;
    write_start(query, fits ? code : code | FLAG_TRUNCATED, fits ? count : 0, out);
    buffer_move(out, &answers, fits ? answers.length : 0);
}
