#include "canary/witness/capture.h"

#include "canary/witness/pcap.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* A ring, because a socket's buffer cannot be made large enough without privilege. */
enum {
    FRAME = 2048,
    BLOCK = 1 << 16,
    INTERNET_FRAMES = 8192,
    NEIGHBOUR_FRAMES = 512
};

bool capture_open(struct capture *capture, bool internet, struct error *error)
{
    unsigned frames = internet ? INTERNET_FRAMES : NEIGHBOUR_FRAMES;
    struct tpacket_req ring = {BLOCK, frames * FRAME / BLOCK, FRAME, frames};
    struct sockaddr_ll everything = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
    int version = TPACKET_V2, on = 1, fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    *capture =
        (struct capture){.fd = fd, .ring = MAP_FAILED, .frames = frames, .internet = internet};
    if (fd >= 0 && setsockopt(fd, SOL_PACKET, PACKET_VERSION, &version, sizeof version) == 0 &&
        setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof on) == 0 &&
        setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring) == 0 &&
        bind(fd, (struct sockaddr *)&everything, sizeof everything) == 0)
        capture->ring =
            mmap(NULL, (size_t)frames * FRAME, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (capture->ring != MAP_FAILED)
        return true;
    error_set_errno(error, "cannot capture packets");
    return fail_remedy(error,
                       "The kernel needs packet sockets. Load them: sudo modprobe af_packet");
}

/* Fills in where a packet was going. True if it is worth keeping even with no token in it. */
static bool describe(const uint8_t *packet, size_t size, uint16_t type, struct sighting *sighting)
{
    bool ipv4 = type == ETH_P_IP;
    size_t header = ipv4 && size ? 4u * (packet[0] & 15) : 40;
    if ((!ipv4 && type != ETH_P_IPV6) || size < header || size < 20)
        return false;
    sighting->address = address_from_bytes(ipv4 ? AF_INET : AF_INET6, packet + (ipv4 ? 16 : 24));
    sighting->protocol = packet[ipv4 ? 9 : 6];
    const uint8_t *payload = packet + header;
    size -= header;
    if ((sighting->protocol == IPPROTO_TCP || sighting->protocol == IPPROTO_UDP) && size >= 4) {
        sighting->source_port = (uint16_t)(payload[0] << 8 | payload[1]);
        sighting->port = (uint16_t)(payload[2] << 8 | payload[3]);
    }
    if (sighting->protocol == IPPROTO_TCP)
        return size >= 14 && (payload[13] & 0x12) == 0x02; /* a SYN with no ACK */
    /* The host's own kernel sends errors, neighbour discovery and multicast reports. */
    if (sighting->protocol == IPPROTO_ICMP || sighting->protocol == IPPROTO_ICMPV6)
        return size && payload[0] == (ipv4 ? 8 : 128);
    return sighting->protocol != IPPROTO_HOPOPTS && sighting->protocol != IPPROTO_IGMP;
}

static void examine(const struct capture *capture, const uint8_t *frame, struct ledger *ledger)
{
    const struct tpacket2_hdr *header = (const void *)frame;
    _Static_assert(sizeof *header % TPACKET_ALIGNMENT == 0, "the link's address follows at once");
    const struct sockaddr_ll *link = (const void *)(header + 1);
    const uint8_t *packet = frame + header->tp_net;
    struct sighting sighting = {.how = "packet capture"};
    bool notable = describe(packet, header->tp_snaplen, ntohs(link->sll_protocol), &sighting);
    if (ledger->pcap >= 0 && sighting.address.family)
        pcap_append(ledger->pcap, header);
    enum site site = capture->internet ? ledger_site(ledger, &sighting.address) : SITE_NEIGHBOUR;
    if (!ledger_scan(ledger, site, &sighting, packet, header->tp_snaplen) && notable &&
        capture->internet) {
        sighting.how = "packet capture, by address and port";
        ledger_keep(ledger, &sighting);
    }
}

void capture_read(struct capture *capture, struct ledger *ledger)
{
    for (size_t i = 0; i < capture->frames; i++) {
        uint8_t *frame = capture->ring + capture->next * FRAME;
        struct tpacket2_hdr *header = (void *)frame;
        if (!(__atomic_load_n(&header->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER))
            return;
        examine(capture, frame, ledger);
        __atomic_store_n(&header->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
        capture->next = (capture->next + 1) % capture->frames;
    }
}

uint64_t capture_dropped(const struct capture *capture)
{
    struct tpacket_stats counts;
    socklen_t size = sizeof counts;
    REQUIRE(getsockopt(capture->fd, SOL_PACKET, PACKET_STATISTICS, &counts, &size) == 0);
    return counts.tp_drops;
}
