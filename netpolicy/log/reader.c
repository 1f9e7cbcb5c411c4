#include "netpolicy/log/reader.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOG_VERSION = 1,
    PIECE = 64 << 10,
    LONGEST_LINE = 4 << 20,
    FAULTS_KEPT = 10
};

bool execution_has_stopped(const struct execution *execution)
{
    return json_has_text(execution->last, "event", "stop");
}

/* After a fault the chain is taken up from this line, so that each change is reported once. */
static const char *follow(struct log_reader *reader, json_t *record, const char *line,
                          size_t length)
{
    const char *id = json_get_text(record, "chain"), *fault = NULL;
    int64_t sequence = json_get_number(record, "sequence");
    struct execution *execution = map_get(&reader->by_id, id);
    if (strlen(id) != CHAIN_ID_LENGTH || sequence < 0 || sequence == INT64_MAX)
        return "it was changed: its chain and sequence are not valid";
    if (!execution) {
        execution = *APPEND(reader->executions, reader->execution_count) =
            xalloc(sizeof(struct execution));
        text_copy(execution->chain.id, sizeof execution->chain.id, id);
        map_put(&reader->by_id, execution->chain.id, execution);
    }
    if (!execution->last && sequence != 0)
        fault = "its execution's first records are missing. If the log was rotated, give the older "
                "file first";
    else if (sequence > execution->chain.length)
        fault = "records before it are missing";
    else if (sequence < execution->chain.length)
        fault = "it is repeated, or out of order";
    else if (execution_has_stopped(execution))
        fault = "it comes after its execution's stop";
    else if (!log_chain_follows(execution->chain.hash, line, length))
        fault = "it was changed: its hash does not follow from the record before";
    execution->chain.length = sequence + 1;
    text_copy(execution->chain.hash, sizeof execution->chain.hash, json_get_text(record, "hash"));
    json_decref(execution->last);
    execution->last = json_incref(record);
    return fault;
}

/* Gives what is wrong with the line, or NULL. */
static const char *take_line(struct log_reader *reader, const char *line, size_t length)
{
    AUTO_JSON json_t *record = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
    json_int_t version = json_get_number(record, "version");
    if (version > LOG_VERSION)
        return "it is in a later format. Use a later release";
    if (version != LOG_VERSION || !*json_get_text(record, "event"))
        return "it is not a record. It was changed, or cut short by a full disk";
    bool chained = json_object_get(record, "chain") || json_object_get(record, "hash");
    const char *fault = chained ? follow(reader, record, line, length) : NULL;
    reader->records++;
    reader->unchained += !chained;
    reader->visit(reader->context, record);
    return fault;
}

bool log_read(struct log_reader *reader, const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer pending = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    size_t number = 0;
    for (ssize_t count = 1; count != 0;) {
        if (fd < 0 ||
            (count = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(&pending, PIECE), PIECE))) < 0)
            return fail_errno(error, "cannot read the audit log %s", path);
        pending.length += (size_t)count;
        while (pending.length) {
            const uint8_t *end = memchr(pending.data, '\n', pending.length);
            size_t length = end ? (size_t)(end - pending.data) : pending.length;
            if (!end && count != 0)
                break;
            /* A log that has passed through Windows may have gained a carriage return. */
            size_t kept = length - (length && pending.data[length - 1] == '\r');
            const char *fault = kept ? take_line(reader, (const char *)pending.data, kept) : NULL;
            number++;
            if (fault && reader->faults++ < FAULTS_KEPT)
                strings_adopt(&reader->first_faults, xformat("%s:%zu: %s", path, number, fault));
            buffer_drop(&pending, length + (end != NULL));
        }
        if (pending.length > LONGEST_LINE)
            return fail(error, "%s:%zu: the line is longer than any record. Name an audit log",
                        path, number + 1);
    }
    return true;
}

bool log_check(const struct log_reader *reader, struct error *error)
{
    if (reader->faults)
        return fail(error, "%s", reader->first_faults.items[0]);
    if (reader->unchained)
        return fail(error,
                    "%zu records have no hash, so nothing shows that they are unchanged. Release "
                    "0.1 wrote none: start a new log",
                    reader->unchained);
    return reader->records || fail(error, "the log is empty");
}

void log_reader_free(struct log_reader *reader)
{
    map_free(&reader->by_id, NULL);
    for (size_t i = 0; i < reader->execution_count; i++) {
        json_decref(reader->executions[i]->last);
        free(reader->executions[i]);
    }
    free(reader->executions);
    strings_free(&reader->first_faults);
}
