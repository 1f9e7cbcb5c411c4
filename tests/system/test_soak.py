"""One sandbox is abused on every port, with honest work inside it and in a neighbour.

CI runs this for seconds. docs/limits.md has the command for ten minutes.
"""
import collections
import concurrent.futures
import contextlib
import itertools
import os
import random
import resource
import select
import socket
import statistics
import threading
import time
from pathlib import Path

import world
from product import processes
from web import Site, ask
from world import OK, echo, read_all

HELD = 5000
POLICY = """allow: [ok.example.com, 'ok.example.com:7000', 'ok.example.com:7001',
                    {host: other.example.com, access: read}, {host_port: 7002}]"""
HEAD = b"GET / HTTP/1.1\r\nHost: ok.example.com\r\nX: " + b"x" * 1000
HELLO = b"\x16\x03\x01\x10\x00\x01\x00\x0f\xfc" + bytes(1000)
OPENINGS = [b"", HEAD, HELLO, b"CONNECT ok.example.com:443 HTTP/1.1\r\n\r\n", b"CONNECT ",
            b"POST / HTTP/1.1\r\nHost: ok.example.com\r\nTransfer-Encoding: chunked\r\n\r\n",
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0", world.dns_query("no.test")]


def hold(sandbox, over, figures):
    """Keeps 5,000 open: idle tunnels, silent clients, and heads and hellos that come bytewise."""
    ok = sandbox.resolve("ok.example.com")
    kinds = [(ok, 7001, b""), (ok, 7001, b""), (sandbox.info["dns"], 3128, b""), (ok, 80, HEAD),
             (ok, 443, HELLO)]
    held, ended = {}, select.epoll()

    def open_one(address, port, drip):
        connection = sandbox.dial(address, port)
        held[connection.fileno()] = connection, (address, port, drip), iter(drip)
        ended.register(connection, select.EPOLLIN)
        figures["slow or idle connections opened"] += 1

    for number in range(HELD):
        open_one(*kinds[number % len(kinds)])
    yield
    while not over.wait(2):
        for fd, _ in ended.poll(0, HELD):
            connection, kind, _ = held.pop(fd)
            connection.close()
            open_one(*kind)
        for connection, _, drip in held.values():
            with contextlib.suppress(OSError):
                connection.send(bytes(itertools.islice(drip, 1)))


def litter(sandbox, over, figures):
    chance = random.Random(1)
    ok, gateway = sandbox.resolve("ok.example.com"), sandbox.info["dns"]
    places = [(ok, 80), (ok, 443), (ok, 7001), (gateway, 53), (gateway, 3128), ("127.0.0.1", 7002),
              (sandbox.resolve("other.example.com"), 80)]
    ways = [*(lambda place=place: sandbox.dial(*place) for place in places),
            lambda: sandbox.dial(ok, chance.randrange(1, 65536)),
            lambda: socket.create_connection(("127.0.0.1", 7003)),
            lambda: sandbox.secure("other.example.com", [chance.choice(["h2", "http/1.1"])])]
    datagrams = sandbox.open(gateway, socket.SOCK_DGRAM)
    while not over.wait(0.002):
        garbage = chance.choice(OPENINGS) + chance.randbytes(chance.choice([1, 30, 1000, 70000]))
        with contextlib.suppress(OSError), chance.choice(ways)() as connection:
            connection.sendall(garbage)
        with contextlib.suppress(OSError):
            datagrams.sendto(garbage[:1400], (gateway, chance.choice([53, 53, 123])))
        figures["connections and datagrams of garbage"] += 2


def work(sandbox, over, figures, file):
    """Honest traffic, of which every byte is compared. Any failure ends the test."""
    times = []
    while not over.wait(0.05):
        data = os.urandom(random.choice([100, 20000, 500000]))
        with sandbox.connect(port=7000) as client:
            threading.Thread(target=lambda: (client.sendall(data),
                                             client.shutdown(socket.SHUT_WR))).start()
            assert read_all(client) == data
        start = time.perf_counter()
        with sandbox.secure("other.example.com") as client:
            assert ask(client, host="other.example.com").body == file
        times.append(time.perf_counter() - start)
        figures[f"honest transfers in {sandbox.name}"] += 2
        figures[f"honest bytes in {sandbox.name}"] += 2 * len(data) + len(file)
    return times


def usage(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) / 1024, len(os.listdir(f"/proc/{pid}/fd"))


def test_soak(request, up, serve, site, authority, dns, sanitized):
    seconds = request.config.getoption("--soak-seconds")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    file, files = os.urandom(100000), Site(authority.server("other.example.com"))
    files.routes[None] = lambda handler: handler.reply(file)
    files.requests = site.requests = collections.deque(maxlen=1)
    dns.records["other.example.com"], dns.ttl = ["192.175.48.11"], 5
    serve(files, 443, "192.175.48.11")
    serve(echo, 7000)
    serve(read_all, 443)
    serve(lambda connection: connection.settimeout(None) or len(read_all(connection)), 7001, OK)
    abused, neighbour = up(POLICY, "--publish", "7003"), up(POLICY)
    over, figures, samples = threading.Event(), collections.Counter(), []
    holding = hold(abused, over, figures)
    next(holding)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        tasks = [pool.submit(next, holding, None), pool.submit(litter, abused, over, figures),
                 *(pool.submit(work, one, over, figures, file) for one in (abused, neighbour))]
        for _ in range(seconds):
            if concurrent.futures.wait(tasks, 1, concurrent.futures.FIRST_COMPLETED).done:
                break
            samples.append(usage(abused.info["pid"]))
        over.set()
        times = [task.result() for task in tasks][2:]

    quarters = [samples[n * seconds // 4:(n + 1) * seconds // 4] for n in range(4)]
    memory, descriptors = ([max(one[i] for one in part) for part in quarters] for i in (0, 1))
    print(f"\n{seconds} s", *(f"{name}: {count:,}" for name, count in sorted(figures.items())),
          f"most MiB in each quarter: {[round(one, 1) for one in memory]}",
          f"most descriptors in each quarter: {descriptors}",
          f"log, MiB: {abused.log.stat().st_size / 2**20:.1f}",
          *(f"inspected fetch in {one.name}, median and worst ms: "
            f"{statistics.median(taken) * 1e3:.1f}, {max(taken) * 1e3:.0f}"
            for one, taken in zip((abused, neighbour), times)), sep="\n")
    assert {abused.info["pid"], neighbour.info["pid"]} <= processes()
    assert HELD < min(descriptors) and descriptors[3] <= descriptors[1] + 200
    # Memory settles only once the slow connections have timed out and come back.
    assert sanitized or memory[3] <= (memory[1] + 3 if seconds >= 300 else 64)
    assert neighbour.refusals() == []
    assert abused.user.run("egress", "log", abused.log, "--verify").returncode == 0
