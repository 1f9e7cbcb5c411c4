/* The parts are a policy's file, a policy to add to it, and what a person types at a question. */
#include "tests/fuzz/fuzz.h"

#include "base/os/file.h"
#include "base/text.h"
#include "egress/approval/approver.h"
#include "egress/approval/prompt.h"
#include "netpolicy/parse/parse.h"

static struct target target_of(const char *name)
{
    struct target target = {.port = 443};
    text_copy(target.name.text, sizeof target.name.text, name);
    return target;
}

static bool load(struct policy *policy, const void *text, size_t size)
{
    struct error error;
    policy_init(policy);
    return policy_parse(policy, "policy", text, size, &error);
}

/* What was allowed stays so unless the addition denies it, and what was denied stays so. */
static void check_amendment(struct reader first, struct reader second)
{
    struct policy policy, more;
    struct error error;
    struct target target = target_of("a.test");
    bool loaded = load(&policy, first.at, first.left);
    if (load(&more, second.at, second.left) && loaded) {
        enum reason one = policy_decide(&policy, &target).reason;
        enum reason other = policy_decide(&more, &target).reason;
        if (policy_amend(&policy, &more, &error)) {
            enum reason both = policy_decide(&policy, &target).reason;
            bool is_denied = one == REASON_DENY_LISTED || other == REASON_DENY_LISTED;
            REQUIRE((both == REASON_ALLOWED) ==
                    (!is_denied && (one == REASON_ALLOWED || other == REASON_ALLOWED)));
        }
    }
    policy_free(&policy);
    policy_free(&more);
}

/* The file gains the rule, or stays as it was. */
static void check_saving(struct reader text)
{
    const char *path = fuzz_file(text.at, text.left);
    AUTO_BUFFER struct buffer after = {0};
    struct target target = target_of("saved.example");
    struct error error;
    bool saved = answer_save(path, &target, APPROVE_READ, &error);
    REQUIRE(file_read(path, &after, 2 * text.left + 200, &error));
    if (!saved) {
        REQUIRE(after.length == text.left &&
                (!text.left || memcmp(after.data, text.at, text.left) == 0));
        return;
    }
    struct policy policy;
    REQUIRE(load(&policy, after.data, after.length));
    REQUIRE(!reason_lacks_rule(policy_decide(&policy, &target).reason));
    policy_free(&policy);
}

static void check_reply(struct reader typed, struct dice *dice)
{
    AUTO_FREE char *line = xstrndup((const char *)typed.at, typed.left);
    struct question question = {.can_inspect = dice_roll(dice, 2)};
    struct reply reply;
    bool can_save = dice_roll(dice, 2);
    if (prompt_parse(line, &question, can_save, &reply))
        return;
    REQUIRE(reply.answer.access != APPROVE_FULL || strpbrk(line, "fF"));
    REQUIRE(reply.answer.access != APPROVE_READ || question.can_inspect);
    REQUIRE(!reply.saves || (can_save && reply.answer.access != APPROVE_NONE));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dice dice = dice_from(data, size);
    struct reader input = reader_over(data, size);
    struct reader first = fuzz_part(&input), second = fuzz_part(&input);
    check_amendment(first, second);
    check_saving(first);
    check_reply(input, &dice);
    return 0;
}
