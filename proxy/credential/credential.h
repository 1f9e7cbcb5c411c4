/*
 * A rule's secret, as the proxy uses it: it signs requests, and knows the forms to redact. Each
 * response that is being searched holds its credential, so a rule's may be replaced at any time.
 *
 * A renewal changes the credential in place. So a response that began before it is searched for the
 * new secret too, and a later one for the last few secrets, which may still be valid.
 */
#pragma once

#include "base/net/head.h"
#include "netpolicy/rule.h"
#include "proxy/credential/needles.h"

enum {
    CREDENTIAL_SECRETS = 8
};

struct credential {
    char *secrets[CREDENTIAL_SECRETS]; /* the one in use first; NULL before one is minted */
    int64_t expires;                   /* by clock_boot_ms; or 0 for never */
    char *failure;                     /* why the latest renewal failed; or NULL */
    struct needles needles;
    size_t holders;
};

/* With one holder; or NULL if the rule has no credential. */
struct credential *credential_new(const struct credential_source *source);

/* Both take NULL. credential_release clears *credential, and wipes it after the last holder. */
struct credential *credential_hold(struct credential *credential);
void credential_release(struct credential **credential);

void credential_renew(struct credential *credential, const struct credential_source *source,
                      const char *secret, int64_t expires);

/* Why it cannot sign now, or NULL. */
const char *credential_fault(const struct credential *credential);

/* `body` is the whole of the request's if aws_needs_body says so. */
void credential_sign(const struct credential *credential, const struct credential_source *source,
                     struct head *request, const struct buffer *body);

/* If `path` begins with `start`, the secret replaces the rest of that segment. On the heap. */
char *credential_put_in_path(const char *path, const char *start, const char *secret);

/* Whether a header's value has the placeholder, as it is or in a login. */
bool credential_is_placeholder(const struct credential_source *source, const char *value);

/* Whether a search for `earlier`, which may be NULL, would find this secret too. */
bool credential_is_known_to(const struct credential *credential, const struct credential *earlier);
