#include "egress/supplier.h"

#include "base/message.h"
#include "base/process.h"
#include "netpolicy/kernel/listen.h"
#include "proxy/dns/host_files.h"

#include <sys/socket.h>
#include <unistd.h>

bool supplier_answer(int supply, bool in_gateway)
{
    uint8_t kind;
    int fds[SUPPLY_FDS] = {-1, -1};
    if (recv(supply, &kind, 1, MSG_DONTWAIT) <= 0)
        return false;
    if (kind == SUPPLY_FILES)
        host_files_open(fds);
    else if (kind == SUPPLY_SOCKET && in_gateway)
        fds[0] = socket_transparent();
    /* The proxy counts answers, so there is one even if no descriptor can go with it. */
    if (!message_send(supply, &kind, 1, fds, kind == SUPPLY_FILES ? SUPPLY_FDS : 1))
        message_send(supply, &kind, 1, NULL, 0);
    for (size_t i = 0; i < SUPPLY_FDS; i++)
        fd_close(&fds[i]);
    return true;
}

static _Noreturn void supply_for(struct enforcer *enforcer, int supply)
{
    struct error error;
    int gateway = enforcer->fence.fds[FENCE_GATEWAY_NETNS];
    enforcer_forget_secrets(enforcer);
    bool ready = (gateway < 0 || fence_join(gateway, &error)) &&
                 process_detach("egress-keeper", &supply, 1, false, &error);
    while (ready && fd_wait(supply, -1))
        ready = supplier_answer(supply, gateway >= 0);
    _exit(0);
}

bool supplier_start(struct enforcer *enforcer, int *supply, struct error *error)
{
    AUTO_CLOSE int theirs = -1;
    if (!message_pair(supply, &theirs, error) || !process_fork(&enforcer->supplier, error))
        return false;
    if (enforcer->supplier == 0)
        supply_for(enforcer, theirs);
    return true;
}
