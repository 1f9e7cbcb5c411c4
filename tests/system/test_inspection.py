"""Inspected TLS, and HTTP/1.1 and HTTP/2 in every pairing."""
import os
import select
import ssl
import subprocess
import threading
import time

import pytest

from daemons import daemon
from test_tunnel import extension, message, name_extension, record
from web import Http2, Site, ask
from world import OK, inside, read_all, read_until, wait_for

WRITE = "allow: [{host: '*.example.com', access: write}]"


def http2(sandbox):
    return Http2(sandbox.secure(protocols=["h2"]))


def test_each_sandbox_has_its_own_authority_and_each_name_its_own_certificate(up):
    one, other = up(WRITE), up(WRITE)
    assert one.secure().getpeercert()["subjectAltName"] == (("DNS", "ok.example.com"),)
    with pytest.raises(ssl.SSLCertVerificationError):
        other.secure(connection=one.connect(port=443))
    wait_for(lambda: one.refusals() == ["client-tls-failed"], "the record")
    for path in (one.user.base / "state").rglob("*"):
        assert not path.is_file() or b"PRIVATE" not in path.read_bytes()


@pytest.mark.parametrize("cipher", ["AES128-GCM-SHA256", "AES256-GCM-SHA384", "CHACHA20-POLY1305",
                                    "AES128-SHA256"])
def test_older_clients_and_servers_find_their_cipher(up, secure_site, cipher):
    sandbox = up("allow: [{host: ok.example.com, access: read}]")
    client = ssl.create_default_context(cafile=sandbox.info["ca"])
    for context in client, secure_site.context:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(f"ECDHE-ECDSA-{cipher}")
    connection = client.wrap_socket(sandbox.connect(port=443), server_hostname="ok.example.com")
    assert ask(connection).status == 200 and connection.cipher()[0].endswith(cipher)


def test_every_name_must_agree(up, secure_site):
    sandbox = up(WRITE)
    with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
        sandbox.secure("other.example.com", connection=sandbox.connect(port=443))
    assert ask(sandbox.secure(), host="no.test").status == 421
    client = http2(sandbox)
    assert client.ask(host="other.example.com").status == 421
    assert client.ask(fields=[("host", "no.test")]).status == 421
    assert secure_site.requests == []
    assert client.ask().status == 200


def test_a_hello_with_ech_passes_when_inspected(up):
    wanted = [extension(43, b"\x02\x03\x04"), extension(10, b"\0\x04\0\x1d\x63\x99"),
              extension(13, b"\0\x02\x04\x03"), extension(0xfe0d, bytes(200))]
    client = up(WRITE).connect(port=443)
    client.sendall(record(message(*wanted, name_extension("ok.example.com"))))
    assert client.recv(6)[::5] == b"\x16\x02"  # a ServerHello


@pytest.mark.parametrize("request_", [
    dict(path="/ HTTP/1.1\r\nHost: no.test\r\n\r\n"), dict(path="/a b"), dict(method="GET /x"),
    dict(fields=[("x", "1\r\nHost: no.test")]), dict(fields=[("transfer-encoding", "chunked")]),
    dict(method="POST", body=b"GET /smuggled", fields=[("content-length", "0")]),
    dict(method="POST", body=b"GET /smuggled", fields=[("content-length", "1")]),
    dict(scheme="x", path="https://no.test/")], ids=range(8))
def test_http2_cannot_smuggle_into_http1(up, secure_site, request_):
    client = http2(up(WRITE))
    try:
        client.ask(**request_)
    except AssertionError:
        pass  # nghttp2 may close the whole connection
    cookies = [("cookie", "a=1"), ("cookie", "b=2")]
    assert http2(up(WRITE)).ask("/good", fields=cookies).status == 200
    assert secure_site.requests[-1].headers["Cookie"] == "a=1; b=2"
    assert not any(secure_site.saw(text) for text in ["no.test", "smuggled", "/a", "/x"])


@pytest.mark.parametrize("upstream", ["HTTP/1.1", "HTTP/2.0"])
@pytest.mark.parametrize("flag", ["--http1.1", "--http2"])
def test_every_pairing_carries_bodies_and_reuses_the_connection(user, front, flag, upstream):
    front(http2=upstream == "HTTP/2.0")
    front.app.routes[None] = lambda h: h.reply(h.body)
    user.write("body", os.urandom(5_000_000))
    (front.www / "empty").touch()
    result = user.confined(f"""set -e; u=https://ok.example.com; c="curl -sS {flag}"
        $c -T body $u/app/ | cmp - body
        $c -T - $u/app/ <body | cmp - body
        $c -I $u/empty | grep -i '^content-length: 0'
        $c -w '%{{http_version}}' $u/empty""", "-p", user.write("p.yaml", WRITE))
    assert result.returncode == 0 and result.stdout.endswith(flag[6:]), result.stderr
    wait_for(lambda: len(front.log()) == 4, "the log")
    seen = [(line.split()[0], line.split()[-1]) for line in front.log()]
    uploads = "HTTP/1.1" if flag == "--http1.1" else upstream
    assert [protocol for _, protocol in seen] == [uploads, uploads, upstream, upstream]
    assert seen[0] != seen[1] and seen[2] == seen[3]


@pytest.mark.parametrize("upstream_http2", [False, True])
def test_a_stalled_stream_does_not_hold_up_the_others(up, front, upstream_http2):
    front(http2=upstream_http2)
    (front.www / "large").write_bytes(bytes(50_000_000))
    (front.www / "small").write_bytes(b"small")
    client = http2(up(WRITE))
    stalled = client.start("/large")
    client.responses[stalled].stalled = True
    for _ in range(3):
        streams = [client.start("/small") for _ in range(60)]
        assert {client.finish(stream).body for stream in streams} == {b"small"}
    client.h2.reset_stream(stalled)
    assert client.ask("/small").body == b"small"


@pytest.mark.parametrize("upstream_http2", [False, True])
def test_events_stream_and_a_broken_response_is_not_whole(user, front, upstream_http2):
    heard = threading.Semaphore(0)

    def stream(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for number in range(3):
            connection.sendall(b"8\r\ndata: %d\n\r\n" % number)
            heard.acquire(timeout=20)

    front(http2=upstream_http2)
    front.app = stream
    with user.start("egress", "run", "-p", user.write("p.yaml", WRITE), "--",
                    "curl", "-sN", "--http2", "https://ok.example.com/app/") as curl:
        for number in range(3):
            assert curl.stdout.readline() == f"data: {number}\n"
            heard.release()
        assert curl.wait(20) != 0


def test_an_upload_can_finish_after_an_early_answer(up, serve, authority):
    answer = threading.Event()

    def refuse(connection):
        with authority.server("ok.example.com").wrap_socket(connection, server_side=True) as tls:
            answer.wait(20)
            tls.sendall(b"HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n")
            read_all(tls)

    serve(refuse, 443)
    client, left = http2(up(WRITE)), 40_000_000
    client.h2.send_headers(1, [(":method", "PUT"), (":scheme", "https"), (":path", "/"),
                               (":authority", "ok.example.com")])
    while left > 0:
        while size := min(client.h2.local_flow_control_window(1), 16384, left):
            client.h2.send_data(1, bytes(size))
            left -= size
        client.socket.sendall(client.h2.data_to_send())
        if left and not select.select([client.socket], [], [], 0.3)[0]:
            answer.set()  # every buffer on the way is full
        if left:
            client.h2.receive_data(client.socket.recv(1 << 16))
    assert answer.is_set()


def test_grpc_with_streams_and_trailers(user, authority):
    server = user.write("server.py", f"""if True:
        import concurrent.futures, grpc

        def shout(requests, context):
            yield from (request.upper() for request in requests)
            context.set_trailing_metadata([("note", "bye")])

        def refuse(request, context):
            context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")

        pem = open("{authority.issue("ok.example.com")}", "rb").read()
        server = grpc.server(concurrent.futures.ThreadPoolExecutor(2), [
            grpc.method_handlers_generic_handler("t", dict(
                shout=grpc.stream_stream_rpc_method_handler(shout),
                refuse=grpc.unary_unary_rpc_method_handler(refuse)))])
        server.add_secure_port("{OK}:443", grpc.ssl_server_credentials([(pem, pem)]))
        server.start()
        server.wait_for_termination(120)""")
    user.write("client.py", """if True:
        import grpc, queue
        channel = grpc.secure_channel("ok.example.com:443", grpc.ssl_channel_credentials())
        outbox = queue.Queue()
        call = channel.stream_stream("/t/shout")(iter(outbox.get, None), timeout=20)
        for word in b"one", b"two":
            outbox.put(word)
            print(next(call).decode())
        outbox.put(None)
        print(list(call), call.trailing_metadata()[0].value)
        print(channel.unary_unary("/t/refuse").future(b"", timeout=20).exception().details())""")
    with daemon(["/usr/bin/python3", server], 443):
        result = user.confined("/usr/bin/python3 client.py", "-p", user.write("p.yaml", WRITE))
    assert result.stdout == "ONE\nTWO\n[] bye\nno such thing\n", result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("direction, version, bits", [
    ("down", "--http1.1", 29), ("down", "--http2", 31), ("up", "--http1.1", 31),
    ("up", "--http2", 29)])
def test_up_to_two_gibibytes_to_a_slow_reader_stay_small(up, front, sanitized, direction, version,
                                                         bits):
    size = 1 << (27 if sanitized else bits)  # a sanitizer's memory would be all that is measured

    def read_slowly(read):
        total = 0
        for step in range(1 << 30):
            time.sleep(0.05 if step < 20 else 0)
            if total == size or not (data := read(1 << 20)):
                return total
            total += len(data)

    def sink(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n%d" % read_slowly(connection.recv))

    front(http2=version == "--http2")
    front.app = sink
    with open(front.www / "large", "wb") as large:
        large.truncate(size)
    sandbox = up(WRITE)
    what = ["-T", large.name, "https://ok.example.com/app/"] if direction == "up" else [
        "https://ok.example.com/large"]
    with inside(sandbox.network), subprocess.Popen(
            ["curl", "-sS", "-m", "900", version, "--cacert", sandbox.info["ca"], "--resolve",
             f"ok.example.com:443:{sandbox.resolve('ok.example.com')}", *what],
            stdout=subprocess.PIPE) as curl:
        assert (read_slowly(curl.stdout.read) if direction == "down"
                else int(curl.stdout.read())) == size
    print("peak bytes:", sandbox.peak_memory())
    # On a busy machine the server can seem distant, and so get the largest window.
    assert sanitized or sandbox.peak_memory() < 112 << 20


def test_a_pooled_connection_serves_only_its_own_host(up, secure_site, serve, authority, dns):
    other = Site(authority.server("ok.example.com", "other.example.com"))
    serve(other, 443, "192.175.48.11")
    dns.records["other.example.com"] = ["192.175.48.11"]
    sandbox = up(WRITE)
    for host in ["ok.example.com", "other.example.com"] * 2:
        assert ask(sandbox.secure(host), host=host).status == 200
    for site, host in (secure_site, "ok.example.com"), (other, "other.example.com"):
        assert [request.headers["Host"] for request in site.requests] == [host] * 2


def test_another_port_of_an_inspected_host_is_refused_before_any_byte(up):
    sandbox = up(WRITE)
    assert [sandbox.tunnel(f"ok.example.com:{port}")[1] for port in (443, 8443)] == [200, 403]
    with pytest.raises(ConnectionResetError):
        sandbox.connect(port=8443).recv(1)
    assert sandbox.refusals() == ["port-not-allowed"] * 2
