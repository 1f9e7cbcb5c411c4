"""The network that the system tests run in. It has no uplink.

    sandboxes ... host (this process) ======== internet: every other address
                  192.175.48.242               192.175.48.10   ok.example.com
                                               192.175.48.53   the resolver
                                               192.175.48.66   no.test, the stranger
"""
import contextlib
import ctypes
import json
import os
import socket
import struct
import subprocess
import threading
import time

OK, OK6 = "192.175.48.10", "2620:4f:8000::10"
STRANGER, STRANGER6 = "192.175.48.66", "2620:4f:8000::66"
RESOLVER, HOST = "192.175.48.53", "192.175.48.242"
INTERNET = "/run/netns/internet"
WAIT = 20

libc = ctypes.CDLL(None, use_errno=True)


def sh(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, timeout=300,
                          **options).stdout


def wait_for(condition, what):
    deadline = time.monotonic() + WAIT
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.001)
    return result


def is_sealed():
    links = json.loads(sh("ip", "-json", "link"))
    return (os.getpid() < 100 and not any("UP" in link["flags"] for link in links)
            and sh("ip", "route") == "")


@contextlib.contextmanager
def inside(path):
    """Sockets and processes that this thread makes meanwhile belong to that network."""
    with open("/proc/thread-self/ns/net") as home, open(path) as away:
        assert libc.setns(away.fileno(), 0) == 0
        try:
            yield
        finally:
            assert libc.setns(home.fileno(), 0) == 0


def wire():
    sh("ip", "netns", "add", "internet")
    sh("ip", "-batch", "-", input=f"""
        link set lo up
        link add eth0 type veth peer name eth0 netns internet
        address add {HOST}/30 dev eth0
        address add 2620:4f:8000:f::2/64 dev eth0 nodad
        link set eth0 up
        route add default via 192.175.48.241
        route add ::/0 via 2620:4f:8000:f::1""".replace("  ", ""))
    sh("ip", "-n", "internet", "-batch", "-", input="""
        link set lo up
        address add 192.175.48.241/30 dev eth0
        address add 2620:4f:8000:f::1/64 dev eth0 nodad
        link set eth0 up
        route add local 0.0.0.0/0 dev lo table main
        route add local ::/0 dev lo table main""".replace("  ", ""))
    sh("ip", "netns", "exec", "internet", "sh", "-c",
       "echo 1 >/proc/sys/net/ipv6/ip_nonlocal_bind")
    wait_for(lambda: "tentative" not in sh("ip", "address") + sh("ip", "-n", "internet", "address"),
             "IPv6")


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def dns_name(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def dns_query(name, kind=1):
    return b"\x12\x34\x01\x00\x00\x01" + bytes(6) + dns_name(name) + struct.pack("!HH", kind, 1)


class Resolver:
    """`records` maps a name to addresses, or to a function that gives them, or None for silence.
    It maps a name and another type to the data of each record.
    """

    def __init__(self):
        with inside(INTERNET):
            self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((RESOLVER, 53))
        self.reset()
        threading.Thread(target=self.serve, daemon=True).start()

    def reset(self):
        self.records = {"ok.example.com": [OK], "no.test": [STRANGER]}
        self.ttl = 0
        self.asked = []

    def serve(self):
        while True:
            query, peer = self.socket.recvfrom(2048)
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1:at + 1 + query[at]].decode())
                at += 1 + query[at]
            name, kind = ".".join(labels), query[at + 2]
            self.asked.append(name)
            addresses = self.records.get(name, [])
            if callable(addresses):
                addresses = addresses() if kind == 1 else []
            if addresses is None:
                continue
            family = socket.AF_INET if kind == 1 else socket.AF_INET6
            packed = [socket.inet_pton(family, a) for a in addresses if family_of(a) == family]
            packed = packed if kind in (1, 28) else self.records.get((name, kind), [])
            flags = 0x8180 if name in self.records or packed else 0x8183
            self.socket.sendto(
                query[:2] + struct.pack("!5H", flags, 1, len(packed), 0, 0) + query[12:at + 5]
                + b"".join(struct.pack("!HHHIH", 0xc00c, kind, 1, self.ttl, len(p)) + p
                           for p in packed), peer)


class Capture:
    """The packets that reach the internet."""

    def __init__(self):
        with inside(INTERNET):
            self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(3))
        self.socket.setsockopt(socket.SOL_SOCKET, 33, 1 << 24)  # SO_RCVBUFFORCE
        self.socket.settimeout(WAIT)
        self.packets = []

    def settle(self):
        """Reads up to a marker from the host, which shows that the capture works."""
        marker = os.urandom(16)
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            sender.sendto(marker, ("192.175.48.241", 9))
        while marker not in (packet := self.socket.recv(1 << 16)):
            self.packets.append(packet)
        return self.packets

    def saw(self, text):
        return any(text.encode() in packet for packet in self.settle())

    def reached(self, address):
        packed = socket.inet_pton(family_of(address), address)
        at = 16 if len(packed) == 4 else 24
        return any(packet[at:at + len(packed)] == packed for packet in self.settle())


class Server:
    """Runs `handler(connection)` in a thread for each connection, and keeps what it returns."""

    def __init__(self, handler, address, port, network=INTERNET):
        with inside(network):
            self.socket = socket.create_server((address, port), family=family_of(address),
                                               backlog=512)
        self.handler = handler
        self.accepted = 0
        self.results = []
        self.thread = threading.Thread(target=self.accept, daemon=True)
        self.thread.start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.socket.accept()
                self.accepted += 1
                threading.Thread(target=self.attend, args=[connection], daemon=True).start()

    def attend(self, connection):
        connection.settimeout(3 * WAIT)
        with connection:
            try:
                self.results.append(self.handler(connection))
            except OSError as error:
                self.results.append(error)

    def result(self):
        return wait_for(lambda: self.results, "the server to finish").pop(0)

    def close(self):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.thread.join(WAIT)
        self.socket.close()


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def read_until(connection, end=b"\r\n\r\n"):
    data = b""
    while not data.endswith(end) and (byte := connection.recv(1)):
        data += byte
    return data


def echo(connection):
    for data in iter(lambda: connection.recv(1 << 16), b""):
        connection.sendall(data)
