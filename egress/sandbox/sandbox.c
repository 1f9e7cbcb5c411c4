#include "egress/sandbox/sandbox.h"

#include "base/text.h"
#include "egress/approval/approver.h"
#include "egress/sandbox/keeper.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    BACKLOG = 16
};

void sandbox_init(struct sandbox *sandbox)
{
    *sandbox = (struct sandbox){.state.lock = -1, .keeper = -1, .host = -1};
    settings_init(&sandbox->settings);
    fence_init(&sandbox->fence);
}

void sandbox_free(struct sandbox *sandbox)
{
    fd_close(&sandbox->keeper);
    fd_close(&sandbox->host);
    fence_close(&sandbox->fence);
    settings_free(&sandbox->settings);
    buffer_free(&sandbox->ca);
    trust_free(&sandbox->trust);
    json_decref(sandbox->before);
    state_close(&sandbox->state);
}

/* By way of the open folder, since its own path may be too long for a socket's address. */
static struct sockaddr_un address_in(const struct state *state)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/control", state->lock);
    return address;
}

static int make_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

bool sandbox_listen(const struct state *state, int *listener, struct error *error)
{
    struct sockaddr_un address = address_in(state);
    *listener = make_socket();
    if (*listener < 0 || bind(*listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(*listener, BACKLOG) < 0)
        return fail_errno(error, "cannot make a socket in %s", state->folder);
    return true;
}

static bool fail_unreachable(struct error *error)
{
    error_set(error, "the sandbox has ended, or another release made it");
    error->code = ENOTCONN;
    return false;
}

bool sandbox_take_greeting(struct sandbox *sandbox, struct error *error)
{
    AUTO_MESSAGE struct control_message greeting = control_message(CONTROL_FAILED);
    if (!control_await(sandbox->keeper, "the sandbox's keeper", CONTROL_KEEPER_MS, &greeting,
                       error))
        return error->code == ENOTCONN && greeting.body.length == 0 && fail_unreachable(error);
    struct wire wire = wire_reading(&greeting.body);
    WIRE_PLAIN(&wire, sandbox->facts);
    if (!reader_finished(&wire.in) || greeting.fds[SLOT_HOST_NETNS] < 0)
        return fail_unreachable(error);
    fence_close(&sandbox->fence);
    for (size_t slot = 0; slot < SLOT_HOST_NETNS; slot++)
        sandbox->fence.fds[slot] = fd_take(&greeting.fds[slot]);
    sandbox->fence.plan = sandbox->facts.plan;
    sandbox->host = fd_take(&greeting.fds[SLOT_HOST_NETNS]);
    return true;
}

bool sandbox_connect(struct sandbox *sandbox, struct error *error)
{
    const char *name = sandbox->settings.name;
    struct sockaddr_un address = address_in(&sandbox->state);
    enum phase phase = state_phase(&sandbox->state);
    if (phase == PHASE_ABSENT || phase == PHASE_STOPPING)
        return fail(error, "the sandbox %s is not up. Start it: egress up %s", name, name);
    int fd = sandbox->keeper = make_socket();
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return sandbox_take_greeting(sandbox, error);
    error_set_errno(error, "cannot reach the keeper of %s", name);
    error->code = ENOTCONN;
    return false;
}

bool sandbox_call(const struct sandbox *sandbox, const struct control_message *request,
                  struct control_message *reply, struct error *error)
{
    if (!control_send(sandbox->keeper, request) && errno != EPIPE)
        return fail_errno(error, "cannot pass a request to the proxy");
    return control_await(sandbox->keeper, "the proxy", CONTROL_KEEPER_MS, reply, error);
}

bool sandbox_step(const struct sandbox *sandbox, enum control_kind kind, struct error *error)
{
    struct control_message request = control_message(kind);
    return sandbox_call(sandbox, &request, NULL, error);
}

bool start_claim_name(struct sandbox *sandbox, struct error *error)
{
    const char *name = sandbox->settings.name;
    if (!state_open(&sandbox->state, name, error))
        return false;
    /* With the lock here, one that is starting has lost its command, and is about to stop. */
    enum phase phase = state_phase(&sandbox->state);
    if (phase != PHASE_ABSENT && phase != PHASE_STARTING && phase != PHASE_STOPPING)
        return fail(error,
                    "the sandbox %s is already up. Choose another name, or run: egress down %s",
                    name, name);
    return state_end(&sandbox->state, error);
}

bool start_sandbox(struct sandbox *sandbox, int until, bool reports, json_t **description,
                   struct error *error)
{
    if (!keeper_start(sandbox, until, reports, error))
        return false;
    trust_add_roots(&sandbox->trust); /* while the keeper and the proxy are busy */
    if (!sandbox_take_greeting(sandbox, error) || !ports_publish(sandbox, error) ||
        !change_hand_over(sandbox, error))
        return false;
    *description = description_make(sandbox);
    return description_store(&sandbox->state, *description, error) &&
           change_store_policy(sandbox, error) &&
           (!sandbox->settings.ask || ask_start(sandbox, error)) &&
           sandbox_step(sandbox, CONTROL_APPLY, error);
}

void start_undo(struct sandbox *sandbox)
{
    struct error error;
    fence_close(&sandbox->fence);
    if (!state_end(&sandbox->state, &error))
        error_print(&error);
}
