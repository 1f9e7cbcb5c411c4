"""Windows that grow for a distant server, and requests that meet a connection as it retires."""
import collections
import concurrent.futures
import http.client
import os
import select
import socket
import ssl
import time

import pytest

from test_downloads import URL, succeed
from web import Http2, ask
from world import INTERNET, OK, WAIT, inside, read_until, wait_for

MIB = 1 << 20
WRITE = "allow: [{host: ok.example.com, access: write}]"
DISTANT = "192.175.48.77"


@pytest.fixture
def distant(front, serve, dns):
    """nginx, behind a relay that holds back its first words after the handshake for a second."""
    def pump(source, sink, delays=()):
        for number, data in enumerate(iter(lambda: source.recv(MIB), b"")):
            time.sleep(number in delays)
            sink.sendall(data)
            relay.moved += len(data)

    def relay(client):
        with inside(INTERNET):
            server = socket.create_connection((OK, 443))
        with server, concurrent.futures.ThreadPoolExecutor(1) as pool:
            pool.submit(pump, server, client)
            try:
                pump(client, server, [1])
            finally:
                server.shutdown(socket.SHUT_RDWR)

    def settle():
        def is_still():
            before = relay.moved
            time.sleep(0.5)
            return relay.moved == before
        wait_for(is_still, "the server to be held back")

    front("ssl_protocols TLSv1.3;")
    with open(front.www / "large", "wb") as file:
        file.truncate(1 << 32)
    relay.moved, dns.records["ok.example.com"] = 0, [DISTANT]
    serve(relay, 443, DISTANT)
    return settle


def start_download(sandbox):
    connection = sandbox.secure()
    connection.sendall(b"GET /large HTTP/1.1\r\nHost: ok.example.com\r\n\r\n")
    return connection


def take(connection, size):
    while size > 0:
        data = connection.recv(MIB)
        assert data
        size -= len(data)


@pytest.mark.slow
def test_windows_grow_and_100_stalled_downloads_stay_within_the_bound(up, distant, sanitized):
    sandbox = up(WRITE)
    first = start_download(sandbox)
    take(first, 100 * MIB)
    distant()
    assert sandbox.peak_memory() > 16 * MIB
    others = [start_download(sandbox) for _ in range(99)]
    assert all(b" 200 " in read_until(connection) for connection in others)
    distant()
    print("MiB:", sandbox.peak_memory() // MIB)
    assert sanitized or sandbox.peak_memory() < 320 * MIB
    take(others[-1], 20 * MIB)


@pytest.mark.parametrize("protocol", ["http/1.1", "h2"])
def test_posts_outlast_connections_that_retire(up, front, pytestconfig, protocol):
    def post(sender):
        connection, statuses = sandbox.secure(protocols=[protocol]), []
        client = protocol == "h2" and Http2(connection)
        for number in range(0, count, 8):
            paths = [f"/post/{sender}/{number + more}" for more in range(8)]
            if client:
                streams = [client.start(path, method="POST", body=b"x" * 99) for path in paths]
                statuses += [client.finish(stream).status for stream in streams]
            else:
                statuses += [ask(connection, path, method="POST", body=b"x").status
                             for path in paths]
        return statuses

    front("keepalive_requests 20; location /post/ { return 200; }")
    sandbox, count = up(WRITE), pytestconfig.getoption("posts") // 64 * 8
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert collections.Counter(sum(pool.map(post, range(8)), [])) == {200: 8 * count}
    wait_for(lambda: len(front.log()) >= 8 * count, "nginx's log")
    paths = [line.split()[3] for line in front.log()]
    assert len(paths) == len(set(paths)) == 8 * count


@pytest.mark.parametrize("http2", [False, True])
def test_posts_race_a_server_that_times_out_and_resets(up, front, authority, pytestconfig, http2):
    """The pauses straddle the timeout, so some requests meet a connection as it is reset."""
    def post(connect, sender):
        connection, outcomes = None, {}
        for number in range(count):
            path = f"/post/{sender}/{number}"
            time.sleep((number % 4 == 0) * (0.004 + number % 31 / 10000))
            if connection and select.select([connection], [], [], 0)[0]:
                connection = connection.close()
            try:
                connection = connection or connect()
                response = ask(connection, path, method="POST", body=b"x")
                outcomes[path] = response.status
                connection = None if response.will_close else connection
            except (OSError, http.client.HTTPException):
                outcomes[path], connection = "hang-up", None
        return outcomes

    def dial():
        context = ssl.create_default_context(cafile=authority.certificate)
        return context.wrap_socket(socket.create_connection((OK, 443), WAIT),
                                   server_hostname="ok.example.com")

    front("keepalive_requests 20; keepalive_timeout 5ms; lingering_close off;"
          "location /post/ { return 200; }", http2=http2)
    sandbox, count = up(WRITE), pytestconfig.getoption("posts") // 8
    for name, connect in ("egress", sandbox.secure), ("direct", dial):
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            outcomes = dict(collections.ChainMap(*pool.map(
                post, [connect] * 8, [f"{name}{number}" for number in range(8)])))
        answered = {path for path, outcome in outcomes.items() if outcome == 200}
        wait_for(lambda: answered <= {line.split()[3] for line in front.log()}, "nginx's log")
        print(name, collections.Counter(outcomes.values()))
        assert set(outcomes.values()) <= {200, "hang-up"} and len(answered) > 4 * count
    paths = [line.split()[3] for line in front.log()]
    assert len(paths) == len(set(paths))


def test_a_body_that_is_sent_again_arrives_whole(up, front):
    front("keepalive_requests 3;")
    front.app.routes[None] = lambda handler: handler.reply(handler.body)
    client = Http2(up(WRITE).secure(protocols=["h2"]))
    bodies = [os.urandom(4000) for _ in range(12)]
    streams = [client.start("/app/", method="POST", body=body) for body in bodies]
    assert [client.finish(stream).body for stream in streams] == bodies
    assert len(front.app.requests) == 12


def test_a_large_upload_keeps_its_clients_protocol(user, front):
    front("location /post { return 200 $server_protocol; }")
    user.write("large", "x" * MIB)
    user.write("p.yaml", WRITE)
    assert succeed(user.confined(f"""for flags in '--http1.1 -d x' '--http1.1 -d @large'; do
        curl -sS $flags {URL}/post; done""", "-p", "p.yaml")) == "HTTP/2.0HTTP/1.1"
