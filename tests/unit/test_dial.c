/* The dial decides for itself, whatever its caller has checked. No lookup is really made. */
#include "tests/unit/unit.h"

#include "proxy/dial/dial.h"
#include "proxy/dial/lookup.h"
#include "proxy/service/proxy.h"

#include <fcntl.h>
#include <sys/socket.h>

void answer_with_nothing(struct lookups *lookups, const struct name *name, uint16_t type,
                         struct lookup_waiter *waiter) __asm__("__wrap_lookup_start");

void answer_with_nothing(struct lookups *lookups, const struct name *name, uint16_t type,
                         struct lookup_waiter *waiter)
{
    assert_int_equal(type, 0);
    (void)lookups, (void)name;
    waiter->done(waiter, &(struct answer){.failure = "it was looked up"});
}

static void on_done(void *reason, int fd, const struct record *outcome)
{
    assert_int_equal(fd, -1);
    *(enum reason *)reason = outcome->reason;
}

static enum reason dial_under(struct proxy *proxy, const char *text)
{
    struct target target;
    enum reason reason = REASON_ALLOWED;
    assert_true(target_parse(&target, text, strlen(text), 0));
    dial_start(proxy, &target, "tcp", false, on_done, &reason);
    event_base_loop(proxy->base, EVLOOP_NONBLOCK);
    return reason;
}

TEST(only_an_allowed_target_is_looked_up)
{
    struct upstream upstream = {0};
    struct audit audit = {.fd = -1};
    struct policy policy;
    struct error error;
    struct proxy *proxy;
    int quiet[2];
    load_policy(&policy, "{allow: ['*.a.test'], deny: [no.a.test]}");
    struct ruleset *ruleset = ruleset_new(policy, -1, -1);
    audit_hand_over(&audit, open("/dev/null", O_WRONLY | O_CLOEXEC), NULL, NULL);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, quiet), 0);
    struct proxy_setup setup = {.listener = quiet[0],
                                .monitor = -1,
                                .pinned = ruleset->policy.pinned,
                                .upstream = &upstream,
                                .audit = &audit};
    assert_true(proxy_create(&proxy, &setup, &error) && proxy_prepare(proxy, ruleset, &error) &&
                proxy_apply(proxy, &error));

    assert_int_equal(dial_under(proxy, "ok.a.test:443"), REASON_RESOLVE_FAILED);
    assert_int_equal(dial_under(proxy, "ok.a.test:22"), REASON_PORT);
    assert_int_equal(dial_under(proxy, "no.a.test:443"), REASON_DENY_LISTED);
    assert_int_equal(dial_under(proxy, "b.test:443"), REASON_NO_RULE);
    proxy_free(proxy);
    audit_free(&audit);
    fd_close(&quiet[0]);
    fd_close(&quiet[1]);
}

RUN_TESTS(T(only_an_allowed_target_is_looked_up))
