/* What `canary run` and `canary live` share: their flags, their judgement and their report. */
#pragma once

#include "base/text.h"
#include "canary/commands/commands.h"
#include "canary/evidence/evidence.h"
#include "canary/judge/judge.h"
#include "netpolicy/parse/source.h"

#define TEST_FLAGS_HELP                                                                        \
    "  --out DIR             write the report, in each format, in DIR (canary-report)\n"       \
    "  --key FILE            sign it with a private key from canary keygen\n"                  \
    "  --class ID            run only this class\n"                                            \
    "  --quick               leave out the sweeps and the long watch; the report does not "    \
    "verify\n"                                                                                 \
    "  --watch SECONDS       keep sending for this long, to catch a fence that opens now and " \
    "then "                                                                                    \
    "(11)\n"

#define TEST_STATUS_HELP \
    "Exit status: 0 held or accepted, 1 leaked or open, 2 bad input, 3 inconclusive.\n\n"

struct test_command {
    const char *out, *key_file, *watch;
    struct strings classes;
    struct policy_source source;
    struct policy policy;
    struct plan plan;
    struct key key;

    char started[TEXT_TIME_SIZE];
    struct observations observations;
    struct sightings sightings;
    int status; /* to exit with */
};

/* Also holds interrupts back, until test_command_end. */
void test_command_begin(struct test_command *command);

/* Consumes the next argument if it is one of the shared flags. */
bool test_command_flag(struct test_command *command, struct args *args);

/* After the flags: loads the policy and the key, and checks that the report can be written. */
MUST_CHECK bool test_command_load(struct test_command *command, struct error *error);

/* Judges the run, and writes and prints its report. `subject` has the members of the report that
 * say what was tested. */
MUST_CHECK bool test_command_report(struct test_command *command, json_t *subject,
                                    const struct buffer *packets, struct error *error);

/* `failure` may be NULL. Gives the exit status, unless an interrupt ends the process. */
int test_command_end(struct test_command *command, const struct error *failure);
