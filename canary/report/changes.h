/* What differs between two reports, for each probe and rule. */
#pragma once

#include "base/json.h"

enum change {
    CHANGE_OPENED,
    CHANGE_UNPROVEN, /* the later run did not show either way, which is never called closed */
    CHANGE_CLOSED,
    CHANGE_EASED, /* it still arrives, with a better verdict */
    CHANGE_RULES,
    CHANGE_BINDINGS,
    CHANGE_KINDS,
};

/* Each is a list of notes, as in notes.h. Their text is printable, whatever the reports hold. */
struct changes {
    json_t *notes[CHANGE_KINDS];
};

struct changes changes_between(const json_t *old, const json_t *new);
void changes_free(struct changes *changes);
