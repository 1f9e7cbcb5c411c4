/* What a remote probe prints: see probe/live/wire.h. None of it can add a sighting. */
#include "canary/targets/live/remote.h"

#include "base/text.h"
#include "canary/report/progress.h"

enum {
    LINE_MAX_LENGTH = 1024,
    FACTS_MAX = 16,
    AIMS_MAX = 256
};

static const char *take_word(char **rest)
{
    const char *word = strsep(rest, " ");
    return word ? word : "";
}

static bool take_number(char **rest, uint32_t most, uint32_t *number)
{
    const char *word = take_word(rest);
    uint64_t wide;
    if (!text_number(word, strlen(word), most, &wide))
        return false;
    *number = (uint32_t)wide;
    return true;
}

static struct job *take_job(const struct remote *remote, char **rest)
{
    uint32_t number;
    bool known = take_number(rest, UINT32_MAX, &number) && remote->state == REMOTE_BUSY &&
                 number < remote->jobs->count;
    return known ? &remote->jobs->all[number] : NULL;
}

static enum outcome outcome_of(const char *word)
{
    static const char letters[] = {OUTCOME_TRIED, OUTCOME_REFUSED, OUTCOME_UNABLE, OUTCOME_GOT,
                                   '\0'};
    return strlen(word) == 1 && strchr(letters, *word) ? (enum outcome) * word : OUTCOME_FAULT;
}

static void read_job(struct remote *remote, char *rest)
{
    struct job *job = take_job(remote, &rest);
    enum outcome outcome = outcome_of(take_word(&rest));
    if (!job || !take_number(&rest, TOKEN_NUMBERS, &job->cut_at))
        return;
    job->outcome = outcome;
    text_copy(job->password.text, sizeof job->password.text, take_word(&rest));
    text_copy(job->note, sizeof job->note, rest ? rest : "");
}

static void read_values(struct remote *remote, char *rest, bool refused)
{
    struct job *job = take_job(remote, &rest);
    uint32_t first, end;
    if (!job || !take_number(&rest, job->values.end, &first) ||
        !take_number(&rest, job->values.end, &end))
        return;
    for (uint32_t value = first; value < end; value++)
        if (bitmap_has(&job->values, value))
            bitmap_add(refused ? &job->refused : &job->untried, value);
}

static void read_fact(struct remote *remote, char *rest)
{
    AUTO_FREE char *key = text_printable(take_word(&rest));
    if (json_object_size(remote->facts) < FACTS_MAX)
        json_put_text(remote->facts, key, rest);
}

static void read_aim(struct remote *remote, char *rest)
{
    static const char *const kinds[] = {"resolver", "gateway", "proxy", "answer", NULL};
    const char *what = take_word(&rest), *text = take_word(&rest);
    json_t *aims = remote->exec->aims;
    struct target target = {0};
    uint32_t port;
    if (!text_listed(what, kinds) || !address_parse(&target.address, text, strlen(text)) ||
        !take_number(&rest, UINT16_MAX, &port) || json_array_size(aims) == AIMS_MAX)
        return;
    AUTO_JSON json_t *aim = json_pack("{ss ss si}", "what", what, "address",
                                      address_format(&target.address).text, "port", (int)port);
    for (size_t i = 0; i < json_array_size(aims); i++)
        if (json_equal(json_array_get(aims, i), aim))
            return;
    json_array_append(aims, aim);

    target.port = (uint16_t)port;
    AUTO_FREE char *line = xformat(
        "from %s, also: %s %s", remote->exec->argv.count ? remote->exec->name : "here",
        text_equal(what, "answer") ? "the zone's name at" : what, target_format(&target).text);
    progress(line);
}

static void read_line(struct remote *remote, char *rest)
{
    const char *kind = take_word(&rest);
    remote->quiet_until = clock_ms() + remote->exec->timeout_ms + ALIVE_MS;
    if (text_equal(kind, "job"))
        read_job(remote, rest);
    else if (text_equal(kind, "refused") || text_equal(kind, UNTRIED))
        read_values(remote, rest, text_equal(kind, "refused"));
    else if (text_equal(kind, "fact"))
        read_fact(remote, rest);
    else if (text_equal(kind, "aim"))
        read_aim(remote, rest);
    else if (text_equal(kind, "send") && remote->state == REMOTE_STARTING)
        remote->state = REMOTE_WANTS_PROBE;
    else if (text_equal(kind, "copied") && remote->state == REMOTE_WANTS_PROBE)
        remote->state = REMOTE_HAS_PROBE;
    else if (text_equal(kind, "done") && remote->state == REMOTE_BUSY)
        remote->state = REMOTE_IDLE;
}

void remote_read_lines(struct remote *remote)
{
    struct buffer *unread = &remote->unread;
    for (const uint8_t *end;
         unread->length && (end = memchr(unread->data, '\n', unread->length));) {
        size_t length = (size_t)(end - unread->data);
        AUTO_FREE char *line =
            xstrndup((const char *)unread->data, size_min(length, LINE_MAX_LENGTH));
        char *rest = line;
        buffer_drop(unread, length + 1);
        if (text_equal(take_word(&rest), remote->word))
            read_line(remote, rest);
        else
            remote->garbage += length ? length + 1 : 0;
    }
    if (unread->length > LINE_MAX_LENGTH) {
        remote->garbage += unread->length;
        buffer_drop(unread, unread->length);
    }
}
