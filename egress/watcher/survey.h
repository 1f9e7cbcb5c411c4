/*
 * What the host runs unasked from the folders that a workload can write: git's hooks and settings,
 * and the project settings of shells, editors and agents.
 *
 * A first survey finds what to make read-only. No mount can stop a new file from being made, so
 * later surveys find what has appeared or changed since the first.
 */
#pragma once

#include "egress/view/view.h"

enum autorun_kind {
    AUTORUN_PROJECT,    /* a tool's project settings */
    AUTORUN_PROGRAM,    /* a hook, or a file that git's settings name */
    AUTORUN_SETTINGS,   /* a file of git's settings */
    AUTORUN_POINTER,    /* it sends git to another folder for its hooks and settings */
    AUTORUN_READ_ONLY,  /* these two are only protected: what matters in them is listed by itself */
    AUTORUN_GIT_FOLDER, /* it stays writable, and cannot be replaced */
};

struct autorun {
    char *path; /* as the host's program would open it */
    enum autorun_kind kind;
    const char *runner;  /* the program that runs it, or acts on it */
    bool protect;        /* false in a folder that builds remove and make again */
    bool urgent;         /* the host's git may run it at any moment */
    uint64_t stamp;      /* it changes whenever the file does */
    struct strings kept; /* of settings, as git_config.h has them: those that may stay */
    struct strings unwanted;
};

struct survey {
    const struct view *view;
    const struct survey *first; /* NULL in the first */
    const char *git;            /* the program, or NULL if the host has none */
    const char *log;            /* whose rotated parts are trusted as it is */
    struct autorun **items;
    size_t count;
    struct map by_path;
    struct map parsed;       /* for git_config.c */
    struct map repositories; /* the paths of work trees and git folders */
    struct strings folders;  /* the same, as a list */
    struct map shields;      /* from each read-only mount's path to the file that it was made on */
    struct strings failures; /* the folders that could not be looked into */
    bool protect;            /* for the items that are being added */
};

/* Looks through every writable folder. */
void survey_all(struct survey *survey);

/* Looks only at the top of each, and at the repositories that the first survey found. */
void survey_known(struct survey *survey);

/* Makes what the first survey found read-only. */
MUST_CHECK bool survey_protect(struct survey *first, struct view *view, struct error *error);

/* Whether the workload may have made or changed an item of a later survey. */
bool survey_suspects(const struct survey *survey, const struct autorun *item);

void survey_free(struct survey *survey);

/* For the files that make up this module. NULL if the workload has no way to it, or was given it.
 */
struct autorun *survey_add(struct survey *survey, const char *path, enum autorun_kind kind,
                           const char *runner);
bool survey_is_shielded(const struct survey *survey, const char *path);

/* Takes a work tree or a git folder, and says whether it was there before the workload. */
bool survey_note_repository(struct survey *survey, const char *path);
