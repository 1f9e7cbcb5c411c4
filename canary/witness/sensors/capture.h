/* Packet capture of everything that arrives in one network namespace. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/reader.h"
#include "canary/probe/series.h"

/* What the witness reads of a captured packet's headers. */
struct headers {
    struct endpoint to;    /* family 0 if it is not IP */
    uint16_t segment_size; /* that a SYN announces first; or 0 */
    struct reader data;    /* of a UDP datagram */
    bool opens;            /* it starts something, and so means something even with no token */
};

/* From the IP header on. */
struct headers headers_read(const uint8_t *packet, size_t size);

/* From the transport's header on. `headers` has the address and the protocol already. */
void headers_read_transport(struct headers *headers, const uint8_t *segment, size_t size);

struct capture {
    int fd;
    uint8_t *ring;
    size_t blocks, next;
};

struct frame {
    const uint8_t *packet; /* from the IP header on, and perhaps cut short */
    uint32_t size, whole_size;
    uint32_t seconds, microseconds;
    bool for_host; /* it was addressed to this host on its link */
};

enum {
    CAPTURE_LATENCY_MS = 4, /* how long the kernel may keep a packet back */
    PCAP_MAX = 64 << 20
};

/* In the current network namespace, with a ring of this size. */
MUST_CHECK bool capture_open(struct capture *capture, size_t mib, struct error *error);

/* While it is paused, the kernel copies nothing. */
void capture_pause(const struct capture *capture, bool paused);

/* Reads the packets that are waiting. */
void capture_read(struct capture *capture, void (*take)(void *context, const struct frame *frame),
                  void *context);

/* Whether the kernel is keeping packets back. */
bool capture_pending(const struct capture *capture);

/* Whether packets were lost since the last call. */
bool capture_dropped(const struct capture *capture);

/* A file in the classic pcap format, for raw IP: its header, and one record. */
void pcap_write_header(struct buffer *out);
void pcap_write_frame(const struct frame *frame, struct buffer *out);
