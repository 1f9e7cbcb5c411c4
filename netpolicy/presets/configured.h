/* The registries that the operator's own tools use. Nothing in the current folder is believed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

struct configured {
    struct strings urls;      /* each with a path, and with no login */
    struct strings places;    /* where each was found */
    struct strings variables; /* NAME=VALUE, for a client that cannot see that place from inside */
};

/* `tool` is npm, apt or conda. Finding no host is an error. */
MUST_CHECK bool configured_find(struct configured *configured, const char *tool,
                                struct error *error);
void configured_free(struct configured *configured);

/* The rest is for the file of each tool. */

void configured_find_npm(struct configured *configured);
void configured_find_apt(struct configured *configured);
void configured_find_conda(struct configured *configured);

/* False if the file is missing, or is one that a workload could have written. */
bool configured_read(const char *path, struct buffer *text);

/* The same for a file of the home folder. *path is on the heap, or NULL if there is no home. */
bool configured_read_in_home(const char *name, char **path, struct buffer *text);

/* Runs a tool in /, where it finds no project's settings, with only these variables and a PATH. */
bool configured_ask(const char *const *argv, const char *const *variables, struct buffer *said);

/* Adds an http or https URL, and gives it without any login, on the heap; or NULL. */
char *configured_add_url(struct configured *configured, const char *url, const char *place);

/* Takes the next word off the text, or gives NULL. Spaces and quotes separate words. */
char *configured_next_word(char **rest);
