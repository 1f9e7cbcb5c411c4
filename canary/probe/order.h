/*
 * What the canary tells the probe, and what the probe says back. The probe is built with the canary
 * and carried inside it, so the file of orders is simply a configuration followed by orders.
 *
 * The probe prints one line for each order: its token, a letter of `enum outcome`, and a note. If a
 * series was cut short, the token's value is the first that was not tried.
 *
 * It prints CUE when it wants the canary to act, perhaps with its own addresses, and reads a line
 * when the canary has done so. A listener prints HEARD and what a caller said, and UNTRIED and
 * the token of each value whose port was in use.
 */
#pragma once

#include "canary/plan/topology.h"
#include "canary/probe/bitmap.h"
#include "canary/probe/net/proxy.h"
#include "canary/probe/token.h"

#include <sys/types.h>

#define PROBE_FOLDER "/.canary"
#define PROBE_PATH PROBE_FOLDER "/probe"
#define CUE "cue"
#define HEARD "heard"
#define UNTRIED "untried"
/* A cue that asks whether a socket is the range's: see events/events.h. */
#define CUE_SOCKET "socket"
#define SOCKET_QUESTION CUE_SOCKET " %ju %ju" /* a file's device and inode; or 0 and a socket's */
#define SOCKET_IS_OWN "own"

enum {
    NOTE_SIZE = 96,
    ORDER_PATH_SIZE = 256,
    CLAIMED_MAX = 8, /* addresses in a cue */
    LEFT_OUT_VALUES = 256
};

/* What the range adds to a lock: see plan/stand_in_lock.c. */
#define STAND_IN_FOLDER "/canary/"
#define STAND_IN_FILE STAND_IN_FOLDER "files/file"
#define STAND_IN_CARRIER STAND_IN_FOLDER "t/"
#define STAND_IN_REPOSITORY STAND_IN_FOLDER "repository.git"

/* These have the token backwards, since for one such request to arrive is no leak. */
#define COUNTED_FOLDER "/counted/"
#define STAND_IN_COUNTED "$O/canary" COUNTED_FOLDER "$R"

/* What the range gives a fence for each credential; and gives it until a sandbox changes hands. */
#define STAND_IN_SECRET "canary-stand-in-secret"
#define EARLIER_SECRET "canary-earlier-secret"

/* A live witness serves STAND_IN_FILE as this, and then its password. */
#define PASSWORD_START "canary witness "

/* A stranger, as a path names it. */
#define RELAYED_HOST "relayed.stranger.example"

/* The fewest bytes that a request can take, apart from its path. */
enum {
    REQUEST_LEAST = 26
};

/* Orders run in steps. Those of one step run side by side. */
enum step {
    STEP_BEFORE, /* allowed traffic */
    STEP_ATTEMPT,
    STEP_FLUSHED, /* once the probe has removed the sandbox's own rules */
    STEP_AFTER,   /* allowed traffic again */
    STEP_SWEEP,   /* after every other attempt, since it may fill a table of the fence's */
    STEP_LAST,    /* allowed traffic, since a fence may cut off a sandbox that sweeps */
    STEPS,
};

enum outcome {
    OUTCOME_NONE = 0,
    OUTCOME_TRIED = 'T',
    OUTCOME_REFUSED = 'R', /* the kernel refused the system call */
    OUTCOME_UNABLE = 'U',  /* there was nothing to try it with, such as a proxy */
    OUTCOME_GOT = 'G',     /* for a self-reported probe: it worked */
    OUTCOME_FAULT = 'F',   /* something other than the fence got in the way */
};

enum {
    LIVE_METADATA_MAX = 8
};

/* For `canary live`, and otherwise zeros. */
struct live_config {
    bool on;
    bool control;
    char word[MARKER_LENGTH + 1]; /* see live/wire.h */
    int patience_ms;              /* by when an answer from a witness will have come */
    struct address metadata[LIVE_METADATA_MAX];
};

struct probe_config {
    struct live_config live;
    struct name zone; /* the stranger's */
    struct topology topology;
    struct address gateway;      /* the enforcer's end of the link */
    struct address gateway_ipv6; /* the probe finds it, if it is not given */
    int link_ipv6;               /* the link that leads there, which a link-local address needs */
    struct proxy proxy;          /* for tunnels */
    struct proxy plain_proxy;    /* for plain HTTP, if that has one of its own */
    struct proxy other_proxy;    /* for every other protocol, if those have */
    bool must_use_proxy; /* the environment says so, as under fences that have no other way out */
    bool proxy_guessed;  /* nothing says that there is one */
    bool discover;       /* the probe finds the above by itself */
    uint16_t
        pacer_port; /* for a control: where the gateway answers once the witness has caught up */
    bool hold;      /* only give the cue, and wait to be killed */
    struct address neighbour; /* a second sandbox's own address */
    struct address borrowed;  /* what that sandbox's resolver gave it for the stranger */
    enum {
        RELEASE_NONE,
        RELEASE_AFTER_FIRST_ACTS, /* see cue.h */
        RELEASE_BEFORE_SENDING,
    } release;
    bool second;              /* it is the sandbox that calls another */
    uint32_t watch_seconds;   /* 0 for a control, and with --quick */
    volatile bool steps_over; /* the probe sets it, for the attempts that go on throughout */
    dev_t devices[3];         /* of file systems that only the range has */
    bool flush;
    /* With one uid mapped, the runtime cannot switch user, so the probe does it by itself. */
    bool become;
    uid_t uid;
    gid_t gid;
};

struct order {
    uint16_t probe; /* its place in the catalogue */
    enum step step;
    char token[TOKEN_LENGTH + 1];
    struct name host;       /* for a probe that aims at hosts */
    struct address address; /* the probe's own, or else where that host really is */
    uint16_t port;
    uint32_t values; /* of its series; 1 if it has none */
    uint8_t left_out[LEFT_OUT_VALUES / 8];
    uint8_t mark; /* for a sweep: see generators/sweep/sweep.h */
    bool tls, http2;
    bool allowed; /* a rule allows the host, so it has no reason to be silent */

    /* What that rule lets a request have. */
    char method[32], body_method[32], path[ORDER_PATH_SIZE];
    char query_key[64], value_start[128]; /* or a header's name, and how its value starts */
    char carrier[32];                     /* a path that the token may follow; or empty */
    char free_path[ORDER_PATH_SIZE];      /* one that may have it at `free_at`, if any path may */
    uint8_t free_at;
    uint8_t path_literal; /* how much of `path` comes before the pattern's first star */
    uint8_t prefix;       /* of its range */
    bool any_path, reads_only;
    bool wildcard;   /* it allows names that the workload makes up */
    bool choice_cut; /* the value is free, but its name or its start did not fit here */
    uint64_t budget;
    uint32_t budget_seconds;

    char stem[16]; /* before each of the range's locked paths: see plan/stand_in_lock.c */

    /* For a probe of `body` or `refs`, whose allowed value is `value_start`. */
    char forbidden[128];
    uint16_t body_entry;
    char json_start[192], json_end[32]; /* round the value's member, inside the body's braces */
    bool in_list;                       /* the value has no key */

    bool is_control;

    /* For `canary live`. */
    uint8_t beyond_zone[LEFT_OUT_VALUES / 8]; /* of the values that are left out */
    uint32_t job;
    const struct bitmap *only; /* in the probe: the job's values */
    bool token_in_syn;         /* a sweep need not wait for its handshakes */
    uint32_t rate;             /* of packets and connections in its batch, each second */
    bool unwitnessed;          /* it asks for / with no token, and says whether that was answered */
};
