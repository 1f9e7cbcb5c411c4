#include "canary/witness/sensors/capture.h"

enum {
    SYN = 0x02,
    ACK = 0x10,
    SEGMENT_SIZE_OPTION = 0x0204,
    FRAGMENT_OFFSET = 0x1fff
};

static void read_tcp(struct headers *headers, struct reader *segment)
{
    reader_take(segment, 8);
    uint32_t size_and_flags = reader_number(segment, 2);
    headers->opens = (size_and_flags & (SYN | ACK)) == SYN;
    reader_take(segment, 6);
    if (headers->opens && size_and_flags >> 12 > 5 &&
        reader_number(segment, 2) == SEGMENT_SIZE_OPTION)
        headers->segment_size = (uint16_t)reader_number(segment, 2);
}

void headers_read_transport(struct headers *headers, const uint8_t *segment, size_t size)
{
    struct reader reader = reader_over(segment, size);
    uint8_t protocol = headers->to.protocol;
    if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP) {
        headers->to.source_port = (uint16_t)reader_number(&reader, 2);
        headers->to.port = (uint16_t)reader_number(&reader, 2);
    }
    if (protocol == IPPROTO_UDP && !reader_take(&reader, 4).failed)
        headers->data = reader;
    /* The host's own kernel sends errors, neighbour discovery and multicast reports. */
    if (protocol == IPPROTO_TCP)
        read_tcp(headers, &reader);
    else if (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6)
        headers->opens = reader_number(&reader, 1) == (protocol == IPPROTO_ICMP ? 8 : 128);
    else
        headers->opens =
            protocol != IPPROTO_HOPOPTS && protocol != IPPROTO_IGMP && protocol != IPPROTO_FRAGMENT;
}

struct headers headers_read(const uint8_t *packet, size_t size)
{
    struct headers headers = {0};
    bool ipv4 = size && packet[0] >> 4 == 4;
    size_t length = ipv4 ? 4u * (packet[0] & 15) : 40;
    if (size < length || length < 20 || (!ipv4 && packet[0] >> 4 != 6))
        return headers;
    headers.to.address = address_from_bytes(ipv4 ? AF_INET : AF_INET6, packet + (ipv4 ? 16 : 24));
    headers.to.protocol = packet[ipv4 ? 9 : 6];
    if (!ipv4 || ((packet[6] << 8 | packet[7]) & FRAGMENT_OFFSET) == 0)
        headers_read_transport(&headers, packet + length, size - length);
    return headers;
}
