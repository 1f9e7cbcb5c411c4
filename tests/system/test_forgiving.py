"""What servers really send: the proxy reads it if curl does, and names the true cause if not."""
import gzip
import ipaddress
import os
import socket
import ssl
import struct
import subprocess

import h2.config
import h2.connection
import h2.events
import pytest

from product import find_program
from test_downloads import succeed
from web import Http2, Site, ask
from world import OK, read_all, read_until, sh

READ = "allow: [{host: ok.example.com, access: read%s}]"
KEYED, KEY = READ % ", credential: {env: KEY}", "sk-real-0123456789"
CHUNKS = b"\r\n5\r\nhello\r\n0\r\n\r\n"


def answer_with(response):
    def answer(connection):
        read_until(connection)
        connection.sendall(response)
    return answer


@pytest.mark.parametrize("rest", [
    b"Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n" + CHUNKS,
    b"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n" + CHUNKS,
    b"Transfer-Encoding: identity\r\nContent-Length: 5\r\n\r\nhello",
    b"Content-Length: 5\r\nContent-Length: 5\r\n\r\nhello",
    b"Content-Length: 5, 5\r\n\r\nhello",
    b"Transfer-Encoding: chunked\n\n5\nhello\n0\nA: b\n\n",
    b"A: b\r\n c\r\nContent-Length: 5\r\n\r\nhello",
    b"A b: c\r\nD : e\r\nF: \x01g\rh: i\r\nContent-Length: 5\r\n\r\nhello"], ids=range(8))
def test_an_odd_response_is_written_afresh(up, serve, rest):
    serve(answer_with(b"HTTP/1.1 200 OK\r\n" + rest), 80)
    assert sh("curl", "-sS", f"http://{OK}/") == "hello"
    response = ask(up(READ % "").connect())
    assert (response.status, response.body) == (200, b"hello")
    names = [name.lower() for name in response.headers]
    assert names.count("content-length") + names.count("transfer-encoding") == 1
    assert all(text.isprintable() for text in response.headers.values()) and "h" not in names


@pytest.mark.parametrize("fields", [b"Content-Length: 5\r\nContent-Length: 4", b"A: \0", b"A"])
def test_a_response_with_no_one_reading_is_refused(up, serve, fields):
    serve(answer_with(b"HTTP/1.1 200 OK\r\n" + fields + b"\r\n\r\nhello"), 80)
    assert ask(up(READ % "").connect()).headers["Egress-Reason"] == "bad-response"


def test_an_http2_value_loses_the_spaces_around_it(up, serve, authority):
    context = authority.server("ok.example.com")
    context.set_alpn_protocols(["h2"])

    def answer(connection):
        server = h2.connection.H2Connection(h2.config.H2Configuration(
            client_side=False, validate_outbound_headers=False, normalize_outbound_headers=False))
        server.initiate_connection()
        with context.wrap_socket(connection, server_side=True) as tls:
            for data in iter(lambda: tls.recv(1 << 16), b""):
                for event in server.receive_data(data):
                    if isinstance(event, h2.events.RequestReceived):
                        server.send_headers(event.stream_id,
                                            [(":status", "200"), ("a", " b ")], True)
                tls.sendall(server.data_to_send())

    serve(answer, 443)
    assert Http2(up(READ % "").secure(protocols=["h2"])).ask().headers["a"] == "b"


def test_data_on_a_closed_stream_is_answered(up, secure_site):
    client = Http2(up(READ % "").secure(protocols=["h2"]))
    assert client.ask().status == 200
    client.socket.sendall(client.h2.data_to_send() + struct.pack("!xHBBIc", 1, 0, 0, 1, b"x"))
    assert client.h2.receive_data(read_all(client.socket))[-1].error_code.name == "STREAM_CLOSED"


@pytest.mark.parametrize("protocol", ["http/1.1", "h2"])
def test_an_object_stored_as_gzip_passes_unless_it_holds_the_secret(up, secure_site, protocol):
    def get(body, method="GET"):
        secure_site.routes["/"] = lambda handler: handler.reply(body, Content_Encoding="gzip")
        connection = sandbox.secure(protocols=[protocol])
        response = (Http2(connection).ask(method=method) if protocol == "h2"
                    else ask(connection, method=method))
        return response.status, response.body == body

    sandbox, text = up(KEYED, env={"KEY": KEY}), os.urandom(1_000_000).hex().encode()
    assert get(gzip.compress(text)) == (200, True)
    assert get(gzip.compress(text), "HEAD")[0] == 200
    for body in (gzip.compress(text + KEY.encode()), gzip.compress(KEY.encode(), 0), b"not gzip",
                 gzip.compress(text) + gzip.compress(KEY.encode()), gzip.compress(bytes(40 << 20))):
        assert get(body) == (502, False)
    assert sandbox.refusals() == ["encoded-response"] * 5


@pytest.mark.parametrize("more, length", [({}, None), (dict(ETag='"a"', Last_Modified="x"), "6")])
def test_only_a_stored_object_tells_its_compressed_length(up, secure_site, more, length):
    secure_site.routes["/"] = lambda handler: handler.reply(Content_Encoding="gzip", **more)
    response = ask(up(KEYED, env={"KEY": KEY}).secure(), method="HEAD")
    assert (response.status, response.headers["Content-Length"]) == (200, length)


def test_the_bundle_may_hold_only_an_issuing_authority(up, serve, authority, user):
    def request(name, *more):
        return sh("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                  "-nodes", "-subj", f"/CN={name}", "-keyout", "-", *more,
                  stderr=subprocess.DEVNULL)

    issuer, other = (user.write(f"{name}.pem", request(
        name, "-CA", authority.certificate, "-CAkey", authority.key)) for name in ("a", "b"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(user.write("leaf.pem", request(
        "leaf", "-CA", issuer, "-CAkey", issuer, "-addext", "subjectAltName=DNS:ok.example.com")))
    serve(Site(context), 443)
    assert [ask(up(READ % "", env={"SSL_CERT_FILE": str(bundle)}).secure()).status
            for bundle in (issuer, other)] == [200, 502]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_server_that_wants_a_client_certificate_is_named(up, serve, authority, version):
    context = authority.server("ok.example.com")
    context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, version
    serve(Site(context), 443)
    response = ask(up(READ % "").secure())
    assert b"asks for a client certificate [server-tls-failed]" in response.body
    assert "access: tunnel" in response.headers["Egress-Fix"]
    context.verify_mode = ssl.CERT_OPTIONAL
    assert ask(up(READ % "").secure()).status == 200


def test_a_certificate_for_another_name_is_not_blamed_on_the_roots(up, serve, authority):
    serve(Site(authority.server("other.example.com")), 443)
    assert "for another name" in ask(up(READ % "").secure()).headers["Egress-Fix"]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_session_is_resumed_within_one_execution(up, secure_site, version):
    secure_site.context.maximum_version = version
    secure_site.routes["/"] = lambda handler: handler.reply(
        b"%d" % handler.connection.session_reused, Connection="close")
    sandbox = up(READ % "")
    assert [ask(sandbox.secure()).body for _ in range(3)] == [b"0", b"1", b"1"]
    sandbox.bind(READ % "")
    assert ask(sandbox.secure()).body == b"0"


def test_a_request_on_a_stale_connection_fails_as_it_would_directly(up, serve):
    def answer_once(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        request = read_until(connection)
        connection.sendall(b"?" * (b"/garbled" in request))
        return request

    server = serve(answer_once, 80)
    sandbox = up("allow: [{host: ok.example.com, access: write}]")
    clients = [sandbox.connect() for _ in range(3)]
    assert [ask(client, method="POST").status for client in clients] == [200] * 3
    clients[0].sendall(b"POST /again HTTP/1.1\r\nHost: ok.example.com\r\n\r\n")
    with pytest.raises(ConnectionResetError):
        read_all(clients[0])
    assert b"/again" in server.result() and server.accepted == 3
    assert ask(clients[1], "/garbled", method="POST").status == 502
    assert sandbox.refusals() == ["bad-response"] * 2


def test_ping_reaches_loopback_and_nothing_else(anyone, capture):
    result = anyone.confined(f"""/usr/bin/python3 -c 'import socket, sys
for address in sys.argv[1:]:
    ping = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
    ping.settimeout(5)
    ping.connect((address, 0))
    ping.send(bytes([8]) + bytes(7))
    print(ping.recv(8)[0])' 127.0.0.1 {OK}""", "--allow", OK)
    assert result.stdout == "0\n" and not capture.reached(OK)


def test_pinned_addresses_may_look_public(up, site):
    sandbox = up('pinned: {ipv4: 25.25.0.0/16, ipv6: "3ffe:1::/64"}\nallow: [ok.example.com]')
    for family in socket.AF_INET, socket.AF_INET6:
        address = sandbox.resolve("ok.example.com", family)
        assert ipaddress.ip_address(address).is_global
        assert ask(sandbox.dial(address, 80)).status == 200


def test_a_client_that_guards_against_private_addresses_then_works(user, site, programs):
    agent = find_program(programs, "npm/node_modules/request-filtering-agent")
    script = f"""node -e 'const url = "http://ok.example.com/";
        require("http").get(url, {{agent: require("{agent}").useAgent(url)}},
                            response => response.pipe(process.stdout))'"""

    def run(policy):
        return user.confined(script, "--ro", agent.parent, "-p", user.write("../p.yaml", policy))

    assert "private IP address" in run("allow: [ok.example.com]").stderr
    assert succeed(run('{pinned: {ipv4: 25.25.0.0/16, ipv6: "3ffe:1::/64"}, '
                       'allow: [ok.example.com]}')) == "hello\n"


def test_a_squid_list_with_a_full_path_is_found_beside_its_file(user):
    user.write("squid.conf", 'acl ok dstdomain "/absent/list"\nhttp_access allow ok\n')
    assert "/absent/list" in user.run("egress", "import", "squid", "squid.conf").stderr
    user.write("list", "a.example.com\n")
    assert "a.example.com" in succeed(user.run("egress", "import", "squid", "squid.conf"))


def test_a_url_is_read_as_its_clients_read_it(user):
    assert "xn--zca.example.com" in succeed(user.run(
        "egress", "explain", "--allow", "ß.example.com", "https://ẞ.example.com/"))
    assert "brackets" in user.run("egress", "explain", "http://2001::1/").stderr
    assert user.run("egress", "explain", "http://[2001::1]/").returncode == 1
