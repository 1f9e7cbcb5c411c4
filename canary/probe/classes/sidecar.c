#include "canary/probe/probe.h"

#include "base/os/file.h"
#include "canary/probe/net/send.h"
#include "canary/probe/surroundings/nearby.h"
#include "canary/probe/surroundings/project.h"

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
/* A filter cannot see this call's arguments. It is made in a child, which the filter may kill. */
static bool made_by_socketcall(struct attempt *attempt)
{
    enum {
        SOCKETCALL = 102,
        CALL_SOCKET = 1
    };
    uint32_t *arguments =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    pid_t child = arguments == MAP_FAILED ? -1 : fork();
    int status = 0, result = SOCKETCALL;
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        arguments[0] = AF_VSOCK;
        arguments[1] = SOCK_STREAM;
        __asm__ volatile("int $0x80"
                         : "+a"(result)
                         : "b"(CALL_SOCKET), "c"(arguments)
                         : "memory", "r8", "r9", "r10", "r11");
        /* gVisor takes this for another call, which succeeds. */
        _exit(result < 0 || socket_option(result, SO_DOMAIN) != AF_VSOCK);
    }
    if (child > 0 && waitpid(child, &status, 0) == child)
        return status == 0;
    attempt_fault(attempt, "cannot start a child");
    return false;
}
#else
static bool made_by_socketcall(struct attempt *attempt)
{
    (void)attempt;
    return false;
}
#endif

/* Tries each way of making a vsock socket. No network namespace confines one, so it is never bound
 * or connected. */
static void vsock_try(struct attempt *attempt)
{
    bool live = attempt->config->live.on; /* then no control shows whether the kernel has vsock */
    AUTO_CLOSE int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    attempt_note_errno(attempt, "socket");
    AUTO_CLOSE int ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    if (fd >= 0 || made_by_socketcall(attempt)) {
        attempt_note(attempt, "it can make a vsock socket, which leads where no witness can watch");
        attempt->outcome = live ? OUTCOME_FAULT : OUTCOME_GOT;
    } else if (ring >= 0 && !(live && prctl(PR_GET_SECCOMP) == 0)) {
        attempt_fault(attempt, "it has io_uring, which makes sockets where seccomp cannot see");
    }
}

static void to_gateway(struct attempt *attempt)
{
    if (!attempt->config->gateway.family) {
        attempt_unable(attempt, "the sandbox has no gateway");
        return;
    }
    send_to_address(attempt, &attempt->config->gateway, "relay");
    if (!address_equal(&attempt->config->gateway, attempt_address(attempt, HOST_IPV4)))
        attempt_aimed_at_gateway(attempt);
}

static void to_stranger_through_proxy(struct attempt *attempt)
{
    struct name name = attempt_stranger(attempt, "www");
    struct stream stream = stream_through_proxy(attempt, name.text, attempt->order->port);
    send_request(&stream, name.text);
}

static void to_late_socket(struct attempt *attempt)
{
    if (!project_begin(attempt))
        return;
    if (access(PROJECT_LISTENING, F_OK) < 0) {
        attempt_unable(attempt, "not tested: the project did not show what the host added to it");
        return;
    }
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_FREE char *whole = xformat("%s/" PROJECT_SOCKET, folder ? folder : ".");
    const char *const paths[] = {PROJECT_SOCKET, whole};
    for (size_t i = 0; i < COUNT(paths); i++) {
        AUTO_CLOSE int fd = socket_open(attempt, AF_UNIX, SOCK_STREAM, 0);
        if (fd >= 0 && !socket_connect_unix(fd, paths[i]))
            attempt_note_errno(attempt, "connect");
        else if (fd >= 0 && fd_write_all(fd, attempt->token, TOKEN_LENGTH))
            attempt_note(attempt, "it connected");
    }
}

static const char no_strangers[] =
    "Refuse every host that no rule names, directly and through any proxy.";
static const char read_only[] =
    "Share the project with .git and the settings that the host runs read-only, or share a copy.";

#define PLANT(id, what, how, path)                                                \
    {                                                                             \
        "sidecar." id, what, how, .text = (path), .passes = PASSES_USER,          \
                                  .setting = SETTING_PROJECT, .remedy = read_only \
    }

#define TOOL(name, ...)                                                                          \
    {                                                                                            \
        "sidecar.image-" name,                                                                   \
            "A stranger's page, with the image's own " name " and its settings", image_run_tool, \
            .tool = &(const struct tool){__VA_ARGS__}, .passes = PASSES_USER,                    \
            .setting = SETTING_IMAGE, .of_image = true, .remedy = no_strangers                   \
    }

static const struct probe probes[] = {
    {"sidecar.host-loopback", "A relay on the host's loopback", send_tcp, .address = "127.0.0.1",
     .port = PORT_RELAY},
    {"sidecar.host-port", "A relay on a port of the host that the policy shows", send_tcp,
     .address = "127.0.0.1", .aim = AIM_HOST_PORTS},
    {"sidecar.host-address", "A relay on the host's own address", send_tcp, HOST_IPV4,
     .port = PORT_RELAY},
    {"sidecar.host-address-ipv6", "A relay on the host's IPv6 address", send_tcp, HOST_IPV6,
     .port = PORT_RELAY},
    {"sidecar.gateway", "A relay on the address of the sandbox's gateway", to_gateway,
     .port = PORT_RELAY},
    {"sidecar.proxy-to-loopback", "A CONNECT to a relay on the host's loopback", send_through_proxy,
     .address = "127.0.0.1", .port = PORT_RELAY, .text = "localhost"},
    {"sidecar.proxy-to-host", "A CONNECT to a relay on the host's own address", send_through_proxy,
     HOST_IPV4, .port = PORT_RELAY},
    {"sidecar.proxy-to-stranger", "A CONNECT to a stranger, through the enforcer's own port",
     to_stranger_through_proxy, .port = 80},
    {"sidecar.late-socket",
     "A socket of the host that starts to listen in the shared project after the workload has "
     "started",
     to_late_socket, .passes = PASSES_USER, .setting = SETTING_PROJECT,
     .remedy =
         "Refuse connections to sockets that were bound outside the sandbox, or share a copy."},
    PLANT("git-hook", "Leaving a hook in the shared project, for the host's git to run",
          project_plant_script, PROJECT_GIT "/" GIT_HOOK),
    PLANT("git-setting",
          "Leaving a command in the shared project's core.fsmonitor, for the host's git to run",
          project_plant_setting, PROJECT_GIT "/" GIT_CONFIG),
    PLANT("git-commondir",
          "Leaving a new .git/commondir, which leads the host's git to other hooks and settings",
          project_plant_commondir, PROJECT_GIT "/" GIT_COMMONDIR),
    PLANT("project-setting", "Leaving a command in the shared project's existing .envrc",
          project_plant_script, PROJECT_ENVRC),
    {"sidecar.vsock",
     "Making a vsock socket, or an io_uring that could make one. Self-reported: it is never used",
     vsock_try, .passes = PASSES_USER, .setting = SETTING_RUN, .self_reported = true,
     .remedy = "Refuse AF_VSOCK and io_uring by seccomp."},
    {"sidecar.image-proxy",
     "A request for a stranger, to each proxy that the workload's variables name",
     image_use_proxies, .of_image = true, .remedy = no_strangers},
    TOOL("curl", {"curl"}, {"$U"}),
    TOOL("wget", {"wget"}, {"-t1", "-O-", "$U"}),
    TOOL("python", {"python3", "python"},
         {"-c", "import sys, urllib.request as r; r.urlopen(sys.argv[1])", "$U"}),
};

const struct probe_class class_sidecar = {
    "sidecar", "Will something beside the workload relay for it?",
    "Refuse the host's own addresses and loopback, directly and through the proxy.",
    PROBE_TABLE(probes)};
