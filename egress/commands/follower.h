/* The process behind `egress up --follow`, which reloads a sandbox when its policy's files change.
 */
#pragma once

#include "base/crypto/digest.h"
#include "egress/sandbox/sandbox.h"

/* Of what those files hold now. */
struct digest follower_look(const struct policy_source *source);

/* `loaded` is from before the policy was. It ends with the sandbox, or at a reload or a bind. */
MUST_CHECK bool follower_start(struct sandbox *sandbox, struct digest loaded, struct error *error);
