/*
 * Each allowed name's own synthetic addresses. Within an execution no pin is reused, so the address
 * that a client dials always identifies the name that it looked up, however long it kept the
 * answer.
 */
#pragma once

#include "netpolicy/limits.h"
#include "netpolicy/policy.h"

struct pins {
    const struct policy *policy;
    struct map by_name;
    struct pin **all; /* by slot, counted from `start`. A free one is NULL */
    size_t count, next;
    size_t current_count, wildcard_count; /* the pins that this execution has used */
    size_t visited;                       /* the slots that it has taken or passed over */
    uint32_t execution;                   /* counts them */
    uint32_t start; /* random, so that one sandbox's addresses mean nothing in another */
};

void pins_init(struct pins *pins, const struct policy *policy);
void pins_free(struct pins *pins);

/*
 * Renews the limits. An earlier execution's pin stays until its slot is needed, but stands for its
 * name only while a rule names that exactly, so that nothing tells a tenant where another has been.
 */
void pins_begin_execution(struct pins *pins);

/* Whether this execution has used the name's pin; and whether it has, or may. */
bool pins_is_current(const struct pins *pins, const struct name *name);
bool pins_have_room(const struct pins *pins, const struct name *name, const struct rule *rule);

/* The pin of a name that `rule` allows, made if need be. NULL once the limit is reached. */
const struct pin *pins_add(struct pins *pins, const struct name *name, const struct rule *rule);

/* Whether a git push to the name has begun in this execution: see http2_client.c. */
void pins_note_push(struct pins *pins, const struct name *name);
bool pins_took_push(const struct pins *pins, const struct name *name);

struct address pins_address(const struct pins *pins, const struct pin *pin, enum family family);

/* If the target is a pinned address, makes it the name that the address stands for. */
void pins_translate(const struct pins *pins, struct target *target);
