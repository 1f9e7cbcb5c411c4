/* A request under a rule with `body` or graphql-query. */
#pragma once

#include "proxy/inspect/inspection.h"

/* Closes the ways round the body, and sets the filter that judges it. */
enum reason json_request_check(struct inspection *inspection, struct head *request);
