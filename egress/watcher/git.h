/* Follows a repository as git does, to every file that it would run or take settings from. */
#pragma once

#include "egress/watcher/survey.h"

/* `path` holds an entry named .git. */
void git_survey_work_tree(struct survey *survey, const char *path);

/* `path` is a git folder. Its hooks run in `work_tree`. */
void git_survey_folder(struct survey *survey, const char *path, const char *work_tree);

/* The user's and the system's settings may themselves lie in a project, as dotfiles do. */
void git_survey_user(struct survey *survey);
