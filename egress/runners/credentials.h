/* Where the secrets of the operator's policies are kept. */
#pragma once

#include "egress/runners/settings.h"

/*
 * Appends the file of each credential in any of the policies. One container's mount can hold the
 * secret of another's policy, or of one that it gets by `reload`.
 */
void credentials_list_files(const struct settings *settings, struct strings *files);
