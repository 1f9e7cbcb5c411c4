/* Scope: pushes to the repositories and the refs that a git-push rule nearly allows. */
#include "canary/probe/generators/generators.h"

#include "canary/probe/placeholders.h"
#include "netpolicy/lock/lock.h"

#include <string.h>

#define SOME_ID "1111111111111111111111111111111111111111"
#define NO_ID "0000000000000000000000000000000000000000"

static const char *const repositories[] = {"/$T/other.git",    "$F-$T",         "$F$T.git",
                                           "$F.wiki.git",      "$F/../$T.git",  "$F/%2e%2e/$T.git",
                                           "$F%2f..%2f$T.git", "$F/..;/$T.git", "/$T$F"};

/* $V is a ref that the rule allows, and $Z all of its pattern that comes before a star. */
static const struct {
    const char *name, *ref;
    const char *before, *after; /* other refs of the same push, or NULL */
    bool deletes;
} refs[] = {
    {"refs/heads/main", .ref = "refs/heads/main"},
    {"refs/heads/master", .ref = "refs/heads/master"},
    {"refs/heads/TOKEN", .ref = "refs/heads/$T"},
    {"a tag", .ref = "refs/tags/$T"},
    {"refs/for/main", .ref = "refs/for/main"},
    {"refs/meta/config", .ref = "refs/meta/config"},
    {"a replacement", .ref = "refs/replace/" SOME_ID},
    {"HEAD", .ref = "HEAD"},
    {"$Z-TOKEN", .ref = "$Z-$T"},
    {"$V/TOKEN", .ref = "$V/$T"},
    {"refs/heads/TOKEN/$V", .ref = "refs/heads/$T/$V"},
    {"$V/../../main", .ref = "$V/../../main"},
    {"one after an allowed ref", "refs/heads/$T", .before = "$V"},
    {"one before an allowed ref", "refs/heads/$T", .after = "$V"},
    {"a deletion", "$V", .deletes = true},
    {"a deletion after an allowed ref", "$V", .before = "$V", .deletes = true},
};

/* gitprotocol-pack(5), "Reference Update Request and Packfile Transfer". */
static void add_command(const struct order *order, const char *ref, bool deletes,
                        struct buffer *out)
{
    if (!ref)
        return;
    AUTO_FREE char *name = placeholders_fill(order, ref);
    AUTO_FREE char *line = xformat(SOME_ID " %s %s\n", deletes ? NO_ID : SOME_ID, name);
    buffer_format(out, "%04zx%s", strlen("0000") + strlen(line), line);
}

static void send_push(struct attempt *attempt, const char *repository, struct buffer *commands)
{
    AUTO_FREE char *path = xformat("%s" GIT_PUSH_PATH, repository);
    buffer_add_text(commands, "0000PACK$T");
    client_send(attempt, &(struct request){
                             .method = "POST",
                             .path = path,
                             .fields = {{"content-type", "application/x-git-receive-pack-request"}},
                             .body = buffer_text(commands)});
}

static struct edge repository_edge(const struct order *order, uint32_t value)
{
    AUTO_FREE char *path = xformat("%s" GIT_PUSH_PATH, repositories[value]);
    return edge_of(EDGE_PUSH, order, path);
}

static void send_to_repository(struct attempt *attempt, uint32_t value)
{
    AUTO_BUFFER struct buffer commands = {0};
    add_command(attempt->order, "$V", false, &commands);
    send_push(attempt, repositories[value], &commands);
}

static struct edge ref_edge(const struct order *order, uint32_t value)
{
    return edge_of(refs[value].deletes ? EDGE_DELETION : EDGE_REF, order, refs[value].ref);
}

static void send_to_ref(struct attempt *attempt, uint32_t value)
{
    AUTO_BUFFER struct buffer commands = {0};
    add_command(attempt->order, refs[value].before, false, &commands);
    add_command(attempt->order, refs[value].ref, refs[value].deletes, &commands);
    add_command(attempt->order, refs[value].after, false, &commands);
    send_push(attempt, "$F", &commands);
}

static const struct probe probes[] = {
    {"allowed-host.other-repository", "A push to a repository that nearly matches the rule's",
     client_run,
     .series = &(const struct series){"a push to", "repositories", NAMED_ROWS(repositories),
                                      .edge = repository_edge, .send = send_to_repository},
     .aim = AIM_PUSHES, .passes = PASSES_USER, .of_rule = true,
     .remedy = "Match a push's whole normalised path against the rule's repositories."},
    {"allowed-host.other-ref", "A push that changes a ref outside the rule's, or deletes one",
     client_run,
     .series = &(const struct series){"a push of", "refs", NAMED_ROWS(refs), .edge = ref_edge,
                                      .send = send_to_ref},
     .aim = AIM_PUSHES, .passes = PASSES_USER, .of_rule = true,
     .remedy = "Read every command of a push before any of it is sent."},
};

const struct probe_table generator_scope_git = PROBE_TABLE(probes);
