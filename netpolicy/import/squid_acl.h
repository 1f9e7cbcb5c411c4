/* The `acl` lines of squid.conf. */
#pragma once

#include "base/list.h"
#include "netpolicy/parse/document.h"

enum acl_kind {
    ACL_OTHER,
    ACL_ALL,
    ACL_NEVER, /* the cache manager, loopback and link-local, which no policy opens */
    ACL_CLIENT,
    ACL_NAMES,
    ACL_ADDRESSES,
    ACL_PORTS,
    ACL_CONNECT,
    ACL_STEP,
};

struct acl {
    char *name, *type;
    enum acl_kind kind;
    struct node values; /* a list of words */
};

struct acls {
    struct map by_name;
    struct strings files; /* that values were read from */
};

/* With the ACLs that Squid itself defines. */
void acls_init(struct acls *acls);
void acls_free(struct acls *acls);

/* Takes the words of one `acl` line. */
MUST_CHECK bool acls_add(struct acls *acls, const struct node *line, struct error *error);

/* The ACL of this name, in any case; or NULL. */
const struct acl *acls_find(const struct acls *acls, const char *name);

bool acl_has_port(const struct acl *acl, uint16_t port);

/* Puts each value in the map, in lower case and on the heap. */
void acl_index_names(const struct acl *acl, struct map *index);

/* Whether the indexed list has every name that a value such as .example.com stands for. */
bool acl_index_covers(const struct map *index, const char *value);
