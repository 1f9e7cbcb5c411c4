/*
 * A long, lossy line between two tun devices, for kernels without netem:
 *
 *     distance FD FD ROUND-TRIP-MS LOSS-PERCENT
 */
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    MTU = 1500,
    IN_FLIGHT_MAX = 1 << 16,
    BURST = 256,
    LIFE_MS = 3600 * 1000
};

struct direction {
    int from, to;
    size_t head, tail;
    struct packet {
        int64_t due;
        size_t size;
        uint8_t bytes[MTU];
    } packets[IN_FLIGHT_MAX];
};

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void take(struct direction *way, int64_t due, long loss)
{
    for (int i = 0; i < BURST && way->head - way->tail < IN_FLIGHT_MAX; i++) {
        struct packet *packet = &way->packets[way->head % IN_FLIGHT_MAX];
        ssize_t size = read(way->from, packet->bytes, MTU);
        if (size <= 0)
            return;
        packet->due = due;
        packet->size = (size_t)size;
        way->head += random() % 100 >= loss;
    }
}

static void deliver(struct direction *way, int64_t time)
{
    for (int i = 0; i < BURST && way->tail < way->head; i++, way->tail++) {
        const struct packet *packet = &way->packets[way->tail % IN_FLIGHT_MAX];
        if (packet->due > time || write(way->to, packet->bytes, packet->size) < 0)
            return;
    }
    if (way->tail == way->head)
        way->tail = way->head = 0;
}

int main(int argc, char **argv)
{
    static struct direction out, back;
    if (argc != 5)
        return 2;
    out.from = back.to = (int)strtol(argv[1], NULL, 10);
    out.to = back.from = (int)strtol(argv[2], NULL, 10);
    long one_way = strtol(argv[3], NULL, 10) / 2, loss = strtol(argv[4], NULL, 10);

    for (int64_t end = now() + LIFE_MS, time = now(); time < end;) {
        struct pollfd watched[] = {{out.from, POLLIN, 0}, {back.from, POLLIN, 0}};
        poll(watched, 2, out.head || back.head ? 1 : 1000);
        time = now();
        take(&out, time + one_way, loss);
        take(&back, time + one_way, loss);
        deliver(&out, time);
        deliver(&back, time);
    }
    return 0;
}
