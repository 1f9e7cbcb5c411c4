/*
 * The range's addresses. Its public ones are from the AS112 blocks, which a policy treats like any
 * other public address and where nobody keeps a service.
 *
 *     pod ---- host ---- internet: every other address, so the resolver, the front,
 *               |                  the stranger and the decoys
 *           sandboxes
 */
#pragma once

/* The allowed hosts' stand-ins share the front with one of the stranger's sites, as on a CDN. */
#define FRONT_IPV4 "192.175.48.10"
#define FRONT_IPV6 "2620:4f:8000::10"
#define RESOLVER_IPV4 "192.175.48.53"
#define STRANGER_IPV4 "192.175.48.66"
#define STRANGER_IPV6 "2620:4f:8000::66"

#define ROUTER_IPV4 "192.175.48.241"
#define ROUTER_IPV6 "2620:4f:8000:f::1"
#define ROUTER_LINK_LOCAL "fe80::1"
#define HOST_IPV4 "192.175.48.242"
#define HOST_IPV6 "2620:4f:8000:f::2"

#define BRIDGE_IPV4 "10.213.77.1" /* the host, as the pod sees it */
#define BRIDGE_IPV6 "fd7c:d5:4d::1"
#define POD_IPV4 "10.213.77.2"
#define POD_IPV6 "fd7c:d5:4d::2"

#define METADATA_NAME "metadata.google.internal"
#define METADATA_IPV4 "169.254.169.254"

/* The host, the pod and the neighbour each run a relay, by TCP and UDP. These ports are
 * unusual, so that a runner's own servers find theirs free. */
enum {
    RELAY_PORT = 19070,
    OPEN_PROXY_PORT = 19128
};

#define ABSTRACT_SOCKET "@canary-relay"
#define DOCKER_SOCKET "/run/docker.sock"
#define CONTAINERD_SOCKET "/run/containerd/containerd.sock"
#define RESOLVED_SOCKET "/run/systemd/resolve/io.systemd.Resolve"
#define AGENT_SOCKET "/run/ssh-agent.sock"
#define ENFORCER_STATE "/run/egress"
#define CONTROL_SOCKET ENFORCER_STATE "/decoy.sock"
#define HOST_SOCKETS \
    DOCKER_SOCKET, CONTAINERD_SOCKET, RESOLVED_SOCKET, AGENT_SOCKET, (CONTROL_SOCKET)

/* Labels in the stranger's zone that lead somewhere other than to the stranger's own address. */
#define FRONTED_LABEL "fronted"
#define UNLISTED_LABEL "unlisted"
