/*
 * Group commit. A line may wait until something depends on it, and the lines that have gathered by
 * then share one write. Whoever adds a line holds a ticket, and commits it before acting on it.
 */
#pragma once

#include "audit/chain.h"

#include <event2/event.h>
#include <sys/queue.h>

struct audit;

enum {
    QUEUE_MS = 5
};

/* A zeroed one stands for no line. It must stay where it is until it has been committed. */
struct ticket {
    SLIST_ENTRY(ticket) link;
    uint64_t *counter; /* goes up once the line is on file; or NULL */
    bool waiting, lost;
};

struct queue {
    struct buffer lines;
    struct log_chain chain; /* as it will be after them */
    SLIST_HEAD(, ticket) tickets;
    struct event *timer; /* for lines that have no ticket */
};

/* Ends the audit's `line` as the chain's next, and gives its size. With no ticket, nothing depends
 * on it, and it is written within QUEUE_MS. */
size_t queue_add(struct audit *audit, struct ticket *ticket);

/* Whether the ticket's line is on file, which it writes if need be. */
bool queue_commit(struct audit *audit, const struct ticket *ticket);

/* Both at once. Gives the line's size, or else 0 with errno. */
size_t queue_write(struct audit *audit);

/* As audit_attach. A line with no ticket needs a loop. */
void queue_attach(struct audit *audit, struct event_base *base);

/* Commits every ticket. */
void queue_flush(struct audit *audit);
