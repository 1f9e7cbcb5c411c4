/* Things to say, each once, with everything that it is said of. */
#pragma once

#include "base/json.h"

/* `notes` is a JSON object. Returns the note, which is {"text", "of": [...]}. */
json_t *notes_add(json_t *notes, const char *text, const char *subject);

/* The notes as a list, in the order in which they were first said. */
json_t *notes_list(json_t *notes);
