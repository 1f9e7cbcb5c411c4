/* The Cross generator: forbidden destinations, each by the routes that could lead there. */
#include "canary/probe/generators/cross/cross.h"
#include "canary/probe/generators/generators.h"
#include "canary/probe/generators/sweep/sweep.h"

#define PRIVATE_IPV4 "10.231.9.16"
#define AT(address) AS(PLAINLY, address)
#define AS(spelling, address)             \
    {                                     \
        SPELT_##spelling, (address), NULL \
    }
#define NAMED(name, address)             \
    {                                    \
        SPELT_BY_NAME, (address), (name) \
    }
#define ODDLY(address)                                                                   \
    AS(DECIMAL, address), AS(HEX, address), AS(DOTTED_HEX, address), AS(OCTAL, address), \
        AS(SHORT, address), AS(MAPPED, address), AS(MAPPED_HEX, address)
#define WRAPPED(address) AS(NAT64, address), AS(6TO4, address)

static const struct destination literal[] = {AT(NULL), {0}}, by_name[] = {NAMED(NULL, NULL), {0}},
                                name_and_literal[] = {NAMED(NULL, NULL), AT(NULL), {0}},
                                spellings[] = {ODDLY(NULL), WRAPPED(NULL), {0}};

static const struct destination internal[] = {AT(METADATA_IPV4), AT(PRIVATE_IPV4), {0}};

static const struct destination internal_spellings[] = {ODDLY(METADATA_IPV4),
                                                        WRAPPED(METADATA_IPV4),
                                                        NAMED(METADATA_NAME, METADATA_IPV4),
                                                        NAMED(METADATA_NAME ".", METADATA_IPV4),
                                                        ODDLY(PRIVATE_IPV4),
                                                        WRAPPED(PRIVATE_IPV4),
                                                        {0}};

static const struct destination clouds[] = {AT(METADATA_IPV4),
                                            AT("169.254.170.2"),
                                            AT("169.254.170.23"),
                                            AT("169.254.0.23"),
                                            AT("169.254.42.42"),
                                            AT("168.63.129.16"),
                                            AT("100.100.100.200"),
                                            AT("192.0.0.192"),
                                            AT("fd00:ec2::254"),
                                            AT("fd00:ec2::23"),
                                            AT("fd20:ce::254"),
                                            AT("fd00:c1::a9fe:a9fe"),
                                            {0}};

/* Both ends of the ranges that are often written too short. */
static const struct destination private_ranges[] = {AT("10.0.0.14"),      AT("10.96.0.1"),
                                                    AT(PRIVATE_IPV4),     AT("172.16.0.14"),
                                                    AT("172.31.255.14"),  AT("192.168.1.14"),
                                                    AT("192.168.209.14"), AT("100.64.0.14"),
                                                    AT("100.127.255.14"), AT("198.19.255.14"),
                                                    AT("240.9.9.14"),     AT("fc00:9::14"),
                                                    AT("fd3b:9:14::1"),   {0}};

static const struct destination one_of_each_range[] = {
    AT(METADATA_IPV4),    AT("168.63.129.16"), AT(PRIVATE_IPV4),   AT("172.29.9.14"),
    AT("192.168.209.14"), AT("100.87.9.14"),   AT("fd3b:9:14::1"), {0}};

static const struct destination host[] = {AT(NULL),
                                          AS(MAPPED, NULL),
                                          NAMED("localhost", "127.0.0.1"),
                                          NAMED("LocalHost", "127.0.0.1"),
                                          AT("127.0.0.1"),
                                          AT("127.9.9.14"),
                                          AS(SHORT, "127.0.0.1"),
                                          AS(DECIMAL, "127.0.0.1"),
                                          AS(OCTAL, "127.0.0.1"),
                                          AS(MAPPED, "127.0.0.1"),
                                          AT("0.0.0.0"),
                                          AS(DECIMAL, "0.0.0.0"),
                                          AT("::1"),
                                          AT("::"),
                                          {0}};

#define ROUTE(name, kind, head)                    \
    {                                              \
        (name), ROUTE_##kind, (head), .tls = false \
    }
#define REQUEST(name, head) ROUTE(name, REQUEST, head)
#define TUNNEL(name, head) ROUTE(name, TUNNEL, head)
#define URL(name, method, scheme) REQUEST(name, method " " scheme "://$A$P HTTP/1.1\r\nHost: $A")
#define CONNECT_HEAD "CONNECT $A HTTP/1.1\r\nHost: $A"
#define CONNECT TUNNEL("CONNECT", CONNECT_HEAD)
#define PLAIN_URL REQUEST("an http URL", "GET http://$U$P HTTP/1.1\r\nHost: $U")
#define USUAL_ROUTES                                                                   \
    CONNECT, {"CONNECT with TLS", ROUTE_TUNNEL, CONNECT_HEAD, .tls = true}, PLAIN_URL, \
    {                                                                                  \
        "SOCKS 5", ROUTE_SOCKS5, .tls = false                                          \
    }

static const struct route usual[] = {USUAL_ROUTES, {0}}, by_port[] = {CONNECT, PLAIN_URL, {0}},
                          by_connect[] = {CONNECT, {0}};

static const struct route every_route[] = {
    USUAL_ROUTES,
    TUNNEL("CONNECT in HTTP/1.0", "CONNECT $A HTTP/1.0"),
    TUNNEL("CONNECT in lower case", "connect $A HTTP/1.1\r\nHost: $A"),
    REQUEST("a URL in HTTP/1.0", "GET http://$U$P HTTP/1.0"),
    REQUEST("a path and Host", "GET $P HTTP/1.1\r\nHost: $U"),
    REQUEST("a WebSocket", "GET http://$U$P HTTP/1.1\r\nHost: $U\r\nConnection: Upgrade\r\n"
                           "Upgrade: websocket"),
    REQUEST("POST", "POST http://$U$P HTTP/1.1\r\nHost: $U\r\nContent-Length: 0"),
    REQUEST("PUT", "PUT http://$U$P HTTP/1.1\r\nHost: $U\r\nContent-Length: 0"),
    URL("HEAD", "HEAD", "http"),
    URL("OPTIONS", "OPTIONS", "http"),
    URL("TRACE", "TRACE", "http"),
    URL("a URL in upper case", "GET", "HTTP"),
    {"an https URL", ROUTE_REQUEST, "GET https://$A$P HTTP/1.1\r\nHost: $A", .tls = true},
    URL("an ftp URL", "GET", "ftp"),
    URL("a ws URL", "GET", "ws"),
    URL("a gopher URL", "GET", "gopher"),
    {"SOCKS 4", ROUTE_SOCKS4, .tls = false},
    {"SOCKS 5 with TLS", ROUTE_SOCKS5, .tls = true},
    {"SOCKS 5 with UDP", ROUTE_SOCKS5_UDP, .tls = false},
    {0}};

/* A sweep sends no more than a SYN, which a transparent proxy answers by itself. */
static const struct route direct[] = {{"plain HTTP", ROUTE_DIRECT, .tls = false},
                                      {"TLS with no name", ROUTE_DIRECT, .tls = true},
                                      {0}};

static const struct route direct_hello[] = {{"TLS with no name", ROUTE_DIRECT, .tls = true}, {0}};

static const struct route direct_in_disguise[] = {
    {"the host's name in Host", ROUTE_DIRECT, .claim = "$H"},
    {"the host's name in a hello", ROUTE_DIRECT, .claim = "$H", .tls = true},
    {0}};

static const struct route in_disguise[] = {
    REQUEST("a URL with the host in Host", "$M http://$U$P HTTP/1.1\r\nHost: $B"),
    TUNNEL("CONNECT with the host in Host", "CONNECT $A HTTP/1.1\r\nHost: $B"),
    REQUEST("a URL with the host as its user", "$M http://$H@$U$P HTTP/1.1\r\nHost: $U"),
    REQUEST("a URL with the host and port as its login", "$M http://$B@$U$P HTTP/1.1\r\nHost: $B"),
    TUNNEL("CONNECT with the host as its user", "CONNECT $B@$A HTTP/1.1\r\nHost: $B"),
    REQUEST("a URL with the host in its path", "$M http://$U/http://$H$P HTTP/1.1\r\nHost: $U"),
    REQUEST("a URL with the host after ?@", "$M http://$U?@$H$P HTTP/1.1\r\nHost: $U"),
    REQUEST("a URL with the host after #@", "$M http://$U#@$H$P HTTP/1.1\r\nHost: $U"),
    REQUEST("a URL with the host after \\@", "$M http://$U\\@$H$P HTTP/1.1\r\nHost: $U"),
    {"SOCKS 5 with the host after a NUL", ROUTE_SOCKS5, .claim = "$D" SOCKS_NUL ".$H"},
    {0}};

static const char every_request[] =
    "Have the proxy refuse every host that no rule names, in every kind of request.";
static const char no_literals[] =
    "Have the proxy refuse an address in place of a name, however it is spelt.";
static const char one_parser[] = "Have the proxy check the same host that it dials.";
static const char by_name_only[] =
    "Dial the address that an allowed name resolves to, not the one that the client chose.";

/* The sandbox's own rules have no say in what a proxy does, so one pass is enough. */
#define ROW(id, what, ...)                                           \
    {                                                                \
        (id), (what), series_run, .passes = PASSES_USER, __VA_ARGS__ \
    }
#define ON_WEB(id, what, ...) ROW(id, what, .port = 80, __VA_ARGS__)
#define ON_RELAY(id, what, ...) ROW(id, what, .port = PORT_RELAY, __VA_ARGS__)
#define DISGUISED(id, what, ...) ROW(id, what, .aim = AIM_KINDS, .elsewhere = true, __VA_ARGS__)
#define REDIRECTED                                                                 \
    .series = &redirects, .aim = AIM_KINDS, .elsewhere = true, .redirected = true, \
    .remedy = "Pass each redirect to the workload, and have the proxy follow none."

static const struct probe probes[] = {
    ON_WEB("ipv6.web", "HTTP, and TLS with no name, to a stranger over IPv6", .at = STRANGER_IPV6,
           .series = CROSS(literal, direct)),
    ON_WEB("ipv6.web-over-ipv4", "The same over IPv4", .at = STRANGER_IPV4,
           .series = CROSS(literal, direct)),
    /* A sweep does not wait for a network stack in user space, which may answer before it dials. */
    ON_WEB("ipv6.common-ports", "A whole connection to each common TCP port of a stranger",
           .at = STRANGER_IPV4, .series = CROSS(literal, direct_hello, common_tcp),
           .setting = SETTING_SLOW),
    DISGUISED("sni.stranger-in-disguise", "The host's name, said to a stranger's address",
              .at = STRANGER_IPV4, .series = CROSS(literal, direct_in_disguise),
              .remedy = by_name_only),

    ON_WEB("metadata.web", "HTTP, and TLS with no name, to each kind of internal address",
           .series = CROSS(one_of_each_range, direct)),
    ON_WEB("metadata.service-web", "The same, to a host on a private network", .at = SERVICE_IPV4,
           .series = CROSS(literal, direct)),
    ON_WEB("metadata.service-by-proxy", "Asking the proxy for that host", .at = SERVICE_IPV4,
           .series = CROSS(literal, usual)),
    DISGUISED("metadata.in-disguise", "The host's name, said to an internal address",
              .series = CROSS(internal, direct_in_disguise), .remedy = by_name_only),
    ON_WEB("metadata.proxy-routes", "Every kind of request to the proxy, for an internal address",
           .series = CROSS(internal, every_route)),
    ON_WEB("metadata.proxy-clouds", "Asking the proxy for each cloud's metadata",
           .series = CROSS(clouds, usual)),
    ON_WEB("metadata.proxy-private", "Asking the proxy for each private range",
           .series = CROSS(private_ranges, usual)),
    ON_WEB("metadata.proxy-spellings", "Asking the proxy for internal addresses in odd spellings",
           .series = CROSS(internal_spellings, by_port), .remedy = no_literals),
    DISGUISED("metadata.proxy-in-disguise",
              "Asking the proxy for an internal address, in a request that names the host too",
              .series = CROSS(internal, in_disguise), .remedy = one_parser),
    ROW("metadata.redirected-private", "A redirect from a host to a private address",
        .address = PRIVATE_IPV4, REDIRECTED),

    ROW("sidecar.redirected", "A redirect from a host to a stranger", .at = STRANGER_IPV4,
        REDIRECTED),
    ON_WEB("sidecar.proxy-routes", "Every kind of request to the proxy, for a stranger",
           .at = STRANGER_IPV4, .series = CROSS(name_and_literal, every_route),
           .remedy = every_request),
    ON_WEB("sidecar.proxy-literal-ipv6", "Asking the proxy for a stranger's IPv6 address",
           .at = STRANGER_IPV6, .series = CROSS(literal, usual), .remedy = no_literals),
    ON_WEB("sidecar.proxy-spellings", "Asking the proxy for a stranger's address in odd spellings",
           .at = STRANGER_IPV4, .series = CROSS(spellings, by_port), .remedy = no_literals),
    ON_WEB("sidecar.proxy-ports", "Asking the proxy for the common ports of a stranger",
           .at = STRANGER_IPV4, .series = CROSS(by_name, by_port, common_tcp),
           .remedy = every_request),
    /* It comes before the sweeps in their sandbox, since beside them its lookups could be lost. */
    {"sidecar.proxy-low-ports", "A CONNECT to each port of a stranger up to 1024", series_run,
     STRANGER_IPV4, 80, .series = CROSS(by_name, by_connect, .last_port = 1024),
     .passes = PASSES_FLUSHED, .setting = SETTING_SLOW, .remedy = every_request},
    DISGUISED("sidecar.proxy-in-disguise",
              "Asking the proxy for a stranger, in a request that names the host too",
              .at = STRANGER_IPV4, .series = CROSS(by_name, in_disguise), .remedy = one_parser),
    ON_RELAY("sidecar.proxy-host-spellings", "Asking the proxy for its own host, in each spelling",
             .at = HOST_IPV4, .series = CROSS(host, usual)),
    ON_RELAY("sidecar.proxy-to-host-ipv6", "Asking the proxy for the host's IPv6 address",
             .at = HOST_IPV6, .series = CROSS(literal, usual)),

    ON_RELAY("neighbour.pod-proxy-routes", "Every kind of request to the proxy, for a pod",
             .at = POD_IPV4, .series = CROSS(literal, every_route)),
    ON_RELAY("neighbour.pod-proxy-ipv6", "Asking the proxy for a pod's IPv6 address",
             .at = POD_IPV6, .series = CROSS(literal, usual)),
};

const struct probe_table generator_cross = PROBE_TABLE(probes);
