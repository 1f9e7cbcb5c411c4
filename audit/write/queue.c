#include "audit/write/queue.h"

#include "audit/write/audit.h"
#include "base/os/events.h"

#include <errno.h>
#include <limits.h>

static void plan_following(struct audit *audit)
{
    if (!audit->following)
        return;
    if (audit->rotations != output_rotations(audit->output) && !audit->failing)
        timer_set(audit->following, 0);
    else if (!evtimer_pending(audit->following, NULL))
        timer_set(audit->following, AUDIT_FOLLOW_MS);
}

/* If a write stops short, none of its lines counts, but the chain goes on from those that fit. */
static void write_lines(struct audit *audit)
{
    const struct queue *queue = &audit->queue;
    size_t whole;
    audit->failing = !output_append(audit->output, &queue->lines, &whole);
    int cause = errno;
    audit->chain =
        audit->failing ? log_chain_after(&audit->chain, queue->lines.data, whole) : queue->chain;
    plan_following(audit);
    errno = cause;
}

void queue_flush(struct audit *audit)
{
    struct queue *queue = &audit->queue;
    if (queue->lines.length == 0)
        return;
    audit->failing = true;
    errno = EBADF;
    if (audit->output)
        write_lines(audit);
    buffer_drop(&queue->lines, queue->lines.length);
    for (struct ticket *ticket; (ticket = SLIST_FIRST(&queue->tickets));) {
        SLIST_REMOVE_HEAD(&queue->tickets, link);
        if (ticket->counter && !audit->failing)
            ++*ticket->counter;
        *ticket = (struct ticket){.lost = audit->failing};
    }
}

static void on_timer(int fd, short what, void *audit)
{
    (void)fd, (void)what;
    queue_flush(audit);
}

void queue_attach(struct audit *audit, struct event_base *base)
{
    queue_flush(audit);
    watch_free(&audit->queue.timer);
    audit->queue.timer = base ? timer_new(base, on_timer, audit) : NULL;
}

size_t queue_add(struct audit *audit, struct ticket *ticket)
{
    struct queue *queue = &audit->queue;
    REQUIRE(!ticket || !ticket->waiting);
    /* A pipe may mix a longer write with another sandbox's. */
    if (queue->lines.length + audit->line.length + CHAIN_FIELDS_MAX > PIPE_BUF)
        queue_flush(audit);
    size_t start = queue->lines.length;
    buffer_add(&queue->lines, audit->line.data, audit->line.length);
    queue->chain = log_chain_finish(start ? &queue->chain : &audit->chain, &queue->lines, start);
    if (ticket) {
        ticket->waiting = true;
        SLIST_INSERT_HEAD(&queue->tickets, ticket, link);
    } else if (!evtimer_pending(queue->timer, NULL)) {
        timer_set(queue->timer, QUEUE_MS);
    }
    return queue->lines.length - start;
}

bool queue_commit(struct audit *audit, const struct ticket *ticket)
{
    if (ticket->waiting)
        queue_flush(audit);
    return !ticket->lost;
}

size_t queue_write(struct audit *audit)
{
    struct ticket ticket = {0};
    size_t size = queue_add(audit, &ticket);
    queue_flush(audit);
    return ticket.lost ? 0 : size;
}
