#include "audit/read/follow.h"
#include "audit/read/reader.h"
#include "audit/read/summary.h"
#include "base/net/name.h"
#include "base/text.h"
#include "egress/commands/commands.h"
#include "egress/sandbox/log_file.h"

#include <string.h>

const char log_help[] =
    "Usage: egress log [FILE...] [FILTER...] [--json | --records | --verify [--expect HASH]]\n"
    "       egress log [FILE] [FILTER...] --follow [--json]\n\n"
    "Summarises an audit log, by default ~/.local/state/egress/audit.jsonl, with its rotated\n"
    "parts, such as FILE.1 and FILE-20270131.gz.\n\n"
    "  --follow              print each new record as it comes, or with --since the file's older "
    "too\n"
    "  --json                print the summary as JSON, or with --follow each record\n"
    "  --records             print the matching records, as JSON lines\n"
    "  --verify              check every hash chain, and print the last hash of each execution\n"
    "  --expect HASH         with --verify: a hash that you kept elsewhere must be in the log\n\n"
    "Filters:\n"
    "  --sandbox NAME, --tenant T, --job J\n"
    "  --host NAME           a name or an address\n"
    "  --decision WORD       allow, deny, would-deny or error\n"
    "  --reason CODE         such as no-rule\n"
    "  --since TIME, --until TIME\n"
    "                        in UTC, as 2027-01-31 or 2027-01-31T14:00. Both ends count\n\n"
    "Exit status: 0, or 1 if it does not verify, or 2 for bad input.\n\n"
    "Examples:\n"
    "  egress log --decision deny\n"
    "  egress log /var/log/egress.jsonl --tenant acme --verify\n";

struct query {
    struct strings files;
    struct log_owner owner;
    const char *host, *decision, *reason, *since, *until, *expected;
    bool records, verify, follow, json, found;
    struct name name; /* `host`, as the log spells it */
    struct log_summary summary;
};

static bool check_time(const char *flag, const char *time, struct error *error)
{
    static const char shape[] = "0000-00-00T00:00:00.000Z";
    size_t length = time ? strlen(time) : 0;
    bool good = !time || (length >= strlen("0000-00-00") && length < sizeof shape);
    for (size_t i = 0; good && i < length; i++)
        good = shape[i] == '0' ? time[i] >= '0' && time[i] <= '9'
                               : time[i] == shape[i] || (time[i] == 'Z' && i + 1 == length);
    return good ||
           fail(error, "%s: \"%s\" is not a time in UTC. Write 2027-01-31 or 2027-01-31T14:00",
                flag, time);
}

static bool read_flags(struct query *query, struct args *args, struct error *error)
{
    while (args_more(args)) {
        const char *file = NULL;
        if (args_word(args, &file))
            strings_add(&query->files, file);
        else if (!log_owner_flag(&query->owner, args) && !args_once(args, "--host", &query->host) &&
                 !args_once(args, "--decision", &query->decision) &&
                 !args_once(args, "--reason", &query->reason) &&
                 !args_once(args, "--since", &query->since) &&
                 !args_once(args, "--until", &query->until) &&
                 !args_once(args, "--expect", &query->expected) &&
                 !args_flag(args, "--records", &query->records) &&
                 !args_flag(args, "--follow", &query->follow) &&
                 !args_flag(args, "--json", &query->json) &&
                 !args_flag(args, "--verify", &query->verify))
            args_reject(args);
    }
    if (!args_finish(args, error) || !check_time("--since", query->since, error) ||
        !check_time("--until", query->until, error))
        return false;
    if (query->verify ? query->records : query->expected != NULL)
        return fail(error,
                    "--verify goes with --expect, and not with --records. See egress log --help");
    if (query->verify && (query->follow || query->json))
        return fail(error, "--verify goes with neither --follow nor --json. See egress log --help");
    if (query->follow && query->files.count > 1)
        return fail(error, "--follow follows one log. Name only that");
    if (query->decision &&
        !text_listed(query->decision,
                     (const char *const[]){"allow", "deny", "would-deny", "error", NULL}))
        return fail(error, "--decision is allow, deny, would-deny or error, and not \"%s\"",
                    query->decision);
    if (query->host && name_parse(&query->name, query->host, strlen(query->host)))
        query->host = query->name.text;
    if (!query->files.count)
        strings_adopt(&query->files, log_file_default());
    return true;
}

/* A time that is given in part stands for the whole day, hour or minute. */
static int compare_time(const json_t *record, const char *given)
{
    return given ? strncmp(json_get_text(record, "time"), given, strcspn(given, "Z")) : 0;
}

static bool matches(const struct query *query, const json_t *record)
{
    bool is_counted = json_object_get(json_object_get(record, "counts"), query->reason);
    if (!log_field_matches(record, "decision", query->decision))
        return false;
    if (!log_field_matches(record, "reason", query->reason) && !is_counted)
        return false;
    if (compare_time(record, query->since) < 0 || compare_time(record, query->until) > 0)
        return false;
    return log_field_matches(record, "host", query->host) ||
           log_field_matches(record, "address", query->host);
}

static void visit(void *context, const json_t *record)
{
    struct query *query = context;
    if (!log_owner_matches(&query->owner, record))
        return;
    query->found |= log_field_matches(record, "hash", query->expected);
    if (!matches(query, record))
        return;
    if (query->records || (query->follow && query->json)) {
        json_dumpf(record, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
    } else if (query->follow) {
        log_print_line(record, stdout);
    } else if (!query->verify) {
        log_summary_add(&query->summary, record);
    }
}

static bool verify(const struct query *query, const struct log_reader *reader, struct error *error)
{
    if (!log_check(reader, error))
        return false;
    if (!query->found)
        return fail(error, "no record has the expected hash. The log was cut short or rewritten, "
                           "or is another log");
    size_t chains = 0;
    int64_t records = 0;
    for (size_t i = 0; i < reader->execution_count; i++) {
        const struct logged_execution *execution = reader->executions[i];
        if (!log_owner_matches(&query->owner, execution->last))
            continue;
        AUTO_FREE char *sandbox = text_printable(json_get_text(execution->last, "sandbox"));
        printf("%s  %-10s  %s\n", execution->chain.hash,
               execution_has_stopped(execution) ? "stopped" : "unfinished", sandbox);
        chains++;
        records += execution->chain.length;
    }
    printf("Verified: %jd records, in %zu unbroken chains.\n", (intmax_t)records, chains);
    return true;
}

static int report(struct query *query, const struct log_reader *reader)
{
    struct error error = {0};
    if (!query->records && !query->verify)
        (query->json ? log_summary_print_json : log_summary_print)(&query->summary, stdout);
    bool sound = !query->verify || verify(query, reader, &error);
    for (size_t i = 0; i < reader->first_faults.count; i++) {
        struct error fault;
        error_set(&fault, "%s", reader->first_faults.items[i]);
        if (!text_equal(fault.text, error.text))
            error_print(&fault);
    }
    if (sound && (fflush(stdout) == 0 || fail_errno(&error, "cannot write to standard output")))
        return 0;
    return error_exit(&error, 1);
}

/* It returns only with an error. */
static bool follow(struct query *query, struct error *error)
{
    struct log_follower log;
    if (!log_follower_open(&log, query->files.items[0], query->since, error))
        return false;
    while (fflush(stdout) == 0)
        if (!log_follower_read(&log, visit, query))
            clock_sleep(LOG_FOLLOW_MS);
    error_set_errno(error, "cannot write to standard output");
    log_follower_free(&log);
    return false;
}

int log_main(struct args *args)
{
    struct query query = {0};
    struct log_reader reader = {.visit = visit, .context = &query};
    struct error error;
    bool read = read_flags(&query, args, &error);
    reader.owner = query.owner;
    read =
        read && (query.follow ? follow(&query, &error) : log_read(&reader, &query.files, &error));
    int status = read ? report(&query, &reader) : error_exit(&error, EXIT_USAGE);
    log_reader_free(&reader);
    log_summary_free(&query.summary);
    strings_free(&query.files);
    return status;
}
