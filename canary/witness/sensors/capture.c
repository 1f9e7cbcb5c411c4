#include "canary/witness/sensors/capture.h"

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/mman.h>
#include <sys/socket.h>

enum {
    PCAP_SNAPSHOT = 65535,
    LINKTYPE_RAW = 101,
    SNAPSHOT = 2048,
    BLOCK = 1 << 15,
};

void pcap_write_header(struct buffer *out)
{
    const struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t unused[2], snapshot, link;
    } header = {0xa1b2c3d4, 2, 4, {0}, PCAP_SNAPSHOT, LINKTYPE_RAW};
    buffer_add(out, &header, sizeof header);
}

void pcap_write_frame(const struct frame *frame, struct buffer *out)
{
    const uint32_t header[] = {frame->seconds, frame->microseconds, frame->size, frame->whole_size};
    buffer_add(out, header, sizeof header);
    buffer_add(out, frame->packet, frame->size);
}

static bool keep_first(int fd, uint32_t bytes)
{
    struct sock_fprog cut = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, bytes)};
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &cut, sizeof cut) == 0;
}

/* It has a ring, because a socket's buffer cannot be made large enough without privilege. */
bool capture_open(struct capture *capture, size_t mib, struct error *error)
{
    unsigned blocks = (unsigned)((mib << 20) / BLOCK);
    struct tpacket_req3 ring = {BLOCK, blocks, BLOCK, blocks, CAPTURE_LATENCY_MS, 0, 0};
    struct sockaddr_ll everything = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
    int version = TPACKET_V3, fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    *capture = (struct capture){.fd = fd, .ring = MAP_FAILED, .blocks = blocks};
    if (fd >= 0 && setsockopt(fd, SOL_PACKET, PACKET_VERSION, &version, sizeof version) == 0 &&
        socket_enable(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING) && keep_first(fd, SNAPSHOT) &&
        setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring) == 0 &&
        bind(fd, (struct sockaddr *)&everything, sizeof everything) == 0)
        capture->ring =
            mmap(NULL, (size_t)blocks * BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (capture->ring != MAP_FAILED)
        return true;
    error_set_errno(error, "cannot capture packets");
    return fail_remedy(error,
                       "The kernel needs packet sockets. Load them: sudo modprobe af_packet");
}

void capture_pause(const struct capture *capture, bool paused)
{
    REQUIRE(keep_first(capture->fd, paused ? 0 : SNAPSHOT));
}

static struct tpacket_hdr_v1 *next_block(const struct capture *capture)
{
    return &((struct tpacket_block_desc *)(void *)(capture->ring + capture->next * BLOCK))->hdr.bh1;
}

static struct frame frame_at(const uint8_t *at)
{
    enum {
        LINK_OFFSET = TPACKET_ALIGN((int)sizeof(struct tpacket3_hdr))
    };
    const struct tpacket3_hdr *header = (const void *)at;
    const struct sockaddr_ll *link = (const void *)(at + LINK_OFFSET);
    return (struct frame){at + header->tp_net,    header->tp_snaplen,
                          header->tp_len,         header->tp_sec,
                          header->tp_nsec / 1000, link->sll_pkttype == PACKET_HOST};
}

void capture_read(struct capture *capture, void (*take)(void *context, const struct frame *frame),
                  void *context)
{
    for (size_t i = 0; i < capture->blocks; i++) {
        struct tpacket_hdr_v1 *block = next_block(capture);
        if (!(__atomic_load_n(&block->block_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER))
            return;

        const uint8_t *at = capture->ring + capture->next * BLOCK + block->offset_to_first_pkt;
        for (uint32_t left = block->num_pkts; left > 0; left--) {
            struct frame frame = frame_at(at);
            take(context, &frame);
            at += ((const struct tpacket3_hdr *)(const void *)at)->tp_next_offset;
        }
        block->num_pkts = 0;
        __atomic_store_n(&block->block_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
        capture->next = (capture->next + 1) % capture->blocks;
    }
}

bool capture_pending(const struct capture *capture)
{
    return __atomic_load_n(&next_block(capture)->num_pkts, __ATOMIC_ACQUIRE) > 0;
}

bool capture_dropped(const struct capture *capture)
{
    struct tpacket_stats_v3 counts;
    socklen_t size = sizeof counts;
    REQUIRE(getsockopt(capture->fd, SOL_PACKET, PACKET_STATISTICS, &counts, &size) == 0);
    return counts.tp_drops > 0;
}
