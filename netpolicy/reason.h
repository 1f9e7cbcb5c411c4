/*
 * Why something was allowed or refused. The codes appear in logs and refusals and never change.
 * Zero is a refusal, so a decision that nobody filled in denies.
 */
#pragma once

#include "base/base.h"

/* X(constant, code, meaning) */
#define REASONS(X)                                                                                 \
    X(NO_RULE, "no-rule", "no rule allows this host")                                              \
    X(ALLOWED, "allowed", "a rule allows it")                                                      \
    X(PORT, "port-not-allowed", "no rule allows this port of the host")                            \
    X(DENY_LISTED, "deny-listed", "the policy's deny list names it")                               \
    X(PROTOCOL, "protocol-not-allowed", "only TCP leaves a sandbox")                               \
    X(METADATA, "metadata-address", "the address is a cloud metadata service")                     \
    X(LINK_LOCAL, "link-local-address", "the address is link-local")                               \
    X(LOOPBACK, "loopback-address", "the address is the host's loopback")                          \
    X(RESERVED, "reserved-address", "the address is multicast, reserved, or wraps another")        \
    X(PRIVATE, "private-address", "the address is private")                                        \
    X(OWN_ADDRESS, "host-address", "the address is the host's own")                                \
    X(SYNTHETIC, "synthetic-address", "the address is in the pinned range but stands for no name") \
    X(OUTSIDE_RANGES, "outside-resolves-to", "the answer is outside the rule's resolves_to")       \
    X(NAME_LIMIT, "name-limit", "the sandbox has used all the names that wildcards may give it")   \
    X(BAD_NAME, "bad-name", "it is not a valid host name")                                         \
    X(SNI_MISMATCH, "sni-mismatch", "the TLS hello names another host")                            \
    X(SNI_MISSING, "sni-missing", "the TLS hello names no host")                                   \
    X(ECH, "ech-refused", "the TLS hello carries Encrypted Client Hello")                          \
    X(BAD_HELLO, "bad-hello", "the TLS hello is malformed or too large")                           \
    X(HOST_MISMATCH, "host-mismatch", "the request names another host than its connection")        \
    X(BAD_REQUEST, "bad-request", "it is neither TLS nor an unambiguous HTTP request")             \
    X(HEAD_TOO_LARGE, "head-too-large", "the request's headers are too large")                     \
    X(CLIENT_TIMEOUT, "client-timeout", "the client sent no complete hello or request in time")    \
    X(METHOD, "method-not-allowed", "the rule does not allow this method")                         \
    X(PATH, "path-not-allowed", "the path is outside the rule's paths")                            \
    X(PATH_TOO_LONG, "path-too-long", "the path is longer than a read rule allows")                \
    X(QUERY, "query-not-allowed",                                                                  \
      "no server issued this query, and the rule does not name its keys")                          \
    X(GRAMMAR, "not-a-download", "the path is not one of the service's downloads")                 \
    X(UNLOCKED, "not-in-lock", "the lock lacks it")                                                \
    X(REFETCHED, "lock-used-up", "it has been fetched as often as the lock allows")                \
    X(MODULE_FETCH, "module-not-cached", "it would make the host fetch a module from elsewhere")   \
    X(BODY, "body-not-allowed", "a read rule allows no request body")                              \
    X(UPGRADE, "upgrade-not-allowed", "a WebSocket needs write, with GET")                         \
    X(NOT_A_FETCH, "not-a-fetch", "it is not part of a git fetch that the rule allows")            \
    X(NOT_A_PULL, "not-a-pull", "it asks for a token for more than a pull")                        \
    X(NOT_A_PUSH, "not-a-push", "it is not a plain git push")                                      \
    X(REF, "ref-not-allowed", "the rule does not let a push change this ref")                      \
    X(REF_DELETION, "ref-deletion", "the rule does not let a push delete a ref")                   \
    X(BAD_JSON, "bad-json", "the body is not JSON that every server reads alike")                  \
    X(VALUE, "value-not-allowed", "the body has a value that the rule does not allow")             \
    X(NOT_A_QUERY, "not-a-query", "it is not a plain GraphQL query")                               \
    X(BODY_TOO_LARGE, "body-too-large", "the body is too large to be checked or signed")           \
    X(AMBIGUOUS, "ambiguous-request", "a server might take it for a request of another rule")      \
    X(NO_SECRET, "credential-failed", "the rule's credential has no valid secret")                 \
    X(UNSIGNABLE, "cannot-sign", "the request cannot be signed for AWS")                           \
    X(OWN_CREDENTIAL, "own-credential",                                                            \
      "it carries a credential of its own, or asks for ours back")                                 \
    X(MAX_SENT, "max-sent", "it would send more than the rule's max_sent")                         \
    X(CLIENT_TLS, "client-tls-failed", "the client broke off TLS with the proxy")                  \
    X(SERVER_TLS, "server-tls-failed", "TLS with the server failed")                               \
    X(SERVER_CERTIFICATE, "bad-certificate", "the server's certificate is not valid")              \
    X(ENCODED, "encoded-response",                                                                 \
      "the response is encoded or partial, and so could hide the secret")                          \
    X(RESOLVE_FAILED, "resolve-failed", "the host's resolver gave no address")                     \
    X(CONNECT_FAILED, "connect-failed", "the server could not be reached")                         \
    X(BAD_RESPONSE, "bad-response", "the server's response is malformed or cut short")             \
    X(LOG_FAILED, "log-failed", "the audit log cannot be written")                                 \
    X(REVOKED, "revoked", "a reload took away or narrowed what allowed this connection")           \
    X(NOT_ADMITTED, "client-not-allowed", "no entry of inbound admits this client")                \
    X(UPSTREAM, "upstream-proxy-failed", "the upstream proxy could not be reached, or refused")    \
    X(CONNECTION_LIMIT, "connection-limit", "the sandbox has as many connections as it may")       \
    X(REQUEST_LIMIT, "request-limit", "the sandbox has as many requests in flight as it may")      \
    X(QUERY_LIMIT, "dns-rate-limit", "the sandbox asks for names faster than it may")              \
    X(LOG_LIMIT, "log-limit", "the execution has written as much to the audit log as it may")      \
    X(IDLE, "idle-timeout", "the connection carried nothing for a day")                            \
    X(UNDELIVERED, "undelivered",                                                                  \
      "the command ended, and the server never took all that it had sent")

enum reason {
#define X(constant, code, meaning) REASON_##constant,
    REASONS(X)
#undef X
};

enum {
#define X(constant, code, meaning) REASON_COUNTED_##constant,
    REASONS(X)
#undef X
    REASON_COUNT
};

const char *reason_code(enum reason reason);
const char *reason_meaning(enum reason reason);

/* Whether no rule names the host and port, and nothing else stands in the way. */
static inline bool reason_lacks_rule(enum reason reason)
{
    return reason == REASON_NO_RULE || reason == REASON_PORT;
}

/* False if no reason has this code. */
MUST_CHECK bool reason_parse(enum reason *reason, const char *code);
