/*
 * Nothing reaches a server while a connection waits to be admitted, or while a filter holds the
 * start of a body. The proxy is a whole one, whose dials end at a socket pair.
 */
#include "tests/unit/unit.h"

#include "base/os/message.h"
#include "proxy/dial/dial.h"
#include "proxy/flow/questions.h"
#include "proxy/service/parts.h"
#include "proxy/service/proxy.h"

#include <fcntl.h>
#include <sys/socket.h>

static struct {
    struct proxy *proxy;
    struct audit audit;
    int quiet[2], client, server;
    int approver;
    struct record outcome;
    dial_done *done;
} rig;

static int connect_pair(int *ours)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends), 0);
    *ours = ends[0];
    return ends[1];
}

static void on_dialled(int fd, short what, void *context)
{
    (void)fd, (void)what;
    rig.done(context, connect_pair(&rig.server), &rig.outcome);
}

struct dial *dial_a_pair(struct proxy *proxy, const struct target *target, const char *via,
                         bool may_forward, dial_done *done,
                         void *context) __asm__("__wrap_dial_start");

struct dial *dial_a_pair(struct proxy *proxy, const struct target *target, const char *via,
                         bool may_forward, dial_done *done, void *context)
{
    (void)may_forward;
    rig.outcome = (struct record){REASON_ALLOWED, via, *target, .rule = proxy->policy->rules[0]};
    rig.done = done;
    event_base_once(proxy->base, -1, EV_TIMEOUT, on_dialled, context, NULL);
    return NULL;
}

static void settle(void)
{
    for (int i = 0; i < 10; i++)
        event_base_loop(rig.proxy->base, EVLOOP_NONBLOCK);
}

static void enforce(const char *text)
{
    struct policy policy;
    struct error error;
    load_policy(&policy, text);
    assert_true(proxy_prepare(rig.proxy, ruleset_new(policy, -1, -1), &error) &&
                proxy_apply(rig.proxy, &error));
    settle();
}

static void say(const char *text)
{
    assert_int_equal(send(rig.client, text, strlen(text), 0), strlen(text));
    settle();
}

/* What has come since the last call. */
static const char *heard(int fd)
{
    static char text[4096];
    ssize_t size = recv(fd, text, sizeof text - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    return text;
}

static void begin(const char *policy, const char *request)
{
    static struct upstream upstream;
    struct policy empty;
    struct error error;
    policy_init(&empty);
    memset(&rig, 0, sizeof rig);
    rig.audit = (struct audit){.fd = -1, .sandbox = "unit"};
    rig.server = -1;
    audit_hand_over(&rig.audit, open("/dev/null", O_WRONLY | O_CLOEXEC), NULL, NULL);
    rig.quiet[1] = connect_pair(&rig.quiet[0]);
    struct proxy_setup setup = {.listener = rig.quiet[0],
                                .monitor = -1,
                                .pinned = empty.pinned,
                                .upstream = &upstream,
                                .audit = &rig.audit};
    assert_true(proxy_create(&rig.proxy, &setup, &error));
    int theirs;
    assert_true(message_pair(&rig.approver, &theirs, &error) &&
                questions_attach(rig.proxy, theirs, "a test", &error));
    enforce(policy);
    entry_accept(rig.proxy, connect_pair(&rig.client));
    say(request);
}

static void end(void)
{
    proxy_free(rig.proxy);
    audit_free(&rig.audit);
    fd_close(&rig.quiet[0]);
    fd_close(&rig.quiet[1]);
    fd_close(&rig.approver);
    fd_close(&rig.client);
    fd_close(&rig.server);
}

#define GET "GET http://a.test/x HTTP/1.1\r\nHost: a.test\r\n\r\n"
#define PUSHES                                                                      \
    "allow: [{host: a.test, access: write, ports: [80], protocol: git-push, refs: " \
    "[refs/heads/a]}]"
#define ID "1111111111111111111111111111111111111111"
#define COMMAND "0062" ID " " ID " refs/heads/"
#define POST \
    "POST http://a.test/git-receive-pack HTTP/1.1\r\nHost: a.test\r\nContent-Length: 111\r\n\r\n"

TEST(a_request_that_waits_goes_on_once_a_rule_allows_it)
{
    begin("allow: [b.test]", GET);
    assert_true(fd_wait(rig.approver, 0) && rig.server < 0);
    assert_string_equal(heard(rig.client), "");
    enforce("allow: [{host: a.test, access: read, ports: [80]}]");
    assert_true(text_starts(heard(rig.server), "GET /x HTTP/1.1\r\n"));
    end();
}

TEST(a_request_that_waits_is_refused_once_the_approver_lets_go)
{
    begin("allow: [b.test]", GET);
    fd_close(&rig.approver);
    settle();
    assert_true(text_starts(heard(rig.client), "HTTP/1.1 403") && rig.server < 0);
    end();
}

TEST(nobody_is_asked_about_a_host_that_is_denied)
{
    begin("{allow: [b.test], deny: [a.test]}", GET);
    assert_true(text_starts(heard(rig.client), "HTTP/1.1 403") && !fd_wait(rig.approver, 0));
    end();
}

TEST(a_body_follows_unread_once_its_start_has_passed)
{
    begin(PUSHES, POST COMMAND "a00");
    assert_true(rig.server < 0);
    say("00PACK");
    assert_true(text_ends(heard(rig.server), "\r\n\r\n" COMMAND "a0000PACK"));
    say(" rest");
    assert_string_equal(heard(rig.server), " rest");
    end();
}

TEST(nothing_is_sent_of_a_body_whose_start_is_refused)
{
    begin(PUSHES, POST COMMAND "b0000PACK rest");
    assert_true(text_starts(heard(rig.client), "HTTP/1.1 403") && rig.server < 0);
    end();
}

RUN_TESTS(T(a_request_that_waits_goes_on_once_a_rule_allows_it),
          T(a_request_that_waits_is_refused_once_the_approver_lets_go),
          T(nobody_is_asked_about_a_host_that_is_denied),
          T(a_body_follows_unread_once_its_start_has_passed),
          T(nothing_is_sent_of_a_body_whose_start_is_refused))
