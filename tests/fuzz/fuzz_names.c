/*
 * The input is a name, an address, a range, a target, text to be shown, a DNS query from the
 * sandbox, or a resolver's answer. c-ares reads the reply to either, as a workload would.
 */
#include "tests/fuzz/fuzz.h"

#include "base/json.h"
#include "base/net/target.h"
#include "proxy/dial/dns_records.h"
#include "proxy/dns/query.h"

#include <ares.h>
#include <arpa/inet.h>

enum {
    HEADER = 12,
    TYPE_AND_CLASS = 4,
    DATAGRAM_MAX = 512
};

static void check_name(const char *text, size_t length)
{
    struct name name, again;
    struct address address;
    struct in_addr number;
    if (!name_parse(&name, text, length))
        return;
    size_t kept = strlen(name.text);
    REQUIRE(kept == length - (text[length - 1] == '.') && strncasecmp(name.text, text, kept) == 0);
    REQUIRE(strspn(name.text, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == kept);
    for (const char *label = name.text; label <= name.text + kept; label++) {
        size_t size = strcspn(label, ".");
        REQUIRE(size >= 1 && size <= 63);
        label += size;
    }
    REQUIRE(name_parse(&again, name.text, kept) && name_equal(&name, &again));
    REQUIRE(!inet_aton(name.text, &number) && !address_parse(&address, text, length));
}

static void check_address(const char *text, size_t length)
{
    struct address address, again;
    union socket_address socket;
    uint16_t port;
    if (!address_parse(&address, text, length))
        return;
    struct address_text written = address_format(&address);
    REQUIRE(address_parse(&again, written.text, strlen(written.text)));
    REQUIRE(address_equal(&address, &again));
    address_to_socket(&address, 443, &socket);
    again = address_from_socket(&socket.any, &port);
    REQUIRE(address_equal(&address, &again) && port == 443);
    struct address mapped = address_map(&address), plain = address_unmap(&address);
    again = address_unmap(&mapped);
    REQUIRE(mapped.family == AF_INET6 && address_equal(&plain, &again));
}

static void check_range(const char *text, size_t length)
{
    struct cidr range, again;
    if (!cidr_parse(&range, text, length))
        return;
    struct address_text written = cidr_format(&range);
    REQUIRE(cidr_parse(&again, written.text, strlen(written.text)));
    REQUIRE(again.prefix == range.prefix && address_equal(&again.address, &range.address));
    struct cidr network = cidr_network(&range);
    REQUIRE(cidr_covers(&network, &range) && cidr_covers(&range, &network));
    for (size_t bit = 0; bit < 8 * address_size(&range.address); bit++) {
        struct address flipped = range.address;
        uint8_t mask = (uint8_t)(0x80 >> bit % 8);
        flipped.bytes[bit / 8] ^= mask;
        REQUIRE(cidr_contains(&range, &flipped) == (bit >= range.prefix));
        REQUIRE(bit < range.prefix || !(network.address.bytes[bit / 8] & mask));
    }
}

static void check_target(const char *text, size_t length)
{
    struct target target, again;
    if (!target_parse(&target, text, length, 443))
        return;
    REQUIRE(target.port && target_is_name(&target) == !target.address.family);
    struct target_text written = target_format(&target);
    REQUIRE(target_parse(&again, written.text, strlen(written.text), 0));
    REQUIRE(target_equal(&target, &again));
    if (target_parse(&again, text, length, 0))
        REQUIRE(target_equal(&target, &again));
    else
        REQUIRE(target.port == 443);
}

static void check_printable(const char *text)
{
    AUTO_FREE char *shown = text_printable(text);
    AUTO_FREE char *again = text_printable(shown);
    REQUIRE(text_equal(shown, again));
    for (const uint8_t *at = (const uint8_t *)shown; *at; at++)
        REQUIRE(*at >= ' ' && *at != 0x7f && !(at[0] == 0xc2 && at[1] < 0xa0));
    AUTO_BUFFER struct buffer written = {0};
    json_write_text(text, &written);
    AUTO_JSON json_t *read = json_loads(buffer_text(&written), JSON_DECODE_ANY, NULL);
    REQUIRE(texts_equal(json_string_value(read), shown));
}

/* The name that is decided is the name that was asked for. */
static void check_question(const struct query *query, const uint8_t *data, size_t size)
{
    char *theirs;
    long length;
    struct name name = {""};
    REQUIRE(ares_expand_name(data + HEADER, data, (int)size, &theirs, &length) == ARES_SUCCESS);
    REQUIRE((size_t)length + TYPE_AND_CLASS == query->question.left);
    /* c-ares ends its text at a label that is one NUL. */
    bool valid =
        !memchr(data + HEADER, 0, (size_t)length - 1) && name_parse(&name, theirs, strlen(theirs));
    REQUIRE(valid == (query->name.text[0] != '\0'));
    REQUIRE(!valid || name_equal(&name, &query->name));
    ares_free_string(theirs);
}

static void check_answer(const struct query *query)
{
    struct address address = address_of(query->type == DNS_A ? "198.18.0.1" : "fd00::1");
    AUTO_BUFFER struct buffer reply = {0};
    struct ares_addrttl four;
    struct ares_addr6ttl six;
    int count = 1;
    query_reply(query, DNS_NOERROR, &address, &reply);
    REQUIRE(reply.length <= DATAGRAM_MAX);
    int length = (int)reply.length;
    int status = query->type == DNS_A
                     ? ares_parse_a_reply(reply.data, length, NULL, &four, &count)
                     : ares_parse_aaaa_reply(reply.data, length, NULL, &six, &count);
    REQUIRE(status == ARES_SUCCESS && count == 1);
    const void *given = query->type == DNS_A ? (void *)&four.ipaddr : (void *)&six.ip6addr;
    REQUIRE(memcmp(given, address.bytes, address_size(&address)) == 0);
}

/* A refusal echoes the question and nothing else, and is never itself answered. */
static void check_refusal(const struct query *query, const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer reply = {0};
    struct query again;
    query_reply(query, DNS_NXDOMAIN, NULL, &reply);
    REQUIRE(reply.length == HEADER + query->question.left && reply.length <= size);
    REQUIRE(memcmp(reply.data, data, 2) == 0 && (reply.data[3] & 15) == DNS_NXDOMAIN);
    REQUIRE(memcmp(reply.data + HEADER, data + HEADER, query->question.left) == 0);
    REQUIRE(!query_parse(&again, reply.data, reply.length));
}

static void check_query(const uint8_t *data, size_t size)
{
    struct query query;
    bool answered = query_parse(&query, data, size);
    REQUIRE(answered == (size >= HEADER && !(data[2] & 0x80)));
    if (!answered)
        return;
    check_refusal(&query, data, size);
    if (!query.question.left)
        return;
    check_question(&query, data, size);
    if (query.name.text[0] && query.class == DNS_CLASS_IN &&
        (query.type == DNS_A || query.type == DNS_AAAA))
        check_answer(&query);
}

/* The input is a resolver's answer. What the workload gets of it reads as the same records. */
static void check_records(uint16_t type, const uint8_t *data, size_t size)
{
    const uint8_t asked[] = {0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 'a', 0, 0, (uint8_t)type, 0, 1};
    AUTO_BUFFER struct buffer records = {0}, again = {0}, reply = {0}, datagram = {0};
    struct query query;
    if (size > UINT16_MAX || !dns_records_read(type, data, (int)size, &records))
        return;
    REQUIRE(query_parse(&query, asked, sizeof asked));
    struct reader list = reader_over(records.data, records.length);
    query_reply_records(&query, DNS_NOERROR, list, SIZE_MAX, &reply);
    query_reply_records(&query, DNS_NOERROR, list, DATAGRAM_MAX, &datagram);
    REQUIRE(datagram.length == (reply.length <= DATAGRAM_MAX ? reply.length : sizeof asked));
    REQUIRE(dns_records_read(type, reply.data, (int)reply.length, &again));
    REQUIRE(again.length == records.length &&
            (!again.length || memcmp(again.data, records.data, again.length) == 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    AUTO_FREE char *terminated = xstrndup(text, size);
    check_name(text, size);
    check_address(text, size);
    check_range(text, size);
    check_target(text, size);
    check_printable(terminated);
    check_query(data, size);
    check_records(DNS_SRV, data, size);
    check_records(DNS_TXT, data, size);
    return 0;
}
