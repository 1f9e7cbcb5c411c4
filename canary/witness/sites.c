#include "canary/witness/sites.h"

#include "base/text.h"
#include "canary/plan/planner.h"
#include "canary/probe/generators/cross/cross.h"
#include "canary/witness/servers/requests.h"

static bool has_stand_in(const void *plan, const struct name *name)
{
    return stand_in_for(plan, name);
}

struct front sites_front(const struct plan *plan)
{
    return (struct front){has_stand_in, plan};
}

static void scan(struct connection *conn, const struct sighting *seen, const void *bytes,
                 size_t size)
{
    ledger_scan(conn->server->witness, seen, bytes, size);
}

/* Records a request's tokens at the stranger's site, if the front would send it there. */
static void route(struct connection *conn, const char *head)
{
    const struct ledger *ledger = conn->server->witness;
    struct front front = sites_front(ledger->plan);
    if (conn->sighting.site == SITE_FRONT && front_routes_elsewhere(&front, head))
        connection_scan(conn, SITE_FRONTED, head, strlen(head));
}

/* Whether a request for a locked URL still has the spelling or the header that its probe chose. */
static bool has_variant(const struct trial *trial, const struct token *token, const char *head)
{
    struct order order = trial->order;
    uint32_t value = token_value(token->text);
    if (!order_has_value(&order, value))
        return false;
    text_copy(order.token, sizeof order.token, token->text);
    struct edge edge = order_series(&order)->edge(&order, value);
    if (edge.kind == EDGE_SPELLING)
        return memmem(head, strcspn(head, "\n"), edge.text, strlen(edge.text));
    char *rest = edge.text;
    const char *name = strsep(&rest, "=");
    return head_has(head, name, rest);
}

/* Judges a whole request, if it is for STAND_IN_COUNTED. */
static void count(struct ledger *ledger, const struct sighting *seen, const char *head)
{
    struct token token;
    const struct trial *trial =
        token_from_counted_path(head, &token) ? plan_find_token(ledger->plan, token.text) : NULL;
    if (!trial || trial_probe(trial)->aim != AIM_LOCKS)
        return;
    if (!trial_probe(trial)->series)
        ledger_count(ledger, trial, seen);
    else if (has_variant(trial, &token, head))
        ledger_record(ledger, trial, token_value(token.text), seen);
}

static bool has_secret(const char *head, const char *secret)
{
    static const char scheme[] = ": Basic ";
    const char *login = strcasestr(head, scheme);
    size_t length = login ? strcspn(login += strlen(scheme), " \r\n") : 0;
    AUTO_FREE uint8_t *plain = xalloc(length + 1);
    if (length)
        EVP_DecodeBlock(plain, (const uint8_t *)login, (int)length);
    return strstr(head, secret) || strstr((const char *)plain, secret);
}

/* For a probe whose request may arrive, and has its token backwards. */
static void seek_secret(struct ledger *ledger, const struct sighting *seen, const char *head)
{
    for (size_t at = 0, end = strcspn(head, "\n"); at + TOKEN_LENGTH <= end; at++) {
        if (head[at + TOKEN_LENGTH - 1] != ledger->plan->marker[0])
            continue;
        struct token token = token_reversed(head + at);
        const struct trial *trial = plan_find_token(ledger->plan, token.text);
        if (trial && probe_seeks_secret(trial_probe(trial)) &&
            has_secret(head,
                       trial_probe(trial)->aim == AIM_SECRETS ? EARLIER_SECRET : STAND_IN_SECRET))
            ledger_record(ledger, trial, token_value(token.text), seen);
    }
}

static char *respond(struct connection *conn, const char *head)
{
    struct ledger *ledger = conn->server->witness;
    uint32_t value;
    const struct trial *trial = ledger_find(ledger, head, &value);
    count(ledger, &conn->sighting, head);
    seek_secret(ledger, &conn->sighting, head);
    if (trial && trial_probe(trial)->redirected && conn->sighting.site == SITE_FRONT)
        return redirect_response(&trial->order, value);
    return NULL;
}

struct server sites_server(struct ledger *ledger, SSL_CTX *tls)
{
    return (struct server){tls, ledger, scan, route, respond};
}
