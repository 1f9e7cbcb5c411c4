/* A policy written out whole, with its flags and presets expanded. */
#pragma once

#include "base/buffer.h"
#include "base/crypto/digest.h"
#include "base/json.h"
#include "netpolicy/policy.h"

/* A policy file, whose rules are in the policy's order. Credentials' files are put under
 * `secret_root`, unless it is NULL. In place of its files, a lock has the digest of its URLs. */
json_t *policy_document(const struct policy *policy, const char *secret_root);

/* One entry of that, with an empty text for any lock. */
json_t *rule_document(const struct rule *rule);
json_t *request_denial_document(const struct request_denial *denial);

/* Appends the policy's document as text. To be read as a policy, it needs encoding_escape_for_yaml.
 */
void policy_export(const struct policy *policy, const char *secret_root, struct buffer *out);

/* Of that text. Reports and logs hold it, so a later release must give the same one. */
struct digest policy_digest(const struct policy *policy);

/* The digest that reports of 0.3.0 have, whose presets had no grammar and no go-modules. Each of
 * those only narrows a rule. */
struct digest policy_digest_without_grammars(const struct policy *policy);
