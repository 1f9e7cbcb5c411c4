"""The limits of docs/limits.md: each lets honest work through, and refuses past its edge."""
import collections
import contextlib
import json
import re
import resource
import socket
import ssl
import threading

import pytest

from product import REPOSITORY, echoes
from shim import pass_time
from web import Http2, ask, read_response
from world import OK, WAIT, dns_query, echo, read_all, wait_for

READ = "allow: [{host: ok.example.com, access: read}]"


def counted(sandbox):
    """The refusals that have no line of their own."""
    return sum((collections.Counter(record.get("counts")) for record in sandbox.records()),
               collections.Counter())


def flood(sandbox, names):
    """Asks for each name, and gives the codes of the answers."""
    codes, names = [], list(names)
    with sandbox.open(sandbox.info["dns"], socket.SOCK_DGRAM) as client:
        client.connect((sandbox.info["dns"], 53))
        for first in range(0, len(names), 50):
            batch = [client.send(dns_query(name)) for name in names[first:first + 50]]
            codes += [client.recv(512)[3] & 15 for _ in batch]
    return codes


def hello_for(name):
    written = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), written, False, name).do_handshake()
    return written.read()


def test_the_page_has_every_limit():
    page = (REPOSITORY / "docs/limits.md").read_text()
    header = (REPOSITORY / "netpolicy/limits.h").read_text()
    limits = re.findall(r"(LIMIT_\w+) = (\d+)", header)
    assert len(limits) == header.count(" = ")
    assert [name for name, value in limits if f"{int(value):,} " not in page] == []


def test_connections_up_to_the_limit_work_and_the_next_is_refused(up, serve):
    serve(echo, 7000)
    sandbox = up("allow: ['ok.example.com:7000']", "--publish", "7001", preexec_fn=lambda:
                 resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))

    def one_more_works():
        with contextlib.suppress(ConnectionResetError):
            return echoes(sandbox.connect(port=7000))

    held = [sandbox.connect(port=7000) for _ in range(480)]
    assert all(map(echoes, held))
    assert not one_more_works()
    with pytest.raises(ConnectionResetError):
        socket.create_connection(("127.0.0.1", 7001), WAIT).recv(1)
    assert sandbox.refusals() == ["connection-limit"] * 2
    held.pop().close()
    wait_for(one_more_works, "room for one more")
    assert all(map(echoes, held))


def test_requests_in_flight(up, serve):
    """The server never finishes its handshake, so every request waits for the one connection."""
    serve(read_all, 443)
    sandbox = up(READ)
    clients = [Http2(sandbox.secure(protocols=["h2"])) for _ in range(101)]
    for client in clients[:100]:
        for _ in range(100):
            client.start()
        client.socket.sendall(client.h2.data_to_send())
    wait_for(lambda: sandbox.log.read_text().count('"request"') == 10000, "all to be taken")
    assert sandbox.refusals() == []
    refusal = clients[100].ask()
    assert (refusal.status, refusal.headers["egress-reason"]) == (503, "request-limit")


def test_the_rate_of_queries(up, user, shim, site):
    knobs = shim(user)
    sandbox = up()
    assert set(flood(sandbox, ["ok.example.com"] * 20000)) == {0}
    knobs.steady_seconds -= 60  # takes back what a slow machine has regained meanwhile
    assert flood(sandbox, ["ok.example.com"] * 50)[-1] == 2
    assert "dns-rate-limit" in sandbox.refusals()
    knobs.steady_seconds += 120
    assert ask(sandbox.connect()).status == 200


def test_names_under_a_wildcard_by_every_way_in(up, site, dns):
    dns.records.update({name: [OK] for name in ["n0.example.com", "late.example.com"]})
    sandbox = up("allow: [{host: '*.example.com', access: read}, {host: '*.example.org'}]")
    assert set(flood(sandbox, (f"n{n}.example.com" for n in range(10000)))) == {0}
    assert flood(sandbox, ["late.example.com", "n0.example.com"]) == [2, 0]
    assert sandbox.tunnel("late.example.org:443")[1] == 403
    with pytest.raises(OSError):
        sandbox.secure("late.example.com", connection=sandbox.tunnel("late.example.com:443")[0])
    assert sandbox.refusals() == ["name-limit"] * 3 and dns.asked == []
    assert ask(sandbox.connect("n0.example.com"), host="n0.example.com").status == 200


def test_slow_and_idle_connections(up, user, shim, serve, site, authority):
    knobs = shim(user)
    serve(echo, 7000)
    sandbox = up("""allow: [ok.example.com, 'ok.example.com:7000',
                            {host: in.test, access: read, max_sent: 1MB}]""")
    silent, slow_head, slow_hello, resting = (sandbox.connect(port=p) for p in (80, 80, 443, 80))
    resting_h2 = sandbox.secure("in.test", ["h2"])
    idle, busy = sandbox.connect(port=7000), sandbox.connect(port=7000)
    slow_h2, slow_handshake = sandbox.secure("in.test", ["h2"]), sandbox.connect("in.test", 443)
    slow_h2.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0" b"\0\0\1\1\0\0\0\0\1\x82")
    slow_handshake.sendall(hello_for("in.test"))
    assert slow_handshake.recv(1)
    slow_head.sendall(b"GET / HTTP/1.1\r\nHo")
    slow_hello.sendall(b"\x16\x03\x01")
    assert ask(resting).status == 200 and echoes(idle) and echoes(busy)
    pass_time(sandbox, knobs, 45)
    assert sandbox.refusals() == []
    pass_time(sandbox, knobs, 16)
    assert read_response(slow_head).status == 408
    assert read_all(silent) == b"" and read_all(slow_hello)[0] == 21
    assert read_all(slow_h2) and read_all(slow_handshake)
    assert sandbox.refusals() == ["client-timeout"] * 5

    assert ask(resting).status == 200
    for seconds in 31, 31, 601:
        pass_time(sandbox, knobs, seconds)
    assert read_all(resting) == b"" and read_all(resting_h2)
    pass_time(sandbox, knobs, 80000)
    assert echoes(busy) and sandbox.refusals() == ["client-timeout"] * 5
    pass_time(sandbox, knobs, 8000)
    assert echoes(busy) and not echoes(idle)
    assert sandbox.refusals()[5:] == ["idle-timeout"]


def test_a_flood_of_denials_is_counted_and_hides_nothing_else(up, user, site):
    sandbox = up()
    sent = flood(sandbox, ["no.test"] * 8000)
    sandbox.query("news.test")
    sent += flood(sandbox, (f"n{n}.no.test" for n in range(8000)))
    assert ask(sandbox.connect(), host="no.test").status == 421
    assert ask(sandbox.connect()).status == 200
    wait_for(lambda: counted(sandbox), "a summary while it is still up")
    user.run("egress", "down", sandbox.name)
    lines = sandbox.refusals()
    assert lines.count("no-rule") + counted(sandbox)["no-rule"] == len(sent) + 1
    assert lines[-1] == "host-mismatch" and "news.test" in sandbox.log.read_text()
    assert sandbox.records()[-1]["event"] == "stop" and sandbox.log.stat().st_size < 1.6 * 2**20
    assert user.run("egress", "log", sandbox.log, "--verify").returncode == 0
    printed = user.run("egress", "log", sandbox.log).stdout
    assert re.search(rf"{counted(sandbox)['no-rule']} +no-rule", printed)


def test_every_dial_that_sent_a_packet_has_a_record_of_its_own(up):
    sandbox = up("allow: ['192.175.32.0/20:7000']")
    addresses = [f"192.175.{32 + n // 256}.{n % 256}" for n in range(2500)]
    for address in addresses:
        with pytest.raises(ConnectionResetError), sandbox.dial(address, 7000) as connection:
            connection.recv(1)
    assert [record["address"] for record in sandbox.records()[1:]] == addresses


def test_a_made_up_name_is_on_record_before_it_is_looked_up(up, dns):
    sandbox = up("allow: [{host: '*.example.org', access: read}, '*.example.org:22']")
    sandbox.secure("made-up.example.org", connection=sandbox.tunnel("made-up.example.org:443")[0])
    dns.records["made-up.example.org"] = lambda: logged.append(sandbox.log.read_text()) or []
    logged = []
    assert sandbox.tunnel("made-up.example.org:22")[1] == 502
    assert "made-up" in logged[0]


def test_a_flood_cannot_keep_the_last_records_out(up, user):
    sandbox, over = up(), threading.Event()

    def pour(client):
        for _ in range(10**6):
            with contextlib.suppress(OSError):
                if over.is_set() or not client.sendto(query, (sandbox.info["dns"], 53)):
                    return

    query = dns_query("no.test")
    for _ in range(3):
        threading.Thread(target=pour, args=[sandbox.open(OK, socket.SOCK_DGRAM)]).start()
    try:
        wait_for(lambda: sandbox.log.stat().st_size > 100000, "the flood")
        user.run("egress", "down", sandbox.name)
    finally:
        over.set()
    assert sandbox.records()[-1]["event"] == "stop"


def test_the_size_of_the_log(up, user, shim, site, dns):
    knobs = shim(user)
    sandbox = up("allow: [ok.example.com, '*.example.org']", "--log-limit", "1")
    connection = sandbox.connect()
    assert ask(connection).status == 200
    codes = flood(sandbox, ["ok.example.com"] * 4000)
    assert codes[0] == 0 and codes[-1] == 2
    granted = [json.dumps(r, separators=",:") for r in sandbox.records()
               if r.get("decision") == "allow"]
    assert abs(sum(len(line) + 1 for line in granted) - 2**20) < 1000
    refusal = ask(connection)
    assert (refusal.status, refusal.headers["Egress-Reason"]) == (503, "log-limit")
    assert sandbox.tunnel("secret.example.org:443")[1] == 503
    assert len(site.requests) == 1 and "secret.example.org" not in dns.asked
    knobs.steady_seconds += 500
    assert ask(connection).status == 200


@pytest.mark.parametrize("value", ["0", "1GiB", "-1", ""])
def test_a_faulty_log_limit_starts_nothing(user, value):
    result = user.run("egress", "run", f"--log-limit={value}", "--", "touch", "ran")
    assert result.returncode == 125 and "--log-limit" in result.stderr
    assert not (user.folder / "ran").exists()
