/* The `ssl_bump` lines of squid.conf, as far as they end connections by the server's name. */
#pragma once

#include "netpolicy/import/squid_acl.h"

struct bump {
    bool decrypts;            /* so http_access judges the requests inside TLS too */
    bool ends_others;         /* a name that no list has is terminated */
    struct acl passing;       /* if so, the names that are not. It borrows their texts */
    const struct acl **ended; /* lists whose names are terminated */
    size_t ended_count;
};

/* `lines` is the whole file. */
MUST_CHECK bool bump_read(struct bump *bump, const struct acls *acls, const struct node *lines,
                          struct error *error);
void bump_free(struct bump *bump);
