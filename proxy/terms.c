/* Packed terms are the exported policy, followed by what a policy file has no place for. */
#include "proxy/terms.h"

#include "base/reader.h"
#include "base/text.h"
#include "netpolicy/encoding.h"
#include "netpolicy/export.h"
#include "netpolicy/parse.h"

#include <stdlib.h>
#include <string.h>

struct terms *terms_new(const struct cidr pinned[FAMILIES])
{
    struct terms *terms = xalloc(sizeof *terms);
    policy_init(&terms->policy);
    memcpy(terms->policy.pinned, pinned, sizeof terms->policy.pinned);
    return terms;
}

void terms_free(struct terms **terms)
{
    if (!*terms)
        return;
    secrets_free(&(*terms)->secrets);
    policy_free(&(*terms)->policy);
    free(*terms);
    *terms = NULL;
}

static void pack_text(struct buffer *out, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    buffer_add_number(out, 4, (uint32_t)length);
    buffer_add(out, text, length);
}

void terms_pack(const struct policy *policy, const struct secrets *secrets, struct buffer *out)
{
    AUTO_BUFFER struct buffer exported = {0};
    policy_export(policy, "", &exported);
    pack_text(out, buffer_text(&exported));
    for (size_t i = 0; i < policy->rule_count; i++) {
        pack_text(out, policy->rules[i]->origin);
        buffer_add_number(out, 1, policy->rules[i]->from_preset);
        pack_text(out, secrets->by_rule[i]);
    }
    for (size_t i = 0; i < policy->inbound_count; i++)
        pack_text(out, policy->inbound[i].origin);
    for (size_t i = 0; i < policy->host_port_count; i++)
        pack_text(out, policy->host_ports[i].origin);
}

static char *unpack_text(struct reader *reader)
{
    struct reader text = reader_vector(reader, 4);
    return text.left ? xstrndup((const char *)text.at, text.left) : NULL;
}

bool terms_unpack(struct terms *terms, const struct buffer *packed, struct error *error)
{
    struct policy *policy = &terms->policy;
    struct reader reader = reader_over(packed->data, packed->length);
    struct reader exported = reader_vector(&reader, 4);
    AUTO_BUFFER struct buffer text = {0};
    buffer_add(&text, exported.at, exported.left);
    encoding_escape_for_yaml(&text);
    if (!policy_parse(policy, "the expanded policy", text.data, text.length, error))
        return false;
    terms->digest = digest_of(exported.at, exported.left);
    terms->secrets =
        (struct secrets){xalloc(policy->rule_count * sizeof(char *)), policy->rule_count};
    for (size_t i = 0; i < policy->rule_count; i++) {
        text_replace(&policy->rules[i]->origin, unpack_text(&reader));
        policy->rules[i]->from_preset = reader_number(&reader, 1);
        terms->secrets.by_rule[i] = unpack_text(&reader);
    }
    for (size_t i = 0; i < policy->inbound_count; i++)
        text_replace(&policy->inbound[i].origin, unpack_text(&reader));
    for (size_t i = 0; i < policy->host_port_count; i++)
        text_replace(&policy->host_ports[i].origin, unpack_text(&reader));
    return reader_finished(&reader) || fail(error, "the policy did not reach the proxy whole");
}
