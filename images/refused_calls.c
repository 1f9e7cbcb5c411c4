#include "images/refused_calls.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

const struct refused_call refused_calls[] = {
    /* No network namespace confines vsock, and io_uring could make such a socket unseen. */
    {"socket", 0, AF_VSOCK, EAFNOSUPPORT},
    {"io_uring_setup", ANY_ARGUMENTS, 0, ENOSYS},
    {"io_uring_enter", ANY_ARGUMENTS, 0, ENOSYS},
    {"io_uring_register", ANY_ARGUMENTS, 0, ENOSYS},
    /* These type into the caller's terminal. */
    {"ioctl", 1, TIOCSTI, EPERM},
    {"ioctl", 1, TIOCLINUX, EPERM},
    /* Keyrings are shared with the host, and request_key can make the host look up a name. */
    {"add_key", ANY_ARGUMENTS, 0, ENOSYS},
    {"keyctl", ANY_ARGUMENTS, 0, ENOSYS},
    {"request_key", ANY_ARGUMENTS, 0, ENOSYS},
};
const size_t refused_call_count = COUNT(refused_calls);
