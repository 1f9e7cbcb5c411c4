/* A question as a person gets it, on standard input and output. */
#pragma once

#include "control/bodies.h"

struct reply {
    struct approval_answer answer;
    bool saves;
};

/* Throws away what was typed ahead, so that no reply can land on a question that was not seen. */
void prompt_show(const struct question *question, bool can_save);

/* Gives what is wrong with a line, or NULL. */
const char *prompt_parse(const char *line, const struct question *question, bool can_save,
                         struct reply *reply);
