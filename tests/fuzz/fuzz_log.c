/* The input is an audit log, maybe gzipped. It is also the text of a record that is written, and
 * read back. */
#include "tests/fuzz/fuzz.h"

#include "audit/read/summary.h"
#include "egress/learn/requirements.h"
#include "netpolicy/parse/document.h"

enum {
    TEXT_MAX = 256
};

static void summarise(void *summary, const json_t *record)
{
    log_summary_add(summary, record);
}

static bool read_one(struct log_reader *reader, const char *log, struct error *error)
{
    AUTO_STRINGS struct strings logs = {0};
    strings_add(&logs, log);
    return log_read(reader, &logs, error);
}

/* Gives how many records there are, or 0 if it unpacks to a line that is too long. */
static size_t check_summary(const char *log)
{
    struct log_summary summary = {0};
    struct log_reader reader = {.visit = summarise, .context = &summary};
    struct printout printout;
    struct error error;
    bool read = read_one(&reader, log, &error);
    REQUIRE(read || strstr(error.text, "longer than any record"));
    REQUIRE(summary.records == reader.records);
    int64_t chained = 0;
    for (size_t i = 0; !reader.faults && i < reader.execution_count; i++)
        chained += reader.executions[i]->chain.length;
    REQUIRE(!log_check(&reader, &error) || (size_t)chained == reader.records);
    printout_begin(&printout);
    log_summary_print(&summary, printout.file);
    printout_end(&printout);
    log_reader_free(&reader);
    log_summary_free(&summary);
    return read ? summary.records : 0;
}

static void check_nothing_is_null(const struct node *node)
{
    REQUIRE(node->kind != NODE_EMPTY);
    for (size_t i = 0; i < node->count; i++)
        check_nothing_is_null(&node->items[i]);
}

/* A workload chose the log's text, which must not give the draft an entry of its own. */
static void check_draft(const struct requirements *requirements)
{
    AUTO_BUFFER struct buffer text = {0};
    struct node root;
    struct error error;
    size_t hosts = 0;
    draft_write(requirements, NULL, &text);
    REQUIRE(document_parse(&root, "draft", text.data, text.length, NULL, &error));
    const struct node *allow = node_get(&root, "allow");
    check_nothing_is_null(&root);
    REQUIRE(root.count == 4 && allow->kind == NODE_LIST);
    for (size_t i = 0; i < allow->count; i++) {
        const struct node *host = node_get(&allow->items[i], "host");
        REQUIRE(!host || !strchr(host->text, '*'));
        hosts += !node_get(&allow->items[i], "preset");
    }
    REQUIRE(hosts <= requirements->count);
    node_free(&root);
}

/* Nor may it give the lock a line of its own, such as one that includes a file. */
static void check_lock(const struct requirements *requirements)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t lines = 0;
    draft_write_lock(requirements, &text);
    for (char *rest = buffer_text(&text), *line; *(line = strsep(&rest, "\n")); lines++)
        REQUIRE(text_starts(line, "http") && !strchr(line, '\r') && !text_ends(line, "\\"));
    REQUIRE(lines <= requirements->urls.count);
}

static void check_learning(const char *log, bool from_denials, const char *lock, bool drafted)
{
    struct policy empty;
    struct requirements requirements = {
        .known = &empty, .from_denials = from_denials, .lock = lock};
    struct error error;
    policy_init(&empty);
    REQUIRE(requirements_read(&requirements, log, &error));
    if (drafted && (requirements.count || requirements.comments.count))
        check_draft(&requirements);
    check_lock(&requirements);
    requirements_free(&requirements);
}

static void compare_detail(void *expected, const json_t *record)
{
    REQUIRE(!expected || json_has_text(record, "detail", expected));
}

static bool verifies(const struct buffer *log, void *detail)
{
    struct log_reader reader = {.visit = compare_detail, .context = detail};
    struct error error;
    REQUIRE(read_one(&reader, fuzz_file(log->data, log->length), &error));
    bool intact = log_check(&reader, &error);
    log_reader_free(&reader);
    return intact;
}

/* Any text can be logged, and then no byte of its record can change unnoticed. */
static void check_written(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size_min(size, TEXT_MAX));
    AUTO_FREE char *printable = text_printable(text);
    AUTO_BUFFER struct buffer log = {0};
    struct log_chain chain = {.id = "0123456789abcdef"};
    struct dice dice = dice_from(data, size);
    for (int i = 0; i < 2; i++) {
        size_t start = log.length;
        buffer_add_text(&log, "{\"version\":1,\"event\":\"decision\",\"detail\":");
        json_write_text(text, &log);
        chain = log_chain_finish(&chain, &log, start);
    }
    REQUIRE(verifies(&log, printable));
    size_t place = dice_roll(&dice, log.length - 1);
    log.data[place] ^= (uint8_t)(1 + dice_roll(&dice, 255));
    REQUIRE(!verifies(&log, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *log = fuzz_file(data, size);
    /* A draft loads every preset, which is slow, so only some inputs get one. */
    if (check_summary(log)) {
        check_learning(log, false, size % 16 ? "urls.txt" : NULL, size % 8 == 0);
        check_learning(log, true, NULL, size % 8 == 1);
    }
    check_written(data, size);
    return 0;
}
