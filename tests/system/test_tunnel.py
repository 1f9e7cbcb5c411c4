"""TLS under `tunnel`: every hello is checked before a byte of it is forwarded."""
import hashlib
import socket
import ssl

import pytest

from web import ask
from world import STRANGER, read_all

ALERT = b"\x15\x03\x03\x00\x02\x02\x31"
RETRY = hashlib.sha256(b"HelloRetryRequest").digest()


def vector(width, data):
    return len(data).to_bytes(width, "big") + data


def extension(kind, data):
    return kind.to_bytes(2, "big") + vector(2, data)


def name_extension(*names):
    return extension(0, vector(2, b"".join(b"\0" + vector(2, name.encode()) for name in names)))


def message(*extensions):
    """About 2 KB, with a key share of post-quantum size before the given extensions."""
    share = extension(51, vector(2, b"\x63\x99" + vector(2, bytes(1900))))
    return b"\x01" + vector(3, b"\x03\x03" + bytes(32) + b"\0\0\x02\x13\x01\x01\0"
                            + vector(2, share + b"".join(extensions)))


def record(data):
    return b"\x16\x03\x01" + vector(2, data)


def server_hello(random):
    return record(b"\x02" + vector(3, b"\x03\x03" + random + b"\0\x13\x01\0"))


GOOD = record(message(name_extension("ok.example.com")))
ECH = record(message(extension(0xfe0d, bytes(200)), name_extension("ok.example.com")))


def send(connection, *parts):
    with connection:
        for part in parts:
            connection.sendall(part)
        connection.shutdown(socket.SHUT_WR)
        return read_all(connection)


def test_a_large_hello_passes_however_it_is_cut(up, serve):
    server = serve(read_all, 443)
    sandbox = up()
    address, whole = sandbox.resolve("ok.example.com"), GOOD[5:]
    for cut in range(1, len(whole)):
        parts = ([GOOD[:cut], GOOD[cut:]], [record(whole[:cut]), record(whole[cut:])])
        for sent in parts:
            send(sandbox.dial(address, 443), *sent)
            assert server.result() == b"".join(sent)


@pytest.mark.parametrize("by_connect", [False, True])
@pytest.mark.parametrize("hello, reason", [
    (record(message(name_extension("no.test"))), "sni-mismatch"),
    (record(message(name_extension("other.example.com"))), "sni-mismatch"),
    (record(message(name_extension("ok.example.com\0.no.test"))), "sni-mismatch"),
    (record(message()), "sni-missing"),
    (record(message(name_extension("ok.example.com", "no.test"))), "bad-hello"),
    (record(message(name_extension("ok.example.com"), name_extension("no.test"))), "bad-hello"),
    (ECH, "ech-refused")], ids=lambda value: value if isinstance(value, str) else "")
def test_a_wrong_hello_is_not_forwarded(up, serve, hello, reason, by_connect):
    server = serve(read_all, 443)
    sandbox = up("allow: [ok.example.com, other.example.com]")

    def connect():
        return sandbox.tunnel("ok.example.com:443")[0] if by_connect else sandbox.connect(port=443)

    assert send(connect(), hello) == ALERT
    assert sandbox.refusals() == [reason]
    assert server.result() == b"" if by_connect else server.accepted == 0
    send(connect(), GOOD)
    assert server.result() == GOOD


def test_ech_needs_its_own_permission(up, user, serve):
    server = serve(read_all, 443)
    user.write("hello", ECH)
    result = user.confined("exec 3<>/dev/tcp/ok.example.com/443; cat hello >&3; cat <&3 | wc -c",
                           "--allow", "ok.example.com")
    assert 'ports: [80, 443], ech: "allow"}' in result.stderr and server.accepted == 0
    send(up("allow: [{host: ok.example.com, ech: allow}]").connect(port=443), ECH)
    assert server.result() == ECH


def test_an_allowed_name_does_not_open_a_strangers_address(up, capture):
    sandbox = up()
    with pytest.raises(ConnectionRefusedError):
        send(sandbox.dial(STRANGER, 443), GOOD)
    assert sandbox.tunnel(f"{STRANGER}:443")[1] == 403
    assert not capture.reached(STRANGER)


@pytest.mark.parametrize("pipelined", [False, True])
@pytest.mark.parametrize("name", ["ok.example.com", "no.test"])
def test_the_hello_after_a_retry_request_is_checked(up, serve, name, pipelined):
    def ask_again(connection):
        connection.recv(len(GOOD), socket.MSG_PEEK)
        connection.sendall(server_hello(RETRY))
        return read_all(connection)

    server = serve(ask_again, 443)
    change_cipher, second = b"\x14\x03\x03\x00\x01\x01", record(message(name_extension(name)))
    client = up().connect(port=443)
    client.sendall(GOOD)
    if not pipelined:
        assert client.recv(100) == server_hello(RETRY)
    send(client, change_cipher + second)
    received = server.result()
    if name == "no.test":
        assert received in (GOOD, GOOD + change_cipher)
    else:
        assert received == GOOD + change_cipher + second


def test_nothing_more_passes_to_a_server_that_does_not_speak_tls(up, serve):
    def complain(connection):
        connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        return read_all(connection)

    server = serve(complain, 443)
    assert b"400" in send(up().connect(port=443), GOOD, b"GET / HTTP/1.1\r\nHost: no.test\r\n\r\n")
    assert server.result() == GOOD


@pytest.mark.parametrize("variety", ["1.2", "1.3", "retry"])
def test_real_tls_is_end_to_end(up, secure_site, authority, variety):
    context = authority.client()
    if variety == "1.2":
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    if variety == "retry":
        secure_site.context.set_ecdh_curve("secp521r1")
    with context.wrap_socket(up().connect(port=443), server_hostname="ok.example.com") as client:
        assert ask(client).body == b"hello\n"
