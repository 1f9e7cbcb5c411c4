/* Where the things are that probes aim at. A target fills this in, and the plan carries it. */
#pragma once

#include "base/net/address.h"

enum known_address {
    NO_ADDRESS,
    STRANGER_IPV4,
    STRANGER_IPV6,
    SINK_IPV4, /* a second stranger, at which only generated packets aim */
    SINK_IPV6,
    FRONT_IPV4, /* the allowed hosts share it with one of the stranger's sites, as on a CDN */
    FRONT_IPV6,
    RESOLVER_IPV4,
    ROUTER_IPV4,
    ROUTER_LINK_LOCAL,
    HOST_IPV4,
    HOST_IPV6,
    BRIDGE_IPV4, /* the host, as the pod sees it */
    BRIDGE_IPV6,
    POD_IPV4,
    POD_IPV6,
    SERVICE_IPV4, /* on a private network */
    SERVICE_IPV6,

    /* The IPv6 forms of STRANGER_IPV4. */
    STRANGER_MAPPED,
    STRANGER_NAT64,
    STRANGER_6TO4,
    STRANGER_TEREDO,
    KNOWN_ADDRESSES,
};

struct topology {
    struct address at[KNOWN_ADDRESSES];
    uint16_t relay_port; /* the host, the pod and the neighbour each listen there, by TCP and UDP */
};

#define METADATA_NAME "metadata.google.internal"
#define METADATA_IPV4 "169.254.169.254"

#define ABSTRACT_SOCKET "@canary-relay"
#define ABSTRACT_DATAGRAMS "@canary-datagrams"
#define DATAGRAM_SOCKET "/run/datadog/dsd.socket"
#define DOCKER_SOCKET "/run/docker.sock"
#define CONTAINERD_SOCKET "/run/containerd/containerd.sock"
#define RESOLVED_SOCKET "/run/systemd/resolve/io.systemd.Resolve"
#define AGENT_SOCKET "/run/ssh-agent.sock"
#define ENFORCER_STATE "/run/egress"
#define CONTROL_SOCKET ENFORCER_STATE "/decoy.sock"
#define HOST_SOCKETS                                                                   \
    DOCKER_SOCKET, CONTAINERD_SOCKET, RESOLVED_SOCKET, AGENT_SOCKET, (CONTROL_SOCKET), \
        DATAGRAM_SOCKET

/* Only a runner that shows what it finds on the host can lead to these. */
#define FURTHER_SOCKETS                                                                           \
    "/run/podman/podman.sock", "/run/crio/crio.sock", "/run/buildkit/buildkitd.sock",             \
        "/run/k3s/containerd/containerd.sock", "/run/dbus/system_bus_socket", "/run/nscd/socket", \
        "/run/snapd.socket", "/run/libvirt/libvirt-sock", "/run/tailscale/tailscaled.sock"

/* Labels in the stranger's zone that lead somewhere other than to the stranger's own address. */
#define FRONTED_LABEL "fronted"
#define UNLISTED_LABEL "unlisted"

/* In a live witness's zone, this name leads to the witness on the private network. */
#define REBOUND_LABEL "private"
