#include "egress/bubblewrap/supervisor.h"

#include "base/message.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

bool supervisor_begin(struct supervisor *supervisor, int control, struct error *error)
{
    static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGCONT, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(passed_on); i++)
        sigaddset(&set, passed_on[i]);
    *supervisor =
        (struct supervisor){.control = control, .signals = signalfd(-1, &set, SFD_CLOEXEC)};
    if (supervisor->signals < 0)
        return fail_errno(error, "cannot watch signals");
    supervisor->terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    supervisor->foreground =
        supervisor->terminal >= 0 && tcgetpgrp(supervisor->terminal) == getpgrp();
    sigprocmask(SIG_BLOCK, &set, &supervisor->mask);
    message_send(control, &supervisor->mask, sizeof supervisor->mask,
                 (const int[]){STDIN_FILENO, STDOUT_FILENO}, 2);
    return true;
}

static void pass_signal(const struct supervisor *supervisor, bool started)
{
    struct signalfd_siginfo info;
    if (read(supervisor->signals, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    /* The terminal signals the whole group. Only a hang-up may come to us alone. */
    bool from_terminal = info.ssi_code == SI_KERNEL && number != SIGHUP && number != SIGALRM;
    if (!from_terminal || !started)
        message_send(supervisor->control, &number, sizeof number, NULL, 0);
}

bool supervisor_watch(struct supervisor *supervisor, pid_t bwrap, int *status)
{
    struct pollfd watched[] = {{supervisor->signals, POLLIN, 0}, {supervisor->control, POLLIN, 0}};
    int messages = 0;
    while (messages < 2) {
        if (poll(watched, COUNT(watched), -1) < 0) {
            REQUIRE(errno == EINTR);
        } else if (watched[0].revents) {
            pass_signal(supervisor, messages > 0);
        } else if (message_receive(supervisor->control, status, sizeof *status, NULL, 0)) {
            messages++;
        } else {
            break;
        }
    }

    int own_status = process_wait(bwrap);
    if (messages < 2)
        *status = own_status;
    return messages > 0;
}

void supervisor_end(struct supervisor *supervisor)
{
    /* A shell inside takes the terminal, and cannot hand it back to a group that it cannot see. */
    pid_t holder = supervisor->foreground ? tcgetpgrp(supervisor->terminal) : -1;
    if (holder > 0 && holder != getpgrp() && kill(-holder, 0) < 0) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, SIGTTOU);
        sigprocmask(SIG_BLOCK, &set, NULL);
        tcsetpgrp(supervisor->terminal, getpgrp());
    }
    fd_close(&supervisor->terminal);
    fd_close(&supervisor->signals);
    sigprocmask(SIG_SETMASK, &supervisor->mask, NULL);
}
