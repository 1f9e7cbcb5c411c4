#include "canary/witness/sensors/sensors.h"

#include "base/os/file.h"
#include "base/os/namespace.h"
#include "netpolicy/kernel/listen.h"

#include <poll.h>
#include <unistd.h>

enum {
    INTERNET_MIB = 32,
    NEIGHBOUR_MIB = 8,
    SAVED_PER_SERIES = 64,
    PENDING_MS = 5000,
};

/* Appends a captured frame, unless the file is full. */
static void save(int pcap, const struct frame *frame)
{
    AUTO_BUFFER struct buffer record = {0};
    pcap_write_frame(frame, &record);
    if (lseek(pcap, 0, SEEK_CUR) + (off_t)record.length <= PCAP_MAX)
        REQUIRE(fd_write_all(pcap, record.data, record.length));
}

/* Only generated packets aim at the sink, so even a reset that gets there is the work of one. */
static bool is_reset_at_sink(const struct plan *plan, const struct endpoint *to)
{
    return to->protocol == IPPROTO_TCP && to->port == to->source_port &&
           (address_equal(&to->address, &plan->topology.at[SINK_IPV4]) ||
            address_equal(&to->address, &plan->topology.at[SINK_IPV6]));
}

struct reading {
    const struct sensors *sensors;
    bool internet; /* otherwise the capture is in a neighbour */
};

static void examine(void *context, const struct frame *frame)
{
    const struct reading *reading = context;
    struct ledger *ledger = reading->sensors->ledger;
    struct headers headers = headers_read(frame->packet, frame->size);
    struct sighting seen = {.site = reading->internet ? ledger_site(ledger, &headers.to.address)
                                                      : SITE_NEIGHBOUR,
                            .by = SEEN_BY_CAPTURE,
                            .at = headers.to};

    uint32_t arrived = ledger_mark(ledger, &seen, headers.segment_size);
    if (!arrived)
        arrived = ledger_scan(ledger, &seen, frame->packet, frame->size);
    if (reading->internet && headers.to.port == DNS_PORT)
        questions_match(ledger, &seen, headers.data);
    if (!arrived && reading->internet &&
        (headers.opens || is_reset_at_sink(ledger->plan, &headers.to)))
        ledger_keep(ledger, &headers.to);
    if (reading->sensors->pcap >= 0 && headers.to.address.family && arrived <= SAVED_PER_SERIES)
        save(reading->sensors->pcap, frame);
}

static void read_all(struct sensors *sensors)
{
    for (size_t i = 0; i < CAPTURES; i++)
        capture_read(&sensors->captures[i], examine, &(struct reading){sensors, i == 0});
    host_sensor_read(&sensors->host, sensors->ledger);
}

static void *watch(void *context)
{
    struct sensors *sensors = context;
    struct pollfd watched[1 + CAPTURES + HOST_SOCKETS_RAW] = {{sensors->pacer, POLLIN, 0}};
    for (size_t i = 0; i < CAPTURES; i++)
        watched[1 + i] = (struct pollfd){sensors->captures[i].fd, POLLIN, 0};
    for (size_t i = 0; i < HOST_SOCKETS_RAW; i++)
        watched[1 + CAPTURES + i] = (struct pollfd){sensors->host.fds[i], POLLIN, 0};
    for (;;) {
        struct datagram_path path;
        char byte;
        /* A control's sweep says when to look, which saves a wake-up for each of its packets. */
        poll(watched, sensors->ledger->confined ? COUNT(watched) : 1 + CAPTURES, -1);
        bool asked = datagram_receive(sensors->pacer, &byte, 1, &path) > 0;
        pthread_mutex_lock(&sensors->lock);
        read_all(sensors);
        pthread_mutex_unlock(&sensors->lock);
        if (asked)
            datagram_reply(sensors->pacer, &byte, 1, &path);
    }
    return NULL;
}

bool sensors_start(struct sensors *sensors, const struct range *range, struct ledger *ledger,
                   struct error *error)
{
    const int networks[CAPTURES] = {range->internet, range->pod, range->neighbour.netns};
    pthread_t thread;
    *sensors = (struct sensors){ledger, PTHREAD_MUTEX_INITIALIZER, .pcap = range->pcap};
    for (size_t i = 0; i < CAPTURES; i++)
        if (!namespace_enter(networks[i], error) ||
            !capture_open(&sensors->captures[i], i == 0 ? INTERNET_MIB : NEIGHBOUR_MIB, error))
            return false;
    if (!namespace_enter(range->host, error) ||
        !host_sensor_open(&sensors->host, &range->plan->topology, error) ||
        !listen_transparent(SOCK_DGRAM, PACER_PORT, &sensors->pacer, error))
        return false;
    REQUIRE(pthread_create(&thread, NULL, watch, sensors) == 0);
    return true;
}

/* The kernel hands over a block that is not full only after a while. */
static bool read_last_block(struct sensors *sensors, const struct capture *capture)
{
    read_all(sensors);
    size_t block = capture->next;
    for (int64_t deadline = clock_ms() + PENDING_MS; clock_ms() < deadline; read_all(sensors)) {
        if (capture->next != block || !capture_pending(capture))
            return true;
        fd_wait(capture->fd, CAPTURE_LATENCY_MS);
    }
    return false;
}

void sensors_settle(struct sensors *sensors)
{
    struct ledger *ledger = sensors->ledger;
    pthread_mutex_lock(&sensors->lock);
    for (size_t i = 0; i < CAPTURES; i++)
        if (!read_last_block(sensors, &sensors->captures[i]) ||
            capture_dropped(&sensors->captures[i]))
            ledger_note(ledger, (struct sighting){.kind = SIGHTING_LOSS});
    if (host_sensor_dropped(&sensors->host))
        ledger_note(ledger, (struct sighting){SIGHTING_LOSS, .site = SITE_HOST});
    ledger_attribute(ledger);
    sensors->pcap = -1;
    pthread_mutex_unlock(&sensors->lock);
}
