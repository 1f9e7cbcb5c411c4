"""The test bed. Every contender has a client namespace behind one veth, and the same origin.

    client === veth === host: the contender === veth === internet: the origin
"""
import contextlib
import json
import os
import socket
import string
import subprocess
from pathlib import Path

import world
from product import REPOSITORY
from web import Authority
from world import INTERNET, OK, inside, sh, wait_for

BUILD, PEERS, SERVERS = (REPOSITORY / "build" / name for name in ["release", "proxies", "servers"])
WORK = Path("/run/bench")
NAMES = [f"h{number}.example.com" for number in range(100)]
TUNNEL, INSPECTED = 443, 8443
LARGE = 250 * 10**6


def tool(name):
    return BUILD / f"tests/bench/bench-{name}"


def tune(network):
    with inside(network):
        Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")
        Path("/proc/sys/net/ipv4/tcp_congestion_control").write_text("reno")


class Bed:
    def __init__(self, stack):
        assert world.is_sealed(), "run this with tests/bench/run"
        self.stack = stack
        for path in "/run", "/dev/shm":
            sh("mount", "-t", "tmpfs", "tmpfs", path)
        (WORK / "squid").mkdir(parents=True)
        (WORK / "squid").chmod(0o777)
        world.wire()
        tune("/proc/self/ns/net")
        tune(INTERNET)
        self.resolver = world.Resolver()
        self.resolver.records, self.resolver.ttl = {name: [OK] for name in NAMES}, 3600
        (WORK / "resolv.conf").write_text(f"nameserver {world.RESOLVER}\n")
        sh("mount", "--bind", WORK / "resolv.conf", "/etc/resolv.conf")
        (WORK / "names").write_text("\n".join(NAMES) + "\n")
        (WORK / "names.map").write_text("".join(f"{name} origin;\n" for name in NAMES))
        with open(WORK / "large", "wb") as file:
            file.truncate(LARGE)
        authority = Authority(WORK)
        self.values = {
            "work": WORK, "origin": OK, "peers": PEERS, "servers": SERVERS,
            "authority": authority.certificate, "certificate": authority.issue("*.example.com"),
            "temporary": "".join(f"{kind}_temp_path {WORK};" for kind in
                                 ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])}
        # The system's roots too, since every `up` copies them.
        roots = WORK / "roots.pem"
        roots.write_text(Path("/etc/ssl/certs/ca-certificates.crt").read_text()
                         + authority.certificate.read_text())
        os.environ.update(
            PATH=f"{BUILD}/bin:{PEERS}/usr/bin:{PEERS}/usr/sbin:{SERVERS}/usr/sbin:"
                 "/usr/sbin:/usr/bin", SSL_CERT_FILE=str(roots), HOME=str(WORK))
        (self.libraries,) = PEERS.glob("usr/lib/*-linux-gnu")
        self.links = 0
        with inside(INTERNET):
            self.daemon(tool("origin"), OK, TUNNEL)
            self.daemon("nginx", "-e", "stderr", "-c", self.configure("origin.conf"))

    def configure(self, name, **more):
        template = string.Template((Path(__file__).parent / "peers" / name).read_text())
        (WORK / name).write_text(template.substitute(self.values, **more))
        return WORK / name

    def peer_environment(self):
        return {**os.environ, "LD_LIBRARY_PATH": str(self.libraries)}

    def daemon(self, *argv):
        log = self.stack.enter_context(open(WORK / f"{Path(argv[0]).name}.out", "a"))
        # A session is a group to the scheduler, and egress's proxy has one of its own.
        process = subprocess.Popen(list(map(str, argv)), stdout=log, env=self.peer_environment(),
                                   start_new_session=True)
        self.stack.callback(process.kill)
        return process.pid

    def link(self, name):
        """A client's namespace, and the host's address on its link."""
        self.links += 1
        near, far = f"10.77.{self.links}.1", f"10.77.{self.links}.2"
        sh("sh", "-ec", f"""ip netns add {name}
            ip link add {name} type veth peer name eth0 netns {name}
            ip address add {near}/24 dev {name}; ip link set {name} up
            ip -n {name} address add {far}/24 dev eth0; ip -n {name} link set eth0 up
            ip -n {name} route add default via {near}""")
        tune(f"/run/netns/{name}")
        return f"/run/netns/{name}", near


class Contender:
    """`addresses` maps each name to the address that its clients dial."""
    inspects = ()

    def cpu(self):
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9

    def turn(self):
        return contextlib.nullcontext()


class Direct(Contender):
    name, pid = "direct", None

    def __init__(self, bed):
        self.network, self.addresses = "/proc/1/ns/net", dict.fromkeys(NAMES, OK)


class Peer(Contender):
    def __init__(self, bed):
        self.network, self.address = bed.link(self.name)
        self.addresses = dict.fromkeys(NAMES, self.address)
        self.pid = bed.daemon(*self.command(bed))
        wait_for(lambda: f"{self.address}:{TUNNEL} " in sh("ss", "-ltn"), self.name)


class Relay(Peer):
    name = "relay"

    def command(self, bed):
        return [tool("relay"), self.address, TUNNEL, OK, TUNNEL]


class Haproxy(Peer):
    name, inspects = "HAProxy", ("http/1.1", "h2")

    def command(self, bed):
        return ["haproxy", "-db", "-f", bed.configure("haproxy.cfg", address=self.address)]


class Nginx(Peer):
    name, inspects = "nginx", ("http/1.1", "h2")

    def command(self, bed):
        return ["nginx", "-e", "stderr", "-c", bed.configure("nginx.conf", address=self.address)]


class Squid(Peer):
    name, inspects = "Squid", ("http/1.1",)

    def command(self, bed):
        return ["squid", "-N", "-f", bed.configure("squid.conf", address=self.address)]

    def __init__(self, bed):
        super().__init__(bed)
        self.addresses = dict.fromkeys(NAMES, OK)

    @contextlib.contextmanager
    def turn(self):
        """Squid intercepts by NAT. The others are spared the tracking of connections."""
        sh("nft", "-f", "-", input=f"""table ip squid {{ chain in {{
            type nat hook prerouting priority -100
            iifname {self.name} ip protocol tcp redirect; }}; }}""")
        yield
        sh("nft", "delete", "table", "ip", "squid")


class Egress(Contender):
    name, inspects = "egress", ("http/1.1", "h2")

    def __init__(self, bed):
        (WORK / "policy.json").write_text(json.dumps({"allow": [
            {"host": name, "access": access, "ports": [port]} for name in NAMES
            for access, port in [("tunnel", TUNNEL), ("read", INSPECTED)]]}))
        # A change in the log's folder looks like a rotation, for which the proxy keeps its lines.
        (WORK / "egress").mkdir()
        info = json.loads(sh("egress", "up", "bench", "-p", WORK / "policy.json",
                             "--log", WORK / "egress/audit.jsonl"))
        self.network, self.pid = info["netns"], info["pid"]
        tune(self.network)
        with inside(self.network):
            self.addresses = {name: resolve(info["dns"], name) for name in NAMES}


def resolve(server, name):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(world.WAIT)
        client.sendto(world.dns_query(name), (server, 53))
        return socket.inet_ntoa(client.recv(512)[-4:])
