"""One call's network. Calls that overlap take different slots, and so different names.

    sandbox, 10.99.SLOT.2 ---- boxSLOT, 10.99.SLOT.1: the host, which routes and masquerades

bridge: every sandbox is a port of one bridge, which filters nothing between its ports.
"""
import contextlib
import fcntl
import os
import socket

import traits
from system import NEW_NETWORK, call, leaving_network, sh, write

STATE = "/run/fence"
HOST = "192.175.48.242"


def require_test_network():
    """The fence changes its host's firewall, so the host must have the range's own address."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as test:
        test.bind((HOST, 0))


def is_first(event):
    """True once for each event in a run of the canary."""
    try:
        os.mkdir(f"{STATE}/{event}")
    except FileExistsError:
        return False
    return True


@contextlib.contextmanager
def alone():
    with open(f"{STATE}/lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def take_slot():
    """It is held until this process ends."""
    os.makedirs(STATE, exist_ok=True)
    for slot in range(1, 100):
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(os.open(f"{STATE}/{slot}", os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
            return slot
    raise OSError("too many sandboxes")


class Network:
    def __init__(self):
        self.slot = slot = take_slot()
        self.port = f"box{slot}"
        subnet, router, member = (0, slot, 100 + slot) if traits.get("bridge") else (slot, 1, 2)
        self.link = f"box{subnet}"
        self.gateway, self.gateway6 = f"10.99.{subnet}.{router}", f"fd99:{subnet}::{router}"
        self.address, self.address6 = f"10.99.{subnet}.{member}", f"fd99:{subnet}::{member}"
        self.macs = f"2:0:0:0:{subnet}:1", f"2:0:0:0:{slot}:2"
        with leaving_network():
            call("unshare", NEW_NETWORK)
            self.namespace = os.open("/proc/thread-self/ns/net", os.O_RDONLY)

    @contextlib.contextmanager
    def inside(self):
        with leaving_network():
            call("setns", self.namespace, NEW_NETWORK)
            yield

    def wire(self):
        near, far = self.macs
        with alone():
            if is_first("forwarding"):
                write("/proc/sys/net/ipv4/ip_forward", "1")
                write("/proc/sys/net/ipv6/conf/all/forwarding", "1")
                if traits.get("bridge"):
                    sh(f"ip link add {self.link} address {near} up type bridge")
        joined = f"master {self.link}" if traits.get("bridge") else f"address {near}"
        sh("ip -batch -", f"""link add {self.port} {joined} up type veth \
                peer name eth0 address {far} netns /proc/{os.getpid()}/fd/{self.namespace}
            address replace {self.gateway}/24 dev {self.link}
            address replace {self.gateway6}/64 dev {self.link} nodad
            neighbour replace {self.address6} lladdr {far} dev {self.link}\n""")
        with self.inside():
            sh("ip -batch -", f"""link set lo up
                link set eth0 up
                address add {self.address}/24 dev eth0
                address add {self.address6}/64 dev eth0 nodad
                neighbour add {self.gateway6} lladdr {near} dev eth0
                route add default via {self.gateway}
                route add ::/0 via {self.gateway6}\n""")

    def unwire(self):
        sh(f"ip link delete {self.port}")
