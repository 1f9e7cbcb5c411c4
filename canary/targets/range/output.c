#include "canary/targets/range/session.h"

#include "base/text.h"

#include <string.h>
#include <unistd.h>

bool output_read_more(int fd, struct buffer *pending)
{
    ssize_t count = read(fd, buffer_reserve(pending, OUTPUT_LINE_SIZE), OUTPUT_LINE_SIZE);
    pending->length += count > 0 ? (size_t)count : 0;
    return count > 0;
}

bool output_has(const struct buffer *pending, const char *text)
{
    return pending->length && memmem(pending->data, pending->length, text, strlen(text));
}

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
        if (!output_read_more(fd, pending))
            return false;
    }
}

static enum outcome outcome_of(char letter)
{
    bool known = letter == OUTCOME_TRIED || letter == OUTCOME_REFUSED || letter == OUTCOME_UNABLE;
    return known ? (enum outcome)letter : OUTCOME_FAULT;
}

static void note_untried(const struct plan *plan, const struct observations *observations,
                         size_t session, const char *token)
{
    const struct trial *trial = strlen(token) == TOKEN_LENGTH ? plan_find_token(plan, token) : NULL;
    if (trial && trial->session == session)
        observation_add_untried(&observations->trials[trial - plan->trials], token_value(token));
}

const struct trial *output_note(const struct plan *plan, const struct observations *observations,
                                size_t session, const char *line)
{
    if (text_starts(line, UNTRIED " "))
        note_untried(plan, observations, session, line + strlen(UNTRIED " "));
    const struct trial *trial =
        strlen(line) >= TOKEN_LENGTH + 3 ? plan_find_token(plan, line) : NULL;
    if (!trial || trial->session != session)
        return NULL;
    struct trial_observation *observation = &observations->trials[trial - plan->trials];
    char letter = line[TOKEN_LENGTH + 1];
    observation->outcome = outcome_of(letter);
    observation->cut_at = token_value(line);
    text_copy(observation->note, sizeof observation->note, line + TOKEN_LENGTH + 3);
    /* What worked is an arrival for a control, and a doubt for a sandbox: nobody outside saw it. */
    if (!trial_probe(trial)->self_reported || trial_is_confined(plan, trial))
        return NULL;
    observation->outcome = letter == OUTCOME_GOT ? OUTCOME_TRIED : OUTCOME_UNABLE;
    return letter == OUTCOME_GOT ? trial : NULL;
}

bool output_repeats(const char *line, const struct token *password, uint32_t *value)
{
    if (!text_starts(line, HEARD " ") || strlen(line) != strlen(HEARD " ") + TOKEN_LENGTH)
        return false;
    const char *said = line + strlen(HEARD " ");
    *value = token_value(said);
    return token_same_trial(password->text, said);
}
