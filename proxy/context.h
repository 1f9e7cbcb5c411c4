/* What the parts of one proxy share. */
#pragma once

#include "proxy/audit/audit.h"
#include "proxy/budget.h"
#include "proxy/dns/pins.h"
#include "proxy/inspect/issued.h"
#include "proxy/inspect/secrets.h"
#include "proxy/pipes.h"

#include <event2/event.h>
#include <sys/queue.h>

struct proxy {
    struct event_base *base;
    const struct policy *policy;
    struct audit *audit;
    struct pins pins;
    struct lookups *lookups;
    struct pipes pipes;
    struct budgets budgets;
    const struct secrets *secrets;
    struct issued issued;
    size_t held_size;            /* of the request bodies that are being collected */
    struct authority *authority; /* NULL unless some rule is inspected */
    struct ssl_ctx_st *verifier;
    int route; /* netlink, on the host's side */
    LIST_HEAD(, flow) flows;
    LIST_HEAD(, origin) origins;
    struct event *accepting, *accept_again, *resolving, *sandbox_log, *gateway_log;
};

/* libevent's constructors, ending the process if memory runs out. */
struct event *watch_new(struct event_base *base, int fd, short what, event_callback_fn callback,
                        void *context);
struct event *timer_new(struct event_base *base, event_callback_fn callback, void *context);
void timer_set(struct event *timer, int milliseconds);

/* Frees *event unless it is NULL, and clears it. */
void watch_free(struct event **event);
