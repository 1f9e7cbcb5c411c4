/* Reports how a folder grows while a tool that says nothing fills it. */
#pragma once

#include <sys/types.h>

/* Gives a process for process_kill, or 0. It tells `progress` of "DOING: N MiB" every so often. */
pid_t ticker_start(const char *folder, const char *doing, void (*progress)(const char *text));
