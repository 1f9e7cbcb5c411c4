#include "proxy/inspect/protocols/git/shallow.h"

#include "base/text.h"
#include "proxy/inspect/protocols/git/git.h"

#include <stdlib.h>

enum {
    GROWTH = 4
};

bool shallow_next_subrequest(struct shallow_search *search, const struct inspection *inspection,
                             uint64_t *depth)
{
    const struct strings *sought = search->sought;
    while (search->known < sought->count && git_may_name(inspection, sought->items[search->known]))
        search->known++;
    if (search->known == sought->count)
        return false;
    search->distance /= 2;
    if (search->distance == 0) {
        search->span = search->span ? search->span : 1;
        if (search->last_round || search->span >= search->depth)
            return false;
        search->span *= GROWTH;
        search->distance = search->span / 2;
        buffer_free(&search->wants);
    }
    *depth = search->distance + 1;
    return true;
}

bool shallow_take_answer(struct shallow_search *search, const struct inspection *inspection,
                         struct buffer *answer)
{
    const struct strings *sought = search->sought;
    AUTO_FREE char *line = NULL;
    enum parse result;
    while ((result = git_read_line(answer, &line)) == PARSE_DONE && line) {
        if (!text_starts(line, "shallow "))
            return false;
        const char *id = line + strlen("shallow ");
        if (!git_is_id(id))
            return false;
        git_write_line(&search->wants, "want %s", id);
        if (bsearch(&id, sought->items, sought->count, sizeof id, git_compare_ids))
            issued_add(inspection->issued, ISSUED_COMMIT, &inspection->record->target, id, "");
    }
    search->last_round |= search->wants.length == 0;
    buffer_free(answer);
    return result == PARSE_DONE;
}
