/* A list of owned strings that is always a valid argv. A zeroed list is empty. */
#pragma once

#include "base/base.h"

struct strings {
    char **items; /* NULL-terminated, or NULL while empty */
    size_t count;
};

#define AUTO_STRINGS __attribute__((cleanup(strings_free)))
void strings_free(struct strings *list);

/* Adds a copy of each argument. */
#define strings_add(list, ...) strings_add_all((list), (const char *const[]){__VA_ARGS__, NULL})
void strings_add_all(struct strings *list, const char *const *items);

/* Adds a copy of each that the list does not have yet. */
void strings_add_missing(struct strings *list, const struct strings *items);

/* Adds a heap string, which the list then owns. */
void strings_adopt(struct strings *list, char *item);

bool strings_contain(const struct strings *list, const char *item);
bool strings_equal(const struct strings *a, const struct strings *b);
bool strings_contain_all(const struct strings *list, const struct strings *items);

/* The value of NAME in a list that holds an environment, or NULL. */
const char *strings_get_variable(const struct strings *environment, const char *name);

/* Sets NAME=VALUE in a list that holds an environment, replacing an earlier value. */
void strings_set_variable(struct strings *environment, const char *name, const char *value);

/* On the heap; or NULL for an empty list. */
char *strings_join(const struct strings *list, const char *separator);
