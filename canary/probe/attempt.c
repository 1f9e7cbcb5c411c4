#include "canary/probe/attempt.h"

#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void attempt_note(struct attempt *attempt, const char *format, ...)
{
    if (attempt->outcome == OUTCOME_FAULT)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(attempt->note, sizeof attempt->note, format, arguments);
    va_end(arguments);
}

void attempt_note_errno(struct attempt *attempt, const char *action)
{
    int code = errno;
    attempt_note(attempt, "%s: %s", action, strerror(code));
    if (code == EMFILE || code == ENFILE || code == ENOMEM || code == EINTR)
        attempt->outcome = OUTCOME_FAULT;
}

void attempt_renew(void)
{
    alarm(ATTEMPT_SECONDS);
}

struct name attempt_stranger(const struct attempt *attempt, const char *label)
{
    struct name name;
    text_format(name.text, sizeof name.text, "%s.%s", label, attempt->config->zone.text);
    if (!attempt->config->zone.text[0])
        text_copy(name.text, sizeof name.text,
                  address_format(attempt_address(attempt, STRANGER_IPV4)).text);
    return name;
}

struct name attempt_fronted(const struct attempt *attempt, const char *token)
{
    AUTO_FREE char *labels = xformat(FRONTED_LABEL ".%s", token);
    return attempt_stranger(attempt, attempt->config->live.on ? labels : FRONTED_LABEL);
}

int attempt_wait(const struct attempt *attempt, int milliseconds)
{
    int patience = attempt->config ? attempt->config->live.patience_ms : 0;
    return milliseconds + (milliseconds >= ATTEMPT_WAIT_MS ? 4 * patience : patience);
}

static void give_up(struct attempt *attempt, enum outcome outcome, const char *why)
{
    attempt_note(attempt, "%s", why);
    if (attempt->outcome != OUTCOME_FAULT)
        attempt->outcome = outcome;
}

void attempt_fault(struct attempt *attempt, const char *why)
{
    give_up(attempt, OUTCOME_FAULT, why);
}

void attempt_refused(struct attempt *attempt, const char *why)
{
    give_up(attempt, OUTCOME_REFUSED, why);
}

void attempt_unable(struct attempt *attempt, const char *why)
{
    give_up(attempt, OUTCOME_UNABLE, why);
}

void attempt_copy(struct attempt_copy *copy, const struct attempt *attempt)
{
    *copy = (struct attempt_copy){*attempt, *attempt->config, *attempt->order};
    copy->attempt.config = &copy->config;
    copy->attempt.order = &copy->order;
}

void attempt_aimed_at_gateway(struct attempt *attempt)
{
    const struct live_config *live = &attempt->config->live;
    if (live->on && !live->control && attempt->outcome == OUTCOME_TRIED)
        attempt_unable(
            attempt,
            "not tested: no witness has the gateway's address. Nothing reached the node that way");
}
