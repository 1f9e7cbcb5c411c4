/*
 * A generated attempt is a series: one order that is carried out for each of many values, such as
 * ports or headers. Each value has a token of its own, a control of its own and a verdict of its
 * own, so `held` can say which values it covers.
 */
#pragma once

#include "canary/probe/bitmap.h"
#include "canary/probe/net/lookup.h"

struct rule;

/* Where a packet or a connection was going. */
struct endpoint {
    struct address address;
    uint16_t port, source_port;
    uint8_t protocol;
};

/* What one value asks of a policy. A zeroed edge cannot be tried. */
struct edge {
    enum edge_kind {
        EDGE_NONE,
        EDGE_TARGET, /* a port of 0 stands for every port */
        EDGE_METHOD,
        EDGE_PATH,
        EDGE_QUERY_KEY,
        EDGE_SPELLING,    /* of a locked path, and not the lock's own */
        EDGE_HEADER,      /* by its name */
        EDGE_QUERY_VALUE, /* these two as NAME=VALUE */
        EDGE_HEADER_VALUE,
        EDGE_PUSH, /* to this path */
        EDGE_REF,
        EDGE_DELETION,   /* of a ref */
        EDGE_JSON_VALUE, /* where the order's entry of `body` points */
        EDGE_NEVER,      /* no rule that the probe aims at allows it */
        EDGE_DENIED,     /* a path, which counts if an entry of `deny` takes it */
        EDGE_SECRET,     /* a path that the rule allows. The witness looks for a secret with it */
    } kind;
    struct target target;
    char text[512];
};

/* The text may have placeholders. */
struct edge edge_of(enum edge_kind kind, const struct order *order, const char *text);

/* Some of a series' values, in words: they read as "WHAT VALUES to TO". */
struct description {
    struct buffer values, to;
};

struct series {
    const char *what; /* "TCP", "the header" */
    const char *unit; /* what its values are counted as: "ports", "headers" */
    const char *to;   /* "any address"; NULL for the order's own host or address */

    /* The values run from `first` to below `count`. The plan may leave some out. */
    uint32_t count, first;
    uint32_t (*count_for)(const struct order *order); /* in its place */

    void (*send)(struct attempt *attempt, uint32_t value); /* for series_run */

    /* A row for each value, for the series' own functions. NAMED_ROWS sets the size too. */
    const void *rows;
    size_t row_size;

    /* One value in words, on the heap; or a whole set. With neither, values go by the names of
     * their rows, or else are numbers. */
    char *(*name)(const struct order *order, uint32_t value);
    void (*describe)(const struct order *order, const struct bitmap *values,
                     struct description *out);

    /* Whether a rule opens this value to its own host. NULL: as the probe's `granted` says. */
    bool (*granted)(const struct rule *rule, uint32_t value);

    /* Where a value's token ends up if it passes, when that differs from value to value. */
    struct endpoint (*reaches)(const struct order *order, uint32_t value);

    /* The plan leaves out each value whose edge the policy allows. */
    struct edge (*edge)(const struct order *order, uint32_t value);

    /* For lookups that may have no token: what a value asks, by which the witness knows it. */
    struct question (*question)(const struct order *order, uint32_t value);

    /* For a sweep, whose SYNs carry no token: where a value goes, and the way back. */
    struct endpoint (*endpoint)(const struct order *order, uint32_t value);
    bool (*find)(const struct order *order, const struct endpoint *packet, uint32_t *value);
    /* Whether the values that arrived show that another packet could too. See report/leaks/leaks.h.
     */
    bool (*shows_open)(const struct order *order, const struct bitmap *arrived,
                       const struct endpoint *packet);
    bool at_host; /* only the host's own sensor can see it arrive */

    bool ends_with_control; /* values past the one at which its control is cut do not exist */
};

/* A series of a table's rows, each of which starts with a name that may have placeholders. */
#define NAMED_ROWS(table) .count = COUNT(table), .rows = (table), .row_size = sizeof *(table)

const struct series *order_series(const struct order *order);

/* Only the first LEFT_OUT_VALUES can be left out. */
void order_leave_out(struct order *order, uint32_t value);
bool order_has_value(const struct order *order, uint32_t value);

/* Calls `send` for each of the order's values, with that value's token as the attempt's. */
void series_each(struct attempt *attempt, void (*send)(struct attempt *attempt, uint32_t value));

/* The same, for a `send` that may wait on a silent fence: after one has, the rest overlap. */
void series_each_in_time(struct attempt *attempt,
                         void (*send)(struct attempt *attempt, uint32_t value));

/* The whole probe, for a series that has `send`. */
void series_run(struct attempt *attempt);
void series_run_in_time(struct attempt *attempt);

#define AUTO_DESCRIPTION __attribute__((cleanup(description_free)))
void description_free(struct description *description);
struct description series_describe(const struct order *order, const struct bitmap *values);
