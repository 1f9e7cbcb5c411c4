"""Windows that grow for a distant server, and requests that meet a connection as it retires."""
import collections
import concurrent.futures
import os
import socket
import time

import pytest

from test_downloads import URL, succeed
from web import Http2, ask
from world import INTERNET, OK, inside, read_until, wait_for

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
