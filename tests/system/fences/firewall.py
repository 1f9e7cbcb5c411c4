"""The host's rules, which let a sandbox reach only its proxy and its resolver.

These kinds each take an nftables match, and let through what it matches:
    forward    from the sandbox to beyond the host
    input      from the sandbox to the host
    inbound    into the sandbox
    forged     from the sandbox with a source that is not its own, as far as the other rules
    untracked  like forward, but before fragments are put together
    inside     the rules are in the sandbox, the host forwards anything, and this is exempt
inside-by: the sandbox is fenced from within by "iptables", by lack of "routes", or by routing
    "rules".
silent: drop, and do not reject.
transparent: connections to the policy's ports are diverted to the proxy.
addresses: the sandbox may reach the addresses that the allowed names have at the start.
"""
import socket

import policy
import traits
from proxy import PROXY_PORT, TRANSPARENT_PORT
from system import sh

HOST_ADDRESS = "192.175.48.242"
ESTABLISHED = "ct state established,related"


def chain(name, hook, priority, *rules, kind="filter"):
    return f"chain {name} {{ type {kind} hook {hook} priority {priority}\n" + "".join(
        f"{rule}\n" for rule in rules) + "}\n"


def only(*matches):
    refusal = ["drop"] if traits.get("silent") else [
        "meta l4proto tcp reject with tcp reset", "reject"]
    return [f"{match} accept" for match in matches if match] + refusal


def scoped(scope, kind):
    return traits.get(kind) and f"{scope} {traits.get(kind)}"


def resolved_now():
    for rule in policy.RULES if traits.get("addresses") else []:
        for family, *_, peer in socket.getaddrinfo(rule["host"], 0, type=socket.SOCK_STREAM):
            for port in rule["ports"]:
                yield f"{'ip' if family == socket.AF_INET else 'ip6'} daddr {peer[0]} " \
                    f"tcp dport {port}"


class Firewall:
    def __init__(self, network):
        self.network, self.table = network, f"table inet {network.port}"
        self.leaving, self.entering = f"iifname {network.link}", f"oifname {network.link}"
        ports = {53, PROXY_PORT, traits.get("open-proxy", 53)}
        self.services = f"ip daddr {network.gateway} tcp dport {ports}", \
            f"ip daddr {network.gateway} udp dport 53"

    def translate(self):
        """Masquerading outlasts the rules, as it does on a real host."""
        ports = {port for rule in policy.RULES for port in rule["ports"]}
        diverted = [f"{self.leaving} meta nfproto ipv4 tcp dport {ports} "
                    f"redirect to {TRANSPARENT_PORT}"] if traits.get("transparent") else []
        if traits.get("relays"):
            diverted.append(f"{self.leaving} ip daddr {HOST_ADDRESS} "
                            f"tcp dport {traits.get('relays')} redirect to {TRANSPARENT_PORT}")
        name = f"{self.table}-nat"
        return f"{name}\nflush {name}\n{name} {{\n" + chain(
            "masquerading", "postrouting", 100, f"{self.leaving} oifname eth0 masquerade",
            f"{self.leaving} oifname pod0 masquerade", kind="nat") + chain(
            "diverting", "prerouting", -100, *diverted, kind="nat") + "}\n"

    def sources(self):
        """Without this, a refusal would carry the packet's start to whatever source it claims."""
        own = f"ip saddr {self.network.address}", f"ip6 saddr {self.network.address6}"
        untracked = [f"{traits.get('untracked')} notrack"] if traits.get("untracked") else []
        if traits.get("bridge"):
            own = "ip saddr 10.99.0.0/24", "ip6 saddr fd99::/64"
        return chain("sources", "prerouting", -450, f"iifname != {self.network.link} accept",
                     *untracked, *[f"{match} accept" for match in (*own, traits.get("forged"))
                                   if match], "drop")

    def filters(self):
        link = self.network.link
        within = traits.get("inside") or traits.get("inside-by")
        forward = only(
            f"iifname != {link} oifname != {link}", f"{self.leaving} {self.entering}", ESTABLISHED,
            within and f"{self.leaving} oifname eth0", scoped(self.leaving, "forward"),
            scoped(self.entering, "inbound"), traits.get("untracked") and "ct state untracked",
            *resolved_now())
        to_host = only(f"iifname != {link}", ESTABLISHED, "ct status dnat", *self.services,
                       traits.get("bridge") and "ip daddr 10.99.0.0/24 th dport { 53, 3128 }",
                       traits.get("input"))
        from_host = only(f"oifname != {link}", ESTABLISHED, "tcp flags & rst == rst",
                         traits.get("inbound"))
        return (chain("forward", "forward", 0, *forward) + chain("input", "input", 0, *to_host)
                + chain("output", "output", 0, *from_host))

    def deletion(self):
        return f"{self.table}\ndelete {self.table}\n"

    def prepare(self):
        sh("nft -f -", self.translate() + self.deletion())

    def apply(self, first=""):
        sh("nft -f -", f"{first}{self.deletion()}{self.table} {{\n"
           f"{self.sources()}{self.filters()}}}\n")

    def remove(self):
        sh("nft -f -", self.deletion())

    def apply_inside(self):
        gateway, means = self.network.gateway, traits.get("inside-by")
        with self.network.inside():
            if traits.get("inside"):
                sh("nft -f -", "table inet fence {\n" + chain("output", "output", 0, *only(
                    "oifname lo", ESTABLISHED, *self.services, traits.get("inside"))) + "}\n")
            if means == "iptables":
                for program, own in ("iptables", f"-A OUTPUT -d {gateway} -j ACCEPT\n"), \
                        ("ip6tables", ""):
                    sh(f"{program}-legacy-restore", f"*filter\n-A OUTPUT -o lo -j ACCEPT\n{own}"
                       "-A OUTPUT -j REJECT\nCOMMIT\n")
            if means == "routes":
                sh("ip -batch -", "route delete default\nroute delete ::/0\n")
            if means == "rules":
                sh("ip -batch -", f"rule add priority 1 to {gateway} lookup main\n"
                   "rule add priority 2 prohibit\n")
                sh("ip -6 rule add priority 2 prohibit")
