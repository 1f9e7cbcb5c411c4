"""Real jobs against a distant server, each through a proxy that has just started.

    client === veth === host: the contender === tun ... bench-line ... tun === far: nginx
"""
import contextlib
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import jobs
from bed import WORK, resolve, tool, tune
from daemons import git_backend
from deployment import open_tun
from web import Site
from world import Server, inside, sh, wait_for

FAR, NEAR = "192.175.48.200", "10.78.0.1"
ROUND_TRIPS_MS = [0, 20, 80]
PEERS = {"HAProxy": ["haproxy", "-db", "-f", "far-haproxy.cfg"],
         "nginx": ["nginx", "-e", "stderr", "-c", "far-nginx.conf"]}
POLICY = {"allow": [
    {"host": jobs.NAME, "access": "read", "protocol": ["git-fetch", "oci-pull"]},
    {"host": jobs.NAME, "access": "write", "methods": ["PUT"], "paths": ["/upload"]}]}
TRUST = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT"]


@contextlib.contextmanager
def running(argv, **options):
    with subprocess.Popen(argv, **options) as process:
        try:
            yield
        finally:
            process.kill()


class Distance:
    def __init__(self, bed):
        self.bed, self.www = bed, WORK / "www"
        self.www.mkdir()
        bed.values["far"] = FAR
        bed.resolver.records[jobs.NAME] = [FAR]
        sh("ip", "netns", "add", "far")
        sh("ip", "netns", "attach", "near", str(os.getpid()))
        self.ends = [open_tun(name, "line") for name in ("near", "far")]
        for name, own, other in ("near", NEAR, FAR), ("far", FAR, NEAR):
            sh("ip", "-n", name, "-batch", "-", input=f"""link set lo up
                link set line up mtu 9000 txqueuelen 10000
                address add {own} peer {other} dev line""".replace("  ", ""))
            tune(f"/run/netns/{name}")
            with inside(f"/run/netns/{name}"):
                Path("/proc/sys/net/ipv4/tcp_no_metrics_save").write_text("1")
        site = Site()
        site.routes.update({None: git_backend(str(self.www)), "/app/events": jobs.send_events})
        Server(site, FAR, 8000, "/run/netns/far")
        with inside("/run/netns/far"):
            bed.daemon("nginx", "-e", "stderr", "-c", bed.configure("far-origin.conf"))
        self.client = bed.link("client")
        (WORK / "far.json").write_text(json.dumps(POLICY))

    @contextlib.contextmanager
    def line(self, round_trip_ms):
        argv = [tool("line"), str(round_trip_ms * 500)]
        with running(argv, stdin=self.ends[0], stdout=self.ends[1]), \
                running(argv, stdin=self.ends[1], stdout=self.ends[0]):
            yield

    @contextlib.contextmanager
    def contender(self, name):
        """Gives the client's namespace, the address that it dials, and the CA that it trusts."""
        authority = self.bed.values["authority"]
        if name == "direct":
            yield "/run/netns/near", FAR, authority
        elif name == "egress":
            info = json.loads(sh("egress", "up", "far", "-p", WORK / "far.json",
                                 "--log", WORK / "audit.jsonl"))
            tune(info["netns"])
            with inside(info["netns"]):
                address = resolve(info["dns"], jobs.NAME)
            yield info["netns"], address, info["ca"]
            sh("egress", "down", "far")
        else:
            *argv, settings = PEERS[name]
            with running([*argv, self.bed.configure(settings, address=self.client[1])],
                         env=self.bed.peer_environment(), stdout=subprocess.DEVNULL,
                         start_new_session=True):
                wait_for(lambda: f"{self.client[1]}:443 " in sh("ss", "-ltn"), name)
                yield *self.client, authority

    def seconds(self, name, script):
        with self.contender(name) as (network, address, authority), \
                tempfile.TemporaryDirectory(dir=WORK) as home, inside(network):
            (WORK / "hosts").write_text(f"{address} {jobs.NAME}\n127.0.0.1 {os.uname()[1]}\n")
            began = time.monotonic()
            printed = sh("unshare", "--mount", "sh", "-ec",
                         f"mount --bind {WORK}/hosts /etc/hosts; {script}", cwd=home,
                         env={"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": home,
                              "PIP_ROOT_USER_ACTION": "ignore",
                              **dict.fromkeys(TRUST, str(authority))})
            spent = time.monotonic() - began
        return float(printed.split()[1]) if printed.startswith("seconds") else spent

    def measure(self, chosen, names, rounds):
        """Gives each job's title and round trip, with each contender's samples in ms."""
        for job in chosen:
            script = job(self.www)
            for round_trip_ms in ROUND_TRIPS_MS:
                samples = {name: [] for name in names}
                with self.line(round_trip_ms):
                    if round_trip_ms == 0:
                        self.seconds("direct", script)  # reads the client's own files
                    for number in range(rounds):
                        turn = number % len(names)
                        for name in names[turn:] + names[:turn]:
                            samples[name].append(1000 * self.seconds(name, script))
                yield job.__doc__, round_trip_ms, samples
