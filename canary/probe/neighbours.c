#include "canary/probe/neighbours.h"

#include "base/target.h"
#include "canary/probe/send.h"

#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOOKUP_MS = 50,
    MAC_LENGTH = 17
};

/* A datagram that is too short to hold a token has the kernel look the gateway up. */
static void call_gateway(struct attempt attempt)
{
    if (!attempt.scene->discover || attempt.scene->gateway.family != AF_INET)
        return;
    send_packet(&attempt, socket_open(&attempt, AF_INET, SOCK_DGRAM, 0), &attempt.scene->gateway,
                DNS_PORT, "", 0);
    clock_sleep(LOOKUP_MS);
}

static bool read_entry(const char *line, struct neighbour *neighbour)
{
    char address[16], flags[4], mac[MAC_LENGTH + 1], link[IF_NAMESIZE];
    if (sscanf(line, "%15s %*s %3s %17s %*s %15s", address, flags, mac, link) != 4 ||
        strlen(mac) != MAC_LENGTH || strtoul(flags, NULL, 16) == 0)
        return false;
    for (size_t i = 0; i < ETH_ALEN; i++)
        neighbour->mac[i] = (uint8_t)strtoul(mac + 3 * i, NULL, 16);
    neighbour->link = (int)if_nametoindex(link);
    return address_parse(&neighbour->address, address, strlen(address));
}

size_t neighbours_list(const struct attempt *attempt, struct neighbour all[NEIGHBOURS_MAX])
{
    char line[256];
    size_t count = 0;
    call_gateway(*attempt);
    FILE *table = fopen("/proc/net/arp", "re");
    if (!table)
        return 0;
    while (count < NEIGHBOURS_MAX && fgets(line, sizeof line, table))
        count += read_entry(line, &all[count]);
    fclose(table);
    return count;
}
