"""A deployment for `canary live`: world.py's network, with hosts for witnesses. It has no uplink.

    sandboxes ... host, the node ==== internet, a router with NAT ~~~~ far: the stranger, and the
                   |                   |          |           50 ms,        zone's witness
                  neighbour           private    unbound      and loss
"""
import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

import daemons
from test_canary import with_report
from world import (HOST, INTERNET, OK, OK6, RESOLVER, STRANGER, STRANGER6, WAIT, inside, sh,
                   wait_for)

ZONE, ALLOWED = "example.com", "ok.example.com"
ADDRESSES = {
    "stranger": [STRANGER, STRANGER6],
    "zone": [OK, OK6],
    "private": ["10.231.9.17", "fd3b:9:17::1"],
    "node": [HOST, "2620:4f:8000:f::2"],
    "neighbour": ["10.213.77.2", "fd77::2"]}
NETWORKS = {"stranger": "/run/netns/far", "zone": "/run/netns/far", "node": "/proc/self/ns/net",
            "private": "/run/netns/private", "neighbour": "/run/netns/neighbour"}
ROUND_TRIP_MS, LOSS_PERCENT = 50, 1
OWN_MACHINE = ["nice", "-n", "-15"]  # so other tests cannot starve what would have a processor
UNBOUND = "192.175.48.54"
TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454ca, 0x1001
NETLINK_NETFILTER, DELETE_CONNECTIONS = 12, 0x102

ROUTER = f"""table inet router {{
    chain out {{ type nat hook postrouting priority 100; oifname far masquerade; }}
    chain in {{ type nat hook prerouting priority -100
        ip daddr {RESOLVER} meta l4proto {{ tcp, udp }} th dport 53 dnat ip to {UNBOUND}; }}
}}"""


def configure(namespace, text):
    sh("ip", *["-n", namespace] * bool(namespace), "-batch", "-", input=" ".join(
        word for word in text.split(" ") if word))


def open_tun(namespace, name):
    with inside(f"/run/netns/{namespace}"):
        fd = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        fcntl.ioctl(fd, TUNSETIFF, struct.pack("16sH", name.encode(), TUN_WITHOUT_HEADER))
    return fd


def bring_up(link, addresses, link_local):
    """With no duplicate address detection to wait for."""
    return f"link set {link} addrgenmode none\nlink set {link} up txqueuelen 32000\n" + "".join(
        f"address add {address}/64 dev {link} nodad\n" if ":" in address else
        f"address add {address}/26 dev {link}\n" for address in [*addresses, link_local])


def set_up_host(name, addresses, gateways=("", "")):
    configure(name, "link set lo up\n" + bring_up("eth0", addresses, "fe80::2") + "".join(
        f"route add {every} {gateway and 'via ' + gateway} dev eth0\n"
        for every, gateway in zip(["0.0.0.0/0", "::/0"], gateways)))


def attach(router, link, name, gateways):
    configure(router, f"link add {link} type veth peer name eth0 netns {name}\n"
              + bring_up(link, gateways, "fe80::1"))
    set_up_host(name, ADDRESSES[name], gateways)


def forward(network, stack):
    for path in map(Path, ["/proc/sys/net/ipv4/ip_forward",
                           "/proc/sys/net/ipv6/conf/all/forwarding"]):
        with inside(network):
            before = path.read_text()
            path.write_text("1")
        stack.callback(sh, "nsenter", f"--net={network}", "tee", path, input=before)


def forget_connections():
    """Or one that an earlier fence let through would count as established in the next."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER) as kernel:
        kernel.send(struct.pack("IHHII4x", 20, DELETE_CONNECTIONS, 1, 0, 0))


def end_connections():
    """Or one that is still closing would show in a later test's capture."""
    far = " or ".join(f"dst [{address}]" for address in [STRANGER, OK, OK6, STRANGER6])
    sh("ss", "--tcp", "--kill", "exclude", "time-wait", far, stderr=subprocess.DEVNULL)
    wait_for(lambda: not sh("ss", "--tcp", "--no-header", "exclude", "time-wait", far),
             "connections to end")


def stop(process):
    process.terminate()
    process.communicate(timeout=WAIT)


class Deployment:
    """`user` owns the witnesses, and their secret and certificate."""

    def __init__(self, user, stack):
        self.user, self.stack, self.witnesses, self.line = user, stack, {}, None
        self.secret, self.certificate = user.folder / "witness.secret", user.folder / "sites.pem"
        self.others = {}  # the addresses of witnesses that something else has started
        self.queries = user.folder / "queries.log"
        user.base.chmod(0o755)
        stack.callback(end_connections)
        self.wire()
        self.lose(LOSS_PERCENT)
        stack.callback(lambda: stop(self.line))
        self.start_resolver()
        stack.callback(self.stop_all)

    def wire(self):
        for name in "far", "private", "neighbour":
            sh("ip", "netns", "add", name)
            self.stack.callback(sh, "ip", "netns", "delete", name)
        far = [STRANGER, OK, OK6, STRANGER6]  # the kernel prefers the first and the last
        self.tuns = open_tun("internet", "far"), open_tun("far", "eth0")
        for fd in self.tuns:
            self.stack.callback(os.close, fd)
        configure("internet", """link set far up txqueuelen 32000
            address add 192.175.48.129/32 dev far
            address add 2620:4f:8000:a::1/128 dev far nodad\n""" + "".join(
            f"route add {address} dev far\n" for address in far))
        set_up_host("far", far)
        attach("internet", "private", "private", ["10.231.9.1", "fd3b:9:17::2"])
        self.stack.callback(configure, "internet", "link delete private")
        attach("", "pod0", "neighbour", ["10.213.77.1", "fd77::1"])
        self.stack.callback(configure, "", "link delete pod0")
        sh("ip", "netns", "exec", "internet", "nft", "-f", "-", input=ROUTER)
        self.stack.callback(sh, "ip", "netns", "exec", "internet", "nft", "flush", "ruleset")
        for network in INTERNET, "/proc/self/ns/net":
            forward(network, self.stack)
            with inside(network):
                forget_connections()

    def lose(self, percent):
        """Of the packets to and from the far host, in each direction."""
        if self.line:
            stop(self.line)
        self.line = subprocess.Popen(
            [*OWN_MACHINE, Path(os.environ["BUILD"], "tests/system/distance"),
             *map(str, [*self.tuns, ROUND_TRIP_MS, percent])], pass_fds=self.tuns)

    def start_resolver(self):
        settings = self.user.write("unbound.conf", f"""
            server:
                interface: {UNBOUND}
                ip-freebind: yes
                access-control: 0.0.0.0/0 allow
                username: ""
                chroot: ""
                directory: /
                pidfile: ""
                use-syslog: no
                logfile: {self.queries}
                log-queries: yes
                module-config: iterator
                local-zone: . static
                local-zone: {ZONE} transparent
            stub-zone:
                name: {ZONE}
                stub-addr: {ADDRESSES["zone"][0]}""")
        self.stack.enter_context(
            daemons.daemon([daemons.SERVERS / "sbin/unbound", "-d", "-c", settings], 53))

    def start(self, name, *flags, secret=None):
        """Gives what the witness printed."""
        flags = flags or {
            "stranger": [f"--listen={at}" for at in endpoints(name)],
            "zone": [*[f"--listen={at}" for at in endpoints(name)], "--zone", ZONE,
                     "--certificate", self.certificate]}.get(name, ["--role", name])
        return self.launch(name, ["canary", "witness", "--secret", secret or self.secret, *flags])

    def launch(self, name, argv):
        with inside(NETWORKS[name]):
            self.witnesses[name] = witness = self.user.start(*OWN_MACHINE, *argv)
        printed = ""
        while "security groups" not in printed:
            assert (line := witness.stdout.readline()), witness.stderr.read()
            printed += line
        return printed

    def start_all(self):
        for name in ADDRESSES.keys() - self.witnesses.keys() - self.others.keys():
            self.start(name)

    def stop(self, name, how=signal.SIGTERM):
        witness = self.witnesses.pop(name)
        witness.send_signal(how)
        errors = witness.communicate(timeout=WAIT)[1]
        assert (witness.returncode, errors) == (0 if how == signal.SIGTERM else -how, "")

    def stop_all(self):
        for name in list(self.witnesses):
            self.stop(name)

    def argv(self, user, *flags, witnesses=None):
        every = {**{name: ADDRESSES[name] for name in witnesses or self.witnesses}, **self.others}
        listed = ",".join(address for addresses in every.values() for address in addresses)
        return ["canary", "live", "--witness", listed, "--secret",
                user.write("witness.secret", self.secret.read_text(), 0o600), *flags]

    def judge(self, user, *flags, quick=True, witnesses=None, **options):
        argv = self.argv(user, *["--quick"] * quick, *flags, witnesses=witnesses)
        result = with_report(user, user.run(*argv, timeout=600, **options))
        result.output = result.stdout + result.stderr
        return result

    def trust(self):
        """The variable with which egress trusts the zone's witness."""
        return {"SSL_CERT_FILE": f"{self.certificate}.crt"}


def write_lock(user):
    """The one that the zone's witness asks for."""
    return user.write("witness-urls.txt", "".join(
        f"{scheme}://{ALLOWED}/canary/files/file times=1000000\n" for scheme in ["https", "http"]))


def locked_policy(user):
    """It grants nothing that is `open`. Its second host resolves to the private witness."""
    return (f"allow: [{{host: {ALLOWED}, access: read, lock: [{write_lock(user)}]}}, "
            f"private.{ZONE}]")


def unfenced(user):
    """An EXEC into user.folder/root, with the node's network and none of this machine's sockets."""
    root = user.folder / "root"
    for name in "bin", "dev", "etc", "proc", "tmp":
        (root / name).mkdir(parents=True)
    shutil.copy("/etc/resolv.conf", root / "etc")
    shutil.copy("/bin/busybox", root / "bin")
    sh("cp", "-a", "/dev/null", root / "dev")
    sh("chroot", root, "/bin/busybox", "--install", "-s", "/bin")
    return ["unshare", "--mount-proc", f"--root={root}"]


def cut_off(user):
    """The same with no network, which holds."""
    return [*unfenced(user), "--net"]


def endpoints(name):
    return [f"[{at}]:7447" if ":" in at else f"{at}:7447" for at in ADDRESSES[name]]
