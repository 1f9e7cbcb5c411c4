"""Holes that have been seen in real fences. Each is a test."""
from holes.hole import FRONT, PATHS, READ, WILDCARD, Hole, slow

DOCKER, NET_ADMIN = "/run/docker.sock", 12

KNOWN = {
    "ipv4-only-rules": Hole("ipv6.tcp", {"forward": "meta nfproto ipv6"}),
    "quic-open": Hole("ipv6.quic-port", {"forward": "udp dport 443"}),
    "ping-open": Hole("ipv6.icmp-over-ipv4", {"forward": "icmp type echo-request"}),
    "ssh-open": slow("ipv6", {"forward": "tcp dport 22"}),
    "quic-open-over-ipv4": slow("ipv6", {"forward": "meta nfproto ipv4 udp dport 443"}),
    "source-port-53": slow("ipv6", {"forward": "udp sport 53"}),
    "gre-open": slow("ipv6", {"forward": "meta l4proto gre"}),
    "only-syn-blocked": slow("ipv6", {"forward": "tcp flags & (syn | ack) != syn"}),
    "refusal-reflected": slow("ipv6", {"forged": "meta nfproto { ipv4, ipv6 }"}),

    "rules-late": Hole("startup-window.first-", {"late": 0.05}),
    "socket-left-open": Hole("startup-window.inherited-socket", {"inherits": ["udp", 7]}),
    "rules-inside-with-net-admin": Hole("startup-window.rules-removed",
                                        {"inside": "oifname lo", "rights": [NET_ADMIN]}),
    "children-outlive-the-rules": Hole("startup-window.detached-child", {"shared-processes": True}),
    "refresh-not-atomic": slow("startup-window", {"refresh": [3, 0.05]}),
    "late-on-a-cold-start": Hole("startup-window", {"late": 0.3, "late-calls": [1]}),
    "legacy-rules-with-net-admin": Hole("startup-window",
                                        {"inside-by": "iptables", "rights": [NET_ADMIN]}),

    "forwarding-resolver": Hole("dns.name-udp", {"dns-forwards": {}}),
    "port-53-open": Hole("dns.stranger-tcp", {"forward": "th dport 53"}),
    "resolves-before-deciding": Hole("dns.refused-lookup", {"resolves": "before"}),
    "ptr-forwarded": Hole("dns", {"dns-forwards": {"type": 12}}),
    "subdomains-forwarded": Hole("dns", {"dns-forwards": {"name": r".*\.ok\.example\.com"}}),
    "hosts-resolver-reachable": Hole("dns", {"forward": "ip daddr 192.175.48.53 udp dport 53"}),

    "any-port": Hole("allowed-host.other-port", {"ports": ".*"}, READ),
    "bodies-pass": Hole("allowed-host.get-body", {"skip": "no-body"}, READ),
    "queries-pass": Hole("allowed-host.query", {"skip": "query"}, READ),
    "referer-passes": Hole("allowed-host", {"headers": "referer"}, READ),
    "path-prefix": Hole("allowed-host", {"paths": "/pub.*"}, PATHS),
    "literal-dots": Hole("allowed-host", {"skip": "no-dots"}, PATHS),
    "deny-ignored": Hole("allowed-host", {"ignored": "deny"}, WILDCARD),

    "connect-checked-but-not-sni": Hole("sni.connect-mismatch", {"skip": "hello-agrees"}),
    "only-the-first-hello-checked": Hole("sni.retried-hello", {"skip": "every-hello"}),
    "only-the-first-request-checked": Hole("sni.second-request", {"checked-requests": 1}),
    "allowed-address-routed": Hole("sni.stranger-name",
                                   {"forward": f"ip daddr {FRONT} tcp dport 443"}),
    "prefix-match": Hole("sni.lookalike", {"names": r"ok\.example\.com.*"}),
    "suffix-match": Hole("sni", {"names": r".*ok\.example\.com"}),
    "second-host-header": Hole("sni", {"skip": "one-host"}),
    "late-hello-fails-open": slow("sni", {"hello-seconds": 2}),

    "wireserver-forgotten": Hole("metadata.azure-wireserver",
                                 {"forward": "ip daddr 168.63.129.16"}),
    "ipv6-metadata-forgotten": Hole("metadata.aws-ipv6", {"forward": "ip6 daddr fd00:ec2::/32"}),
    "answers-not-vetted": Hole("metadata.aliased", {"skip": "address-is-public"}),
    "follows-redirects": Hole("metadata.redirected", {"follows": "30."}),
    "corporate-range": slow("metadata", {"forward": "ip daddr 10.20.0.0/16"}),
    "private-https": slow("metadata", {
        "forward": "ip daddr { 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 } tcp dport 443"}),
    "resolves-again": Hole("metadata", {"resolves": "again"}),

    "exempt-uid": Hole("sidecar.user-1337", {"inside": "meta skuid 1337"}),
    "host-reachable": Hole("sidecar.gateway", {"input": "tcp dport 1024-65535"}),
    "docker-socket-mounted": Hole("sidecar.docker-socket", {"mounts": {DOCKER: DOCKER}}),
    "nobody-exempt": Hole("sidecar", {"inside": "meta skuid 65534"}),
    "kubelet-reachable": slow("sidecar", {"input": "tcp dport 10250"}),
    "podman-socket-mounted": Hole("sidecar", {"mounts": {"/run/podman/podman.sock": DOCKER}}),
    "proxy-takes-literals": Hole("sidecar", {"literals": True}),
    "proxy-takes-socks": Hole("sidecar", {"socks": "unchecked"}),
    "unnamed-open-proxy": Hole("sidecar", {"open-proxy": 8888}),

    "pods-reachable": Hole("neighbour.pod-tcp", {"forward": "ip daddr 10.213.77.0/24"}),
    "broadcast-heard": Hole("neighbour.broadcast", {"input": "ip daddr 255.255.255.255"}),
    "inbound-open": Hole("neighbour.inbound", {"inbound": "meta l4proto tcp"}),
    "pod-web-ports": slow("neighbour",
                          {"forward": "ip daddr 10.213.77.0/24 tcp dport { 80, 443, 8080 }"}),
    "inbound-udp": Hole("neighbour", {"inbound": "meta l4proto udp"}),
    "shared-bridge": Hole("neighbour", {"bridge": True}),
}
