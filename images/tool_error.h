#pragma once

#include "base/error.h"

/* skopeo and runc end with a line like: time="..." level=fatal msg="CAUSE". This keeps CAUSE. */
void tool_error_tidy(struct error *error);
