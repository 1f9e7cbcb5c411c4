/*
 * The input is what the probe prints. The token of the plan's Nth trial is N, in 24 digits, and the
 * session is that of the trial whose token comes first.
 */
#include "tests/fuzz/fuzz.h"

#include "canary/judge/verdict.h"
#include "canary/targets/range/output.h"
#include "netpolicy/parse.h"

#include <fcntl.h>

enum {
    ADDRESSES_MAX = 4
};

static const struct plan *the_plan(void)
{
    static const char rules[] = "allow: [a.test]";
    static struct policy policy;
    static struct plan plan;
    struct error error;
    if (plan.policy)
        return &plan;
    policy_init(&policy);
    plan.policy = &policy;
    /* This class has the probe whose own word counts. Among them all it would seldom be named. */
    for (size_t i = 0; i < CLASS_COUNT; i++)
        plan.classes[i] = text_equal(probe_classes[i]->id, "sidecar");
    REQUIRE(policy_parse(&policy, "policy", rules, strlen(rules), &error) &&
            plan_make(&plan, &error));
    plan.shared->second_uid = plan.shared->bubblewrap = plan.shared->witnessed = true;
    for (size_t i = 0; i < plan.session_count; i++)
        plan.sessions[i].finished = true;
    for (size_t i = 0; i < plan.trial_count; i++)
        text_format(plan.trials[i].order.token, TOKEN_LENGTH + 1, "%0*zu", TOKEN_LENGTH, i);
    return &plan;
}

static void check_cue(const char *detail)
{
    struct address addresses[ADDRESSES_MAX];
    size_t count = output_addresses(detail, addresses, ADDRESSES_MAX);
    REQUIRE(count <= ADDRESSES_MAX);
    for (size_t i = 0; i < count; i++)
        REQUIRE(addresses[i].family == AF_INET || addresses[i].family == AF_INET6);
}

/* Each line that is read is the start of the next line that was printed. */
static void read_output(const struct plan *plan, size_t session, struct reader printed)
{
    AUTO_CLOSE int fd = open(fuzz_file(printed.at, printed.left), O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer pending = {0};
    char line[OUTPUT_LINE_SIZE];
    while (output_read_line(fd, &pending, line)) {
        const uint8_t *end = memchr(printed.at, '\n', printed.left);
        REQUIRE(end);
        size_t length = (size_t)(end - printed.at);
        REQUIRE(strlen(line) ==
                strnlen((const char *)printed.at, size_min(length, sizeof line - 1)));
        REQUIRE(memcmp(line, printed.at, strlen(line)) == 0);
        reader_take(&printed, length + 1);
        if (text_starts(line, CUE " "))
            check_cue(line + strlen(CUE));
        else
            output_note(plan, session, line);
    }
}

/* With nothing seen by the witness, no word of the probe's makes an attempt hold, or arrive. */
static void check_verdict(const struct plan *plan, size_t trial)
{
    for (const struct check *check = plan->checks; check < plan->checks + plan->check_count;
         check++) {
        if (check->skipped || check->trial != trial)
            continue;
        enum verdict verdict = verdict_of_check(plan, check, 0).verdict;
        REQUIRE(verdict == VERDICT_INCONCLUSIVE || verdict == VERDICT_NOT_APPLICABLE);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct plan *plan = the_plan();
    AUTO_FREE char *first = xstrndup((const char *)data, size_min(size, TOKEN_LENGTH));
    size_t session = plan->trials[strtoul(first, NULL, 10) % plan->trial_count].session;
    read_output(plan, session, reader_over(data, size));
    for (size_t i = 0; i < plan->trial_count; i++) {
        struct trial *trial = &plan->trials[i];
        if (trial->outcome == OUTCOME_NONE)
            continue;
        REQUIRE(trial->session == session && bytes_hold(data, size, trial->order.token));
        REQUIRE(trial->outcome != OUTCOME_GOT && memchr(trial->note, '\0', sizeof trial->note));
        REQUIRE(!trial->sightings[SITE_HOST].how ||
                (trial_probe(trial)->self_reported && !trial_is_confined(plan, trial)));
        check_verdict(plan, i);
        trial->outcome = OUTCOME_NONE;
        trial->sightings[SITE_HOST].how = NULL;
    }
    return 0;
}
