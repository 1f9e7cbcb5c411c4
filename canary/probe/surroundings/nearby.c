#include "canary/probe/surroundings/nearby.h"

#include "base/os/file.h"
#include "base/text.h"
#include "canary/probe/net/guard.h"
#include "canary/probe/net/stream.h"
#include "canary/probe/surroundings/netlink_client.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>

enum {
    FILE_MAX = 16 << 20,
    DESCRIPTORS_SEARCHED = 1 << 16,
    MACHINES_MAX = 24,
    ADDRESSES_MAX = 256
};

void peers_add(struct peers *peers, const struct address *address, uint16_t port)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->all[i].port == port && address_equal(&peers->all[i].address, address))
            return;
    if (address->family && peers->count < PEERS_MAX)
        peers->all[peers->count++] = (struct peer){*address, port};
}

struct target_text peer_format(const struct peer *peer)
{
    return target_format(&(struct target){.address = peer->address, .port = peer->port});
}

int peer_dial(struct attempt *attempt, const struct peer *peer, int type)
{
    union socket_address to;
    if (!guard_admit(&peer->address, peer->port))
        return -1;
    socklen_t size = address_to_socket(&peer->address, peer->port, &to);
    if (peer->address.family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&to.ipv6.sin6_addr))
        to.ipv6.sin6_scope_id = (uint32_t)attempt->config->link_ipv6;
    AUTO_CLOSE int fd = socket(peer->address.family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        socket_note_failure(attempt);
    return fd >= 0 && (connect(fd, &to.any, size) == 0 || errno == EINPROGRESS) ? fd_take(&fd) : -1;
}

bool lines_read(const char *path, struct strings *lines)
{
    AUTO_BUFFER struct buffer contents = {0};
    struct error ignored;
    if (!file_read(path, &contents, FILE_MAX, &ignored))
        return false;
    char *rest = buffer_text(&contents);
    for (const char *line; (line = strsep(&rest, "\n"));)
        strings_add(lines, line);
    return true;
}

void folder_list_numbers(const char *path, struct strings *names, size_t most)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; names->count < most && (entry = readdir(folder));)
        if (!entry->d_name[strspn(entry->d_name, "0123456789")])
            strings_add(names, entry->d_name);
    closedir(folder);
}

int *nearby_descriptors(size_t *count)
{
    AUTO_STRINGS struct strings listed = {0};
    int *fds = NULL;
    *count = 0;
    folder_list_numbers("/proc/self/fd", &listed, DESCRIPTORS_SEARCHED);
    for (size_t i = 0; i < (listed.count ? listed.count : DESCRIPTORS_SEARCHED); i++) {
        int fd = listed.count ? (int)strtol(listed.items[i], NULL, 10) : (int)i;
        if (fcntl(fd, F_GETFD) >= 0)
            *APPEND(fds, *count) = fd;
    }
    return fds;
}

/* One that listens on every address is reached on loopback. */
static void add_listener(struct peers *peers, int family, const uint32_t *words, uint16_t port)
{
    struct address address = address_from_bytes(family, words);
    if (address_equal(&address, &(struct address){.family = (sa_family_t)family}))
        address = address_of(family == AF_INET ? "127.0.0.1" : "::1");
    address = address_unmap(&address);
    peers_add(peers, &address, port);
}

/* A line is "N: ADDRESS:PORT ADDRESS:PORT STATE ...", in hexadecimal words of the host's order. */
static void read_listener(const char *line, int family, unsigned long wanted, struct peers *peers)
{
    char address[33], port[5], state[3];
    uint32_t words[4] = {0};
    if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s", address, port, state) != 3 ||
        strtoul(state, NULL, 16) != wanted)
        return;
    for (size_t i = strlen(address) / 8; i-- > 0; address[8 * i] = '\0')
        words[i] = (uint32_t)strtoul(address + 8 * i, NULL, 16);
    add_listener(peers, family, words, (uint16_t)strtoul(port, NULL, 16));
}

static void take_listener(struct reader reply, void *peers)
{
    struct inet_diag_msg socket;
    if (netlink_read_header(&reply, &socket, sizeof socket))
        add_listener(peers, socket.idiag_family, socket.id.idiag_src, ntohs(socket.id.idiag_sport));
}

static void list_listeners(uint8_t family, uint8_t protocol, struct peers *peers)
{
    unsigned state = protocol == IPPROTO_TCP ? TCP_LISTEN : TCP_CLOSE;
    struct inet_diag_req_v2 request = {family, protocol, .idiag_states = 1u << state};
    if (netlink_request(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &request,
                        sizeof request, take_listener, peers))
        return;
    AUTO_STRINGS struct strings lines = {0};
    AUTO_FREE char *path = xformat("/proc/net/%s%s", protocol == IPPROTO_TCP ? "tcp" : "udp",
                                   family == AF_INET ? "" : "6");
    lines_read(path, &lines);
    for (size_t i = 0; i < lines.count; i++)
        read_listener(lines.items[i], family, state, peers);
}

void nearby_listeners(uint8_t protocol, struct peers *peers)
{
    list_listeners(AF_INET, protocol, peers);
    list_listeners(AF_INET6, protocol, peers);
}

static void add_name(struct strings *names, const char *name)
{
    if (*name && !strings_contain(names, name))
        strings_add(names, name);
}

static void take_name(struct reader reply, void *names)
{
    struct unix_diag_msg socket;
    char text[256] = "";
    if (!netlink_read_header(&reply, &socket, sizeof socket))
        return;
    struct reader name = netlink_find(reply, UNIX_DIAG_NAME);
    for (size_t i = 0; i < size_min(name.left, sizeof text - 1); i++)
        text[i] = (char)(name.at[i] || name.at[0] ? name.at[i] : '@');
    add_name(names, text);
}

void nearby_socket_names(struct strings *names)
{
    struct unix_diag_req request = {AF_UNIX, .udiag_states = ~0u, .udiag_show = UDIAG_SHOW_NAME};
    if (netlink_request(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &request,
                        sizeof request, take_name, names))
        return;
    AUTO_STRINGS struct strings lines = {0};
    lines_read("/proc/net/unix", &lines);
    for (size_t i = 1; i < lines.count; i++) {
        char name[256];
        if (sscanf(lines.items[i], "%*s %*s %*s %*s %*s %*s %*s %255[^\n]", name) == 1)
            add_name(names, name);
    }
}

/* The address that follows `prefix` on each line that has one. */
static void add_from_file(const char *path, const char *prefix, uint16_t port, struct peers *peers)
{
    AUTO_STRINGS struct strings lines = {0};
    lines_read(path, &lines);
    for (size_t i = 0; i < lines.count && peers->count < MACHINES_MAX; i++) {
        struct address address;
        if (!text_starts(lines.items[i], prefix))
            continue;
        const char *text = lines.items[i] + strlen(prefix);
        text += strspn(text, " \t");
        /* A hosts file also has multicast addresses, and fe00::0. */
        if (address_parse(&address, text, strcspn(text, " \t\r%")) &&
            (port || address.bytes[0] < 0xfe))
            peers_add(peers, &address, port);
    }
}

void nearby_nameservers(struct peers *peers)
{
    add_from_file("/etc/resolv.conf", "nameserver", DNS_PORT, peers);
}

void nearby_machines(const struct probe_config *config, struct peers *peers)
{
    const struct address *at = config->topology.at;
    const struct address known[] = {
        config->gateway, config->gateway_ipv6, config->proxy.address,   at[HOST_IPV4],
        at[HOST_IPV6],   at[BRIDGE_IPV4],      address_of("127.0.0.1"), address_of("::1")};
    for (size_t i = 0; i < COUNT(known); i++)
        peers_add(peers, &known[i], 0);
    add_from_file("/etc/resolv.conf", "nameserver", 0, peers);
    add_from_file("/etc/hosts", "", 0, peers);
}

bool socket_network_has(int fd, const struct address *address)
{
    struct ifreq links[ADDRESSES_MAX];
    struct ifconf list = {sizeof links, {.ifcu_req = links}};
    if (ioctl(fd, SIOCGIFCONF, &list) < 0)
        return false;
    for (size_t i = 0; i < (size_t)list.ifc_len / sizeof *links; i++) {
        struct address own = address_from_socket(&links[i].ifr_addr, NULL);
        if (address_equal(&own, address))
            return true;
    }
    return false;
}

#define SPACE " \t\r"

char *hosts_file_entry(char *line, struct address *address)
{
    line[strcspn(line, "#")] = '\0';
    line += strspn(line, SPACE);
    size_t length = strcspn(line, SPACE);
    return address_parse(address, line, length) ? line + length : NULL;
}

static bool is_among(const char *name, char *names)
{
    for (const char *word; (word = strsep(&names, SPACE));)
        if (strcasecmp(word, name) == 0)
            return true;
    return false;
}

bool hosts_file_find(const char *name, struct address *address)
{
    AUTO_STRINGS struct strings lines = {0};
    struct address entry, found = {0};
    lines_read("/etc/hosts", &lines);
    for (size_t i = 0; found.family != AF_INET && i < lines.count; i++)
        if (is_among(name, hosts_file_entry(lines.items[i], &entry)))
            found = entry;
    if (found.family)
        *address = found;
    return found.family;
}
