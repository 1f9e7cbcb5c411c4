/*
 * What passes between a command, a keeper and a proxy. The input is taken as a message, as an
 * answer, and as each kind of body. Its first part is also sent as a policy, with the second as
 * secrets.
 */
#include "tests/fuzz/fuzz.h"

#include "base/os/message.h"
#include "control/bodies.h"
#include "netpolicy/export.h"
#include "netpolicy/parse/parse.h"
#include "proxy/state/ruleset.h"

#include <fcntl.h>
#include <sys/socket.h>

enum {
    VERSION_SIZE = 14,
    MESSAGE_MAX = 4096
};

struct line {
    int from, to;
    int passed; /* the descriptor that messages carry */
};

static const struct line *the_line(void)
{
    static struct line line;
    struct error error;
    if (!line.passed) {
        REQUIRE(message_pair(&line.from, &line.to, &error));
        line.passed = open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
    return &line;
}

/* Which descriptors are open, among the first few that were free at the start. */
static unsigned open_descriptors(const struct line *line)
{
    unsigned open = 0;
    for (int i = 1; i <= 2 * CONTROL_FDS; i++)
        open = open << 1 | (fcntl(line->passed + i, F_GETFD) >= 0);
    return open;
}

/* Mostly after our own version, since nothing else gets further. */
static void transmit(const uint8_t *data, size_t size, size_t fd_count, struct dice *dice)
{
    static const char version[VERSION_SIZE] = PROJECT_VERSION;
    AUTO_BUFFER struct buffer message = {0};
    int fds[CONTROL_FDS];
    for (size_t i = 0; i < CONTROL_FDS; i++)
        fds[i] = the_line()->passed;
    buffer_add(&message, version, dice_roll(dice, 8) ? sizeof version : 1);
    buffer_add(&message, data, size_min(size, MESSAGE_MAX));
    REQUIRE(message_send(the_line()->from, message.data, message.length, fds, fd_count));
}

/* A descriptor is one that came with the message, and never a number that was written in it. */
static void check_message(const uint8_t *data, size_t size, struct dice *dice)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_FAILED);
    size_t sent = dice_roll(dice, CONTROL_FDS + 1), filled = 0;
    struct error error = {0};
    transmit(data, size, sent, dice);
    if (control_receive(the_line()->to, &message))
        REQUIRE((unsigned)message.kind < CONTROL_KINDS);
    for (size_t i = 0; i < CONTROL_FDS; i++) {
        filled += message.fds[i] != -1;
        REQUIRE(message.fds[i] == -1 || fcntl(message.fds[i], F_GETFD) == FD_CLOEXEC);
    }
    REQUIRE(filled <= sent);
    transmit(data, size, sent, dice);
    if (control_await(the_line()->to, "the proxy", 0, &message, &error))
        REQUIRE(message.kind == CONTROL_DONE);
    else
        REQUIRE(memchr(error.text, '\0', sizeof error.text));
}

static void check_inside(const char *text, const struct buffer *body)
{
    const char *start = (const char *)body->data;
    REQUIRE(!text || (text >= start && text + strlen(text) < start + body->length));
}

static void check_bodies(const struct buffer *body)
{
    struct binding binding = {0};
    struct explanation explanation = {0};
    struct stop_report report = {0};
    struct port_key key = {0};
    struct question question = {0};
    struct approval_answer answer = {0};
    wire_binding((struct wire[]){wire_reading(body)}, &binding);
    wire_explanation((struct wire[]){wire_reading(body)}, &explanation);
    wire_stop_report((struct wire[]){wire_reading(body)}, &report);
    wire_port_key((struct wire[]){wire_reading(body)}, &key);
    wire_question((struct wire[]){wire_reading(body)}, &question);
    wire_approval_answer((struct wire[]){wire_reading(body)}, &answer);
    REQUIRE(answer.access <= APPROVE_FULL);
    const char *const texts[] = {binding.tenant,   binding.job,        binding.log_name,
                                 explanation.path, explanation.detail, report.summary,
                                 question.tenant,  question.job};
    for (size_t i = 0; i < COUNT(texts); i++)
        check_inside(texts[i], body);
    REQUIRE(explanation.reason < REASON_COUNT && report.ending <= ENDING_WELL &&
            key.kind <= PORT_HOST_PORT);
}

/* NULL if it is refused. */
static struct ruleset *receive_policy(const void *bytes, size_t size)
{
    AUTO_FREE uint8_t *copy = fuzz_copy(bytes, size);
    struct wire wire = {.in = reader_over(copy, size)};
    struct policy policy = {0};
    wire_policy(&wire, &policy);
    if (reader_finished(&wire.in))
        return ruleset_new(policy, -1, -1);
    policy_free(&policy);
    return NULL;
}

/* The proxy gets the policy and the secrets that were sent, and refuses any part of them. */
static void check_crossing(struct policy *given, struct dice *dice)
{
    AUTO_BUFFER struct buffer sent = {0};
    wire_policy(&(struct wire){.out = &sent}, given);
    struct ruleset *got = receive_policy(sent.data, sent.length);
    REQUIRE(got && text_equal(policy_digest(&got->policy).text, policy_digest(given).text));
    REQUIRE(got->policy.rule_count == given->rule_count);
    for (size_t i = 0; i < given->rule_count; i++) {
        const struct rule *a = given->rules[i], *b = got->policy.rules[i];
        REQUIRE(text_equal(a->pattern.text, b->pattern.text) && texts_equal(a->origin, b->origin));
        REQUIRE(texts_equal(a->credential.header, b->credential.header));
        REQUIRE(texts_equal(a->credential.prefix, b->credential.prefix));
        REQUIRE(texts_equal(a->credential.secret, b->credential.secret));
    }
    ruleset_free(&got);
    REQUIRE(
        !receive_policy(sent.data, sent.length - 1 - dice_roll(dice, size_min(sent.length, 64))));
    /* Random bytes would seldom get as far as a rule. */
    sent.data[dice_roll(dice, sent.length)] = (uint8_t)dice_roll(dice, 256);
    got = receive_policy(sent.data, sent.length);
    ruleset_free(&got);
}

static void check_policy(struct reader input, struct dice *dice)
{
    struct reader text = fuzz_part(&input);
    struct policy policy;
    struct error error;
    policy_init(&policy);
    if (policy_parse(&policy, "policy", text.at, text.left, &error)) {
        for (size_t i = 0; i < policy.rule_count && i < input.left && input.at[i]; i++)
            policy.rules[i]->credential.secret =
                xstrndup((const char *)input.at + i, input.left - i);
        if (policy.rule_count && policy.rules[0]->locked)
            lock_add(&policy.lock, xstrdup("https://a.test/a%2fb"), "a@1 b@2", 2);
        check_crossing(&policy, dice);
    }
    policy_free(&policy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dice dice = dice_from(data, size);
    unsigned before = open_descriptors(the_line());
    AUTO_FREE uint8_t *copy = fuzz_copy(data, size);
    struct ruleset *ruleset = receive_policy(data, size);
    ruleset_free(&ruleset);
    check_message(data, size, &dice);
    REQUIRE(open_descriptors(the_line()) == before);
    check_bodies(&(struct buffer){.data = copy, .length = size});
    check_policy(reader_over(data, size), &dice);
    return 0;
}
