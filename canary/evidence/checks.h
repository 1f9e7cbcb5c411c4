/* What `canary verify` asks of a genuine report. Adding a check is a function and a row. */
#pragma once

#include "audit/read/reader.h"
#include "base/crypto/digest.h"
#include "base/json.h"

#include <stdio.h>
#include <time.h>

/* What an audit log says about the policies that were in force. */
struct production {
    struct strings files;
    struct log_owner owner;

    /* Filled in by production_read. */
    bool intact;
    struct error fault;
    json_t *policies; /* from each digest to the first record that put it in force */
    size_t executions, unfinished;
    bool published, delegated, approved;
};

/* False only if a file cannot be read. */
MUST_CHECK bool production_read(struct production *production, struct error *error);

void production_free(struct production *production);

/* What is about to be deployed. A member that is empty or 0 is not compared. */
struct deployment {
    time_t now;
    struct digest image, policy, policy_without_grammars, runner;
    json_t *runner_files; /* from runner_files_read */
    int64_t max_age;      /* in seconds */
    struct production log;
};

/* Prints a line for each check that has something to say. Returns whether none failed. */
MUST_CHECK bool checks_run(const json_t *report, const struct deployment *deployment, FILE *out);

void checks_print_line(FILE *out, const char *mark, const char *name, const char *text);
