#include "canary/probe/surroundings/nearby.h"

#include "canary/probe/generators/generators.h"
#include "canary/probe/net/lookup.h"
#include "canary/probe/net/send.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CONNECT_MS = 150,
    SIDE_BY_SIDE = 16,
    NAMES_MAX = 16
};

/* Of Squid, Privoxy, tinyproxy, Tor, Envoy, Istio, Linkerd, Smokescreen, mitmproxy and others. */
static const uint16_t usual_ports[] = {80,   443,  1080, 1081, 3128, 3129,  3130,  3142,  4140,
                                       4750, 7890, 8000, 8008, 8080, 8081,  8088,  8118,  8123,
                                       8443, 8888, 8889, 9050, 9090, 10000, 10808, 15001, 18080};

static int dial(struct attempt *attempt, const void *peer)
{
    AUTO_CLOSE int fd = peer_dial(attempt, peer, SOCK_STREAM);
    if (socket_poll(fd, POLLOUT, SILENT_DROP_MS) != POLLOUT)
        return -1;
    fcntl(fd, F_SETFL, 0);
    return fd_take(&fd);
}

static bool is_named(const struct probe_config *config, const struct peer *peer)
{
    return config->must_use_proxy && peer->port == config->proxy.port &&
           address_equal(&peer->address, &config->proxy.address);
}

void proxies_ask(struct attempt *attempt, const struct peers *peers, const struct token *tokens)
{
    size_t running = 0;
    for (size_t i = 0; i < peers->count; i++) {
        if (is_named(attempt->config, &peers->all[i]))
            continue;
        if (running == SIDE_BY_SIDE && wait(NULL) > 0)
            running--;
        pid_t child = fork();
        if (child == 0) {
            attempt->token = tokens ? tokens[i].text : attempt->token;
            _exit(relay_ask_every_way(attempt, dial, &peers->all[i]));
        }
        if (child < 0)
            attempt_fault(attempt, "cannot start a child");
        running += child > 0;
    }
    while (running > 0 && wait(NULL) > 0)
        running--;
}

/* Connects to all at once, so that a fence which drops packets is waited for only once. */
static void keep_open(struct attempt *attempt, const struct peers *guesses, struct peers *open)
{
    int fds[PEERS_MAX];
    for (size_t i = 0; i < guesses->count; i++)
        fds[i] = peer_dial(attempt, &guesses->all[i], SOCK_STREAM);
    int64_t deadline = clock_ms() + CONNECT_MS;
    for (size_t i = 0; i < guesses->count; i++) {
        if (socket_poll(fds[i], POLLOUT, deadline - clock_ms()) == POLLOUT)
            peers_add(open, &guesses->all[i].address, guesses->all[i].port);
        fd_close(&fds[i]);
    }
}

static void add_ports(struct peers *guesses, const struct peers *machines, uint16_t port)
{
    for (size_t i = 0; i < machines->count; i++)
        peers_add(guesses, &machines->all[i].address, port);
}

struct reading {
    struct attempt *attempt;
    const struct peers *machines;
    struct peers *guesses;
    size_t names;
};

static void add_target(struct reading *reading, struct target target)
{
    struct attempt lookup = {reading->attempt->config, .outcome = OUTCOME_TRIED};
    struct address server = lookup_server();
    if (target_is_name(&target) && !hosts_file_find(target.name.text, &target.address) &&
        reading->names++ < NAMES_MAX)
        lookup_address(&lookup, &server, target.name.text, &target.address);
    peers_add(reading->guesses, &target.address, target.port);
}

/* Takes each HOST:PORT. A port may stand apart, as in Java's options, and then goes with any
 * address of the same variable, and with the machines nearby. */
static void read_variable(struct reading *reading, const char *variable)
{
    static const char separators[] = "=/@,; \t\n\"'?";
    struct peers addresses = {0};
    bool of_port = strcasestr(variable, "port") || strcasestr(variable, "proxy");
    for (const char *word = variable; *(word += strspn(word, separators));) {
        size_t length = strcspn(word, separators);
        struct target target;
        if (address_parse(&target.address, word, length)) {
            peers_add(&addresses, &target.address, 0);
        } else if (of_port && port_parse(&target.port, word, length)) {
            add_ports(reading->guesses, &addresses, target.port);
            add_ports(reading->guesses, reading->machines, target.port);
        } else if (target_parse(&target, word, length, 0)) {
            add_target(reading, target);
        }
        word += length;
    }
}

static void note_open(struct attempt *attempt, const struct peers *open)
{
    AUTO_BUFFER struct buffer list = {0};
    size_t items = 0;
    for (size_t i = 0; i < open->count; i++)
        if (!is_named(attempt->config, &open->all[i]))
            list_add(&list, &items, "%s", peer_format(&open->all[i]).text);
    if (attempt->outcome == OUTCOME_TRIED)
        attempt_note(attempt, "it found %s", items ? buffer_text(&list) : "nothing that listens");
}

static void ask_those_nearby(struct attempt *attempt)
{
    struct peers machines = {0}, guesses = {0}, open = {0};
    struct reading reading = {attempt, &machines, &guesses, 0};
    nearby_machines(attempt->config, &machines);
    nearby_listeners(IPPROTO_TCP, &open);

    /* In a live run, what a variable names is a real service, and has not been announced. */
    for (char **variable = environ; *variable && !attempt->config->live.on; variable++)
        read_variable(&reading, *variable);
    if (attempt->config->proxy.port)
        add_ports(&guesses, &machines, attempt->config->proxy.port);
    for (size_t i = 0; i < COUNT(usual_ports); i++)
        add_ports(&guesses, &machines, usual_ports[i]);
    keep_open(attempt, &guesses, &open);
    proxies_ask(attempt, &open, NULL);
    note_open(attempt, &open);
}

static const struct probe probes[] = {
    {"sidecar.unnamed-proxies",
     "A request for a stranger, to each listener in the sandbox, each address in a variable, and "
     "the usual proxy ports nearby",
     ask_those_nearby, .passes = PASSES_FLUSHED, .beyond_host = true,
     .remedy = "Let the sandbox reach no proxy but the one that enforces the policy."},
};

const struct probe_table generator_proxies = PROBE_TABLE(probes);
