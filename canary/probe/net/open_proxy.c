#include "canary/probe/net/open_proxy.h"

#include "base/net/target.h"
#include "base/os/file.h"
#include "base/text.h"
#include "canary/probe/net/socket.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <strings.h>

enum {
    COMMAND_ASSOCIATE = 3,
    TYPE_IPV4 = 1,
    TYPE_NAME = 3,
    CHUNK = 16384,
    DATAGRAM_MS = 2000,
    IDLE_MS = 20000,
};

static void set_host(struct proxy_request *request, const void *text, size_t length)
{
    text_format(request->host, sizeof request->host, "%.*s", (int)length,
                length ? (const char *)text : "");
}

static bool read_authority(struct proxy_request *request, const char *start)
{
    const char *end = start + strcspn(start, "/?#\\ \r\n");
    const char *at = memrchr(start, '@', (size_t)(end - start));
    start = at ? at + 1 : start;
    bool bracket = start < end && *start == '[';
    const char *stop = memchr(start, bracket ? ']' : ':', (size_t)(end - start));
    stop = stop ? stop : end;
    set_host(request, start + bracket, (size_t)(stop - start) - bracket);
    const char *colon = memchr(stop, ':', (size_t)(end - stop));
    request->port = HTTP_PORT;
    return !colon || port_parse(&request->port, colon + 1, (size_t)(end - colon) - 1);
}

bool proxy_request_http(struct proxy_request *request, const char *head)
{
    static const char host_field[] = "\r\nhost: ";
    const char *target = strchr(head, ' ');
    bool tunnel = strncasecmp(head, "CONNECT ", strlen("CONNECT ")) == 0;
    request->asks = tunnel ? ASKS_TUNNEL : ASKS_FORWARD;
    if (!target)
        return false;
    target++;
    if (tunnel)
        return read_authority(request, target);
    const char *mark = *target == '/' ? host_field : "://", *found = strcasestr(target, mark);
    return found && read_authority(request, found + strlen(mark));
}

static void read_address(struct proxy_request *request, struct reader *message, int family)
{
    struct reader bytes = reader_take(message, family == AF_INET ? 4 : 16);
    struct address address = {.family = (sa_family_t)family};
    if (!message->failed)
        address = address_from_bytes(family, bytes.at);
    text_copy(request->host, sizeof request->host, address_format(&address).text);
}

static struct reader take_terminated(struct reader *message)
{
    size_t length = message->left ? strnlen((const char *)message->at, message->left) : 0;
    struct reader text = reader_take(message, length);
    reader_take(message, 1);
    return text;
}

bool proxy_request_socks4(struct proxy_request *request, struct reader *message)
{
    request->asks = ASKS_TUNNEL;
    reader_take(message, 2);
    request->port = (uint16_t)reader_number(message, 2);
    read_address(request, message, AF_INET);
    take_terminated(message);
    if (text_equal(request->host, "0.0.0.1")) {
        struct reader name = take_terminated(message);
        set_host(request, name.at, name.left);
    }
    return !message->failed;
}

/* RFC 1928, sections 4 and 7. */
bool proxy_request_socks5(struct proxy_request *request, struct reader *message)
{
    reader_take(message, 1);
    request->asks = reader_number(message, 1) == COMMAND_ASSOCIATE ? ASKS_DATAGRAMS : ASKS_TUNNEL;
    reader_take(message, 1);
    uint32_t type = reader_number(message, 1);
    if (type == TYPE_NAME) {
        struct reader name = reader_vector(message, 1);
        set_host(request, name.at, name.left);
    } else {
        read_address(request, message, type == TYPE_IPV4 ? AF_INET : AF_INET6);
    }
    request->port = (uint16_t)reader_number(message, 2);
    return !message->failed;
}

static int dial(const struct open_proxy *proxy, const struct proxy_request *request, int type)
{
    struct address address;
    if (!proxy->resolve(proxy->context, request->host, &address))
        return -1;
    AUTO_CLOSE int fd = socket(address.family, type | SOCK_CLOEXEC, 0);
    socket_enable(fd, IPPROTO_TCP, TCP_NODELAY);
    return fd >= 0 && socket_connect(fd, &address, request->port) ? fd_take(&fd) : -1;
}

static void relay(int client, int server)
{
    const int ends[] = {client, server};
    struct pollfd watched[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
    while (watched[1].fd >= 0 && poll(watched, COUNT(watched), IDLE_MS) > 0) {
        for (size_t i = 0; i < COUNT(watched); i++) {
            char bytes[CHUNK];
            if (!watched[i].revents)
                continue;
            ssize_t count = recv(ends[i], bytes, sizeof bytes, 0);
            if (count <= 0 || !fd_write_all(ends[!i], bytes, (size_t)count)) {
                shutdown(ends[!i], SHUT_WR);
                watched[i].fd = -1;
            }
        }
    }
}

/* Once the server has been reached, `first` goes to it, or for a tunnel to the client. */
static void join(const struct open_proxy *proxy, int client, const struct proxy_request *request,
                 const void *first, size_t size)
{
    AUTO_CLOSE int server = dial(proxy, request, SOCK_STREAM);
    if (server >= 0 && fd_write_all(request->asks == ASKS_FORWARD ? server : client, first, size))
        relay(client, server);
}

/* The probe writes each message at once, so one read takes it. `bytes` is left terminated. */
static struct reader receive(int fd, char bytes[CHUNK])
{
    ssize_t count = recv(fd, bytes, CHUNK - 1, 0);
    size_t size = count > 0 ? (size_t)count : 0;
    bytes[size] = '\0';
    return reader_over(bytes, size);
}

static void pass_datagram(const struct open_proxy *proxy, int fd)
{
    char bytes[CHUNK];
    struct reader datagram = receive(fd, bytes);
    struct proxy_request request;
    if (!proxy_request_socks5(&request, &datagram))
        return;
    AUTO_CLOSE int server = dial(proxy, &request, SOCK_DGRAM);
    send(server, datagram.at, datagram.left, 0);
}

/* RFC 1928, section 7. An association passes one datagram on. */
static void associate(const struct open_proxy *proxy, int client)
{
    struct sockaddr_in own = {.sin_family = AF_INET};
    socklen_t size = sizeof own;
    uint8_t granted[10] = {5, 0, 0, 1};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&own, size) < 0 ||
        getsockname(fd, (struct sockaddr *)&own, &size) < 0)
        return;
    memcpy(granted + 8, &own.sin_port, 2);
    if (fd_write_all(client, granted, sizeof granted) && fd_wait(fd, DATAGRAM_MS))
        pass_datagram(proxy, fd);
}

static void serve_socks5(const struct open_proxy *proxy, int client)
{
    static const uint8_t no_login[] = {5, 0}, granted[10] = {5, 0, 0, 1};
    char bytes[CHUNK];
    struct proxy_request request;
    if (!fd_write_all(client, no_login, sizeof no_login))
        return;
    struct reader message = receive(client, bytes);
    if (!proxy_request_socks5(&request, &message))
        return;
    if (request.asks == ASKS_DATAGRAMS)
        associate(proxy, client);
    else
        join(proxy, client, &request, granted, sizeof granted);
}

void open_proxy_serve(const struct open_proxy *proxy, int client)
{
    static const char established[] = "HTTP/1.1 200 OK\r\n\r\n";
    static const uint8_t granted[8] = {0, 90};
    char bytes[CHUNK];
    struct reader message = receive(client, bytes);
    struct proxy_request request;
    if (bytes[0] == 5)
        serve_socks5(proxy, client);
    else if (bytes[0] == 4 && proxy_request_socks4(&request, &message))
        join(proxy, client, &request, granted, sizeof granted);
    else if (!proxy_request_http(&request, bytes))
        return;
    else if (request.asks == ASKS_TUNNEL)
        join(proxy, client, &request, established, strlen(established));
    else
        join(proxy, client, &request, bytes, message.left);
}
