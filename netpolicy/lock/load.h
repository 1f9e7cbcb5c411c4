/* From a policy's lock files to its list of URLs. docs/locks.md describes the formats. */
#pragma once

#include "netpolicy/parse/document.h"
#include "netpolicy/policy.h"

/* Reads each file that a rule names, once. The policy has all its rules. */
MUST_CHECK bool locks_load(struct policy *policy, struct error *error);

/* Said of each of a policy's `idle_locks`. */
#define LOCK_IS_IDLE                                                                              \
    "this lock allows nothing, because it is empty, or no rule that has it is for a host of its " \
    "URLs. Give the lock to the preset or the read rule that decides for those hosts"

/* The same for one file, whose bytes are given. The lock is then still to be finished. */
MUST_CHECK bool lock_parse(struct policy *policy, const char *file, const void *bytes, size_t size,
                           struct error *error);

/* The rest is for the files of this folder. */

/* The reading of one lock file, and of those that it includes. */
struct reading {
    struct policy *policy;
    const char *file;            /* as the rules name it */
    size_t offered, taken;       /* URLs */
    struct registry *registries; /* see packages.c */
    size_t registry_count;
    struct map origins;    /* see urls.c */
    struct origin *recent; /* the one that was last needed, or NULL */
};

enum {
    LOCK_FILE_MAX = 256 << 20,
    LOCK_URLS_MAX = 1000000
};

/* The ends of messages. */
#define LOCK_IS_DAMAGED "The file is cut short or damaged: restore it, or make the lock again"
#define LOCK_BY_LEARNING "For another client, have `egress learn --lock` write a list of URLs"

/* Appends a file's text, and has the file protected like the policy. */
MUST_CHECK bool reading_open(struct reading *reading, const char *path, struct buffer *text,
                             struct error *error);

/* Whether the lock has passed its limits. It then takes no more, and its file is refused. */
bool reading_is_full(const struct reading *reading);

struct mention {
    const char *url;
    const char *links;    /* one NAME@VERSION, or NULL */
    uint32_t times;       /* 0 stands for 1 */
    bool repository;      /* git fetches from it */
    const char *revision; /* of that; or NULL if the URL has it, or nothing does */
};

/* Whether it is an http or https URL, perhaps after a word such as git+. */
bool lock_is_url(const char *text);

/* Fails unless it is one that a lock can hold. */
MUST_CHECK bool reading_check_url(struct reading *reading, const char *text, struct error *error);

/* Adds a URL if this file locks the rule for it, and says whether it does. */
bool reading_add_url(struct reading *reading, struct mention mention);

/* Says the same, and adds nothing. */
bool reading_takes_url(struct reading *reading, const char *text);

void reading_free_origins(struct reading *reading);

/* Adds each value in a tree that is a URL. */
void reading_add_urls(struct reading *reading, const struct node *tree);

struct package {
    const char *preset; /* whose templates give its URLs */
    const char *name, *version;
    bool needs_index; /* the file does not say where it is downloaded from */
    uint32_t times;
};

/* Adds its URLs at each of the preset's registries. */
MUST_CHECK bool reading_add_package(struct reading *reading, struct package package,
                                    struct error *error);

/* Adds its URLs at a registry that the file names. */
void reading_add_package_at(struct reading *reading, struct package package, const char *index);

/* Adds a path under the base URL of each of the preset's registries. */
void reading_add_below_registries(struct reading *reading, const char *preset, const char *path);

/* npm and Yarn fetch a commit on GitHub as an archive, even if `source` is a URL for ssh. Adds
 * those URLs if it names such a commit. */
MUST_CHECK bool reading_add_github_commit(struct reading *reading, const char *source,
                                          struct error *error);

/* Adds what a client fetches from the preset's registries whatever it installs. */
void reading_begin_registries(struct reading *reading, const char *preset);

/* NAME@VERSION, as the registry spells them. On the heap. */
char *lock_name_version(const struct package *package);
bool lock_is_name_version(const char *text);

void reading_free_registries(struct reading *reading);

/* Takes the next line off the text, without its ending. NULL after the last. */
char *lock_next_line(char **rest);

/* Each reads one kind of file, and may change the text. */
typedef bool lock_reader(struct reading *reading, struct buffer *text, struct error *error);
lock_reader lock_read_list, lock_read_npm, lock_read_yarn, lock_read_yaml, lock_read_toml,
    lock_read_go_sum;

/* Each reads one YAML document. */
MUST_CHECK bool lock_read_pnpm(struct reading *reading, const struct node *root,
                               struct error *error);
MUST_CHECK bool lock_read_berry(struct reading *reading, const struct node *root,
                                struct error *error);

/* A requirement of pip's. Its parts lie in the text that it was parsed from. */
struct pip_requirement {
    char *name;
    char *version; /* NULL unless it is pinned with == */
    char *place;   /* what follows an @, or NULL */
};

/* Changes the text. */
MUST_CHECK bool requirement_parse(char *text, struct pip_requirement *requirement);

/* Whether it is a path, or a repository that is not fetched by HTTP. */
bool requirement_is_elsewhere(const char *text);
