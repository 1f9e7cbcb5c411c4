/*
 * Connections outlast the file that has their record. So after a rotation each gets an `open`
 * record in the new file, or is reset if it cannot.
 */
#include "proxy/service/parts.h"

#include "audit/write/line.h"
#include "proxy/flow/admission.h"
#include "proxy/http/origin.h"

static bool record_open(struct audit *audit, const char *via, const struct target *target,
                        const struct address *address)
{
    struct buffer *line = line_begin(audit, "open");
    line_put_text(line, "via", via);
    line_put_text(line, "host", target->name.text);
    line_put_text(line, "address",
                  address_format(target_is_name(target) ? address : &target->address).text);
    buffer_format(line, ",\"port\":%u", target->port);
    return queue_write(audit);
}

static bool record_flow(const struct flow *flow)
{
    const char *via = flow->port_kind
                          ? admission_at_port(flow->proxy, flow->port_kind, &flow->target).via
                          : "tcp";
    return record_open(flow->proxy->audit, via, &flow->target, &flow->server->peer);
}

bool ongoing_record_all(void *context)
{
    const struct proxy *proxy = context;
    const struct flow *flow;
    const struct origin *origin;
    LIST_FOREACH (flow, &proxy->flows, link)
        if (flow->server && !record_flow(flow))
            return false;
    LIST_FOREACH (origin, &proxy->origins, link)
        if (origin->channel &&
            !record_open(proxy->audit, "http", &origin->target, &origin->channel->peer))
            return false;
    return true;
}

static bool carries_bytes(const struct flow *flow)
{
    return flow->server != NULL || flow->revoked;
}

static void cut_all(struct proxy *proxy)
{
    const struct exchange *exchange;
    LIST_FOREACH (exchange, &proxy->exchanges, all)
        if (exchange->origin)
            exchange->flow->revoked = true;
    for (struct flow *flow = LIST_FIRST(&proxy->flows), *next; flow; flow = next) {
        next = LIST_NEXT(flow, link);
        if (carries_bytes(flow))
            flow_cut(flow, REASON_LOG_FAILED);
    }
}

void ongoing_on_timer(int fd, short what, void *context)
{
    struct proxy *proxy = context;
    struct audit *audit = proxy->audit;
    (void)fd, (void)what;
    if (!audit_follow(audit))
        cut_all(proxy);
    if (proxy->flow_count || (audit->output && output_holds_lines(audit->output)))
        timer_set(audit->following, AUDIT_FOLLOW_MS);
}
