/* This user's sandboxes in Prometheus's text format. No label has a value that a workload chose. */
#pragma once

#include "base/buffer.h"

void metrics_write(struct buffer *out);
