#include "egress/lifecycle/change.h"

#include "egress/ports.h"
#include "egress/proxy_process.h"
#include "netpolicy/kernel/tables.h"

#include <stdlib.h>
#include <string.h>

bool change_begin(struct control *control, struct error *error)
{
    struct enforcer *enforcer = &control->enforcer;
    if (!state_open(&control->state, enforcer->name, error) || !control_connect(control, error))
        return false;
    memcpy(enforcer->policy.pinned, control->facts.pinned, sizeof control->facts.pinned);
    /* The workload's bundle must hold the roots that `up` chose. */
    if (control->facts.roots[0])
        setenv("SSL_CERT_FILE", control->facts.roots, 1);
    else
        unsetenv("SSL_CERT_FILE");
    return true;
}

bool change_load(struct control *control, struct error *error)
{
    if (!enforcer_load(&control->enforcer, error))
        return false;
    for (enum family family = IPV4; family < FAMILIES; family++) {
        const struct cidr *own = &control->facts.pinned[family];
        const struct cidr *wanted = &control->enforcer.policy.pinned[family];
        if (!cidr_covers(own, wanted) || !cidr_covers(wanted, own))
            return fail(error,
                        "the policy pins names in %s, but this sandbox has %s for life. Remove "
                        "`pinned`, or give it to `egress up`",
                        cidr_format(wanted).text, cidr_format(own).text);
    }
    return true;
}

bool change_prepare(struct control *control, struct error *error)
{
    struct enforcer *enforcer = &control->enforcer;
    return ports_open(enforcer, control->host, error) && proxy_process_prepare(enforcer, error) &&
           order_certificate(enforcer->control, &enforcer->authority, error) &&
           description_write_files(control, error) &&
           tables_load_gateway(&enforcer->fence, &enforcer->policy, error);
}

bool change_apply(struct control *control, json_t **description, struct error *error)
{
    const struct enforcer *enforcer = &control->enforcer;
    if (!order_give(enforcer->control, ORDER_APPLY, error))
        return false;
    /* A workload with CAP_NET_ADMIN can jam or stall its own table, so no change waits on that. */
    if (!tables_load_sandbox(&enforcer->fence, &enforcer->policy, error)) {
        error_prefix(error, "the new policy is in force, but the table inside the sandbox is old");
        error_print(error);
    }
    *description = description_make(control);
    return description_store(&control->state, *description, error);
}

void change_give_up(struct control *control)
{
    struct error ignored;
    bool closed = order_give(control->enforcer.control, ORDER_CLOSE, &ignored);
    (void)closed; /* otherwise hanging up does it */
}

bool change_take_down(const struct control *control, struct error *error)
{
    struct error ignored;
    return state_end(&control->state, &ignored) && fail_remedy(error, "The sandbox is down");
}
