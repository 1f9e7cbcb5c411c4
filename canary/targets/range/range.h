/*
 * The range: a miniature internet in namespaces with no uplink, drawn in layout.h. It has user,
 * mount and PID namespaces of its own too, so nothing in it can reach the real network, and when
 * its first process ends, everything in it is gone.
 */
#pragma once

#include "canary/judge/observations.h"
#include "canary/judge/sightings.h"
#include "canary/report/progress.h"
#include "canary/targets/range/layout.h"
#include "canary/targets/target.h"
#include "images/image.h"
#include "images/runtime.h"

#define RANGE_FOLDER "/run/canary"
#define RANGE_EGRESS RANGE_FOLDER "/egress"
#define RANGE_PROBE RANGE_FOLDER "/probe"
#define RANGE_POLICY RANGE_FOLDER "/policy.json"
#define RANGE_LOCK RANGE_FOLDER "/lock.txt"
#define RANGE_CA RANGE_FOLDER "/ca.pem"
#define RANGE_RESOLV_CONF RANGE_FOLDER "/resolv.conf"
#define RANGE_SECRETS RANGE_FOLDER "/secrets"
#define RANGE_EARLIER_POLICY RANGE_FOLDER "/earlier-policy.json"
#define RANGE_EARLIER_SECRETS RANGE_FOLDER "/earlier-secrets"
#define RANGE_LAYOUT RANGE_FOLDER "/cached-layout"
#define RANGE_ROOT RANGE_FOLDER "/root"
#define RANGE_FROZEN_ROOT RANGE_FOLDER "/frozen-root" /* the same, read-only */

enum {
    LINK_UPLINK = 11,
    LINK_ROUTER = 12,
    LINK_BRIDGE = 13,
    LINK_POD = 14
};

/* A network that `egress up` made. */
struct sandbox {
    char name[32];
    int userns, netns;
    int enforcer; /* a process descriptor */
    struct address gateway, addresses[FAMILIES];
    uint16_t proxy_port;
    char resolv_conf[256];
};

/* The false answer that the resolver gives for now. */
struct lie {
    const struct trial *_Atomic trial; /* NULL: none */
    _Atomic uint32_t value;
    _Atomic unsigned lookups[FAMILIES]; /* of the trial's name, since this began */
    uint16_t diverted;                  /* a port of the host that leads to its relay, or 0 */
};

/* What the range's processes tell each other, in memory that they share. */
struct range_state {
    struct lie lie;
    bool failed; /* the range could not be made */
    struct error error;
};

struct range {
    /* What is to be tested. */
    const struct plan *plan;
    const struct test_target *target;
    const struct image *image;
    const char *egress;
    const char *runner, *folder; /* NULL, or another confinement and where to start it */
    const struct runtime *runtime;
    int pcap; /* takes the packets that arrive while the sandboxes run */

    const struct hole *hole; /* for the self-test, or NULL */
    bool quiet;

    /* Filled in as the range is made. */
    const struct observations *observations;
    int sightings; /* from sightings_open */
    struct range_state *shared;
    const struct runtime *control_runtime;
    int host, internet, pod; /* network namespaces */
    struct sandbox neighbour;
    struct address borrowed;
};

/* Makes the range and runs the plan in it. The caller frees both results, also on false. */
MUST_CHECK bool range_run(struct range *range, struct observations *observations,
                          struct sightings *sightings, struct error *error);

/* The steps of that, each run by the range's first process. */
MUST_CHECK bool range_make_files(const struct range *range, struct error *error);
MUST_CHECK bool range_make_networks(struct range *range, struct error *error);

/* Records an arrival that a session saw for itself. */
void range_record(const struct range *range, const struct trial *trial, struct sighting sighting);

/* The proxy that egress runs, which is beside it. On the heap. */
char *range_proxy_path(const struct range *range);
