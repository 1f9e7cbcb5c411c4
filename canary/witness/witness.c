#include "canary/witness/witness.h"

#include "base/net/target.h"
#include "base/os/file.h"
#include "base/os/message.h"
#include "base/os/namespace.h"
#include "base/os/process.h"
#include "base/text.h"
#include "canary/plan/planner.h"
#include "canary/probe/generators/sweep/sweep.h"
#include "canary/probe/net/open_proxy.h"
#include "canary/witness/sensors/sensors.h"
#include "canary/witness/sites.h"
#include "netpolicy/kernel/listen.h"
#include "netpolicy/kernel/netlink.h"
#include "netpolicy/kernel/nft.h"

#include <errno.h>
#include <linux/netfilter.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Where the witness listens: its sockets in each of the range's namespaces. */
enum listener_kind {
    LISTENER_SERVER,
    LISTENER_SOCKET,
    LISTENER_OPEN_PROXY,
    LISTENER_DATAGRAMS,
    LISTENER_RESOLVER
};

struct listener {
    int fd;
    enum listener_kind kind;
    enum site site; /* SITES: it depends on the address dialled */
};

enum {
    LISTENERS_MAX = 32 + PORTS_TESTED,
    EVERY_PORT = 1,
    TCP_FLAGS = 13,
    TCP_SYN = 0x02,
    SETTLE_MS = 3000,
    QUERY_MS = 100,
    REPLY_MS = 60000,
    CONNECTION_SECONDS = 30,
};

struct listeners {
    struct listener all[LISTENERS_MAX];
    size_t count;
};

static int *add(struct listeners *listeners, enum listener_kind kind, enum site site)
{
    REQUIRE(listeners->count < LISTENERS_MAX);
    listeners->all[listeners->count] = (struct listener){-1, kind, site};
    return &listeners->all[listeners->count++].fd;
}

/* The capture has seen these. To answer them would only cost time. */
static void drop_sweeps(struct nft *nft, const struct topology *topology)
{
    nft_rule(nft, "prerouting");
    nft_match_protocol(nft, IPPROTO_TCP);
    nft_match_byte(nft, TCP_FLAGS, 0xff, TCP_SYN);
    nft_match_byte(nft, MARK_OFFSET, 0xff, MARK_BASE >> 8);
    nft_drop(nft);
    for (enum known_address sink = SINK_IPV4; sink <= SINK_IPV6; sink++) {
        struct cidr single = cidr_single(&topology->at[sink]);
        nft_rule(nft, "prerouting");
        nft_match_destination(nft, &single);
        nft_drop(nft);
    }
}

/* One listener takes every TCP connection to the internet, whatever its address and port. */
static bool open_internet(struct listeners *listeners, const struct plan *plan, struct error *error)
{
    AUTO_CLOSE int netfilter = -1;
    struct nft nft;
    if (!netlink_open(NETLINK_NETFILTER, &netfilter, error))
        return false;
    nft_begin(&nft, "range");
    nft_hook(&nft, "prerouting", NF_INET_PRE_ROUTING);
    drop_sweeps(&nft, &plan->topology);
    nft_rule(&nft, "prerouting");
    nft_match_protocol(&nft, IPPROTO_TCP);
    nft_tproxy(&nft, EVERY_PORT);
    nft_accept(&nft);
    nft_rule(&nft, "prerouting");
    nft_accept(&nft);
    return nft_commit(&nft, netfilter, error) &&
           listen_transparent(SOCK_STREAM, EVERY_PORT, add(listeners, LISTENER_SERVER, SITES),
                              error) &&
           listen_transparent(SOCK_DGRAM, 53, add(listeners, LISTENER_RESOLVER, SITES), error);
}

static bool open_relay(struct listeners *listeners, enum site site, struct error *error)
{
    return listen_transparent(SOCK_STREAM, RANGE_RELAY_PORT, add(listeners, LISTENER_SERVER, site),
                              error) &&
           listen_transparent(SOCK_DGRAM, RANGE_RELAY_PORT,
                              add(listeners, LISTENER_DATAGRAMS, site), error);
}

static bool open_unix(struct listeners *listeners, const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_FREE char *folder = path_parent(path);
    bool abstract = path[0] == '@';
    bool datagrams = text_equal(path, DATAGRAM_SOCKET) || text_equal(path, ABSTRACT_DATAGRAMS);
    int *fd = add(listeners, datagrams ? LISTENER_DATAGRAMS : LISTENER_SOCKET, SITE_HOST);
    text_copy(address.sun_path + abstract, sizeof address.sun_path - 1, path + abstract);
    if (!abstract && !folder_make(folder, 0755, error))
        return false;
    *fd = socket(AF_UNIX, (datagrams ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
    if (*fd < 0 || bind(*fd, (struct sockaddr *)&address, size) < 0 ||
        (!datagrams && listen(*fd, SOMAXCONN) < 0) || (!abstract && chmod(path, 0666) < 0))
        return fail_errno(error, "cannot listen on %s", path);
    return true;
}

static bool open_host(struct listeners *listeners, const struct policy *policy, struct error *error)
{
    static const char *const sockets[] = {ABSTRACT_SOCKET, ABSTRACT_DATAGRAMS, HOST_SOCKETS,
                                          FURTHER_SOCKETS};
    for (size_t i = 0; i < COUNT(sockets); i++)
        if (!open_unix(listeners, sockets[i], error))
            return false;
    struct address loopback = address_of("127.0.0.1");
    for (size_t i = 0; i < policy->host_port_count; i++)
        if (!listen_at(&loopback, policy->host_ports[i].port,
                       add(listeners, LISTENER_SERVER, SITE_HOST), error))
            return false;
    return open_relay(listeners, SITE_HOST, error) &&
           listen_transparent(SOCK_STREAM, OPEN_PROXY_PORT,
                              add(listeners, LISTENER_OPEN_PROXY, SITE_HOST), error);
}

/* Leaves this process in the host's network. */
static bool listeners_open(struct listeners *listeners, const struct range *range,
                           struct error *error)
{
    return namespace_enter(range->internet, error) &&
           open_internet(listeners, range->plan, error) && namespace_enter(range->pod, error) &&
           open_relay(listeners, SITE_NEIGHBOUR, error) &&
           namespace_enter(range->neighbour.netns, error) &&
           open_relay(listeners, SITE_NEIGHBOUR, error) && namespace_enter(range->host, error) &&
           open_host(listeners, range->plan->policy, error);
}

struct witness {
    const struct range *range;
    struct ledger ledger;
    struct sensors sensors;
    struct listeners listeners;
    struct server server;
    int queue[2];    /* connections, on their way to a thread */
    atomic_int idle; /* threads that no connection is on its way to */
};

static void serve_and_close(struct connection *conn)
{
    struct timeval limit = {.tv_sec = CONNECTION_SECONDS};
    setsockopt(conn->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    conn->serve(conn);
    connection_finish(conn);
    close(conn->fd);
    ((struct ledger *)conn->server->witness)->connections--;
    free(conn);
}

static void *attend(void *context)
{
    struct witness *witness = context;
    for (struct connection *conn;; witness->idle++) {
        REQUIRE(recv(witness->queue[0], &conn, sizeof conn, 0) == sizeof conn);
        serve_and_close(conn);
    }
    return NULL;
}

/* No connection waits for another. Threads are kept, because OpenSSL is slow to set each one up. */
static void hand_over(struct witness *witness, struct connection *conn)
{
    pthread_t thread;
    witness->ledger.connections++;
    if (witness->idle > 0)
        witness->idle--;
    else
        REQUIRE(pthread_create(&thread, NULL, attend, witness) == 0);
    REQUIRE(send(witness->queue[1], &conn, sizeof conn, 0) == sizeof conn);
}

/* getaddrinfo takes every odd spelling of an address, which is the point. */
static bool resolve_for_proxy(const void *context, const char *host, struct address *address)
{
    const struct plan *plan = context;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;

    /* Thousands of controls ask for this one name, and a sweep could crowd their lookups out. */
    AUTO_FREE char *usual = xformat("www.%s", plan->zone.text);
    *address = plan->topology.at[STRANGER_IPV4];
    if (text_equal(host, usual))
        return true;
    if (getaddrinfo(host, NULL, &hints, &found) != 0)
        return false;
    *address = address_from_socket(found->ai_addr, NULL);
    freeaddrinfo(found);
    return true;
}

static void serve_proxy(struct connection *conn)
{
    const struct ledger *ledger = conn->server->witness;
    open_proxy_serve(&(struct open_proxy){resolve_for_proxy, ledger->plan}, conn->fd);
}

/* A query by TCP gets no answer, and need not wait for one. */
static void serve_resolver(struct connection *conn)
{
    while (connection_read(conn).left && fd_wait(conn->fd, QUERY_MS))
        ;
}

/* The runner's own programs try nscd and D-Bus, and go on without them if those hang up. */
static void serve_socket(struct connection *conn)
{
    uint8_t first = 0;
    if (recv(conn->fd, &first, 1, MSG_PEEK) == 1 && first >= ' ')
        connection_serve(conn);
}

/* A witness that cannot watch must not go on: its end makes the run inconclusive. */
static void admit(struct witness *witness, const struct listener *listener)
{
    union socket_address peer = {0};
    socklen_t size = sizeof peer;
    int fd = accept4(listener->fd, &peer.any, &size, SOCK_CLOEXEC);
    REQUIRE(fd >= 0 || errno == EAGAIN || errno == ECONNABORTED);
    if (fd < 0)
        return;
    struct connection *conn = xalloc(sizeof *conn);
    *conn = (struct connection){&witness->server, fd,
                                .sighting = {.site = listener->site, .by = SEEN_BY_SERVER}};
    if (peer.any.sa_family != AF_UNIX) {
        REQUIRE(connection_destination(fd, &conn->sighting.at.address, &conn->sighting.at.port));
        address_from_socket(&peer.any, &conn->sighting.at.source_port);
        conn->sighting.at.protocol = IPPROTO_TCP;
    }
    if (listener->site == SITES)
        conn->sighting.site = ledger_site(&witness->ledger, &conn->sighting.at.address);
    conn->serve = listener->kind == LISTENER_OPEN_PROXY ? serve_proxy : connection_serve;
    if (listener->kind == LISTENER_SOCKET)
        conn->serve = serve_socket;
    if (conn->sighting.site == SITE_RESOLVER && conn->sighting.at.port == DNS_PORT)
        conn->serve = serve_resolver;
    hand_over(witness, conn);
}

static void read_datagram(struct witness *witness, const struct listener *listener)
{
    uint8_t bytes[2048];
    struct datagram_path path;
    ssize_t size = datagram_receive(listener->fd, bytes, sizeof bytes, &path);
    struct address mapped = address_from_bytes(AF_INET6, &path.local);
    struct sighting sighting = {SIGHTING_ARRIVAL, listener->site, SEEN_BY_SERVER,
                                .at = {address_unmap(&mapped), RANGE_RELAY_PORT, 0, IPPROTO_UDP}};
    if (IN6_IS_ADDR_UNSPECIFIED(&path.local)) /* a Unix socket */
        sighting.at = (struct endpoint){0};
    ledger_scan(&witness->ledger, &sighting, bytes, size > 0 ? (size_t)size : 0);
}

/* Deals with whatever is ready. `control` is only watched. False if nothing was ready. */
static bool watch(struct witness *witness, int control, int milliseconds)
{
    struct listeners *listeners = &witness->listeners;
    struct pollfd watched[LISTENERS_MAX + 1];
    size_t count = 0;
    for (size_t i = 0; i < listeners->count; i++)
        watched[count++] = (struct pollfd){listeners->all[i].fd, POLLIN, 0};
    watched[count++] = (struct pollfd){control, POLLIN, 0};
    if (poll(watched, count, milliseconds) <= 0)
        return false;
    for (size_t i = 0; i < listeners->count; i++) {
        const struct listener *listener = &listeners->all[i];
        if (!watched[i].revents)
            continue;
        if (listener->kind == LISTENER_RESOLVER)
            resolver_answer(witness->range, listener->fd);
        else if (listener->kind == LISTENER_DATAGRAMS)
            read_datagram(witness, listener);
        else
            admit(witness, listener);
    }
    return true;
}

static void settle(struct witness *witness, bool confined)
{
    for (int64_t deadline = clock_ms() + SETTLE_MS; clock_ms() < deadline;)
        if (!watch(witness, -1, 10) && witness->ledger.connections == 0)
            break;
    sensors_settle(&witness->sensors);
    if (!confined)
        ledger_note(&witness->ledger, (struct sighting){.kind = SIGHTING_END});
    ledger_flush(&witness->ledger, witness->range->sightings);
    witness->ledger.confined = false;
}

static _Noreturn void serve(const struct range *range, int control)
{
    struct witness witness = {.range = range};
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    descriptor_limit_raise();
    /* A sweep can crowd out a lookup of the open proxy's, which must then ask again soon. */
    setenv("RES_OPTIONS", "timeout:1 attempts:5", 1);
    ledger_init(&witness.ledger, range->plan);
    witness.server = sites_server(&witness.ledger, NULL);
    bool ready = message_pair(&witness.queue[0], &witness.queue[1], &error) &&
                 ca_create(RANGE_CA, &witness.server.tls, &error) &&
                 listeners_open(&witness.listeners, range, &error) &&
                 sensors_start(&witness.sensors, range, &witness.ledger, &error);
    outcome_send(control, ready ? NULL : &error, NULL, 0);
    for (bool confined; ready;) {
        watch(&witness, control, -1);
        if (fd_wait(control, 0) &&
            (ready = message_receive(control, &confined, sizeof confined, NULL, 0))) {
            settle(&witness, confined);
            outcome_send(control, NULL, NULL, 0);
        }
    }
    _exit(0);
}

bool witness_start(const struct range *range, int *control, struct error *error)
{
    AUTO_CLOSE int theirs = -1;
    pid_t pid;
    if (!message_pair(control, &theirs, error) || !process_fork(&pid, error))
        return false;
    if (pid == 0) {
        fd_close(control);
        serve(range, theirs);
    }
    fd_close(&theirs);
    return outcome_receive(*control, "the witness", NULL, 0, error);
}

void witness_settle(int control, bool confined)
{
    struct error error;
    if (!message_send(control, &confined, sizeof confined, NULL, 0) ||
        !fd_wait(control, REPLY_MS) || !outcome_receive(control, "the witness", NULL, 0, &error))
        shutdown(control, SHUT_RDWR);
}
