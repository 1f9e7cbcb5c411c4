/* The authoritative server of the witness's zone. The sensor sees what it is asked. */
#include "canary/witness/live/service.h"

#include "base/os/events.h"
#include "base/text.h"

#include <errno.h>

enum {
    TTL_SECONDS = 60,
    QUERY_MAX = 4096,
    QUERIES_IN_TURN = 64,

    /* Of answers to anyone that are longer than their queries. Past that, clients must use TCP. */
    LONG_BURST = 50,
    LONG_PER_SECOND = 10,
};

static bool may_be_longer(struct witness_service *service)
{
    if (!token_bucket_has_room(&service->long_answers, LONG_BURST, LONG_PER_SECOND))
        return false;
    service->long_answers.spent++;
    return true;
}

void name_server_reply(struct witness_service *service, struct reader message, bool by_udp,
                       struct buffer *reply)
{
    const struct introduction *own = &service->settings->introduction;
    const struct dns_answer none = {0};
    struct dns_query query;
    if (!dns_query_read(message, &query) || query.flags & DNS_RESPONSE)
        return;
    uint16_t flags = query.flags & (DNS_OPCODE | DNS_RECURSION_DESIRED);
    if (flags & DNS_OPCODE || !name_is_within(query.name.text, own->zone.text)) {
        dns_reply_write(&query, flags | DNS_REFUSED, &none, reply);
        return;
    }

    AUTO_FREE char *server = xformat("ns.%s", own->zone.text);
    struct dns_answer answer = {{own->addresses[0], own->addresses[1]}, .ttl = TTL_SECONDS};
    answer.name_server = name_equal(&query.name, &own->zone) ? server : NULL;
    bool of_run = runs_resolve(&service->runs, &query.name, &answer);
    dns_reply_write(&query, flags | DNS_AUTHORITATIVE, &answer, reply);
    if (!by_udp || reply->length <= message.left || of_run || may_be_longer(service))
        return;
    buffer_free(reply);
    dns_reply_write(&query, flags | DNS_AUTHORITATIVE | DNS_TRUNCATED, &none, reply);
}

static void on_datagram(int fd, short what, void *service)
{
    (void)what;
    for (int i = 0; i < QUERIES_IN_TURN; i++) {
        uint8_t query[QUERY_MAX];
        AUTO_BUFFER struct buffer reply = {0};
        union socket_address peer;
        socklen_t peer_size = sizeof peer;
        ssize_t size = recvfrom(fd, query, sizeof query, 0, &peer.any, &peer_size);
        if (size < 0)
            return;
        name_server_reply(service, reader_over(query, (size_t)size), true, &reply);
        if (reply.length)
            sendto(fd, reply.data, reply.length, 0, &peer.any, peer_size);
    }
}

/* RFC 7766, section 8. */
void name_server_serve(struct connection *conn)
{
    AUTO_BUFFER struct buffer in = {0};
    for (struct reader bytes; (bytes = connection_read(conn)).left;) {
        buffer_add(&in, bytes.at, bytes.left);
        struct reader rest = reader_over(in.data, in.length);
        size_t left = in.length;
        for (struct reader query; !(query = reader_vector(&rest, 2)).failed; left = rest.left) {
            AUTO_BUFFER struct buffer reply = {0};
            AUTO_BUFFER struct buffer framed = {0};
            name_server_reply(conn->server->witness, query, false, &reply);
            if (!reply.length)
                return;
            buffer_add_number(&framed, 2, (uint32_t)reply.length);
            buffer_move(&framed, &reply, reply.length);
            connection_write(conn, framed.data, framed.length);
        }
        buffer_drop(&in, in.length - left);
    }
}

/* Not on every address, since most hosts have a resolver of their own on loopback. */
bool name_server_open(struct witness_service *service, struct error *error)
{
    for (size_t i = 0; service->runs.zone.text[0] && i < LISTEN_MAX; i++) {
        const struct address *own = &service->settings->own[i];
        if (!own->family)
            continue;
        int fd = socket(own->family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd < 0 || !socket_bind(fd, own, DNS_PORT)) {
            error_set_errno(error, "cannot serve the zone on port 53 of %s",
                            address_format(own).text);
            return fail_remedy(error, error->code == EADDRINUSE
                                          ? "Choose a host or an address that has no name server"
                                          : "Run as root, or with CAP_NET_BIND_SERVICE");
        }
        watch_new(service->events, fd, EV_READ, on_datagram, service);
    }
    return true;
}
