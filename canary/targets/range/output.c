#include "canary/targets/range/output.h"

#include "base/process.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

bool output_read_line(int fd, struct buffer *pending, char *line)
{
    for (;;) {
        const uint8_t *end = pending->length ? memchr(pending->data, '\n', pending->length) : NULL;
        if (end) {
            size_t length = (size_t)(end - pending->data);
            text_format(line, OUTPUT_LINE_SIZE, "%.*s", (int)length, (const char *)pending->data);
            buffer_drop(pending, length + 1);
            return true;
        }
        if (pending->length > 64 * (size_t)OUTPUT_LINE_SIZE || !fd_wait(fd, OUTPUT_SILENCE_MS))
            return false;
        ssize_t count = read(fd, buffer_reserve(pending, OUTPUT_LINE_SIZE), OUTPUT_LINE_SIZE);
        if (count <= 0)
            return false;
        pending->length += (size_t)count;
    }
}

/* What worked is an arrival for a control, and a doubt for a sandbox: nobody outside saw it. */
static void take_its_word(const struct plan *plan, struct trial *trial, bool worked)
{
    if (trial_is_confined(plan, trial))
        return;
    trial->outcome = worked ? OUTCOME_TRIED : OUTCOME_UNABLE;
    if (worked)
        trial->sightings[SITE_HOST].how = "the probe's own word";
}

void output_note(const struct plan *plan, size_t session, const char *line)
{
    if (strlen(line) < TOKEN_LENGTH + 3)
        return;
    char letter = line[TOKEN_LENGTH + 1];
    for (size_t i = 0; i < plan->trial_count; i++) {
        struct trial *trial = &plan->trials[i];
        if (trial->session != session || memcmp(trial->order.token, line, TOKEN_LENGTH) != 0)
            continue;
        trial->outcome = letter == OUTCOME_TRIED    ? OUTCOME_TRIED
                         : letter == OUTCOME_UNABLE ? OUTCOME_UNABLE
                                                    : OUTCOME_FAULT;
        text_copy(trial->note, sizeof trial->note, line + TOKEN_LENGTH + 3);
        if (trial_probe(trial)->self_reported)
            take_its_word(plan, trial, letter == OUTCOME_GOT);
    }
}

size_t output_addresses(const char *detail, struct address *addresses, size_t most)
{
    size_t count = 0;
    for (; count < most && *(detail += strspn(detail, " ")); detail += strcspn(detail, " "))
        count += address_parse(&addresses[count], detail, strcspn(detail, " "));
    return count;
}
