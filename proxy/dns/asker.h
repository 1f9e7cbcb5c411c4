/* c-ares on the event loop: it asks the host's resolvers, and keeps nothing. For lookup.c alone. */
#pragma once

#include "base/error.h"
#include "base/target.h"

#include <event2/event.h>

struct asker;

/* With no address, `failure` says why; or it is NULL, and the question is to be asked again. */
typedef void asker_done(void *context, const struct address *addresses, size_t count, int ttl,
                        const char *failure);

/* It starts with the servers and the options of /etc/resolv.conf. */
MUST_CHECK bool asker_create(struct asker **asker, struct event_base *base, asker_done *done,
                             struct error *error);
void asker_free(struct asker *asker);

/* Calls off the questions in flight. */
void asker_set_servers(struct asker *asker, const struct target *servers, size_t count);

/* For both families. It may call `done` before it returns. */
void asker_ask(struct asker *asker, const struct name *name, void *context);
