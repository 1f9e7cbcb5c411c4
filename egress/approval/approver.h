/* The outside of a sandbox's questions about new hosts: see proxy/flow/questions.h. */
#pragma once

#include "egress/sandbox/sandbox.h"

/* For a command that has the sandbox: gives the socket on which its proxy will ask. */
MUST_CHECK bool approver_attach(const struct sandbox *sandbox, const char *name, int *socket,
                                struct error *error);

/* The question's texts lie in `message`. False once the proxy has gone, or talks nonsense. */
MUST_CHECK bool approver_receive(int socket, struct control_message *message,
                                 struct question *question);
void approver_answer(int socket, struct approval_answer answer);

/* Starts the process that runs the program of --ask for each question. */
MUST_CHECK bool ask_start(struct sandbox *sandbox, struct error *error);

/* Adds the rule for an answer to a policy file, and leaves the rest of its text as it is. */
MUST_CHECK bool answer_save(const char *path, const struct target *target,
                            enum approved_access access, struct error *error);
