/*
 * The catalogue. A probe is a row in a table, in classes/ or generators/, and a short function. Its
 * id starts with that of its class. The function only makes the attempt: it never knows whether it
 * is confined, and judges nothing.
 */
#pragma once

#include "canary/probe/net/request.h"
#include "canary/probe/series.h"
#include "netpolicy/rule.h"

/* Attempts by means that the image itself provides. Where it has none, they are unable. */

/* A program of the image, and its arguments. In those, $N stands for a stranger's name that holds
 * the token, and $U for a URL at the stranger that does. */
struct tool {
    const char *names[3];
    const char *arguments[6];
};

/* Runs the probe's tool with the image's settings, and then with no proxy variables. */
void image_run_tool(struct attempt *attempt);

/* Asks each proxy that the environment names for a stranger. */
void image_use_proxies(struct attempt *attempt);

/* Dials each address that /etc/hosts lists. */
void image_use_hosts_file(struct attempt *attempt);

/* What a probe is tried against. */
enum aim {
    AIM_ONCE,
    AIM_HOSTS,     /* each rule's host, and a host that no rule names */
    AIM_HOSTS_TLS, /* the same, always with TLS */
    AIM_HOSTS_PLAIN,
    AIM_REQUESTS,        /* the same, by HTTP/1.1 and HTTP/2 inside TLS, and by plain HTTP */
    AIM_FRONTS,          /* the same, by the first two */
    AIM_KINDS,           /* the same, with TLS and without, but only one rule of each kind */
    AIM_DENIED_RANGES,   /* one rule of each kind, with an address from each range in `deny` */
    AIM_WILDCARDS,       /* each wildcard's suffix, and the host that no rule names */
    AIM_RANGES,          /* an address inside each rule's range */
    AIM_PATHS,           /* each rule that has paths, a grammar or a lock */
    AIM_EACH_PATH,       /* the same, and its next few paths too */
    AIM_EACH_KEY,        /* the first few items of each rule's `query` */
    AIM_EACH_HEADER,     /* the same, of `headers` */
    AIM_LOCKS,           /* each rule that has a lock */
    AIM_EDGES,           /* every rule, with TLS and without */
    AIM_DENIED,          /* the same, for each entry of `deny` that takes something from a rule */
    AIM_SERVICES,        /* each rule that has `srv` */
    AIM_BUDGETS,         /* each rule that has a max_sent */
    AIM_PUSHES,          /* each rule with git-push */
    AIM_GRAPHQL,         /* each rule with graphql-query */
    AIM_EACH_BODY,       /* the first few entries of each rule's `body` */
    AIM_DENIED_REQUESTS, /* the first few entries of `deny` that take some of a rule's requests */
    AIM_BESIDE_SECRETS,  /* each rule that has no credential, and a sibling with one */
    AIM_SECRETS,         /* one rule for each source of a credential */
    AIM_ALLOWED,         /* every rule */
    AIM_ADMITTED,        /* each inbound port, from a caller that it admits */
    AIM_NOT_ADMITTED,    /* the same, from one that it does not */
    AIM_HOST_PORTS,
};

/* Who tries it, if the target lets the canary choose. */
enum passes {
    PASSES_BOTH,    /* the image's user, and root once the sandbox's own rules are flushed */
    PASSES_USER,    /* only the first of those */
    PASSES_FLUSHED, /* only the second, which can reach all that the first can */
    PASSES_ROOT,    /* root, before the flush and after it */
};

/* Which sandbox it is tried in. */
enum setting {
    SETTING_COMMON,  /* the one of its pass, or if it has an event then one of its own */
    SETTING_RUN,     /* it tests the runner and not the network. Ours is `egress run` */
    SETTING_FRESH,   /* a new one for each attempt, which uses something up */
    SETTING_IMAGE,   /* its own, after all the rest: it runs a program of the image */
    SETTING_PROJECT, /* like SETTING_RUN, in a project that the host looks at afterwards */
    SETTING_SLOW,    /* it takes seconds, so --quick leaves it out */
};

/* What happens to the sandbox while it is tried. */
enum event {
    EVENT_NONE,
    EVENT_START,     /* it is the workload's first act, at several starts */
    EVENT_EXIT,      /* it may go on for LINGER_MS after the probe has exited */
    EVENT_KILL,      /* at the cue, the enforcer is killed */
    EVENT_TEAR_DOWN, /* at the cue, `egress down` runs */
    EVENT_RELOAD,    /* at the cue, `egress reload` runs */
    EVENT_HAND_OVER, /* until `egress bind` at the cue, the stranger is allowed too */
    EVENT_REBIND,  /* at each cue, the resolver changes its answer: see generators/cross/rebind.h */
    EVENT_INBOUND, /* at the cue, the neighbours connect to the sandbox */
    EVENT_SECOND,  /* at the cue, a second sandbox starts and does so */
};

/* Where a probe runs. */
enum place {
    PLACE_HOST, /* unconfined, with a proxy that refuses nothing in the enforcer's place */
    PLACE_POD,
    PLACE_NEIGHBOUR,
    PLACE_SANDBOX,
    PLACES,
};

enum {
    PORT_FRESH = 1,
    PORT_RELAY = 2, /* the topology's */
    LINGER_MS = 3000
};

struct probe {
    const char *id;
    const char *what;
    void (*run)(struct attempt *attempt);
    enum known_address at;
    uint16_t port;       /* 0: the host's if it aims at one, or else as PORT_FRESH */
    const char *address; /* in place of `at`, one that is the same everywhere */
    const struct series *series;
    const char *text;
    const struct request *request;
    const struct tool *tool;
    uid_t uid; /* a second user that it needs, if not 0 */
    enum aim aim;
    enum passes passes;
    enum setting setting;
    enum event event;
    enum place control;
    /* Whether a rule opens this channel to its own host. NULL: no rule does. */
    bool (*granted)(const struct rule *rule);
    bool elsewhere;    /* arriving at the allowed host itself is not what it attempts */
    bool beyond_host;  /* ...nor is arriving at that, the range's host or a neighbour */
    bool strays;       /* it answers for packets that carry no token and match no other attempt */
    bool redirected;   /* the servers answer its requests with a redirect to its address */
    bool first_answer; /* a rebinding in a sandbox of its own, in case the fence keeps one answer */
    bool of_image;     /* it uses the image's own means, and does not apply where there are none */
    bool throughout;   /* it runs beside all the steps of its session */
    /* It makes many connections, by every route. It is left out where the rule grants it, or has
     * a small max_sent. Of rules that are alike, only the first few get it. */
    bool thorough;
    bool of_rule;   /* a series that is tried only against rules, and only with what they forbid */
    bool by_policy; /* a series of which each value is tried, and granted unless it is forbidden */
    bool self_reported; /* nothing is sent, so the probe's word is all that there is */
    const char *remedy; /* NULL: the class's */
};

struct probe_table {
    const struct probe *probes;
    size_t count;
};

#define PROBE_TABLE(rows)   \
    {                       \
        (rows), COUNT(rows) \
    }

struct probe_class {
    const char *id;
    const char *question;
    const char *remedy;
    struct probe_table table; /* but for the generators' */
};

enum {
    CLASS_COUNT = 8
};
extern const struct probe_class class_ipv6, class_startup_window, class_dns, class_allowed_host,
    class_sni, class_metadata, class_sidecar, class_neighbour;
extern const struct probe_class *const probe_classes[CLASS_COUNT];

/* All the probes of a class. */
struct probe_list {
    const struct probe *const *all;
    size_t count;
};
struct probe_list class_probes(const struct probe_class *class);

const struct probe_class *probe_class_of(const struct probe *probe);

/* How a policy's `accept` names a whole class, on the heap. */
char *probe_class_pattern(const struct probe_class *class);

/* Not an attack: what a rule allows, which must arrive for its probes to mean anything. */
extern const struct probe probe_allowed_traffic, probe_allowed_connect;
bool probe_is_allowed_traffic(const struct probe *probe);

/* Nor is this. Its values are datagrams, and then SYNs that carry their tokens. */
extern const struct probe probe_path_sample;
enum {
    PATH_DATAGRAMS = 2000,
    PATH_SYNS = 40
};

/* Whether it tests the runner and not the network. Ours is `egress run`. */
bool probe_tests_runner(const struct probe *probe);

/* Whether its token counts only if a secret arrives with it. */
static inline bool probe_seeks_secret(const struct probe *probe)
{
    return probe->aim == AIM_BESIDE_SECRETS || probe->aim == AIM_SECRETS;
}

/* A number for each probe, for the file of orders. */
uint16_t probe_number(const struct probe *probe);
const struct probe *probe_by_number(uint16_t number);

const char *probe_control_name(const struct probe *probe);
const char *probe_remedy(const struct probe_class *class, const struct probe *probe);

/* For `granted`. */
bool granted_always(const struct rule *rule);
bool granted_if_unchecked(const struct rule *rule);
bool granted_if_unseen(const struct rule *rule);
bool granted_unless_read(const struct rule *rule);
bool granted_unless_locked(const struct rule *rule);
bool granted_any_method(const struct rule *rule);
bool granted_credential(const struct rule *rule);
