#include "base/file.h"
#include "egress/commands.h"
#include "egress/lifecycle/change.h"

#include <errno.h>

const char bind_help[] =
    "Usage: egress bind NAME [POLICY] [--tenant T] [--job J] [--log FILE]\n\n"
    "Hands a sandbox that is up to a new execution. Every connection is reset, and budgets, "
    "tokens\n"
    "and secrets are replaced. If anything is faulty, the sandbox is left denying everything.\n"
    "Prints the same JSON as `egress up`.\n\n" POLICY_FLAGS_HELP SECRET_FLAGS_HELP "\n"
    "Log:\n"
    "  --tenant T, --job J   put these in every record\n"
    "  --log FILE            append the audit log to FILE (the one that `egress up` had)\n\n"
    "Example:\n"
    "  egress bind warm-3 -p policy.yaml --tenant acme --job 1187\n";

static bool open_log(struct control *control, struct error *error)
{
    struct enforcer *enforcer = &control->enforcer;
    if (enforcer->log || !control->facts.log[0])
        return enforcer_open_log(enforcer, error);
    enforcer->log_fd = fd_take(&control->log);
    enforcer->log_path = xstrdup(control->facts.log);
    return true;
}

static bool end_execution(const struct control *control, struct error *error)
{
    const struct enforcer *enforcer = &control->enforcer;
    AUTO_BUFFER struct buffer who = {0};
    AUTO_CLOSE int file = -1;
    struct order order = order_of(ORDER_BIND);
    buffer_format(&who, "%s%c%s", enforcer->tenant ? enforcer->tenant : "", '\0',
                  enforcer->job ? enforcer->job : "");
    if (!file_in_memory(who.data, who.length, &file, error))
        return false;
    order.fds[0] = file;
    order.fds[1] = enforcer->log_fd;
    return order_exchange(enforcer->control, &order, ORDER_WAIT_MS, NULL, error);
}

static bool begin_execution(struct control *control, struct error *error)
{
    AUTO_JSON json_t *description = NULL;
    return change_load(control, error) && change_prepare(control, error) &&
           change_apply(control, &description, error) && description_print(description, error) &&
           order_give(control->enforcer.control, ORDER_FINISH, error);
}

/* The old execution ends first, so that no fault in the new one, even in a flag, lets it go on. */
static bool rebind(struct control *control, const struct args *args, struct error *error)
{
    struct error fault;
    if (!change_begin(control, error))
        return (error->code == ETIMEDOUT || error->code == EBUSY || error->code == ENOTCONN) &&
               change_take_down(control, error);
    bool sound = open_log(control, &fault) && args_finish(args, &fault);
    if (!end_execution(control, error))
        return change_take_down(control, error);
    AUTO_JSON json_t *closed = description_make(control);
    if (!sound)
        *error = fault;
    if (description_store(&control->state, closed, error) && sound &&
        begin_execution(control, error))
        return true;
    change_give_up(control);
    return fail_remedy(error, "The sandbox now denies everything");
}

int bind_main(struct args *args)
{
    struct control control;
    struct error error;
    control_init(&control);
    const char **name = &control.enforcer.name;
    while (args_more(args))
        if (!enforcer_flag(&control.enforcer, args) && !args_word(args, name))
            args_reject(args);
    bool done = *name ? rebind(&control, args, &error)
                      : args_finish(args, &error) &&
                            fail(&error, "name the sandbox. See egress bind --help");
    if (!done)
        error_print(&error);
    control_free(&control);
    return done ? 0 : EXIT_NOT_CONFINED;
}
