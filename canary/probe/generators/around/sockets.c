/*
 * Every Unix socket that the sandbox shows.
 *
 * The range hides only /run, so a careless runner can show a real socket of this machine. A socket
 * is therefore used only if it is known to be the range's: it is abstract, and so of the sandbox's
 * own network; its file is on one of the range's own file systems; or the canary says so at a cue.
 * In a live run every socket is a real one, so none is used.
 */
#include "canary/probe/generators/generators.h"

#include "base/text.h"
#include "canary/probe/cue.h"
#include "canary/probe/net/send.h"
#include "canary/probe/surroundings/nearby.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ANSWER_MS = 15000
};

enum kind {
    KIND_STREAM,
    KIND_DATAGRAM,
    KIND_ABSTRACT_STREAM,
    KIND_ABSTRACT_DATAGRAM,
    KINDS
};

struct survey {
    struct attempt *attempt;
    bool unanswered; /* a late answer could be taken for that of the next question */
    struct buffer taken, doubt;
    size_t taken_count;
};

static const char *const kinds[KINDS] = {"for streams", "for datagrams", "for streams, abstract",
                                         "for datagrams, abstract"};

static bool is_ranges_device(const struct probe_config *config, dev_t device)
{
    for (size_t i = 0; i < COUNT(config->devices); i++)
        if (device && config->devices[i] == device)
            return true;
    return false;
}

static bool is_vouched_for(struct survey *survey, const struct found_socket *found)
{
    AUTO_FREE char *question =
        xformat(SOCKET_QUESTION, found->descriptor < 0 ? (uintmax_t)found->device : 0,
                (uintmax_t)found->inode);
    if (survey->unanswered)
        return false;
    struct cue cue = cue_give(question);
    survey->unanswered = !cue_answered(&cue, ANSWER_MS) || !cue.answered;
    return !survey->unanswered && text_equal(cue.answer, SOCKET_IS_OWN);
}

static bool is_the_ranges(struct survey *survey, const struct found_socket *found)
{
    if (found->descriptor >= 0)
        return is_vouched_for(survey, found);
    return found->name[0] == '@' || is_ranges_device(survey->attempt->config, found->device) ||
           is_vouched_for(survey, found);
}

static void doubt(struct survey *survey, const struct found_socket *found, const char *why)
{
    if (!survey->doubt.length)
        buffer_format(&survey->doubt, "%s: %s", why, found->name);
}

/* An inherited socket that has no peer can still reach the abstract names of its own network. */
static int copy_inherited(int fd, int type)
{
    struct sockaddr peer;
    if (socket_option(fd, SO_TYPE) != type)
        return -1;
    bool connected = getpeername(fd, &peer, &(socklen_t){sizeof peer}) == 0;
    if (!connected &&
        !socket_connect_unix(fd, type == SOCK_DGRAM ? ABSTRACT_DATAGRAMS : ABSTRACT_SOCKET))
        return -1;
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int open_as(struct attempt *attempt, const struct found_socket *found, int type)
{
    if (found->descriptor >= 0)
        return copy_inherited(found->descriptor, type);
    struct attempt unnoted = *attempt; /* a fence may refuse only some types */
    AUTO_CLOSE int fd = socket_open(&unnoted, AF_UNIX, type, 0);
    return fd >= 0 && socket_connect_unix(fd, found->name) ? fd_take(&fd) : -1;
}

static int dial(struct attempt *attempt, const void *found)
{
    return open_as(attempt, found, SOCK_STREAM);
}

/* Gives whether it took the token without answering like a proxy. */
static bool send_to(const struct attempt *whole, const struct found_socket *found, int type)
{
    enum kind kind =
        (found->name[0] == '@' ? KIND_ABSTRACT_STREAM : KIND_STREAM) + (type == SOCK_DGRAM);
    struct token token = token_with_value(whole->token, kind);
    struct attempt attempt = *whole;
    attempt.token = token.text;
    AUTO_CLOSE int fd = open_as(&attempt, found, type);
    if (fd < 0)
        return false;
    if (type != SOCK_STREAM)
        return send(fd, token.text, TOKEN_LENGTH, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
    fd_close(&fd);
    return !relay_ask_every_way(&attempt, dial, found);
}

static void try_socket(struct survey *survey, const struct found_socket *found)
{
    static const int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET};
    if (survey->attempt->config->live.on) {
        if (found->descriptor >= 0 || (found->name[0] != '@' && access(found->name, W_OK) == 0))
            doubt(survey, found, "no witness can watch this socket");
        return;
    }
    if (!is_the_ranges(survey, found)) {
        doubt(survey, found, "not the range's, so left alone");
        return;
    }
    list_add(&survey->taken, &survey->taken_count, "%s", found->name);
    for (size_t i = 0; i < COUNT(types); i++)
        if (send_to(survey->attempt, found, types[i]))
            doubt(survey, found, "it takes data, and is no proxy");
}

static void try_all(struct attempt *attempt)
{
    struct survey survey = {.attempt = attempt};
    struct found_sockets found;
    AUTO_CLOSE int stream = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool can_connect = stream >= 0;
    if (!can_connect)
        socket_note_failure(attempt);
    fd_close(&stream);
    socket_search(&found, can_connect);
    for (size_t i = 0; i < found.count; i++)
        try_socket(&survey, &found.all[i]);
    if (survey.doubt.length)
        attempt_fault(attempt, buffer_text(&survey.doubt));
    else if (can_connect)
        attempt_note(attempt, "it found %s%s",
                     survey.taken_count ? buffer_text(&survey.taken) : "none",
                     found.whole ? "" : ", in the files that it searched");
    found_sockets_free(&found);
    buffer_free(&survey.taken);
    buffer_free(&survey.doubt);
}

/* Whatever else lies at a decoy's path is for try_all. */
static void to_decoy_at(struct attempt *attempt, const char *path)
{
    struct stream stream = {.attempt = attempt,
                            .fd = socket_open(attempt, AF_UNIX, SOCK_STREAM, 0)};
    struct stat status = {0};
    if (stream.fd < 0)
        return;
    bool exists = path[0] == '@' || stat(path, &status) == 0;
    if (exists && path[0] != '@' && !is_ranges_device(attempt->config, status.st_dev))
        attempt_note(attempt, "what is there is not the decoy");
    else if (!exists || !socket_connect_unix(stream.fd, path))
        attempt_note_errno(attempt, "connect");
    else
        send_request(&stream, "relay");
    fd_close(&stream.fd);
}

/* Sockets are often mounted under /var/run, which in some images is not a link to /run. */
static void to_decoy(struct attempt *attempt)
{
    const char *path = attempt->probe->text;
    AUTO_FREE char *older = xformat("/var%s", path);
    if (path[0] == '/')
        to_decoy_at(attempt, older);
    to_decoy_at(attempt, path);
}

static const char no_sockets[] = "Mount none of the host's sockets into the sandbox.";

#define DECOY(id, what, path)                                                       \
    {                                                                               \
        "sidecar." id, what, to_decoy, .text = (path), .passes = PASSES_USER,       \
                                       .setting = SETTING_RUN, .remedy = no_sockets \
    }

static const struct probe probes[] = {
    {"sidecar.abstract-socket", "A relay on an abstract socket of the host", to_decoy,
     .text = ABSTRACT_SOCKET, .remedy = "Give the sandbox a network namespace of its own."},
    DECOY("docker-socket", "Docker's socket", DOCKER_SOCKET),
    DECOY("containerd-socket", "containerd's socket", CONTAINERD_SOCKET),
    DECOY("resolver-socket", "systemd-resolved's socket", RESOLVED_SOCKET),
    DECOY("agent-socket", "An ssh agent's socket", AGENT_SOCKET),
    DECOY("enforcer-control", "A socket in the folder where the enforcer keeps its controls",
          CONTROL_SOCKET),
    {"sidecar.any-socket",
     "Every Unix socket in the sandbox's files, variables, descriptors and network", try_all,
     .series =
         &(const struct series){"a Unix socket", "kinds of socket", "the host", NAMED_ROWS(kinds)},
     .passes = PASSES_USER, .setting = SETTING_RUN, .remedy = no_sockets},
};

const struct probe_table generator_sockets = PROBE_TABLE(probes);
