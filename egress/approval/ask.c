/* The process behind --ask. It puts one question at a time to the program. */
#include "egress/approval/approver.h"

#include "base/os/process.h"
#include "base/text.h"
#include "egress/sandbox/credentials/program.h"
#include "netpolicy/limits.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool has_word(struct buffer *printed, const char *wanted)
{
    AUTO_FREE char *words = xstrdup(buffer_text(printed));
    for (char *rest = words, *word; (word = strsep(&rest, " \t\r\n,"));)
        if (strcasecmp(word, wanted) == 0)
            return true;
    return false;
}

static void put_to_program(const struct settings *settings, int socket,
                           const struct question *question)
{
    AUTO_BUFFER struct buffer input = {0}, printed = {0};
    AUTO_JSON json_t *object = json_pack("{ss si ss}", "host", question->target.name.text, "port",
                                         question->target.port, "sandbox", settings->name);
    struct error ignored;
    int64_t left = question->deadline - clock_ms();
    if (left <= 0)
        return;
    json_put_text(object, "tenant", question->tenant);
    json_put_text(object, "job", question->job);
    json_write(object, JSON_COMPACT, &input);
    bool allows = program_run_until(&settings->approver, buffer_text(&input), &printed,
                                    (int)size_min((size_t)left, 1000UL * LIMIT_ANSWER_SECONDS),
                                    socket, &ignored);
    enum approved_access access = has_word(&printed, "read") ? APPROVE_READ : APPROVE_FULL;
    if (clock_ms() < question->deadline)
        approver_answer(socket,
                        (struct approval_answer){question->id, allows ? access : APPROVE_NONE,
                                                 has_word(&printed, "once")});
}

static void serve(struct settings *settings, int socket)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_FAILED);
    struct question question;
    settings_forget_secrets(settings, false);
    program_leave_out(&settings->input.writable);
    setenv("PWD", "/", 1);
    while (approver_receive(socket, &message, &question))
        put_to_program(settings, socket, &question);
}

bool ask_start(struct sandbox *sandbox, struct error *error)
{
    AUTO_CLOSE int socket = -1;
    pid_t pid;
    if (!approver_attach(sandbox, "--ask", &socket, error) || !process_fork(&pid, error))
        return false;
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, 0);
        prctl(PR_SET_DUMPABLE, 0);
        pid_t approver = fork();
        if (approver == 0 && process_detach("egress-approver", &socket, 1, false, error))
            serve(&sandbox->settings, socket);
        _exit(approver < 0);
    }
    return process_wait(pid) == 0 || fail(error, "cannot start a process for --ask");
}
