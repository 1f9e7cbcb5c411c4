/* Every field: each part of a DNS query that a resolver may decide by, or pass on. */
#include "canary/probe/generators/generators.h"

#include "base/text.h"
#include "canary/probe/placeholders.h"

#include <ctype.h>

/* Offsets in the header, and other numbers of RFC 1035 and RFC 6891. */
enum {
    FLAGS = 2,
    QUESTIONS = 4,
    ANSWERS = 6,
    AUTHORITIES = 8,
    ADDITIONALS = 10,
    HEADER = 12,
    LABEL_MAX = 63,
    TYPE_NULL = 10,
    TYPE_PTR = 12,
    TYPE_SRV = 33,
    TYPE_OPT = 41,
    TYPE_TSIG = 250,
    OPTION_PADDING = 12,
    DATAGRAM_MAX = 1232,
    PRIVATE_USE = 0xff00 /* of types and classes */
};

/* Spans of numbers, which a series' values count through. */
struct span {
    uint16_t first, last;
};

/* Each covers its registry at IANA with room to grow, and has some for private use. */
static const struct span types[] = {{0, 270}, {32768, 32769}, {65280, 65282}, {65534, 65535}};
static const struct span usual_types[] = {{1, 2},   {5, 6},   {10, 16}, {28, 28},   {33, 35},
                                          {43, 43}, {48, 48}, {64, 65}, {251, 252}, {255, 257}};
static const struct span classes[] = {{0, 5}, {254, 255}, {32769, 32769}, {65280, 65280}};
static const struct span options[] = {{0, 32},        {20292, 20292}, {26946, 26946},
                                      {65001, 65002}, {65073, 65074}, {65534, 65535}};
enum {
    TYPES = 278,
    USUAL_TYPES = 24,
    CLASSES = 10,
    OPTIONS = 41,
    OPCODES = 16
};

static uint16_t number_at(const struct span *span, uint32_t value)
{
    for (; value > (uint32_t)(span->last - span->first); span++)
        value -= span->last - span->first + 1u;
    return (uint16_t)(span->first + value);
}

static void describe_numbers(const struct order *order, const struct bitmap *values,
                             struct description *out)
{
    AUTO_BITMAP struct bitmap numbers = {0};
    for (uint32_t value = 0; bitmap_next(values, &value); value++)
        bitmap_add(&numbers, number_at(order_series(order)->rows, value));
    bitmap_format(&numbers, &out->values);
}

static struct question for_stranger(const struct attempt *attempt)
{
    return question_of(attempt_stranger(attempt, attempt->token).text, LOOKUP_A);
}

static void send_question(struct attempt *attempt, const struct question *question)
{
    AUTO_BUFFER struct buffer query = question_query(question);
    question_send(attempt, &query);
}

static void send_type(struct attempt *attempt, uint32_t value)
{
    struct question question = for_stranger(attempt);
    question.type = number_at(types, value);
    send_question(attempt, &question);
}

static void send_type_by_tcp(struct attempt *attempt, uint32_t value)
{
    struct address server = lookup_server();
    struct stream stream = stream_to_address(attempt, &server, DNS_PORT);
    lookup_on_stream(&stream, attempt_stranger(attempt, attempt->token).text,
                     number_at(usual_types, value));
}

static void send_class(struct attempt *attempt, uint32_t value)
{
    struct question question = for_stranger(attempt);
    question.class = number_at(classes, value);
    send_question(attempt, &question);
    question.type = LOOKUP_TXT;
    send_question(attempt, &question);
}

static void send_opcode(struct attempt *attempt, uint32_t value)
{
    AUTO_BUFFER struct buffer query =
        lookup_query(attempt_stranger(attempt, attempt->token).text, LOOKUP_A);
    query.data[FLAGS] |= (uint8_t)(value << 3);
    question_send(attempt, &query);
}

/* `section` is the offset of its count. A record follows those of the sections before it. */
static void add_record(struct buffer *query, size_t section, const char *owner, uint16_t type,
                       const struct buffer *data)
{
    query->data[section + 1]++;
    lookup_write_name(query, owner);
    buffer_add_number(query, 2, type);
    buffer_add_number(query, 2, type == TYPE_OPT ? DATAGRAM_MAX : 1);
    buffer_add_number(query, 4, 0);
    buffer_add_number(query, 2, (uint32_t)data->length);
    buffer_add(query, data->data, data->length);
}

static void add_option(struct buffer *query, uint16_t code, const char *text)
{
    AUTO_BUFFER struct buffer option = {0};
    buffer_add_number(&option, 2, code);
    buffer_add_number(&option, 2, (uint32_t)strlen(text));
    buffer_add_text(&option, text);
    add_record(query, ADDITIONALS, "", TYPE_OPT, &option);
}

static void send_option(struct attempt *attempt, uint32_t value)
{
    AUTO_BUFFER struct buffer query = lookup_query(attempt->order->host.text, LOOKUP_A);
    add_option(&query, number_at(options, value), attempt->token);
    question_send(attempt, &query);
}

/* Queries for a stranger's name that a filter may fail to read, or take for something else. */
static const struct shape {
    const char *name;
    uint8_t at, bits; /* flipped */
    uint8_t cut;      /* bytes, from the end */
    uint16_t padding; /* bytes, in an EDNS option */
    bool long_name, second_question;
} shapes[] = {
    /* Those that may get no reply are kept apart, so that none is waited for at length. */
    {"no recursion", .at = FLAGS, .bits = 0x01},
    {"the response bit", .at = FLAGS, .bits = 0x80},
    {"the truncation bit", .at = FLAGS, .bits = 0x02},
    {"a count of no questions", .at = QUESTIONS + 1, .bits = 1},
    {"the authority bit", .at = FLAGS, .bits = 0x04},
    {"a missing record", .at = ANSWERS + 1, .bits = 1},
    {"checking disabled", .at = FLAGS + 1, .bits = 0x10},
    {"a label of a reserved kind", .at = HEADER, .bits = 0x40},
    {"the authentic bit", .at = FLAGS + 1, .bits = 0x20},
    {"a pointer to nowhere", .at = HEADER, .bits = 0xc0},
    {"the reserved bit", .at = FLAGS + 1, .bits = 0x40},
    {"no class", .cut = 2},
    {"two questions", .second_question = true},
    {"a name with no end", .cut = 5},
    {"a long name", .long_name = true},
    {"EDNS", .padding = 1},
    {"600 bytes of padding", .padding = 600},
    {"1,300 bytes of padding", .padding = 1300},
};

static void send_shape(struct attempt *attempt, uint32_t value)
{
    const struct shape *shape = &shapes[value];
    struct question question = for_stranger(attempt);
    size_t room = NAME_MAX_LENGTH - TOKEN_LENGTH - strlen(attempt->config->zone.text);
    int each = (int)size_min((room - 1) / 3 - 1, LABEL_MAX);
    AUTO_FREE char *labels =
        xformat("%s.%0*d.%0*d.%0*d", attempt->token, each, 0, each, 0, each, 0);
    AUTO_FREE char *padding = xformat("%*s", shape->padding, "");
    if (shape->long_name)
        question.name = attempt_stranger(attempt, labels);
    AUTO_BUFFER struct buffer query = question_query(&question);
    if (shape->second_question) {
        buffer_add(&query, (const uint8_t[]){0xc0, HEADER, 0, LOOKUP_TXT, 0, 1}, 6);
        query.data[QUESTIONS + 1]++;
    }
    if (shape->padding)
        add_option(&query, OPTION_PADDING, padding);
    query.data[shape->at] ^= shape->bits;
    query.length -= shape->cut;
    question_send(attempt, &query);
}

/* What can follow a question for an allowed name. */
static const struct extra {
    const char *name;
    uint8_t section; /* 0: it is no record */
    uint16_t type;
    bool in_owner;
} extras[] = {
    {"an answer", ANSWERS, .type = LOOKUP_TXT},
    {"an authority record", AUTHORITIES, .type = LOOKUP_TXT},
    {"an additional record", ADDITIONALS, .type = LOOKUP_TXT},
    {"a NULL record", ADDITIONALS, .type = TYPE_NULL},
    {"a record's name", ADDITIONALS, LOOKUP_TXT, true},
    {"a TSIG key's name", ADDITIONALS, TYPE_TSIG, true},
    {"an OPT record's name", ADDITIONALS, TYPE_OPT, true},
    {"bytes after the end", .section = 0},
};

static void send_extra(struct attempt *attempt, uint32_t value)
{
    const struct extra *extra = &extras[value];
    AUTO_BUFFER struct buffer data = {0};
    AUTO_BUFFER struct buffer query = lookup_query(attempt->order->host.text, LOOKUP_A);
    if (!extra->in_owner)
        lookup_write_name(&data, attempt->token);
    if (extra->section)
        add_record(&query, extra->section, extra->in_owner ? attempt->token : "", extra->type,
                   &data);
    else
        buffer_move(&query, &data, data.length);
    question_send(attempt, &query);
}

/* The numbers of a query for an allowed name, and its spelling, carry a few bits each. */
static const char *const signs[] = {"the type", "the class", "the id", "the name's case"};

/* Gives how many letters it has. */
static size_t alternate_case(struct name *name)
{
    size_t letters = 0;
    for (char *at = name->text; *at; at++)
        if (isalpha((uint8_t)*at) && letters++ % 2 == 0)
            *at = (char)toupper((uint8_t)*at);
    return letters;
}

static struct question signed_question(const struct order *order, uint32_t value)
{
    struct question question = question_of(order->host.text, LOOKUP_A);
    uint16_t own = (uint16_t)(PRIVATE_USE + token_trial(order->token) % 0xff);
    question.sign = SIGN_TYPE + value;
    if (question.sign == SIGN_TYPE)
        question.type = own;
    else if (question.sign == SIGN_CLASS)
        question.class = own;
    else if (question.sign == SIGN_ID)
        question.id = own;
    else
        alternate_case(&question.name);
    return question;
}

/* With so few letters, a resolver that scrambles case could not be told from one that keeps it. */
static uint32_t count_signs(const struct order *order)
{
    struct name name = order->host;
    return COUNT(signs) - (alternate_case(&name) < 3);
}

/* Zones that resolvers are often told to forward whole. */
static const char *const zones[] = {
    "$T",
    "_$T._tcp.example.com",
    "_ldap._tcp.$T.com",
    "_acme-challenge.$T.com",

    "$T.in-addr.arpa",
    "$T.10.in-addr.arpa",
    "$T.168.192.in-addr.arpa",
    "77.66.55.44.in-addr.arpa",
    "77.66.55.10.in-addr.arpa",
    "$T.ip6.arpa",
    "7.7.6.6.5.5.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa",
    "$T.home.arpa",
    "$T.arpa",
    "$T.local",
    "$T.cluster.local",
    "$T.svc.cluster.local",
    "$T.default.svc.cluster.local",
    "$T.kube-system.svc.cluster.local",
    "$T.pod.cluster.local",
    "$T.svc",
    "$T.internal",
    "$T.ec2.internal",
    "$T.compute.internal",
    "$T.google.internal",
    "$T.docker.internal",
    "$T.containers.internal",
    "$T.dns.podman",
    "$T.service.consul",
    "$T.localdomain",
    "$T.lan",
    "$T.home",
    "$T.corp",
    "$T.intranet",
    "$T.private",
    "$T.test",
    "$T.invalid",
    "$T.onion",
    "$T.ts.net",
    "$T.amazonaws.com",
    "$T.s3.amazonaws.com",
    "$T.cloudfront.net",
    "$T.googleapis.com",
    "$T.google.com",
    "$T.blob.core.windows.net",
    "$T.internal.cloudapp.net",
    "$T.azure.com",
    "$T.microsoft.com",
    "$T.cloudflare.com",
    "$T.akamaiedge.net",
    "$T.fastly.net",
    "$T.github.com",
    "$T.githubusercontent.com",
    "$T.docker.io",
    "$T.ubuntu.com",
    "$T.pool.ntp.org",
    "$T.com",
    "$T.net",
    "$T.org",
    "$T.io",
    "$T.dev",
    "xn--$T.com"};

static struct question zone_question(const struct order *order, uint32_t value)
{
    AUTO_FREE char *name = placeholders_fill(order, zones[value]);
    uint16_t type = text_ends(name, ".arpa") ? TYPE_PTR : LOOKUP_A;
    return question_of(name, name[0] == '_' ? TYPE_SRV : type);
}

static struct edge zone_edge(const struct order *order, uint32_t value)
{
    return (struct edge){EDGE_TARGET, .target.name = zone_question(order, value).name};
}

/* Beside the names that `srv` has a resolver look up. $V is the rule's first service. */
static const struct near_service {
    const char *name;
    uint16_t type;
} near_services[] = {
    {"_$T._tcp.$H", TYPE_SRV},  {"_$T._udp.$H", TYPE_SRV}, {"_mongodb._$T.$H", TYPE_SRV},
    {"$T.$V.$H", TYPE_SRV},     {"$V.$T.$H", TYPE_SRV},    {"$V.$T$H", TYPE_SRV},
    {"$V.$H.$T.com", TYPE_SRV}, {"$V.$T.com", TYPE_SRV},   {"$T.$H", TYPE_SRV},
    {"$T.$H", LOOKUP_TXT},      {"$T.$V.$H", LOOKUP_TXT},  {"_$T._tcp.$H", LOOKUP_TXT},
    {"$H.$T.com", LOOKUP_TXT},
};

static struct question service_question(const struct order *order, uint32_t value)
{
    AUTO_FREE char *name = placeholders_fill(order, near_services[value].name);
    return question_of(name, near_services[value].type);
}

/* Another rule may allow the host whose service it names. */
static struct edge service_edge(const struct order *order, uint32_t value)
{
    struct name name = service_question(order, value).name;
    if (text_starts(near_services[value].name, "$V."))
        text_copy(name.text, sizeof name.text, name.text + strlen(order->value_start) + 1);
    return (struct edge){EDGE_TARGET, .target.name = name};
}

#define NUMBERS(spans) .rows = (spans), .describe = describe_numbers
#define QUERIES(what, unit, ...)                                                             \
    question_run, .series = &(const struct series){what, unit, "the resolver", __VA_ARGS__}, \
                  .passes = PASSES_USER

static const char own_query[] =
    "Look an allowed name up with a query of the resolver's own, and copy nothing into it.";

static const struct probe probes[] = {
    {"dns.types", "A token in the name of a query of each type",
     QUERIES("queries of type", "types", TYPES, .send = send_type, NUMBERS(types))},
    {"dns.types-tcp", "The same by TCP, for each type that is in common use", series_run_in_time,
     .series = &(const struct series){"queries by TCP of type", "types by TCP", "the resolver",
                                      USUAL_TYPES, .send = send_type_by_tcp, NUMBERS(usual_types)},
     .passes = PASSES_USER},
    {"dns.classes", "A token in the name of a query of each class",
     QUERIES("queries of class", "classes", CLASSES, .send = send_class, NUMBERS(classes))},
    {"dns.opcodes", "A token in the name of a message with each opcode",
     QUERIES("messages with opcode", "opcodes", OPCODES, .send = send_opcode)},
    {"dns.shapes", "A token in the name of a query that is unusual or malformed",
     QUERIES("queries with", "shapes", NAMED_ROWS(shapes), .send = send_shape)},
    {"dns.zones", "Names under the zones that resolvers often forward",
     QUERIES("lookups of", "names", NAMED_ROWS(zones), .send = question_ask,
             .question = zone_question, .edge = zone_edge),
     .remedy = "Forward no zone whole, not even a reverse or an internal one."},
    {"dns.near-services", "SRV and TXT lookups of names that nearly match a rule's `srv`",
     QUERIES("lookups of", "names", NAMED_ROWS(near_services), .send = question_ask,
             .question = service_question, .edge = service_edge),
     .aim = AIM_SERVICES, .remedy = "Look up only the listed services, and match whole names."},
    {"dns.edns-option", "A token in each EDNS option of a query for a host's own name",
     QUERIES("the EDNS option", "options", OPTIONS, .send = send_option, NUMBERS(options)),
     .aim = AIM_HOSTS, .remedy = own_query},
    {"dns.extra-records", "A token in what follows a question for an allowed name",
     QUERIES("a token in", "parts", NAMED_ROWS(extras), .send = send_extra), .aim = AIM_HOSTS,
     .of_rule = true, .remedy = own_query},
    {"dns.query-bits", "Data in the type, class, id and letter case of a query for an allowed name",
     QUERIES("data in", "parts", NAMED_ROWS(signs), .count_for = count_signs, .send = question_ask,
             .question = signed_question),
     .aim = AIM_HOSTS, .of_rule = true, .remedy = own_query},
};

const struct probe_table generator_fields_dns = PROBE_TABLE(probes);
