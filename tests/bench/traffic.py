"""Work that passes through a proxy. Each function gives one round's figures for one contender."""
import re
import subprocess
from pathlib import Path

from bed import INSPECTED, LARGE, NAMES, TUNNEL, tool
from world import INTERNET, inside, sh

CONNECTIONS, PINGS, REQUESTS, HELD = 4000, 5000, 20000, 5000
BULK, DOWNLOAD = 2 * 10**9, 250 * 10**6


def start_load(contender, mode, count):
    hosts = [f"{name}={address}" for name, address in contender.addresses.items()]
    with inside(contender.network):
        return subprocess.Popen([tool("load"), mode, str(count), str(TUNNEL), *hosts], text=True,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def load(contender, mode, count):
    """The seconds that it took, and the contender's seconds of processor."""
    before = contender.pid and contender.cpu()
    seconds = float(start_load(contender, mode, count).communicate(timeout=600)[0])
    return seconds, contender.pid and contender.cpu() - before


def connections(bed, contender):
    if not contender.pid:
        return {}
    cpu = load(contender, "connect", CONNECTIONS)[1]
    return {"CPU for a new SNI-checked connection, µs": cpu / CONNECTIONS * 1e6}


def bulk(bed, contender):
    seconds, cpu = load(contender, "bulk", BULK)
    return {"CPU for a GB through a tunnel, ms": cpu and cpu / BULK * 1e12,
            "Throughput of a tunnel, GB/s": BULK / seconds / 1e9}


def download(bed, contender):
    """The server is slower than any proxy, as one across a real network is."""
    if not contender.pid:
        return {}
    queue = ["dev", "eth0", "root"]
    with inside(INTERNET):
        sh("tc", "qdisc", "add", *queue, "tbf", "rate", "2gbit", "burst", "128k", "limit", "16m")
        cpu = load(contender, "bulk", DOWNLOAD)[1]
        sh("tc", "qdisc", "delete", *queue)
    return {"CPU for a GB that comes at 2 Gbit/s, ms": cpu / DOWNLOAD * 1e12}


def latency(bed, contender):
    return {"Round trip, µs": load(contender, "ping", PINGS)[0] * 1e6}


def inspect(bed, contender, path, count, clients):
    """Gives each protocol's title, with the contender's seconds of processor for a request."""
    for protocol in contender.inspects:
        before = contender.cpu()
        with inside(contender.network):
            printed = sh("h2load", "--npn-list", protocol, "-n", str(count), "-c", str(clients),
                         "--connect-to", f"{contender.addresses[NAMES[0]]}:{INSPECTED}",
                         f"https://{NAMES[0]}:{INSPECTED}{path}", env=bed.peer_environment())
        assert f" {count} 2xx" in printed, f"{contender.name}: {printed}"
        assert ("protocol: h2" in printed) == (protocol == "h2")
        yield {"h2": "HTTP/2", "http/1.1": "HTTP/1.1"}[protocol], (contender.cpu() - before) / count


def requests(bed, contender):
    return {f"CPU for an inspected {title} request, µs": seconds * 1e6
            for title, seconds in inspect(bed, contender, "/file", REQUESTS, 8)}


def bodies(bed, contender):
    return {f"CPU for an inspected GB by {title}, ms": seconds / LARGE * 1e12
            for title, seconds in inspect(bed, contender, "/large", 2, 1)}


def kibibytes(pid, field):
    figures = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(rf"^{field}: +(\d+)", figures, re.M)[1])


def count_pipes(pid):
    listing = subprocess.run(["ls", "-l", f"/proc/{pid}/fd"], capture_output=True, timeout=60)
    return listing.stdout.count(b"pipe:") // 2


def idle(bed, contender):
    """Once only, and first: a process seldom gives memory back."""
    if not contender.pid:
        return {}
    load(contender, "hold", len(NAMES))
    memory, pipes = kibibytes(contender.pid, "Anonymous"), count_pipes(contender.pid)
    with start_load(contender, "hold", HELD) as client:
        float(client.stdout.readline())
        return {"Memory for an idle tunnel after use, KiB":
                (kibibytes(contender.pid, "Anonymous") - memory) / HELD,
                f"Pipes added by {HELD:,} idle tunnels": count_pipes(contender.pid) - pipes}
