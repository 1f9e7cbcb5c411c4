#include "control/bodies.h"

#include <fcntl.h>

void wire_binding(struct wire *wire, struct binding *binding)
{
    wire_view(wire, &binding->tenant);
    wire_view(wire, &binding->job);
    wire_view(wire, &binding->log_name);
}

void wire_proxy_start(struct wire *wire, struct proxy_start *start)
{
    wire_view(wire, &start->sandbox);
    wire_binding(wire, &start->binding);
    wire_flag(wire, &start->leave_root);
    WIRE_PLAIN(wire, start->drain_ms);
    WIRE_PLAIN(wire, start->log_limit);
    WIRE_PLAIN(wire, start->pinned);
    WIRE_PLAIN(wire, *start->plan);
    wire_upstream(wire, start->upstream);
}

void wire_port_key(struct wire *wire, struct port_key *key)
{
    key->kind = (enum port_kind)wire_number(wire, key->kind, PORT_HOST_PORT + 1);
    WIRE_PLAIN(wire, key->port);
}

void wire_explanation(struct wire *wire, struct explanation *explanation)
{
    WIRE_PLAIN(wire, explanation->target);
    wire_view(wire, &explanation->method);
    wire_view(wire, &explanation->path);
    wire_flag(wire, &explanation->secure);
    wire_flag(wire, &explanation->websocket);
    explanation->reason = wire_number(wire, explanation->reason, REASON_COUNT);
    wire_view(wire, &explanation->detail);
}

void wire_secret_update(struct wire *wire, struct secret_update *update)
{
    WIRE_PLAIN(wire, update->rule);
    wire_view(wire, &update->secret);
    wire_view(wire, &update->failure);
    WIRE_PLAIN(wire, update->expires);
}

void wire_question(struct wire *wire, struct question *question)
{
    WIRE_PLAIN(wire, question->id);
    WIRE_PLAIN(wire, question->target);
    question->target.name.text[sizeof question->target.name.text - 1] = '\0';
    WIRE_PLAIN(wire, question->deadline);
    wire_view(wire, &question->tenant);
    wire_view(wire, &question->job);
    wire_flag(wire, &question->can_inspect);
}

void wire_approval_answer(struct wire *wire, struct approval_answer *answer)
{
    WIRE_PLAIN(wire, answer->id);
    answer->access = wire_number(wire, answer->access, APPROVE_FULL + 1);
    wire_flag(wire, &answer->once);
}

enum access approved_rule_access(enum approved_access access, uint16_t port)
{
    if (access == APPROVE_READ)
        return ACCESS_READ;
    return port == 80 || port == 443 ? ACCESS_TUNNEL : ACCESS_TCP;
}

void wire_stop_report(struct wire *wire, struct stop_report *report)
{
    report->ending = wire_number(wire, report->ending, ENDING_WELL + 1);
    wire_view(wire, &report->summary);
    wire_flag(wire, &report->denied);
}

void control_open_host_files(int fds[HOST_FILES])
{
    static const char *const paths[] = {
        [SLOT_HOSTS] = "/etc/hosts", [SLOT_RESOLV_CONF] = "/etc/resolv.conf"};
    for (size_t i = 0; i < HOST_FILES; i++)
        if ((fds[i] = open(paths[i], O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) < 0)
            fds[i] = open("/dev/null", O_RDONLY | O_CLOEXEC);
}
