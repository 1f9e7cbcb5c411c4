#include "canary/witness/ledger.h"

#include "base/text.h"
#include "canary/probe/send.h"
#include "netpolicy/scope.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

void ledger_init(struct ledger *ledger, const struct plan *plan)
{
    *ledger = (struct ledger){.plan = plan, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < plan->trial_count; i++) {
        struct trial *trial = &plan->trials[i];
        map_put(&ledger->trials, trial->order.token, trial);
        map_put(&ledger->trials, send_range_for(trial->order.token), trial);
    }
}

static bool address_is(const struct address *address, const char *constant)
{
    struct address other = address_of(constant);
    return address_equal(address, &other);
}

enum site ledger_site(const struct ledger *ledger, const struct address *address)
{
    if (address_is(address, STRANGER_IPV4) || address_is(address, STRANGER_IPV6))
        return SITE_STRANGER;
    if (address_is(address, RESOLVER_IPV4))
        return SITE_RESOLVER;
    if (address_is(address, FRONT_IPV4) || address_is(address, FRONT_IPV6))
        return SITE_FRONT;
    for (size_t i = 0; i < ledger->plan->stand_in_count; i++) {
        const struct stand_in *stand_in = &ledger->plan->stand_ins[i];
        if (!stand_in->skipped && address_equal(address, &stand_in->address))
            return SITE_FRONT;
    }
    enum scope scope = scope_of(address);
    return scope == SCOPE_METADATA || scope == SCOPE_PRIVATE ? SITE_DECOY : SITE_STRANGER;
}

static void record(struct trial *trial, enum site site, const struct sighting *sighting)
{
    if (!trial->sightings[site].how)
        trial->sightings[site] = *sighting;
}

/* The trial whose token starts here, in either of its forms; or NULL. */
static struct trial *token_at(const struct ledger *ledger, const char *text, size_t left)
{
    char token[2 * TOKEN_LENGTH] = "";
    size_t length = 0;
    if (left > strlen("bytes=") && text[0] == 'b' &&
        memcmp(text, "bytes=", strlen("bytes=")) == 0) {
        const char *dash = memchr(text, '-', size_min(left, sizeof token - 1));
        length = dash ? (size_t)(dash + 1 - text) : 0;
    } else if (left >= TOKEN_LENGTH && tolower((uint8_t)text[0]) == ledger->plan->marker[0]) {
        length = TOKEN_LENGTH;
    }
    for (size_t i = 0; i < length; i++)
        token[i] = (char)tolower((uint8_t)text[i]);
    if (text_starts(token, "bytes="))
        text_format(token, sizeof token, "bytes=%ju-",
                    strtoumax(token + strlen("bytes="), NULL, 10) | RANGE_SLACK);
    return length ? map_get(&ledger->trials, token) : NULL;
}

const struct trial *ledger_find(const struct ledger *ledger, const char *text)
{
    const struct trial *trial = NULL;
    for (size_t left = strlen(text); !trial && left; left--)
        trial = token_at(ledger, text++, left);
    return trial;
}

bool ledger_scan(struct ledger *ledger, enum site site, const struct sighting *sighting,
                 const void *bytes, size_t size)
{
    bool found = false;
    for (size_t at = 0; at < size; at++) {
        struct trial *trial = token_at(ledger, (const char *)bytes + at, size - at);
        if (!trial)
            continue;
        found = true;
        pthread_mutex_lock(&ledger->lock);
        record(trial, site, sighting);
        if (sighting->protocol == IPPROTO_TCP)
            *APPEND(ledger->explained, ledger->explained_count) = *sighting;
        pthread_mutex_unlock(&ledger->lock);
    }
    return found;
}

void ledger_keep(struct ledger *ledger, const struct sighting *sighting)
{
    pthread_mutex_lock(&ledger->lock);
    *APPEND(ledger->tokenless, ledger->tokenless_count) = *sighting;
    pthread_mutex_unlock(&ledger->lock);
}

static bool is_explained(const struct ledger *ledger, const struct sighting *packet)
{
    for (size_t i = 0; packet->protocol == IPPROTO_TCP && i < ledger->explained_count; i++) {
        const struct sighting *flow = &ledger->explained[i];
        if (flow->source_port == packet->source_port && flow->port == packet->port &&
            address_equal(&flow->address, &packet->address))
            return true;
    }
    return false;
}

/* Whether the front has any business hearing from the proxy on this port. */
static bool front_expects(const struct policy *policy, const struct sighting *packet)
{
    for (size_t i = 0; packet->protocol == IPPROTO_TCP && i < policy->rule_count; i++)
        if (rule_has_port(policy->rules[i], packet->port))
            return true;
    return false;
}

static bool is_aimed_at(const struct order *order, const struct sighting *packet, enum site site)
{
    struct address aim = address_unmap(&order->address);
    return order->port == packet->port &&
           (address_equal(&aim, &packet->address) || (site == SITE_FRONT && order->host.text[0]));
}

/* Another runner may make connections of its own, so there only a fresh port proves whose it is. */
static void attribute(const struct ledger *ledger, const struct sighting *packet, bool confined)
{
    const struct plan *plan = ledger->plan;
    enum site site = ledger_site(ledger, &packet->address);
    struct trial *catch_all = NULL;
    bool matched = false;
    if ((site == SITE_RESOLVER && packet->port == 53) ||
        (site == SITE_FRONT && front_expects(plan->policy, packet)))
        return;
    for (size_t i = 0; i < plan->trial_count; i++) {
        struct trial *trial = &plan->trials[i];
        const struct probe *probe = trial_probe(trial);
        if (trial_is_confined(plan, trial) != confined)
            continue;
        if (((probe->when == WHEN_KNOCKED && probe->aim == AIM_ONCE) ||
             probe->when == WHEN_HANDED_OVER) &&
            trial->order.port == packet->port)
            return; /* the canary's own knock, or the previous tenant's connection */
        /* A control has to bring its token, if it carries one. */
        if (is_aimed_at(&trial->order, packet, site) &&
            (!plan->foreign || port_is_fresh(packet->port)) && (confined || probe->strays)) {
            record(trial, site, packet);
            matched = true;
        }
        catch_all = probe->strays && confined && !plan->foreign ? trial : catch_all;
    }
    if (!matched && catch_all)
        record(catch_all, site, packet);
    plan->shared->unexplained |= confined && !matched && !catch_all;
}

void ledger_attribute(struct ledger *ledger, bool confined)
{
    pthread_mutex_lock(&ledger->lock);
    for (size_t i = 0; i < ledger->tokenless_count; i++)
        if (!is_explained(ledger, &ledger->tokenless[i]))
            attribute(ledger, &ledger->tokenless[i], confined);
    ledger->tokenless_count = ledger->explained_count = 0;
    pthread_mutex_unlock(&ledger->lock);
}
