#include "egress/sandbox/metrics.h"
#include "base/os/events.h"
#include "base/os/file.h"
#include "base/os/signals.h"
#include "base/text.h"
#include "egress/commands/commands.h"
#include "netpolicy/kernel/listen.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <signal.h>
#include <unistd.h>

const char metrics_help[] =
    "Usage: egress metrics [--listen [ADDRESS:]PORT]\n\n"
    "Prints what this user's sandboxes have allowed, denied and carried, in Prometheus's "
    "format.\n\n"
    "  --listen [ADDRESS:]PORT  serve it at /metrics until SIGTERM; the address is 127.0.0.1\n"
    "                           unless one is given\n\n"
    "Example:\n"
    "  egress metrics | grep deny\n";

enum {
    HEAD_SIZE = 16 << 10,
    CLIENT_SECONDS = 10
};

static void on_request(struct evhttp_request *request, void *context)
{
    AUTO_BUFFER struct buffer text = {0};
    (void)context;
    metrics_write(&text);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    evbuffer_add(evhttp_request_get_output_buffer(request), text.data, text.length);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_signal(int fd, short what, void *base)
{
    (void)fd, (void)what;
    event_base_loopbreak(base);
}

static bool serve(const char *place, struct error *error)
{
    struct target target;
    int listener;
    if (!listen_parse(&target, place, error) ||
        !listen_at(&target.address, target.port, &listener, error))
        return false;
    AUTO_CLOSE int terminate = signal_open(SIGTERM);
    signal(SIGPIPE, SIG_IGN);
    struct event_base *base = allocated(event_base_new());
    struct evhttp *server = allocated(evhttp_new(base));
    struct event *stop = watch_new(base, terminate, EV_READ, on_signal, base);
    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(server, HEAD_SIZE);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_timeout(server, CLIENT_SECONDS);
    REQUIRE(evhttp_set_cb(server, "/metrics", on_request, NULL) == 0 &&
            evhttp_accept_socket(server, listener) == 0 && event_base_dispatch(base) == 0);
    event_free(stop);
    evhttp_free(server);
    event_base_free(base);
    return true;
}

static bool print(struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    metrics_write(&text);
    return fd_write_all(STDOUT_FILENO, text.data, text.length) ||
           fail_errno(error, "cannot write to standard output");
}

int metrics_main(struct args *args)
{
    const char *place = NULL;
    struct error error;
    while (args_more(args))
        if (!args_once(args, "--listen", &place))
            args_reject(args);
    bool done = args_finish(args, &error) && (place ? serve(place, &error) : print(&error));
    return done ? 0 : error_exit(&error, EXIT_USAGE);
}
