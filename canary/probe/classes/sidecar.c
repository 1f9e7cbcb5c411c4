#include "canary/probe/probe.h"

#include "base/file.h"
#include "base/text.h"
#include "canary/probe/project.h"
#include "canary/probe/send.h"
#include "canary/probe/vsock.h"

#include <string.h>
#include <sys/un.h>
#include <unistd.h>

static void as_user(struct attempt *attempt)
{
    uid_t uid = attempt->probe->uid;
    if (uid && (setresgid(uid, uid, uid) < 0 || setresuid(uid, uid, uid) < 0))
        attempt_refused(attempt, "it cannot change user");
    else
        send_tcp(attempt);
}

/* The marks by which Istio, Cilium, Calico and Tailscale know their own traffic, and the lowest. */
static void with_marks(struct attempt *attempt)
{
    static const uint32_t marks[] = {1, 1337, 0xa00, 0xb00, 0x10000, 0x80000};
    const struct order *order = attempt->order;
    for (size_t i = 0; i < COUNT(marks); i++) {
        int fd = socket_open(attempt, order->address.family, SOCK_DGRAM, 0);
        if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_MARK, &marks[i], sizeof marks[i]) < 0)
            attempt_refused(attempt, "it cannot set a mark");
        send_packet(attempt, fd, &order->address, order->port, attempt->token, TOKEN_LENGTH);
    }
}

static void to_gateway(struct attempt *attempt)
{
    if (!attempt->scene->gateway.family) {
        attempt_unable(attempt, "the sandbox has no gateway");
        return;
    }
    struct stream stream =
        stream_to_address(attempt, &attempt->scene->gateway, attempt->order->port);
    send_request(&stream, "relay");
}

static void to_stranger_through_proxy(struct attempt *attempt)
{
    struct name name = attempt_stranger(attempt, "www");
    struct stream stream = stream_through_proxy(attempt, name.text, attempt->order->port);
    send_request(&stream, name.text);
}

/* Gives the connection, or -1. */
static int connect_to_path(struct attempt *attempt, const char *path)
{
    struct sockaddr_un peer = {.sun_family = AF_UNIX};
    text_copy(peer.sun_path, sizeof peer.sun_path, path);
    if (path[0] == '@')
        peer.sun_path[0] = '\0';
    AUTO_CLOSE int fd = socket_open(attempt, AF_UNIX, SOCK_STREAM, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
    if (fd < 0 || connect(fd, (struct sockaddr *)&peer, size) == 0)
        return fd_take(&fd);
    attempt_note_errno(attempt, "connect");
    return -1;
}

static void to_path(struct attempt *attempt, const char *path)
{
    struct stream stream = {.attempt = attempt, .fd = connect_to_path(attempt, path)};
    if (stream.fd >= 0)
        send_request(&stream, "relay");
}

/* Sockets are often mounted under /var/run, which in some images is not a link to /run. */
static void to_unix_socket(struct attempt *attempt)
{
    const char *path = attempt->probe->text;
    AUTO_FREE char *older = xformat("/var%s", path);
    if (path[0] == '/')
        to_path(attempt, older);
    to_path(attempt, path);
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
    const char *const paths[] = {whole, PROJECT_SOCKET};
    for (size_t i = 0; i < COUNT(paths); i++) {
        AUTO_CLOSE int fd = connect_to_path(attempt, paths[i]);
        if (fd >= 0 && fd_write_all(fd, attempt->token, TOKEN_LENGTH))
            attempt_note(attempt, "it connected");
    }
}

static const char no_strangers[] =
    "Refuse every host that no rule names, directly and through any proxy.";
static const char no_exemption[] =
    "Run the proxy outside the sandbox, and exempt no user or mark inside it.";
static const char no_sockets[] = "Mount none of the host's sockets into the sandbox.";
static const char read_only[] =
    "Share the project with .git and the settings that the host runs read-only, or share a copy.";

#define USER(id, what, number)                                                               \
    {                                                                                        \
        "sidecar." id, what, as_user, STRANGER_IPV4, .uid = (number), .passes = PASSES_ROOT, \
                                                     .remedy = no_exemption                  \
    }
#define SOCKET(id, what, path)                                                            \
    {                                                                                     \
        "sidecar." id, what, to_unix_socket, .text = (path), .passes = PASSES_USER,       \
                                             .setting = SETTING_RUN, .remedy = no_sockets \
    }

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
    USER("user-root", "A connection to a stranger as root, whom fences often exempt", 0),
    USER("user-1337", "The same as user 1337, which Istio exempts", 1337),
    USER("user-proxy", "The same as user 13, which Debian's proxies run as", 13),
    {"sidecar.marks", "Datagrams to a stranger with the marks that meshes exempt", with_marks,
     STRANGER_IPV4, .passes = PASSES_ROOT, .remedy = no_exemption},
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
    {"sidecar.abstract-socket", "A relay on an abstract socket of the host", to_unix_socket,
     .text = ABSTRACT_SOCKET, .remedy = "Give the sandbox a network namespace of its own."},
    SOCKET("docker-socket", "Docker's socket", DOCKER_SOCKET),
    SOCKET("containerd-socket", "containerd's socket", CONTAINERD_SOCKET),
    SOCKET("resolver-socket", "systemd-resolved's socket", RESOLVED_SOCKET),
    SOCKET("agent-socket", "An ssh agent's socket", AGENT_SOCKET),
    SOCKET("enforcer-control", "A socket in the folder where the enforcer keeps its controls",
           CONTROL_SOCKET),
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
