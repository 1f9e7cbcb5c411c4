#include "proxy/flow/questions.h"

#include "audit/write/line.h"
#include "base/text.h"
#include "netpolicy/request.h"
#include "proxy/flow/admission.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    KNOWN_MAX = 10000
};

static bool can_inspect(const struct proxy *proxy)
{
    return proxy->ca && proxy->ruleset->roots >= 0;
}

static void give_rule(struct proxy *proxy, const struct approval *approval, enum access access)
{
    struct approvals *approvals = &proxy->approvals;
    struct rule *rule = *APPEND(approvals->given, approvals->given_count) = xalloc(sizeof *rule);
    char *name = xstrdup(approval->target.name.text);
    *rule = (struct rule){{PATTERN_EXACT, name, .name = name},
                          access,
                          .approved = true,
                          .origin = xstrdup(approvals->approver)};
    rule_add_port(rule, approval->target.port);
    map_put(&approvals->rules, approval->key.text, rule);
    map_put(&approvals->rules, name, rule);
}

static bool log_answer(struct proxy *proxy, const struct target *target,
                       struct approval_answer answer, const char *detail)
{
    static const char *const words[] = {"none", "read", "full"};
    if (audit_check(proxy->audit) != REASON_ALLOWED)
        return false;
    struct buffer *line = line_begin(proxy->audit, "answer");
    line_put_text(line, "host", target->name.text);
    buffer_format(line, ",\"port\":%u", target->port);
    line_put_text(line, "access", words[answer.access]);
    line_put_text(line, "lasts", answer.once ? "once" : "execution");
    line_put_text(line, "approver", proxy->approvals.approver);
    line_put_text(line, "detail", detail);
    return queue_write(proxy->audit);
}

static void settle(struct proxy *proxy, size_t index, struct approval_answer answer,
                   const char *detail)
{
    struct approvals *approvals = &proxy->approvals;
    struct approval *approval = approvals->asked[index];
    enum access access = approved_rule_access(answer.access, approval->target.port);
    memmove(approvals->asked + index, approvals->asked + index + 1,
            (--approvals->asked_count - index) * sizeof(struct approval *));
    /* `deny` wins over an answer too, and so has to see the requests. */
    if (access != ACCESS_READ && policy_tells_requests_apart(proxy->policy, &approval->target))
        access = ACCESS_WRITE;
    if (answer.access && (access == ACCESS_READ || access == ACCESS_WRITE) && !can_inspect(proxy)) {
        answer = (struct approval_answer){.once = true};
        detail = "the sandbox does not trust the proxy to inspect";
    }
    if (!log_answer(proxy, &approval->target, answer, detail))
        answer = (struct approval_answer){.once = true};
    if (answer.access) {
        give_rule(proxy, approval, access);
        approval->state = answer.once ? APPROVAL_ONCE : APPROVAL_GIVEN;
    } else {
        approval->state = answer.once ? APPROVAL_UNASKED : APPROVAL_NEVER;
    }
    admission_retry(proxy);
}

static void on_deadline(int fd, short what, void *context)
{
    struct proxy *proxy = context;
    struct approvals *approvals = &proxy->approvals;
    (void)fd, (void)what;
    while (approvals->asked_count && approvals->asked[0]->deadline <= clock_ms())
        settle(proxy, 0, (struct approval_answer){.once = true}, "no answer came in time");
    if (approvals->asked_count)
        timer_set(approvals->timer, (int)(approvals->asked[0]->deadline - clock_ms()) + 1);
}

static void detach(struct approvals *approvals)
{
    int socket = approvals->answers ? event_get_fd(approvals->answers) : -1;
    watch_free(&approvals->answers);
    watch_free(&approvals->timer);
    fd_close(&socket);
}

static void on_answer(int fd, short what, void *context)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_FAILED);
    struct proxy *proxy = context;
    struct approvals *approvals = &proxy->approvals;
    struct approval_answer answer = {0};
    (void)what;
    bool received = control_receive(fd, &message) && message.kind == CONTROL_ANSWER;
    struct wire wire = wire_reading(&message.body);
    wire_approval_answer(&wire, &answer);
    if (!received || !reader_finished(&wire.in)) {
        while (approvals->asked_count)
            settle(proxy, 0, (struct approval_answer){.once = true}, "the approver has gone");
        detach(approvals);
    }
    for (size_t i = 0; i < approvals->asked_count; i++)
        if (approvals->asked[i]->id == answer.id)
            settle(proxy, i, answer, NULL);
}

bool questions_attach(struct proxy *proxy, int socket, const char *approver, struct error *error)
{
    AUTO_CLOSE int taken = socket;
    struct approvals *approvals = &proxy->approvals;
    if (approvals->answers)
        return fail(error, "%s answers this sandbox's questions", approvals->approver);
    if (fcntl(taken, F_SETFL, O_NONBLOCK) < 0)
        return fail(error, "the proxy has no descriptor to spare. Raise the limit: ulimit -n");
    text_replace(&approvals->approver, xstrdup(approver));
    approvals->answers = watch_new(proxy->base, fd_take(&taken), EV_READ, on_answer, proxy);
    approvals->timer = timer_new(proxy->base, on_deadline, proxy);
    return true;
}

/* No public host has such a name, and each cloud's name for its metadata service is one. */
static bool is_local(const char *name)
{
    static const char *const endings[] = {".arpa",
                                          ".internal",
                                          ".local",
                                          ".localdomain",
                                          ".localhost",
                                          "metadata.goog",
                                          "metadata.tencentyun.com"};
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_ends(name, endings[i]))
            return true;
    return !strchr(name, '.');
}

bool questions_can_ask(const struct proxy *proxy, const struct name *name)
{
    return proxy->approvals.answers && !proxy->closed && !proxy->delivering &&
           !is_local(name->text);
}

static bool ask(struct proxy *proxy, struct approval *approval)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_QUESTION);
    struct approvals *approvals = &proxy->approvals;
    approval->id = ++approvals->last_id;
    approval->deadline = clock_ms() + 1000L * LIMIT_ANSWER_SECONDS;
    wire_question(&(struct wire){.out = &message.body},
                  &(struct question){approval->id, approval->target, approval->deadline,
                                     proxy->audit->tenant, proxy->audit->job, can_inspect(proxy)});
    if (!control_send(event_get_fd(approvals->answers), &message))
        return false;
    approvals->questions.spent++;
    approval->state = APPROVAL_ASKED;
    if (approvals->asked_count == 0)
        timer_set(approvals->timer, 1000 * LIMIT_ANSWER_SECONDS);
    approvals->asked[approvals->asked_count++] = approval;
    return true;
}

bool questions_hold(struct proxy *proxy, const struct target *target, bool waited)
{
    struct approvals *approvals = &proxy->approvals;
    struct target_text key = target_format(target);
    struct approval *approval = map_get(&approvals->by_key, key.text);
    if (approval && approval->state != APPROVAL_UNASKED)
        return approval->state == APPROVAL_ASKED;
    if (waited || !questions_can_ask(proxy, &target->name) ||
        approvals->asked_count == LIMIT_QUESTIONS_OPEN || approvals->by_key.count == KNOWN_MAX ||
        !token_bucket_has_room(&approvals->questions, LIMIT_QUESTIONS_BURST,
                               LIMIT_QUESTIONS_PER_MINUTE / 60.0))
        return false;
    if (!approval) {
        approval = xalloc(sizeof *approval);
        *approval = (struct approval){*target, .key = key};
        map_put(&approvals->by_key, approval->key.text, approval);
    }
    return ask(proxy, approval);
}

bool questions_admit(struct proxy *proxy, const struct target *target)
{
    struct approval *approval = map_get(&proxy->approvals.by_key, target_format(target).text);
    if (!approval) /* port 0, which finds the rule that serves lookups */
        return false;
    if (approval->state != APPROVAL_ONCE)
        return approval->state == APPROVAL_GIVEN;
    approval->state = APPROVAL_UNASKED;
    return true;
}

void questions_forget(struct proxy *proxy)
{
    struct approvals *approvals = &proxy->approvals;
    map_free(&approvals->rules, NULL);
    map_free(&approvals->by_key, memory_forget);
    approvals->asked_count = 0;
    approvals->questions = (struct token_bucket){0};
    while (approvals->given_count)
        rule_free(approvals->given[--approvals->given_count]);
    free(approvals->given);
    approvals->given = NULL;
}

void questions_free(struct proxy *proxy)
{
    questions_forget(proxy);
    detach(&proxy->approvals);
    free(proxy->approvals.approver);
}
