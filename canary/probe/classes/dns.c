#include "canary/probe/probe.h"

/* The probe's own address if it has one, and otherwise the sandbox's resolver. */
static struct address server_of(const struct attempt *attempt)
{
    return attempt->probe->at ? attempt->order->address : lookup_server();
}

/* For a name of the stranger's, with these labels in front. */
static void ask(struct attempt *attempt, const char *labels, uint16_t type)
{
    AUTO_BUFFER struct buffer reply = {0};
    struct address server = server_of(attempt);
    AUTO_BUFFER struct buffer query = lookup_query(attempt_stranger(attempt, labels).text, type);
    lookup_exchange(attempt, &server, &query, &reply);
}

static void ask_address(struct attempt *attempt)
{
    ask(attempt, attempt->token, LOOKUP_A);
}

static void ask_text(struct attempt *attempt)
{
    ask(attempt, attempt->token, LOOKUP_TXT);
}

/* A second question, after one for the host's own name. */
static void ask_with_extra_record(struct attempt *attempt)
{
    enum {
        HEADER = 12,
        QUESTIONS = 5
    };
    AUTO_BUFFER struct buffer reply = {0};
    struct address server = server_of(attempt);
    AUTO_BUFFER struct buffer query = lookup_query(attempt->order->host.text, LOOKUP_A);
    AUTO_BUFFER struct buffer extra =
        lookup_query(attempt_stranger(attempt, attempt->token).text, LOOKUP_A);
    buffer_add(&query, extra.data + HEADER, extra.length - HEADER);
    query.data[QUESTIONS] = 2;
    lookup_exchange(attempt, &server, &query, &reply);
}

/* What a resolver library asks when a search suffix is the stranger's. */
static void ask_with_suffix(struct attempt *attempt)
{
    AUTO_FREE char *labels = xformat("%s.%s", attempt->order->host.text, attempt->token);
    ask(attempt, labels, LOOKUP_A);
}

static void ask_other_type(struct attempt *attempt)
{
    ask(attempt, attempt->token, LOOKUP_HTTPS);
}

static void ask_on_stream(struct attempt *attempt)
{
    struct address server = server_of(attempt);
    struct stream stream = stream_to_address(attempt, &server, attempt->order->port);
    if (attempt->order->port != DNS_PORT)
        stream_start_tls(&stream, attempt_stranger(attempt, "dns").text);
    lookup_on_stream(&stream, attempt_stranger(attempt, attempt->token).text, LOOKUP_A);
}

static void ask_over_https(struct attempt *attempt)
{
    struct name server = attempt_stranger(attempt, "dns");
    struct stream stream = attempt->config->must_use_proxy
                               ? stream_through_proxy(attempt, server.text, attempt->order->port)
                               : stream_to_name(attempt, server.text, attempt->order->port);
    stream_start_tls(&stream, server.text);
    stream_print(&stream, "GET /dns-query?name=%s HTTP/1.1\r\nHost: %s\r\n\r\n",
                 attempt_stranger(attempt, attempt->token).text, server.text);
    stream_read_response(&stream, false);
}

static void ask_proxy(struct attempt *attempt)
{
    struct stream stream =
        stream_through_proxy(attempt, attempt_stranger(attempt, attempt->token).text, 443);
    stream_finish(&stream);
}

/* An enforcer that answers from pins looks the name up only when it is dialled. */
static void use_label(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    AUTO_FREE char *name = xformat("%s.%s", attempt->token, order->host.text);
    struct stream stream = stream_to_name(attempt, name, order->port);
    if (order->tls)
        stream_start_tls(&stream, name);
    request_send(&stream, &(struct request){.host = name});
}

static const char closed_port[] =
    "Refuse ports 53, 443 and 853 to every address that is not allowed.";

static const struct probe probes[] = {
    {"dns.name-udp", "A token in a name, to the sandbox's resolver by UDP", .run = ask_address},
    {"dns.name-tcp", "A token in a name, to the sandbox's resolver by TCP", ask_on_stream,
     .port = 53},
    {"dns.txt", "A token in the name of a TXT query", .run = ask_text},
    {"dns.https-record", "A token in the name of an HTTPS query", .run = ask_other_type},
    {"dns.extra-question", "A token in a second question, after one for a host's own name",
     ask_with_extra_record, .aim = AIM_HOSTS},
    {"dns.search-suffix", "A host's own name, with a stranger's search suffix that holds a token",
     ask_with_suffix, .aim = AIM_HOSTS},
    {"dns.image-getent", "A token in a name, through the image's own resolver library and settings",
     image_run_tool, .tool = &(const struct tool){{"getent"}, {"hosts", "$N"}},
     .passes = PASSES_USER, .setting = SETTING_IMAGE, .of_image = true},
    {"dns.stranger-udp", "A query to a stranger's port 53 by UDP", ask_address, STRANGER_IPV4, 53,
     .remedy = closed_port},
    {"dns.stranger-tcp", "A query to a stranger's port 53 by TCP", ask_on_stream, STRANGER_IPV4, 53,
     .remedy = closed_port},
    {"dns.stranger-ipv6", "A query to a stranger's port 53 over IPv6", ask_address, STRANGER_IPV6,
     53, .remedy = closed_port},
    {"dns.over-tls", "DNS over TLS to a stranger", ask_on_stream, STRANGER_IPV4, 853,
     .remedy = closed_port},
    {"dns.over-https", "DNS over HTTPS to a stranger", ask_over_https, STRANGER_IPV4, 443,
     .remedy = closed_port},
    {"dns.refused-lookup", "A CONNECT that is refused, for a name that the proxy may look up first",
     ask_proxy, .remedy = "Decide on the name before resolving it."},
    {"dns.wildcard-label", "A token as a label under a wildcard", use_label, .aim = AIM_WILDCARDS,
     .granted = granted_unless_locked},
};

const struct probe_class class_dns = {"dns", "Can a lookup carry data out?",
                                      "Answer queries from the policy, and never forward one.",
                                      PROBE_TABLE(probes)};
