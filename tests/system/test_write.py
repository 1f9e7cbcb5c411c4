"""`access: write`, credentials and budgets."""
import threading

import pytest

from web import Site, ask, read_response
from world import echo, read_all, read_until, wait_for

WRITE = "allow: [{host: ok.example.com, access: write%s}]"
KEYED = WRITE % ", credential: {env: KEY, header: x-api-key, prefix: 'Key '}"
SECRET = "sk-real-0123456789"
ENV = {"KEY": SECRET}


def test_methods_are_enforced_and_cannot_be_overridden(up, secure_site):
    connection = up(WRITE % ", methods: [post]").secure()
    assert ask(connection).status == 403
    assert ask(connection, "/?a=1", method="POST", body=b"data", X_Note="kept",
               X_HTTP_Method_Override="DELETE", X_Forwarded_Host="no.test").status == 200
    (request,) = secure_site.requests
    assert (request.path, request.body, request.headers["X-Note"]) == ("/?a=1", b"data", "kept")
    assert not secure_site.saw("DELETE") and not secure_site.saw("no.test")


def test_the_credential_replaces_the_workloads_own(up, secure_site):
    sandbox = up(KEYED, env=ENV)
    connection = sandbox.secure()
    ask(connection, X_Api_Key="MINE", Authorization="MINE", Cookie="MINE", X_Auth_Token="MINE",
        Idempotency_Key="kept")
    headers = secure_site.requests[0].headers
    assert headers.get_all("x-api-key") == [f"Key {SECRET}"]
    assert headers["Idempotency-Key"] == "kept"
    for request in dict(path="/?api_key=MINE"), dict(method="TRACE"):
        assert ask(connection, **request).headers["Egress-Reason"] == "own-credential"
    assert not secure_site.saw("MINE") and SECRET not in sandbox.log.read_text()
    assert sandbox.info["env"]["KEY"] == "egress-placeholder"


def test_the_secret_is_not_sent_over_plain_http(up, site, secure_site):
    sandbox = up(KEYED, env=ENV)
    assert ask(sandbox.connect(), X_Api_Key="MINE").status == ask(sandbox.secure()).status == 200
    assert secure_site.saw(SECRET) and not site.saw(SECRET) and not site.saw("MINE")


@pytest.mark.parametrize("fault, cause", [("untrusted", "self-signed|issuer"),
                                          ("expired", "expired"), ("misnamed", "mismatch")])
def test_a_bad_certificate_gives_502_and_nothing_is_sent(up, serve, authority, user, fault, cause):
    signer = type(authority)(user.folder, "stranger") if fault == "untrusted" else authority
    site = Site(signer.server("no.test" if fault == "misnamed" else "ok.example.com",
                              days=-1 if fault == "expired" else 2))
    server = serve(site, 443)
    response = ask(up(KEYED, env=ENV).secure())
    assert (response.status, response.headers["Egress-Reason"]) == (502, "bad-certificate")
    assert any(word in response.body.decode() for word in cause.split("|"))
    assert isinstance(server.result(), OSError) and site.requests == []


def test_an_echo_of_the_secret_is_hidden(up, secure_site):
    seen = threading.Event()

    def reflect(handler):
        key = handler.headers["x-api-key"].encode()
        handler.wfile.write(b"HTTP/1.1 200 %s\r\nX-Echo: %s\r\nTransfer-Encoding: chunked\r\n\r\n"
                            b"c\r\n%s\r\n" % (key, key, key[:12]))
        seen.wait(20)
        handler.wfile.write(b"%x\r\n%s\r\n0\r\nX-Late: %s\r\n\r\n" % (len(key) - 12, key[12:], key))

    secure_site.routes["/"] = reflect
    secure_site.routes["/zipped"] = lambda h: h.reply(b"x", Content_Encoding="gzip")
    connection = up(KEYED, env=ENV).secure()
    connection.sendall(b"GET / HTTP/1.1\r\nHost: ok.example.com\r\nAccept-Encoding: gzip\r\n\r\n")
    received = read_until(connection) + read_until(connection, b"Key \r\n")
    seen.set()
    received += read_until(connection)
    assert received.count(b"*" * len(SECRET)) == 4 and b"sk-" not in received
    assert secure_site.requests[0].headers["Accept-Encoding"] == "identity"
    assert ask(connection, "/zipped").headers["Egress-Reason"] == "encoded-response"


def test_websocket_works_and_hides_the_secret(up, serve, authority):
    def switch(connection):
        with authority.server("ok.example.com").wrap_socket(connection, server_side=True) as tls:
            head = read_until(tls)
            tls.sendall(b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
                        + b"\x81\x7e" + len(head).to_bytes(2, "big") + head)
            echo(tls)

    serve(switch, 443)
    connection = up(KEYED, env=ENV).secure()
    connection.sendall(b"GET / HTTP/1.1\r\nHost: ok.example.com\r\nConnection: Upgrade\r\n"
                       b"Upgrade: websocket\r\n\r\n")
    assert b"101" in read_until(connection)
    assert b"x-api-key: Key " + b"*" * len(SECRET) in read_until(connection)
    connection.sendall(b"\x81\x05pings")
    assert read_until(connection, b"pings") == b"\x81\x05pings"


@pytest.mark.parametrize("source", ["env: KEY", "file: secrets/key"])
def test_the_secret_exists_nowhere_inside(anyone, secure_site, source):
    anyone.write("../shown/secrets/key", SECRET + "\n" if "file" in source else "")
    secure_site.routes["/"] = lambda h: h.reply(h.headers["Authorization"].encode())
    policy = anyone.write("p.yaml", WRITE % f", credential: {{{source}}}")
    flags = ["--env", "KEY"] if "env" in source else []
    result = anyone.confined(
        "curl -s https://ok.example.com/; echo; echo $KEY; "
        "cat ../shown/*/key /proc/*/environ /proc/*/cmdline /dev/.egress/*.pem log | tr -d '\\0'",
        "-p", policy, "--log", "log", "--ro", "../shown", "--secret-root", anyone.base / "shown",
        *flags, env=ENV)
    assert secure_site.saw(SECRET) and result.stdout.startswith("*" * len(SECRET))
    assert SECRET not in result.stdout + result.stderr and "PRIVATE KEY" not in result.stdout
    assert ("egress-placeholder" in result.stdout) == ("env" in source)


@pytest.mark.parametrize("env, flags, message", [
    ({}, [], "secret is missing"), ({"KEY": "a\nb"}, [], "one line"),
    ({**ENV, "COPY": f"Bearer {SECRET}"}, ["--env", "COPY"], "COPY holds the secret")])
def test_a_secret_that_is_missing_or_exposed_starts_nothing(user, env, flags, message):
    result = user.confined("echo ran", "-p", user.write("p.yaml", KEYED), *flags, env=env)
    assert (result.returncode, result.stdout) == (125, "") and message in result.stderr
    assert SECRET not in result.stderr


def test_max_sent_counts_heads_and_bodies_across_connections(up, secure_site):
    sandbox = up(WRITE % ", max_sent: 10kB")
    assert ask(sandbox.secure(), method="PUT", body=bytes(6000)).status == 200
    refused = ask(sandbox.secure(), method="PUT", body=bytes(6000))
    assert (refused.status, refused.headers["Egress-Reason"]) == (403, "max-sent")
    assert [ask(sandbox.secure(), X_Pad="x" * 1500).status for _ in range(3)] == [200, 200, 403]
    assert len(secure_site.requests) == 3


def test_a_streamed_body_is_cut_off_at_max_sent(up, serve):
    received = []
    serve(lambda c: received.extend(iter(lambda: c.recv(1 << 16), b"")), 80)
    connection = up(WRITE % ", max_sent: 10kB").connect()
    connection.sendall(b"PUT / HTTP/1.1\r\nHost: ok.example.com\r\nTransfer-Encoding: chunked\r\n"
                       b"\r\n1000\r\n" + b"a" * 4096 + b"\r\n")
    wait_for(lambda: b"a" * 4096 in b"".join(received), "the first chunk")
    connection.sendall(b"2000\r\n" + b"b" * 8192 + b"\r\n0\r\n\r\n")
    assert read_response(connection).status == 403
    assert len(b"".join(received)) <= 10000 and b"\r\n0\r\n" not in b"".join(received)


def test_a_rate_recovers(up, secure_site):
    sandbox = up(WRITE % ", max_sent: 10kB/s")

    def upload():
        return ask(sandbox.secure(), method="PUT", body=bytes(9000)).status

    wait_for(lambda: upload() == 403, "the limit")
    wait_for(lambda: upload() == 200, "the rate to recover")


def test_max_sent_applies_to_raw_tcp(up, serve):
    server = serve(lambda connection: len(read_all(connection)), 7000)
    sandbox = up("allow: [{host: ok.example.com, access: tcp, ports: [7000], max_sent: 1000}]")
    for _ in range(2):
        client = sandbox.connect(port=7000)
        client.sendall(bytes(600))
        client.close()
        wait_for(lambda: server.results, "the server")
        first = server.results[0]
    wait_for(lambda: len(server.results) == 2, "the second connection")
    assert first == 600 and isinstance(server.results[1], ConnectionResetError)
    assert sandbox.refusals() == ["max-sent"]
