#include "proxy/state/pins.h"

#include "base/text.h"
#include "netpolicy/kernel/fence.h"

#include <stdlib.h>
#include <string.h>

/* Pins fill a /16, after the link's own block, and skip addresses that end in .0 or .255. */
enum {
    PER_BLOCK = 254,
    SLOTS = 255 * PER_BLOCK
};

struct pin {
    uint32_t slot;
    uint32_t execution; /* the latest that used it */
    bool took_push;     /* in that execution */
    char name[];
};

void pins_init(struct pins *pins, const struct policy *policy)
{
    *pins = (struct pins){.policy = policy};
    random_fill(&pins->start, sizeof pins->start);
    pins->start %= SLOTS;
}

void pins_free(struct pins *pins)
{
    map_free(&pins->by_name, free);
    free(pins->all);
}

void pins_begin_execution(struct pins *pins)
{
    pins->execution++;
    pins->current_count = pins->wildcard_count = pins->visited = 0;
}

/* Under a wildcard, the name itself may be an earlier tenant's secret. */
static bool is_named_outright(const struct policy *policy, const struct target *host)
{
    struct decision decision = policy_decide(policy, host);
    return decision.reason == REASON_ALLOWED && !pattern_is_wildcard(&decision.rule->pattern);
}

static struct target host_of(const struct pin *pin)
{
    struct target host = {0};
    text_copy(host.name.text, sizeof host.name.text, pin->name);
    return host;
}

static size_t index_of(const struct pins *pins, uint32_t slot)
{
    return (slot % SLOTS + SLOTS - pins->start) % SLOTS;
}

static void pin_remove(struct pins *pins, struct pin *pin)
{
    pins->all[index_of(pins, pin->slot)] = NULL;
    map_remove(&pins->by_name, pin->name);
    memory_forget(pin);
}

/* A warm client may remember a host that the policy names, so such a pin is taken last. */
static bool may_replace(const struct pins *pins, const struct pin *pin)
{
    if (pin->execution == pins->execution)
        return false;
    struct target host = host_of(pin);
    return pins->visited > SLOTS || !is_named_outright(pins->policy, &host);
}

/* Slots are taken in a circle, so an address rests for as long as it can. There must be room. */
static size_t take_slot(struct pins *pins)
{
    for (;;) {
        size_t index = pins->next;
        pins->next = (index + 1) % SLOTS;
        pins->visited++;
        if (index == pins->count)
            *APPEND(pins->all, pins->count) = NULL;
        if (pins->all[index] && may_replace(pins, pins->all[index]))
            pin_remove(pins, pins->all[index]);
        if (!pins->all[index])
            return index;
    }
}

static struct pin *pin_new(struct pins *pins, const struct name *name)
{
    size_t size = strlen(name->text) + 1, index = take_slot(pins);
    struct pin *pin = xalloc(sizeof *pin + size);
    pin->slot = (uint32_t)((pins->start + index) % SLOTS);
    memcpy(pin->name, name->text, size);
    map_put(&pins->by_name, pin->name, pin);
    return pins->all[index] = pin;
}

bool pins_is_current(const struct pins *pins, const struct name *name)
{
    const struct pin *pin = map_get(&pins->by_name, name->text);
    return pin && pin->execution == pins->execution;
}

void pins_note_push(struct pins *pins, const struct name *name)
{
    struct pin *pin = map_get(&pins->by_name, name->text);
    if (pin)
        pin->took_push = true;
}

bool pins_took_push(const struct pins *pins, const struct name *name)
{
    const struct pin *pin = map_get(&pins->by_name, name->text);
    return pin && pin->took_push;
}

bool pins_have_room(const struct pins *pins, const struct name *name, const struct rule *rule)
{
    if (pins_is_current(pins, name))
        return true;
    if (pins->current_count == SLOTS)
        return false;
    return !pattern_is_wildcard(&rule->pattern) || pins->wildcard_count < LIMIT_WILDCARD_NAMES;
}

const struct pin *pins_add(struct pins *pins, const struct name *name, const struct rule *rule)
{
    struct pin *pin = map_get(&pins->by_name, name->text);
    if (pin && pin->execution == pins->execution)
        return pin;
    if (!pins_have_room(pins, name, rule))
        return NULL;
    /* Its old address would tell this tenant that an earlier one had asked for the name. */
    if (pin && !is_named_outright(pins->policy, &(struct target){.name = *name})) {
        pin_remove(pins, pin);
        pin = NULL;
    }
    pin = pin ? pin : pin_new(pins, name);
    pin->took_push = false;
    pins->current_count++;
    pin->execution = pins->execution;
    pins->wildcard_count += pattern_is_wildcard(&rule->pattern);
    return pin;
}

struct address pins_address(const struct pins *pins, const struct pin *pin, enum family family)
{
    uint32_t offset = FENCE_FIRST_NAME + 256 * (pin->slot / PER_BLOCK) + 1 + pin->slot % PER_BLOCK;
    return fence_address(pins->policy, family, offset);
}

void pins_translate(const struct pins *pins, struct target *target)
{
    if (!policy_is_pinned(pins->policy, &target->address))
        return;
    enum family family = family_of(&target->address);
    uint32_t offset =
        address_offset(&pins->policy->pinned[family].address, &target->address) - FENCE_FIRST_NAME;
    uint32_t slot = offset / 256 * PER_BLOCK + offset % 256 - 1;
    size_t index = index_of(pins, slot);
    if (index >= pins->count || !pins->all[index])
        return;
    /* The arithmetic gives a candidate. Only the pin's exact address counts. */
    struct address pinned = pins_address(pins, pins->all[index], family);
    if (!address_equal(&pinned, &target->address))
        return;
    struct target host = host_of(pins->all[index]);
    if (pins->all[index]->execution == pins->execution || is_named_outright(pins->policy, &host))
        *target = (struct target){.name = host.name, .port = target->port};
}
