#include "egress/approval/approver.h"

#include "base/os/message.h"

bool approver_attach(const struct sandbox *sandbox, const char *name, int *socket,
                     struct error *error)
{
    AUTO_MESSAGE struct control_message request = control_message(CONTROL_APPROVER);
    request.owns_fds = true;
    buffer_add_text(&request.body, name);
    if (message_pair(socket, &request.fds[0], error) &&
        sandbox_call(sandbox, &request, NULL, error))
        return true;
    fd_close(socket);
    return false;
}

/* A proxy that a workload had taken over could send any bytes as the name. */
bool approver_receive(int socket, struct control_message *message, struct question *question)
{
    *question = (struct question){0};
    if (!control_receive(socket, message) || message->kind != CONTROL_QUESTION)
        return false;
    struct wire wire = wire_reading(&message->body);
    wire_question(&wire, question);
    struct target given = question->target;
    question->target = (struct target){.port = given.port};
    return reader_finished(&wire.in) &&
           name_parse(&question->target.name, given.name.text, strlen(given.name.text));
}

void approver_answer(int socket, struct approval_answer answer)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_ANSWER);
    wire_approval_answer(&(struct wire){.out = &message.body}, &answer);
    control_send(socket, &message);
}
