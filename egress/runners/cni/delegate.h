/* Runs the cluster's own network plugins, as a container runtime would: the CNI specification,
 * section 3. */
#pragma once

#include "base/json.h"
#include "base/list.h"

/* Those of the specification that are supported, from the oldest. */
extern const char *const delegate_versions[];

/* Appends the folder's network configurations, in the order that a runtime tries them. */
void delegate_list_files(const char *folder, struct strings *paths);

/* The first configuration in the folder that is not ours, as a list of plugins. */
MUST_CHECK bool delegate_find(const char *folder, json_t **list, struct error *error);

/*
 * Runs ADD, CHECK or DEL with each plugin of the list. `request` is what we were given, and `netns`
 * replaces CNI_NETNS unless it is NULL. For ADD, *result is in the request's version.
 */
MUST_CHECK bool delegate_run(const json_t *list, const char *command, const json_t *request,
                             const char *netns, json_t **result, struct error *error);

/* The supported versions differ only in whether a result's address states its IP version. */
void delegate_convert(json_t *result, const char *version);
