/* Which of git's requests is which, and the ids that may be sent under a lock. */
#include "proxy/inspect/protocols/git/git.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define PEELED " peeled:"

static bool is_in_lock(const struct inspection *inspection, const char *id)
{
    const char *root = inspection->locked.root;
    const struct lock_entry *entry = root ? lock_find(&inspection->policy->lock, root) : NULL;
    AUTO_FREE char *link = xformat(LOCK_COMMIT "%s", id);
    const char *found = entry && entry->links ? strstr(entry->links, link) : NULL;
    return found && strchr(" ", found[strlen(link)]);
}

bool git_may_name(const struct inspection *inspection, const char *id)
{
    if (!inspection->record->rule->locked)
        return true;
    return issued_find(inspection->issued, ISSUED_COMMIT, &inspection->record->target, id) ||
           is_in_lock(inspection, id);
}

void git_add_version(struct inspection *inspection, const struct fields *given,
                     struct head *request)
{
    const char *version = fields_get(given, "git-protocol");
    if (version && strstr(version, "version=2"))
        fields_set(&request->fields, "Git-Protocol", "version=2");
    /* Under a lock the proxy reads the lists of refs, and the answers to its own requests. */
    if (inspection->record->rule->locked)
        fields_set(&request->fields, "Accept-Encoding", "identity");
}

static void learn_id(const struct inspection *inspection, const char *text)
{
    AUTO_FREE char *id = xstrndup(text, git_id_length(text));
    if (*id)
        issued_add(inspection->issued, ISSUED_COMMIT, &inspection->record->target, id, "");
}

/* The state is the part of a line that has come so far. */
static void learn_commits(struct inspection *inspection, const struct buffer *data)
{
    AUTO_FREE char *line = NULL;
    enum parse result;
    if (!inspection->state)
        inspection->state = xalloc(sizeof(struct buffer));
    buffer_add(inspection->state, data->data, data->length);
    while ((result = git_read_line(inspection->state, &line)) == PARSE_DONE) {
        const char *peeled = line ? strstr(line, PEELED) : NULL;
        if (line)
            learn_id(inspection, line);
        if (peeled)
            learn_id(inspection, peeled + strlen(PEELED));
    }
    if (result == PARSE_MALFORMED)
        inspection_end_operation(inspection);
}

static void release_line(void *state)
{
    buffer_free(state);
    free(state);
}

const struct operation git_learn_refs = {PROTOCOL_GIT_FETCH, GIT_AGENT,
                                         .add_fields = git_add_version,
                                         .read_response = learn_commits, .release = release_line};

static bool asks_for_refs(const char *path, const char *service)
{
    AUTO_FREE char *ending = xformat("/info/refs?service=%s", service + 1);
    const char *query = strchr(path, '?');
    return query && text_equal(query, strchr(ending, '?')) && text_ends(path, ending);
}

static const struct operation *recognise(const struct inspection *inspection,
                                         const struct head *request)
{
    static const struct operation list_refs = {PROTOCOL_GIT_FETCH, GIT_AGENT,
                                               .add_fields = git_add_version};
    static const struct operation list_refs_to_push = {PROTOCOL_GIT_PUSH, .user_agent = GIT_AGENT};
    const struct rule *rule = inspection->record->rule;
    const char *path = request->path;
    bool posts = text_equal(request->method, "POST") && !strchr(path, '?');
    bool fetches = rule_fetches_git(rule), pushes = rule->protocols[PROTOCOL_GIT_PUSH];
    if (fetches && posts && text_ends(path, GIT_FETCH_PATH))
        return &git_fetch;
    if (fetches && asks_for_refs(path, GIT_FETCH_PATH))
        return rule->locked ? &git_learn_refs : &list_refs;
    if (pushes && posts && text_ends(path, GIT_PUSH_PATH))
        return &git_push;
    if (pushes && asks_for_refs(path, GIT_PUSH_PATH))
        return &list_refs_to_push;
    return lfs_recognise(inspection, request);
}

const struct protocol_hooks git_hooks = {.recognise = recognise};
