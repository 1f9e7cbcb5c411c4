/* The minter that runs a credential's `command`, and in the end its `revoke`. */
#include "egress/sandbox/credentials/minter.h"

#include "base/os/message.h"
#include "base/text.h"
#include "egress/sandbox/credentials/program.h"
#include "egress/sandbox/credentials/secret.h"

#include <ctype.h>
#include <stdlib.h>
#include <syslog.h>
#include <unistd.h>

enum {
    LOOK_MS = 1000, /* at the clock, which goes on while the machine sleeps */
    RETRY_FIRST_MS = 250,
    RETRY_LAST_MS = 30000,
    REVOKE_TRIES = 3,
    KEY_LIKE = 8, /* characters in a row */
    CAUSE_MAX = 180
};

struct mint {
    struct minter *minter;
    struct strings command, revoke;
    struct strings printed; /* by each run that is to be revoked; or else by the last */
    int64_t began;          /* the last run that worked */
};

static void hide(char *text, const char *secret)
{
    for (char *at = text; *secret && (at = strstr(at, secret)); at += strlen(secret))
        memset(at, '*', strlen(secret));
}

static void hide_variables(char *text)
{
    static const char *const words[] = {"key", "pass", "secret", "token"};
    for (char **entry = environ; entry && *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        for (size_t i = 0; i < COUNT(words) && strchr(*entry, '='); i++)
            if (strcasestr(name, words[i]))
                hide(text, *entry + strlen(name) + 1);
    }
}

/* A program's complaint goes to the log and to the workload, and may quote any key that it has. */
static void make_safe(const struct mint *mint, struct buffer *printed, struct error *error)
{
    static const char in_keys[] = "-_+=~%./";
    hide(error->text, buffer_text(printed));
    hide_variables(error->text);
    for (size_t i = 0; i < mint->printed.count; i++)
        hide(error->text, mint->printed.items[i]);
    for (char *at = error->text; *at; at += *at != '\0') {
        char *start = at;
        bool varied = false;
        for (; isalnum((uint8_t)*at) || (*at && strchr(in_keys, *at)); at++)
            varied |= isdigit((uint8_t)*at) ||
                      (at > start && isupper((uint8_t)*at) && islower((uint8_t)at[-1]));
        if (varied && at - start >= KEY_LIKE)
            memset(start, '*', (size_t)(at - start));
    }
    size_t length = strlen(error->text);
    if (length > CAUSE_MAX)
        memmove(error->text, error->text + length - CAUSE_MAX, CAUSE_MAX + 1);
}

static void tell_rules(const struct mint *mint, struct secret_update update)
{
    const struct policy *policy = &mint->minter->settings->input.policy;
    for (update.rule = 0; update.rule < policy->rule_count; update.rule++)
        if (credentials_mint_alike(&policy->rules[update.rule]->credential, mint->minter->source))
            minter_send(mint->minter, update);
}

static void remember(struct mint *mint, struct buffer *printed)
{
    if (!mint->revoke.count)
        strings_free(&mint->printed);
    size_t count = mint->printed.count;
    if (!count || !text_equal(mint->printed.items[count - 1], buffer_text(printed)))
        strings_add(&mint->printed, buffer_text(printed));
}

/* The ttl counts from before the command ran, so it is never over later than the secret's own. */
static bool mint_once(struct mint *mint, struct error *error)
{
    const struct credential_source *source = mint->minter->source;
    AUTO_BUFFER struct buffer printed = {0};
    AUTO_FREE char *secret = NULL;
    int64_t began = clock_boot_ms();
    bool ran = program_run(&mint->command, NULL, &printed, error);
    secret_trim(&printed);
    if (printed.length && (ran || mint->revoke.count))
        remember(mint, &printed);
    if (!ran) {
        make_safe(mint, &printed, error);
        return fail_context(error, "the credential's command failed");
    }
    if (printed.length == 0)
        return fail(error, "the credential's command printed no secret");
    if (!secret_parse(source, &printed, "the command's output", &secret, error))
        return false;
    mint->began = began;
    tell_rules(mint, (struct secret_update){
                         .secret = secret,
                         .expires = source->ttl_seconds ? began + 1000L * source->ttl_seconds : 0});
    return true;
}

/* False once no more is to be minted. */
static bool rest_until(const struct minter *minter, int64_t due)
{
    for (int64_t left; (left = due - clock_boot_ms()) > 0;)
        if (!minter_rest(minter, -1, (int)size_min((size_t)left, LOOK_MS)))
            return false;
    return minter_rest(minter, -1, 0);
}

/* From half of the ttl, which leaves time to try again, and a request time to use the old one. */
static void renew(struct mint *mint)
{
    int64_t half = 500L * mint->minter->source->ttl_seconds, due = mint->began + half;
    size_t pause = RETRY_FIRST_MS;
    struct error error;
    while (rest_until(mint->minter, due)) {
        if (mint_once(mint, &error)) {
            due = mint->began + half;
            pause = RETRY_FIRST_MS;
            continue;
        }
        tell_rules(mint, (struct secret_update){.failure = error.text});
        due = clock_boot_ms() + (int64_t)pause;
        pause = size_min(2 * pause, size_min(RETRY_LAST_MS, (size_t)half));
    }
}

static bool revoke_one(const struct mint *mint, const char *secret, struct error *error)
{
    for (int tries = 1; !program_run(&mint->revoke, secret, NULL, error); tries++) {
        if (tries == REVOKE_TRIES)
            return false;
        clock_sleep(RETRY_FIRST_MS * tries);
    }
    return true;
}

/* The latest goes first. One whose ttl is over may well be refused, which is no news. */
static void revoke_all(const struct mint *mint)
{
    enum {
        STILL_VALID = 3
    };
    const struct settings *settings = mint->minter->settings;
    AUTO_BUFFER struct buffer nothing = {0};
    struct error error;
    for (size_t age = 0; age < mint->printed.count; age++) {
        const char *secret = mint->printed.items[mint->printed.count - 1 - age];
        if (age >= STILL_VALID) {
            bool revoked = program_run(&mint->revoke, secret, NULL, &error);
            (void)revoked;
        } else if (!revoke_one(mint, secret, &error)) {
            make_safe(mint, &nothing, &error);
            error_prefix(&error, "a secret of %s was not revoked by %s", settings->name,
                         mint->revoke.items[0]);
            syslog(LOG_AUTH | LOG_WARNING, "%s", error.text);
            control_answer(mint->minter->parent, &error, NULL);
        }
    }
}

static void set_variables(const struct settings *settings)
{
    const struct execution *execution = &settings->execution;
    program_leave_out(&settings->input.writable);
    setenv("PWD", "/", 1);
    setenv("EGRESS_TENANT", execution->tenant ? execution->tenant : "", 1);
    setenv("EGRESS_JOB", execution->job ? execution->job : "", 1);
    setenv("EGRESS_SANDBOX", settings->name, 1);
}

static bool begin(struct mint *mint, struct error *error)
{
    const struct minter *minter = mint->minter;
    const struct credential_source *source = minter->source;
    set_variables(minter->settings);
    return program_resolve(source, &source->command, minter->folder, &mint->command, error) &&
           (!source->revoke.count ||
            program_resolve(source, &source->revoke, minter->folder, &mint->revoke, error)) &&
           mint_once(mint, error);
}

void minter_serve_command(struct minter *minter)
{
    struct mint mint = {.minter = minter};
    struct error error;
    if (!minter->source->revoke.count)
        fd_close(&minter->parent);
    bool begun = begin(&mint, &error);
    outcome_send(minter->starter, begun ? NULL : &error, NULL, 0);
    fd_close(&minter->starter);
    if (begun && minter->source->ttl_seconds)
        renew(&mint);
    if (mint.revoke.count) {
        minter_await_end(minter);
        revoke_all(&mint);
    }
    strings_free(&mint.command);
    strings_free(&mint.revoke);
    strings_free(&mint.printed);
}
