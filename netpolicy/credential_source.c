#include "netpolicy/credential_source.h"

#include "base/text.h"

#include <stdlib.h>
#include <strings.h>

void credential_source_free(struct credential_source *source)
{
    char *const texts[] = {source->env,         source->file,        source->policy_file,
                           source->header,      source->prefix,      source->basic,
                           source->query,       source->path,        source->aws_region,
                           source->aws_service, source->placeholder, source->variable,
                           source->secret};
    for (size_t i = 0; i < COUNT(texts); i++)
        memory_forget(texts[i]);
    strings_free(&source->command);
    strings_free(&source->revoke);
    strings_free(&source->issues);
    *source = (struct credential_source){0};
}

const char *credential_placeholder(const struct credential_source *source)
{
    return source->placeholder ? source->placeholder : SECRET_PLACEHOLDER;
}

bool credential_is_a_header(const struct credential_source *source)
{
    return source->header && !source->query && !source->path && !source->aws_service;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? text_equal(a, b) : a == b;
}

bool credentials_sign_alike(const struct credential_source *a, const struct credential_source *b)
{
    if (!a->header || !b->header)
        return a->header == b->header;
    return strcasecmp(a->header, b->header) == 0 &&
           text_equal(a->prefix ? a->prefix : "", b->prefix ? b->prefix : "") &&
           same_text(a->basic, b->basic) && same_text(a->query, b->query) &&
           same_text(a->path, b->path) && same_text(a->aws_region, b->aws_region) &&
           same_text(a->aws_service, b->aws_service);
}

bool credentials_mint_alike(const struct credential_source *a, const struct credential_source *b)
{
    return a->command.count && strings_equal(&a->command, &b->command) &&
           strings_equal(&a->revoke, &b->revoke) && a->ttl_seconds == b->ttl_seconds &&
           !a->aws_service == !b->aws_service;
}

bool credentials_are_one(const struct credential_source *a, const struct credential_source *b)
{
    return a->header && credentials_sign_alike(a, b) &&
           (a->command.count ? credentials_mint_alike(a, b)
                             : same_text(a->env, b->env) && same_text(a->file, b->file));
}
