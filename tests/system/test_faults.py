"""Under each fault nothing gets out that should not, and service comes back once it has passed."""
import contextlib
import http.client
import os
import signal
import socket
import ssl
import struct
import threading
import time
from pathlib import Path

import pytest

import world
from product import Sandbox, echoes, processes
from shim import pass_time
from web import ask, read_response
from world import OK, STRANGER, echo, read_until, sh, wait_for

READ = "allow: [{host: ok.example.com, access: read}]"
GET = b"GET / HTTP/1.1\r\nHost: ok.example.com\r\n\r\n"


def assert_closed(sandbox, capture):
    with pytest.raises(OSError):
        sandbox.dial(STRANGER, 80)
    with sandbox.open(STRANGER, socket.SOCK_DGRAM) as client:
        client.sendto(world.dns_query("leak.no.test"), (STRANGER, 53))
    assert not capture.reached(STRANGER) and not capture.saw("leak")


def reason_of(response):
    return response.status, response.headers["Egress-Reason"]


def test_a_killed_proxy(anyone, site, capture):
    sandbox = Sandbox(anyone, "box", "allow: [ok.example.com]")
    address, connection = sandbox.resolve("ok.example.com"), sandbox.connect()
    assert ask(connection).status == 200
    os.kill(sandbox.info["pid"], signal.SIGKILL)
    wait_for(lambda: sandbox.info["keeper"] not in processes(), "the keeper to end")
    for attempt in lambda: ask(connection), lambda: sandbox.dial(address, 80):
        with pytest.raises(OSError):
            attempt()
    assert not capture.saw("leak") and len(site.requests) == 1
    again = Sandbox(anyone, "box", "allow: [ok.example.com]")
    assert ask(again.connect()).status == 200
    again.down()


def test_the_proxy_dies_with_its_keeper_whoever_it_has_become(anyone):
    sandbox = Sandbox(anyone, "box", "allow: []")
    os.kill(sandbox.info["pid"], signal.SIGSTOP)
    os.kill(sandbox.info["keeper"], signal.SIGKILL)
    wait_for(lambda: sandbox.info["pid"] not in processes(), "the proxy to end")
    sandbox.down()


def test_a_stopped_proxy(up, site, capture):
    sandbox = up()
    address = sandbox.resolve("ok.example.com")
    os.kill(sandbox.info["pid"], signal.SIGSTOP)
    try:
        connection = sandbox.dial(address, 80)
        connection.sendall(GET)
        assert_closed(sandbox, capture)
        assert not capture.reached(OK)
    finally:
        os.kill(sandbox.info["pid"], signal.SIGCONT)
    assert read_response(connection).status == 200


def test_a_stopped_keeper_holds_up_no_lookup(up, site):
    sandbox = up()
    os.kill(sandbox.info["keeper"], signal.SIGSTOP)
    try:
        assert [ask(sandbox.connect()).status for _ in range(3)] == [200] * 3
    finally:
        os.kill(sandbox.info["keeper"], signal.SIGCONT)
    assert ask(sandbox.connect()).status == 200


@contextlib.contextmanager
def resolver_at(address, respond):
    """`respond` turns a query into the reply by UDP, or into None."""
    with world.inside(world.INTERNET):
        server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind((address, 53))

    def serve():
        while (received := server.recvfrom(2048))[0]:
            if reply := respond(received[0]):
                server.sendto(reply, received[1])

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)
        thread.join(world.WAIT)
        server.close()


def reply_to(query, flags=0x8180):
    record = struct.pack("!HHHIH", 0xc00c, 1, 1, 0, 4) + socket.inet_aton(OK)
    answers = int(query[-3] == 1 and not flags & 0x200)
    return query[:2] + struct.pack("!5H", flags, 1, answers, 0, 0) + query[12:] + record * answers


OTHER_RESOLVER = "192.175.48.54"


def test_a_resolver_that_is_down_or_talks_nonsense(up, site, capture):
    sandbox = up(READ, "--resolver", OTHER_RESOLVER)
    connection = sandbox.connect()
    assert reason_of(ask(connection)) == (502, "resolve-failed")
    for respond in lambda query: reply_to(query, 0x8182), lambda query: reply_to(query)[:-3]:
        with resolver_at(OTHER_RESOLVER, respond):
            assert reason_of(ask(connection)) == (502, "resolve-failed")
    assert not capture.reached(OK)
    with resolver_at(OTHER_RESOLVER, reply_to):
        assert ask(connection).status == 200


def test_a_slow_resolver_holds_up_only_its_own_name(up, site):
    sandbox = up("allow: [ok.example.com, listed.example.com]", "--resolver", OTHER_RESOLVER)
    asked, go = threading.Event(), threading.Event()
    with resolver_at(OTHER_RESOLVER, lambda q: asked.set() or go.wait(20) and reply_to(q)):
        waiting = sandbox.connect()
        waiting.sendall(GET)
        assert asked.wait(20)
        assert ask(sandbox.connect("listed.example.com"), host="listed.example.com").status == 200
        go.set()
        assert read_response(waiting).status == 200


def test_a_resolver_that_truncates(up, site, serve):
    def by_stream(connection):
        while size := connection.recv(2, socket.MSG_WAITALL):
            reply = reply_to(connection.recv(int.from_bytes(size, "big"), socket.MSG_WAITALL))
            connection.sendall(len(reply).to_bytes(2, "big") + reply)

    sandbox = up(READ, "--resolver", OTHER_RESOLVER)
    with resolver_at(OTHER_RESOLVER, lambda query: reply_to(query, 0x8380)):
        assert reason_of(ask(sandbox.connect())) == (502, "resolve-failed")
        assert site.requests == []
        serve(by_stream, 53, OTHER_RESOLVER)
        assert ask(sandbox.connect()).status == 200


@contextlib.contextmanager
def replaced(user, path, text):
    """As a rename would do it: whoever has the old file open goes on seeing that one."""
    sh("mount", "--bind", user.write(f"new-{Path(path).name}", text), path)
    try:
        yield
    finally:
        sh("umount", "--lazy", path)


def test_the_hosts_resolver_files_are_followed_as_they_change(up, user, site, dns, capture):
    sandbox = up("allow: ['*.example.com']")

    def fetch(label):
        return ask(sandbox.connect(f"{label}.example.com"), host=f"{label}.example.com")

    assert fetch("ok").status == 200 and fetch("new").status == 502
    with resolver_at(OTHER_RESOLVER, reply_to), replaced(
            user, "/etc/resolv.conf",
            f"# moved\r\nsearch no.test\nnameserver\t{OTHER_RESOLVER} \n"):
        dns.asked.clear()
        assert fetch("new").status == 200 and dns.asked == []
        with replaced(user, "/etc/resolv.conf", "namese"):
            assert fetch("new").status == 200
        assert_closed(sandbox, capture)
    assert fetch("new").status == 502 and fetch("ok").status == 200
    with replaced(user, "/etc/hosts", f"#{OK} one.example.com\nnonsense two.example.com\n"
                  f"{OK}\tx Two.example.com # one.example.com\n169.254.169.254 ok.example.com"):
        assert fetch("one").status == 502 and fetch("two").status == 200
        assert reason_of(fetch("ok")) == (403, "metadata-address")


def test_a_query_to_a_dead_resolver_moves_to_the_new_one(up, user, site, dns):
    dns.records["ok.example.com"] = None
    sandbox = up("allow: [ok.example.com, other.example.com]")
    waiting = sandbox.connect()
    waiting.sendall(GET)
    wait_for(lambda: dns.asked, "the first query")
    with resolver_at(OTHER_RESOLVER, reply_to), replaced(
            user, "/etc/resolv.conf", f"nameserver {OTHER_RESOLVER}\n"):
        assert ask(sandbox.connect("other.example.com"), host="other.example.com").status == 200
        assert read_response(waiting).status == 200


@pytest.mark.parametrize("moment", ["accept", "handshake", "request", "body"])
def test_a_server_that_resets(up, serve, secure_site, moment):
    def reset(connection):
        if moment == "handshake":
            connection.recv(1)
        if moment in ("request", "body"):
            connection = secure_site.context.wrap_socket(connection, server_side=True)
            read_until(connection)
        if moment == "body":
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\npart")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()

    sandbox = up(READ)
    secure_site.server.handler = reset
    with contextlib.suppress(OSError, http.client.HTTPException):
        assert ask(sandbox.secure()).status == 502
    assert len(sandbox.refusals()) == 1
    secure_site.server.handler = secure_site
    assert ask(sandbox.secure()).body == b"hello\n"


def test_a_server_that_stalls(up, user, shim, secure_site, site):
    knobs = shim(user)
    sandbox = up(READ)
    secure_site.server.handler = world.read_all
    stalled = sandbox.secure()
    stalled.sendall(GET)
    wait_for(lambda: secure_site.server.accepted and '"via":"tls"' in sandbox.log.read_text(),
             "the dial")
    assert ask(sandbox.connect()).status == 200
    pass_time(sandbox, knobs, 31)
    assert reason_of(read_response(stalled)) == (502, "server-tls-failed")
    secure_site.server.handler = secure_site
    assert ask(stalled).status == 200


def test_no_descriptor_left(up, serve, site, capture):
    serve(echo, 7000)
    sandbox = up("allow: [ok.example.com, 'ok.example.com:7000']")
    pid, working, asking = sandbox.info["pid"], sandbox.connect(port=7000), sandbox.connect()
    assert echoes(working)
    sandbox.user.run("prlimit", "--pid", pid, "--nofile=64:64")
    held = [sandbox.proxy() for _ in range(80)]
    wait_for(lambda: sum(int(fd) < 64 for fd in os.listdir(f"/proc/{pid}/fd")) == 64,
             "a full table")
    assert ask(asking).status == 502 and site.requests == []
    data = os.urandom(1 << 20)  # which would go through a pipe
    threading.Thread(target=working.sendall, args=[data]).start()
    assert working.makefile("rb").read(len(data)) == data
    assert_closed(sandbox, capture)
    for connection in held:
        connection.close()
    wait_for(lambda: ask(sandbox.connect()).status == 200, "service")


def test_any_allocation_may_fail(user, shim, secure_site, capture):
    """Each round fails a later one. The proxy then answers rightly or not at all, or it ends."""
    knobs = shim(user)
    secure_site.routes[None] = lambda handler: handler.reply(handler.headers["X-Key"].encode())
    policy = """allow: [{host: ok.example.com, access: write, methods: [GET],
                         credential: {env: KEY, header: x-key}}]"""
    outcomes, countdown = set(), 1
    for _ in range(200):
        knobs.allocations = 0
        sandbox = Sandbox(user, "box", policy, env={"KEY": "s3cret-s3cret"})
        address = sandbox.resolve("ok.example.com")
        knobs.allocations = countdown
        try:
            connection = sandbox.secure(connection=sandbox.dial(address, 443))
            assert ask(connection, method="PUT").status == 403
            response = ask(connection)
            assert response.status == 502 or response.body == b"*" * 13
            outcomes.add(response.status)
        except OSError as error:
            assert not isinstance(error, TimeoutError), countdown
            outcomes.add("failed")
        spared = knobs.allocations > 0
        sandbox.down()
        if spared:
            break
        countdown += 1 + countdown // 4
    assert spared and {200, "failed"} <= outcomes
    assert {request.method for request in secure_site.requests} == {"GET"}
    assert not capture.saw("s3cret")


def test_a_full_disk_lets_no_name_and_no_byte_out(up, filler, site, dns, capture):
    sandbox = up("allow: [ok.example.com, '*.example.org']")
    connection = sandbox.connect()
    assert ask(connection).status == 200
    statuses = [sandbox.tunnel(f"n{n}.example.org:443")[1] for n in range(50)]
    assert statuses[0] == 502 and statuses[-1] == 503
    logged = sandbox.log.read_text()
    assert dns.asked and all(f'"host":"{name}"' in logged for name in dns.asked)
    capture.settle().clear()
    assert reason_of(ask(connection)) == (503, "log-failed")
    assert sandbox.tunnel("ok.example.com:80")[1] == 503
    assert sandbox.query("ok.example.com")[3] & 15 == 2
    assert len(site.requests) == 1 and not capture.saw("example")
    filler.unlink()
    assert ask(connection).status == 200
    assert '"log-failed":' in sandbox.log.read_text().splitlines()[-3]


@pytest.mark.parametrize("days", [-400, 400])
def test_the_clock_jumps(up, user, shim, serve, site, secure_site, days):
    knobs = shim(user)
    serve(echo, 7000)
    sandbox = up("""allow: ['ok.example.com:7000',
                    {host: ok.example.com, access: read, ports: [443], max_sent: 1MB},
                    {host: ok.example.com, access: write, ports: [80], max_sent: 1kB/min}]""")
    tunnel, client = sandbox.connect(port=7000), sandbox.secure()
    first = client.getpeercert(binary_form=True)
    assert ask(sandbox.connect(), method="PUT", body=bytes(700)).status == 200
    knobs.wall_seconds = days * 86400
    assert echoes(tunnel)
    assert reason_of(ask(sandbox.connect(), method="PUT", body=bytes(700))) == (403, "max-sent")
    assert reason_of(ask(client)) == (502, "bad-certificate") and secure_site.requests == []

    # A workload shares the clock, so it needs a certificate that is valid at the new time.
    context = ssl._create_unverified_context()
    with context.wrap_socket(sandbox.connect(port=443), server_hostname="ok.example.com") as later:
        renewed = later.getpeercert(binary_form=True)
    moment = int(time.time()) + knobs.wall_seconds
    assert renewed != first and "OK" in sh(
        "openssl", "verify", "-attime", str(moment), "-CAfile", sandbox.info["ca"],
        input=ssl.DER_cert_to_PEM_cert(renewed))
    knobs.wall_seconds = 0
    assert ask(sandbox.secure()).status == 200
    assert user.run("egress", "log", sandbox.log, "--verify").returncode == 0


def test_a_reset_that_comes_before_the_proxy_has_looked_is_still_a_reset(up, user):
    sandbox = up("allow: [{host_port: 7000}]")
    with socket.create_server(("127.0.0.1", 7000), backlog=0) as server:
        # With the queue full, the proxy's SYN is dropped, and gets through only when repeated.
        filler = socket.create_connection(("127.0.0.1", 7000))
        with socket.create_server(("::1", 7000), family=socket.AF_INET6, backlog=0):
            other_filler = socket.create_connection(("::1", 7000))
            client = sandbox.dial("127.0.0.1", 7000)
            wait_for(lambda: "127.0.0.1:7000" in sh("ss", "-tn", "state", "syn-sent"), "the SYN")
            os.kill(sandbox.info["pid"], signal.SIGSTOP)
            server.accept()
            answering, _ = server.accept()
            answering.sendall(b"part")
            answering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            answering.close()
            os.kill(sandbox.info["pid"], signal.SIGCONT)
            assert client.recv(10) == b"part" and filler and other_filler
            with pytest.raises(ConnectionResetError):
                client.recv(1)
