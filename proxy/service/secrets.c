/*
 * The proxy's end of its minters: see egress/sandbox/credentials/minter.h. It only reads. To shut
 * the socket's other direction tells them to mint no more, and to close it tells them to revoke.
 */
#include "proxy/service/parts.h"

#include "base/text.h"

#include <stdlib.h>
#include <sys/socket.h>

enum {
    RETIRED_MAX = 64,
    UPDATES_IN_TURN = 4096
};

static void take_update(const struct ruleset *ruleset, const struct control_message *message)
{
    struct wire wire = wire_reading(&message->body);
    struct secret_update update = {0};
    wire_secret_update(&wire, &update);
    REQUIRE(reader_finished(&wire.in) && update.rule < ruleset->policy.rule_count);
    struct credential *credential = ruleset->credentials[update.rule];
    if (update.secret)
        credential_renew(credential, &ruleset->policy.rules[update.rule]->credential, update.secret,
                         update.expires);
    else
        text_replace(&credential->failure, xstrdup(update.failure));
}

bool secrets_read(const struct ruleset *ruleset)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_FAILED);
    for (int i = 0; i < UPDATES_IN_TURN && ruleset->secrets >= 0 && fd_wait(ruleset->secrets, 0);
         i++) {
        if (!control_receive(ruleset->secrets, &message))
            return false;
        take_update(ruleset, &message);
    }
    return true;
}

static void on_update(int fd, short what, void *context)
{
    struct proxy *proxy = context;
    (void)fd, (void)what;
    if (!secrets_read(proxy->ruleset))
        watch_free(&proxy->renewing);
}

/* To the responses that are on their way, a reload's new secret is then a renewal like any other.
 */
static void carry_minted(const struct ruleset *old, const struct ruleset *ruleset,
                         const struct rule *rule)
{
    struct credential **credential = &ruleset->credentials[rule->index];
    for (size_t i = 0; (*credential)->secrets[0] && i < old->policy.rule_count; i++) {
        const struct rule *earlier = old->policy.rules[i];
        if (!credentials_mint_alike(&rule->credential, &earlier->credential) ||
            !credentials_sign_alike(&rule->credential, &earlier->credential) ||
            !text_equal(rule->pattern.text, earlier->pattern.text))
            continue;
        credential_renew(old->credentials[i], &rule->credential, (*credential)->secrets[0],
                         (*credential)->expires);
        credential_release(credential);
        *credential = credential_hold(old->credentials[i]);
    }
}

static bool revokes(const struct policy *policy)
{
    for (size_t i = 0; i < policy->rule_count; i++)
        if (policy->rules[i]->credential.revoke.count)
            return true;
    return false;
}

static void retire(struct proxy *proxy, struct ruleset *old)
{
    if (proxy->retired_count == RETIRED_MAX) {
        fd_close(&proxy->retired[0]);
        memmove(proxy->retired, proxy->retired + 1, --proxy->retired_count * sizeof(int));
    }
    shutdown(old->secrets, SHUT_WR);
    *APPEND(proxy->retired, proxy->retired_count) = fd_take(&old->secrets);
}

/* A minter knows its rules by their indexes, which an amendment keeps. */
static void inherit(struct ruleset *old, struct ruleset *ruleset)
{
    for (size_t i = 0; i < ruleset->policy.rule_count; i++) {
        const struct rule *rule = ruleset->policy.rules[i];
        for (size_t j = i < old->policy.rule_count ? i : 0;
             rule->credential.header && !ruleset->credentials[i]->secrets[0] &&
             j < old->policy.rule_count;
             j++) {
            const struct rule *earlier = old->policy.rules[j];
            if (!credentials_are_one(&rule->credential, &earlier->credential) ||
                !text_equal(rule->pattern.text, earlier->pattern.text))
                continue;
            credential_release(&ruleset->credentials[i]);
            ruleset->credentials[i] = credential_hold(old->credentials[j]);
        }
    }
    ruleset->secrets = fd_take(&old->secrets);
}

void secrets_carry(struct proxy *proxy, struct ruleset *old)
{
    struct ruleset *ruleset = proxy->ruleset;
    if (ruleset->amends) {
        inherit(old, ruleset);
        return;
    }
    watch_free(&proxy->renewing);
    for (size_t i = 0; i < ruleset->policy.rule_count; i++)
        if (ruleset->policy.rules[i]->credential.command.count)
            carry_minted(old, ruleset, ruleset->policy.rules[i]);
    if (revokes(&old->policy))
        retire(proxy, old);
    if (ruleset->secrets >= 0)
        proxy->renewing = watch_new(proxy->base, ruleset->secrets, EV_READ, on_update, proxy);
}

void secrets_end(struct proxy *proxy)
{
    watch_free(&proxy->renewing);
    while (proxy->retired_count)
        fd_close(&proxy->retired[--proxy->retired_count]);
    free(proxy->retired);
    proxy->retired = NULL;
}
