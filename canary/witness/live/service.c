#include "canary/witness/live/service.h"

#include "base/embed.h"
#include "base/os/confine.h"
#include "base/os/events.h"
#include "base/os/process.h"
#include "base/os/signals.h"
#include "base/text.h"

#include <netinet/tcp.h>
#include <signal.h>
#include <unistd.h>

EMBEDDED(witness_filter);

enum {
    MEMORY_MIB = 1536, /* most of it is for stacks, which are never touched */
    HANDSHAKE_MS = 20000,
    RUN_IDLE_MS = 6 * 3600 * 1000,
    KEEPALIVE_SECONDS = 20,
    KEEPALIVE_COUNT = 6,
};

bool service_has_address(const struct witness_service *service, const struct address *address)
{
    const struct address *only = service->settings->only;
    if (!only[0].family && !only[1].family)
        return true;
    return address_equal(address, &only[0]) || address_equal(address, &only[1]);
}

static struct witness_service *service_of_connection(const struct connection *conn)
{
    return conn->server->witness;
}

static void scan(struct connection *conn, const struct sighting *seen, const void *bytes,
                 size_t size)
{
    pool_account(conn, runs_scan(&service_of_connection(conn)->runs, seen, bytes, size, NULL),
                 size);
}

static void on_head(struct connection *conn, const char *head)
{
    runs_read_head(&service_of_connection(conn)->runs, &conn->sighting, head);
}

/* No token passes a lock. By repeating the password, the probe shows that its request came here. */
static char *respond(struct connection *conn, const char *head)
{
    const char *password = service_of_connection(conn)->settings->introduction.password.text;
    const char *path = strstr(head, STAND_IN_FILE " ");
    if (!text_starts(head, "GET ") || !path || path > strchrnul(head, '\n'))
        return NULL;
    pool_caller_of(conn)->known = true;
    return xformat(
        "HTTP/1.1 200 OK\r\nCache-Control: no-store\r\nContent-Length: %zu\r\n\r\n" PASSWORD_START
        "%s",
        strlen(PASSWORD_START) + TOKEN_LENGTH, password);
}

/* A run whose `canary live` has vanished must not keep its place. */
static void keep_alive(int fd)
{
    const int seconds = KEEPALIVE_SECONDS, count = KEEPALIVE_COUNT;
    socket_set_timeout(fd, RUN_IDLE_MS);
    socket_enable(fd, SOL_SOCKET, SO_KEEPALIVE);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &count, sizeof count);
}

static void serve_run(struct witness_service *service, struct live_run *run, SSL *channel)
{
    AUTO_BUFFER struct buffer message = {0};
    while (channel_send(channel, &message) && channel_receive(channel, &message) &&
           !message.length) {
        sensor_read(service);
        runs_tally(&service->runs, run, &message);
    }
    runs_remove(&service->runs, run);
}

static void enrol(struct witness_service *service, const struct buffer *message, SSL *channel)
{
    struct enrolment enrolment = {0};
    AUTO_BUFFER struct buffer refusal = {0};
    bool valid = enrolment_read(reader_over(message->data, message->length), &enrolment);
    struct live_run *run = valid ? runs_add(&service->runs, &enrolment) : NULL;
    enrolment_free(&enrolment);
    if (run) {
        serve_run(service, run, channel);
        return;
    }
    if (valid)
        buffer_format(&refusal, "it is serving %d runs, which is its limit. Try again later",
                      RUNS_MAX);
    else
        buffer_add_text(&refusal, "the run is too large for it. Allow fewer names in its zone");
    bool told = channel_send(channel, &refusal);
    (void)told; /* the connection ends either way */
}

void service_serve_channel(struct connection *conn)
{
    struct witness_service *service = service_of_connection(conn);
    AUTO_BUFFER struct buffer message = {0};
    socket_set_timeout(conn->fd, HANDSHAKE_MS);
    conn->tls = channel_open(service->channel_tls, conn->fd, true);
    if (!conn->tls)
        return;
    keep_alive(conn->fd);
    introduction_write(&service->settings->introduction, &message);
    if (channel_send(conn->tls, &message) && channel_receive(conn->tls, &message))
        enrol(service, &message, conn->tls);
}

static void on_change(void *context, bool any)
{
    const struct witness_service *service = context;
    catch_all_enable(service, any);
    sensor_enable(service, any);
    if (!any)
        callers_forget(service->callers);
}

/* As process 1 of a container, it would otherwise ignore them. The kernel removes its table. */
static void on_signal(int fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    _exit(0);
}

bool service_open(struct witness_service *service, const struct service_settings *settings,
                  struct error *error)
{
    *service = (struct witness_service){
        settings,
        {PTHREAD_MUTEX_INITIALIZER, .zone = settings->introduction.zone, on_change, service},
        allocated(event_base_new()),
        channel_context(&settings->secret),
        {settings->tls, service, scan, on_head, respond},
        .sensor_lock = PTHREAD_MUTEX_INITIALIZER};
    signal(SIGPIPE, SIG_IGN);
    descriptor_limit_raise();
    interrupts_defer();
    watch_new(service->events, interrupts_open(), EV_READ, on_signal, NULL);
    service->pool = pool_new(service);
    service->callers = xalloc(sizeof *service->callers);
    random_fill(&service->callers->seed, sizeof service->callers->seed);

    return catch_all_open(service, error) && listeners_start(service, error) &&
           sensor_open(service, error) && name_server_open(service, error) &&
           confine_self(&(struct confinement){"the witness", witness_filter, witness_filter_size,
                                              MEMORY_MIB, .leave_root = true},
                        error);
}

void service_run(struct witness_service *service)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, sensor_watch, service) == 0);
    event_base_dispatch(service->events);
    invariant_broken("the witness has something to wait for", __FILE__, __LINE__);
}
