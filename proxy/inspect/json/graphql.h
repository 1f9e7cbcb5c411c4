/* `protocol: graphql-query`. Sections are those of GraphQL's specification of October 2021. */
#pragma once

#include "base/list.h"

/*
 * Why a document is not only queries and fragments, or NULL. Adds "query NAME" to `operations` for
 * its first few queries.
 */
const char *graphql_find_fault(const char *document, struct strings *operations);
