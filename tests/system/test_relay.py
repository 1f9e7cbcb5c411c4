"""`tcp` access: once allowed, a faithful pipe."""
import concurrent.futures
import os
import socket
import struct
import threading

import pytest

from world import OK, STRANGER, echo, read_all, wait_for

POLICY = "allow: ['ok.example.com:7000']"


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def test_the_server_may_speak_first_and_close_its_half(up, serve):
    def greet(connection):
        connection.sendall(b"220 hello")
        connection.shutdown(socket.SHUT_WR)
        return read_all(connection)

    server = serve(greet, 7000)
    with up(POLICY).connect(port=7000) as client:
        assert read_all(client) == b"220 hello"
        client.sendall(b"still here")
    assert server.result() == b"still here"


def test_other_ports_are_not_dialled(up, serve):
    server = serve(echo, 7001)
    sandbox = up(POLICY)
    with pytest.raises(ConnectionResetError):
        sandbox.connect(port=7001).recv(1)
    assert server.accepted == 0 and sandbox.refusals() == ["port-not-allowed"]


def test_many_streams_at_once_keep_their_own_bytes(up, serve):
    serve(echo, 7000)
    sandbox = up(POLICY)

    def round_trip(size):
        data = os.urandom(size)
        with sandbox.connect(port=7000) as client:
            writer = threading.Thread(
                target=lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR)))
            writer.start()
            return read_all(client) == data

    with concurrent.futures.ThreadPoolExecutor(32) as pool:
        assert all(pool.map(round_trip, [0, 1, 5000, 300_000, 4_000_000] * 12))


def test_a_slow_reader_stops_the_writer(up, serve):
    go = threading.Event()
    server = serve(lambda connection: go.wait(60) and len(read_all(connection)), 7000)
    client, sent = up(POLICY).connect(port=7000), 0
    client.settimeout(1)
    with pytest.raises(TimeoutError):
        while sent < 1 << 30:
            sent += client.send(bytes(1 << 20))
    assert sent < 128 << 20
    client.close()
    go.set()
    assert server.result() == sent


def test_a_reset_is_passed_on_after_the_bytes_before_it(up, serve):
    def object_to(connection):
        connection.recv(1)
        connection.sendall(b"no")
        reset(connection)

    serve(object_to, 7000)
    client = up(POLICY).connect(port=7000)
    client.sendall(b"x")
    assert client.recv(2) == b"no"
    with pytest.raises(ConnectionResetError):
        client.recv(1)


def test_a_clients_reset_reaches_the_server(up, serve):
    server = serve(echo, 7000)
    client = up(POLICY).connect(port=7000)
    client.sendall(b"x")
    client.recv(1)
    reset(client)
    assert isinstance(server.result(), ConnectionResetError)


def test_finished_connections_hold_no_descriptor(up, serve):
    serve(echo, 7000)
    sandbox = up(POLICY)

    def sockets():
        folder = f"/proc/{sandbox.info['pid']}/fd"
        return sum(os.path.exists(f"{folder}/{fd}") and not os.path.isfile(f"{folder}/{fd}")
                   for fd in os.listdir(folder))

    before = sockets()
    for ending in [socket.socket.close, reset] * 50:
        client = sandbox.connect(port=7000)
        client.sendall(b"x")
        ending(client)
    wait_for(lambda: sockets() <= before + 8, "the descriptors to close")  # 4 spare pipes


@pytest.mark.parametrize("policy", [
    f"{{allow: ['192.175.48.0/24:7000'], deny: [{STRANGER}]}}",
    f"{{deny: [{STRANGER}], allow: ['192.175.48.0/24:7000']}}"])
def test_one_address_of_a_range_can_be_denied(up, serve, capture, policy):
    serve(echo, 7000)
    sandbox = up(policy)
    with sandbox.dial(OK, 7000) as client:
        client.sendall(b"x")
        assert client.recv(1) == b"x"
    with pytest.raises(ConnectionError):
        sandbox.dial(STRANGER, 7000).recv(1)
    assert not capture.reached(STRANGER)


def test_what_a_workload_sent_just_before_exiting_is_delivered(user, serve):
    server = serve(lambda connection: len(read_all(connection)), 7000)
    user.confined("head -c 5000000 /dev/zero >/dev/tcp/ok.example.com/7000",
                  "--allow", "ok.example.com:7000")
    assert server.result() == 5_000_000


def test_urgent_data_does_not_stall_a_bulky_stream(up, serve):
    server = serve(read_all, 7000)
    with up(POLICY).connect(port=7000) as client:
        for _ in range(20):
            client.sendall(bytes(300_000))
            client.send(b"!", socket.MSG_OOB)
        client.sendall(b"end")
    received = server.result()
    assert received.count(0) == 6_000_000 and received.endswith(b"end")


def test_the_tail_of_a_long_stream_arrives_while_the_other_direction_streams(up, serve):
    size, enough = 40_000_001, threading.Event()

    def send_and_sink(connection):
        threading.Thread(target=connection.sendall, args=[bytes(size)], daemon=True).start()
        while connection.recv(1 << 20):
            pass

    def upload():
        for _ in range(100_000):
            if not enough.is_set():
                client.sendall(bytes(1 << 20))

    serve(send_and_sink, 7000)
    with up(POLICY).connect(port=7000) as client, concurrent.futures.ThreadPoolExecutor() as pool:
        uploading = pool.submit(upload)
        received = len(client.makefile("rb").read(size))
        assert not uploading.done()
        enough.set()
    assert received == size
