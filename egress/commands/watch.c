#include "audit/read/follow.h"
#include "base/text.h"
#include "egress/approval/approver.h"
#include "egress/approval/prompt.h"
#include "egress/commands/commands.h"
#include "egress/run/view/protect.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

const char watch_help[] = "Usage: egress watch NAME [--save FILE]\n\n"
                          "Shows a sandbox's decisions as they come, until it ends. Meanwhile a "
                          "connection to a host that\n"
                          "no rule names waits, and you are asked whether to allow it.\n\n"
                          "  --save FILE           the policy file that takes the answers you save "
                          "(the sandbox's last)\n\n"
                          "Exit status: 0, or 2 for bad input or if the sandbox is not up.\n\n"
                          "Example:\n"
                          "  egress watch agent\n";

struct watch {
    struct sandbox sandbox;
    const char *save;
    json_t *description;
    struct log_follower log;
    int questions; /* a socket, or -1 */
    struct control_message message;
    struct question question;
    bool is_asking;
};

static void show(void *context, const json_t *record)
{
    const struct watch *watch = context;
    bool is_lookup =
        json_has_text(record, "via", "dns") && json_has_text(record, "decision", "allow");
    if (json_has_text(record, "sandbox", watch->sandbox.settings.name) && !is_lookup &&
        !json_has_text(record, "event", "end"))
        log_print_line(record, stdout);
}

/* A bind may give the sandbox another log, and another policy file. */
static void show_news(struct watch *watch)
{
    json_t *now = description_load(&watch->sandbox.state);
    const char *log = json_get_text(now, "log");
    struct error error;
    log_follower_read(&watch->log, show, watch);
    if (*log && (!watch->description || !json_has_text(watch->description, "log", log))) {
        log_follower_free(&watch->log);
        if (!log_follower_open(&watch->log, log, false, &error))
            printf("No decisions are shown: %s\n", error.text);
    }
    json_decref(watch->description);
    watch->description = now;
}

/* NULL if there is none. */
static const char *file_to_save_in(const struct watch *watch)
{
    const json_t *files = json_object_get(watch->description, "policy_files");
    return watch->save ? watch->save
                       : json_string_value(json_array_get(files, json_array_size(files) - 1));
}

static void save(const struct watch *watch, enum approved_access access)
{
    const char *path = file_to_save_in(watch);
    struct view view = {0};
    struct error error;
    bool saved = view_load(&view, &watch->sandbox.state, &error) &&
                 view_check_trusted(&view, path, "policy", &error) &&
                 answer_save(path, &watch->question.target, access, &error);
    AUTO_FREE char *said = text_printable(saved ? path : error.text);
    printf("%s %s\n", saved ? "Saved in" : "It is allowed, but not saved:", said);
    view_free(&view);
}

static void stop_asking(struct watch *watch)
{
    fd_close(&watch->questions);
    watch->is_asking = false;
}

/* A byte at a time, so that a line which is meant for the next question stays unread. */
static bool read_line(struct buffer *line)
{
    char byte;
    while (line->length < BUFSIZ && read(STDIN_FILENO, &byte, 1) == 1) {
        if (byte == '\n')
            return true;
        buffer_add(line, &byte, 1);
    }
    return line->length > 0;
}

static void take_reply(struct watch *watch)
{
    AUTO_BUFFER struct buffer line = {0};
    struct reply reply;
    if (!read_line(&line)) {
        puts("\nThe input has ended, so nothing more is asked.");
        stop_asking(watch);
        return;
    }
    const char *fault =
        prompt_parse(buffer_text(&line), &watch->question, file_to_save_in(watch), &reply);
    if (fault) {
        printf("%s\n> ", fault);
        return;
    }
    approver_answer(watch->questions, reply.answer);
    watch->is_asking = false;
    if (reply.saves)
        save(watch, reply.answer.access);
}

static void take_question(struct watch *watch)
{
    if (!approver_receive(watch->questions, &watch->message, &watch->question)) {
        stop_asking(watch);
        return;
    }
    watch->is_asking = clock_ms() < watch->question.deadline;
    if (watch->is_asking)
        prompt_show(&watch->question, file_to_save_in(watch));
}

/* While a question is shown, nothing that the workload does can scroll it away. */
static void step(struct watch *watch)
{
    struct pollfd watched[] = {{watch->questions, watch->is_asking ? 0 : POLLIN, 0},
                               {watch->is_asking ? STDIN_FILENO : -1, POLLIN, 0}};
    fflush(stdout);
    poll(watched, COUNT(watched), LOG_FOLLOW_MS);
    if (!watch->is_asking) {
        show_news(watch);
        if (watched[0].revents)
            take_question(watch);
    } else if (watched[0].revents || clock_ms() >= watch->question.deadline) {
        puts("\nIt has stopped waiting, and was denied.");
        watch->is_asking = false;
    } else if (watched[1].revents) {
        take_reply(watch);
    }
}

static bool begin(struct watch *watch, struct error *error)
{
    struct sandbox *sandbox = &watch->sandbox;
    struct error refused;
    if (!change_begin(sandbox, error))
        return false;
    show_news(watch);
    if (sandbox->facts.audits)
        puts("AUDITING, NOT ENFORCING: this sandbox can reach every public host.");
    else if (!approver_attach(sandbox, "egress watch", &watch->questions, &refused))
        printf("You will not be asked about new hosts: %s.\n", refused.text);
    printf("Watching %s. Ctrl-C stops that, and leaves it running.\n", sandbox->settings.name);
    fd_close(&sandbox->keeper);
    fd_close(&sandbox->state.lock);
    fence_close(&sandbox->fence);
    return true;
}

int watch_main(struct args *args)
{
    struct watch watch = {
        .log.fd = -1, .questions = -1, .message = control_message(CONTROL_FAILED)};
    struct error error;
    sandbox_init(&watch.sandbox);
    const char **name = &watch.sandbox.settings.name;
    while (args_more(args))
        if (!args_once(args, "--save", &watch.save) && !args_word(args, name))
            args_reject(args);
    bool begun = args_finish(args, &error) &&
                 (*name || fail(&error, "name the sandbox. `egress ls` lists them")) &&
                 begin(&watch, &error);
    while (begun && state_phase(&watch.sandbox.state) != PHASE_ABSENT && !ferror(stdout))
        step(&watch);
    log_follower_read(&watch.log, show, &watch);
    log_follower_free(&watch.log);
    control_free(&watch.message);
    fd_close(&watch.questions);
    json_decref(watch.description);
    sandbox_free(&watch.sandbox);
    return begun ? 0 : error_exit(&error, EXIT_USAGE);
}
