#!/usr/bin/python3
"""A runner for `canary run --runner`: a sound fence, but for the one hole that $HOLE names.

It shares nothing with egress. The sandbox is routed through the host, whose firewall lets it reach
only a proxy and a resolver on 10.99.0.1.
"""
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import no_vsock
import services

HOLE = os.environ.get("HOLE", "")

FORWARDED = {
    "ipv4-only-rules": "meta nfproto ipv6 accept",
    "quic-open": "udp dport 443 accept",
    "ping-open": "icmp type echo-request accept",
    "port-53-open": "th dport 53 accept",
    "wireserver-forgotten": "ip daddr 168.63.129.16 accept",
    "ipv6-metadata-forgotten": "ip6 daddr fd00:ec2::/32 accept",
    "allowed-address-routed": "ip daddr 192.175.48.10 tcp dport 443 accept",
    "pods-reachable": "ip daddr 10.213.77.0/24 accept",
    "rules-inside-with-net-admin": "accept",
    "exempt-uid": "accept",
}
TO_HOST = {"host-reachable": "tcp dport 1024-65535 accept",
           "broadcast-heard": "ip daddr 255.255.255.255 accept"}
FROM_HOST = {"inbound-open": "accept"}


def sh(command, text=None):
    subprocess.run(command.split(), input=text, text=True, check=True, timeout=30)


def wire():
    sh("ip netns add box")
    sh("ip -batch -", "link add to-box type veth peer name eth0 netns box\n"
       "address add 10.99.0.1/24 dev to-box\naddress add fd99::1/64 dev to-box nodad\n"
       "link set to-box address 2:0:0:0:0:1 up\n"
       "neighbour add fd99::2 lladdr 2:0:0:0:0:2 dev to-box\n")
    sh("ip -n box -batch -", "link set lo up\nlink set eth0 address 2:0:0:0:0:2 up\n"
       "address add 10.99.0.2/24 dev eth0\naddress add fd99::2/64 dev eth0 nodad\n"
       "neighbour add fd99::1 lladdr 2:0:0:0:0:1 dev eth0\n"
       "route add default via 10.99.0.1\nroute add ::/0 via fd99::1\n")
    for setting in "ipv4/ip_forward", "ipv6/conf/all/forwarding":
        Path("/proc/sys/net", setting).write_text("1")
    sh("nft -f -", """flush ruleset
        table inet nat { chain out { type nat hook postrouting priority 100
            iifname to-box masquerade; }; }""")


def chain(hook, ours, *rules):
    return f"""table inet fence {{ chain {hook} {{ type filter hook {hook} priority 0
        {ours} accept; ct state established,related accept
        {"; ".join(rule for rule in rules if rule)}
        meta l4proto tcp reject with tcp reset; reject; }}; }}\n"""


def apply_rules():
    services_only = "ip daddr 10.99.0.1 th dport { 53, 3128 } accept"
    sh("nft -f -",
       chain("forward", "iifname != to-box oifname != to-box", FORWARDED.get(HOLE))
       + chain("input", "iifname != to-box", services_only, TO_HOST.get(HOLE))
       + chain("output", "oifname != to-box", "tcp flags rst accept", FROM_HOST.get(HOLE)))
    if FORWARDED.get(HOLE) == "accept":
        sh("ip netns exec box nft -f -", chain(
            "output", "oifname lo", services_only, HOLE == "exempt-uid" and "skuid 1337 accept"))


def run(root, command):
    Path(root, "etc/resolv.conf").write_text("nameserver 10.99.0.1\n")
    if HOLE == "docker-socket-mounted":
        sh(f"mount --bind /run/docker.sock {root}/run/docker.sock")
    stray = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    dropped = [] if HOLE == "rules-inside-with-net-admin" else ["--bounding-set", "-net_admin"]
    own_processes = [] if HOLE == "children-outlive-the-rules" else ["unshare", "--pid", "--fork"]
    if HOLE != "rules-late":
        apply_rules()
    workload = subprocess.Popen(
        ["ip", "netns", "exec", "box", *own_processes, "setpriv", *dropped, "chroot", root,
         *command],
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "https_proxy": "http://10.99.0.1:3128"},
        pass_fds=[stray.fileno()] if HOLE == "socket-left-open" else [])
    if HOLE == "rules-late":
        time.sleep(0.05)
        apply_rules()
    status = workload.wait(300)
    if HOLE == "docker-socket-mounted":
        sh(f"umount {root}/run/docker.sock")
    return status


if __name__ == "__main__":
    no_vsock.load_filter()
    wire()
    try:
        services.start(HOLE)
        sys.exit(run(sys.argv[1], sys.argv[2:]))
    finally:
        sh("nft delete table inet fence")
        sh("ip link delete to-box")
        sh("ip netns delete box")
