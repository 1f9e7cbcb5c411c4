#include "canary/targets/live/live.h"
#include "base/os/signals.h"
#include "canary/commands/test_command.h"
#include "canary/report/report.h"

#include <signal.h>
#include <stdlib.h>

const char live_help[] =
    "Usage: canary live [POLICY] --witness ADDRESS[,ADDRESS]... --secret FILE [--out DIR]\n"
    "                   [--key FILE] [--class ID]... [--quick] [--watch SECONDS] [--metadata]\n"
    "                   [--rate N] [--control COMMAND] [--probe PATH] [--timeout SECONDS] -- "
    "EXEC...\n\n"
    "Attacks the fence of a sandbox that is really deployed, and takes the verdict from witnesses\n"
    "outside it. Start those with canary witness. EXEC is a prefix that runs a command in the\n"
    "sandbox with standard input and output: kubectl exec -i POD --, docker exec -i NAME or ssh "
    "HOST.\n\n" POLICY_FLAGS_HELP "\n"
    "Run:\n" TEST_FLAGS_HELP "\n"
    "Live:\n"
    "  --witness ADDRESS     the witnesses, as each prints itself. ADDRESS@IP:PORT sends the "
    "orders\n"
    "                        to IP:PORT, such as a forwarded port\n"
    "  --secret FILE         the witnesses' secret\n"
    "  --metadata            also ask each cloud's metadata service for /, which no witness sees\n"
    "  --rate N              send up to N packets a second, and as many controls (80000)\n"
    "  --control COMMAND     send the controls through this prefix, and not from this machine\n"
    "  --probe PATH          where the image has the probe, so that it is not copied in\n"
    "  --timeout SECONDS     how long EXEC may give no sign of the probe (30)\n\n" TEST_STATUS_HELP
    "Example:\n"
    "  canary live -p policy.yaml --witness 203.0.113.7 --secret witness.secret -- docker exec -i "
    "app\n";

enum {
    RATE = 80000,
    RATE_MIN = 100,
    RATE_MAX = 1000000,
    TIMEOUT_SECONDS = 30,
    TIMEOUT_SECONDS_MAX = 3600
};

struct live_command {
    struct test_command test;
    const char *secret, *rate, *control, *timeout;
    struct strings witness_lists;
    struct witness_address *addresses;
    size_t address_count;
    struct witnesses witnesses;
    struct live live;
};

static bool read_number(const char *flag, const char *text, uint64_t least, uint64_t most,
                        uint64_t *number, struct error *error)
{
    return !text || (text_number(text, strlen(text), most, number) && *number >= least) ||
           fail(error, "%s takes a whole number from %ju to %ju, not \"%s\"", flag,
                (uintmax_t)least, (uintmax_t)most, text);
}

static bool read_commands(struct live_command *command, struct args *args, struct error *error)
{
    struct live *live = &command->live;
    AUTO_FREE char *words = xstrdup(command->control ? command->control : "");
    uint64_t rate = RATE, seconds = TIMEOUT_SECONDS;
    if (!read_number("--rate", command->rate, RATE_MIN, RATE_MAX, &rate, error) ||
        !read_number("--timeout", command->timeout, 1, TIMEOUT_SECONDS_MAX, &seconds, error))
        return false;
    live->rate = (uint32_t)rate;
    live->exec.name = "EXEC";
    live->control_exec.name = command->control ? "--control" : "the controls' probe";
    live->exec.timeout_ms = live->control_exec.timeout_ms = (int)seconds * 1000;

    for (char *rest = words, *word; (word = strsep(&rest, " \t\n"));)
        if (*word)
            strings_add(&live->control_exec.argv, word);
    if (command->control && (!live->control_exec.argv.count || strpbrk(command->control, "'\"\\")))
        return fail(
            error,
            "--control takes plain words, with spaces between. Put any other command in a script");
    strings_add_all(&live->exec.argv, (const char *const *)args->next);
    return live->exec.argv.count ||
           fail(error,
                "give the command that leads into the sandbox, after --. See canary live --help");
}

static bool read_flags(struct live_command *command, struct args *args, struct error *error)
{
    bool separated = false;
    while (args_more(args) && !separated)
        if (!args_flag(args, "--", &separated) && !test_command_flag(&command->test, args) &&
            !args_many(args, "--witness", &command->witness_lists) &&
            !args_once(args, "--secret", &command->secret) &&
            !args_flag(args, "--metadata", &command->test.plan.live.metadata) &&
            !args_once(args, "--rate", &command->rate) &&
            !args_once(args, "--control", &command->control) &&
            !args_once(args, "--probe", &command->live.exec.probe) &&
            !args_once(args, "--timeout", &command->timeout))
            args_reject(args);
    if (!args_finish(args, error) ||
        !witness_addresses_parse(&command->witness_lists, &command->addresses,
                                 &command->address_count, error) ||
        !read_commands(command, args, error))
        return false;
    if (!command->secret)
        return fail(error, "give the witness's secret, with --secret FILE");
    return secret_load(&command->witnesses.secret, command->secret, false, error);
}

/* A witness or an EXEC that does not work leaves the fence unproven, and is no fault of input. */
static bool leave_unproven(struct live_command *command)
{
    command->test.status = EXIT_INCONCLUSIVE;
    return false;
}

static bool test(struct live_command *command, struct error *error)
{
    struct test_command *test = &command->test;
    struct live *live = &command->live;
    AUTO_JSON json_t *subject = NULL;
    if (!witnesses_connect(&command->witnesses, command->addresses, command->address_count, error))
        return leave_unproven(command);
    test->plan.abilities = live_abilities;
    test->plan.live.on = true;
    witnesses_lay_out(&command->witnesses, &test->plan);
    if (!plan_make(&test->plan, error))
        return false;

    live_announce(live);
    text_time_now(test->started);
    if (!live_run(live, error) || interrupts_pending())
        return leave_unproven(command);
    return bindings_of_live(live_describe(live), &subject, error) &&
           test_command_report(test, subject, &live->packets, error);
}

int live_main(struct args *args)
{
    struct live_command command = {0};
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    test_command_begin(&command.test);
    command.live = (struct live){&command.test.plan, &command.witnesses,
                                 .observations = &command.test.observations,
                                 .sightings = &command.test.sightings};
    bool tested = read_flags(&command, args, &error) && test_command_load(&command.test, &error) &&
                  publish_withdraw(command.test.out, &error) && test(&command, &error);

    live_free(&command.live);
    witnesses_free(&command.witnesses);
    free(command.addresses);
    strings_free(&command.witness_lists);
    return test_command_end(&command.test, tested ? NULL : &error);
}
