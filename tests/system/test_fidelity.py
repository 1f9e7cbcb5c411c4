"""A client gets what it would get directly: its own login, the server's own end, and no more."""
import base64
import socket
import ssl
import struct

import pytest

from test_inspection import http2
from web import ask
from world import read_all, read_until, wait_for

WRITE = "allow: [{host: ok.example.com, access: write%s}]"
CHALLENGE = base64.b64encode(
    b"NTLMSSP\0" + struct.pack("<IHHII", 2, 0, 0, 32, 0x8201) + b"12345678").decode()


def log_in_the_connection(handler):
    """There is one handler for each connection."""
    scheme, _, token = handler.headers.get("Authorization", "").partition(" ")
    step = base64.b64decode(token)[8] if token else 0
    if step == 1:
        handler.challenged = True
        return handler.reply(b"", 401, WWW_Authenticate=f"{scheme} {CHALLENGE}")
    if step == 3:
        handler.known = vars(handler).get("challenged")
    handler.reply(b"", 200 if vars(handler).get("known") else 401, WWW_Authenticate="NTLM")


@pytest.mark.parametrize("url", ["https://ok.example.com/", "http://ok.example.com/"])
def test_curl_keeps_its_ntlm_login_to_itself(anyone, site, secure_site, url):
    site.routes["/"] = secure_site.routes["/"] = log_in_the_connection
    curl = f"curl -s -w '%{{http_code}} ' {url}"
    result = anyone.confined(f"{curl} {url} --ntlm -u me:pw; {curl}",
                             "-p", anyone.write("p.yaml", WRITE % ""))
    assert result.stdout == "200 200 401 ", result.stderr


@pytest.mark.parametrize("scheme", ["Negotiate", "ntlm"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_login_stays_with_its_client_while_others_ask(up, secure_site, scheme, version):
    secure_site.routes["/"] = log_in_the_connection
    sandbox = up(WRITE % "")
    own, other = (http2(sandbox) if version == 2 else sandbox.secure()), sandbox.secure()
    for step, status in (1, 401), (3, 200), (0, 200):
        token = base64.b64encode(b"NTLMSSP\0" + bytes([step])).decode()
        fields = {"authorization": f"{scheme} {token}"} if step else {}
        response = own.ask(fields=fields.items()) if version == 2 else ask(own, **fields)
        assert (response.status, ask(other).status) == (status, 401)
    (own.socket if version == 2 else own).close()
    wait_for(lambda: secure_site.server.results, "the client's connection to close")


@pytest.mark.parametrize("access", ["tunnel", "read", "write"])
def test_a_server_cannot_speak_as_the_proxy(up, site, access):
    forged = b"Egress-Reason: forged\r\negress-fix: forged\r\nX-Kept: 1\r\n\r\n"
    site.routes["/"] = lambda h: h.wfile.write(
        b"HTTP/1.1 103 Early\r\n" + forged + b"HTTP/1.1 403 No\r\nTransfer-Encoding: chunked\r\n"
        + forged + b"0\r\n" + forged)
    connection = up("allow: [{host: ok.example.com, access: %s}]" % access).connect()
    connection.sendall(b"GET / HTTP/1.1\r\nHost: ok.example.com\r\nConnection: close\r\n\r\n")
    received = read_all(connection)
    assert received.count(b"X-Kept") == 3 and b"forged" not in received


def test_nor_can_it_over_http2(up, front):
    front("add_header Egress-Fix forged always; add_header X-Kept 1 always;")
    headers = http2(up(WRITE % "")).ask().headers
    assert "x-kept" in headers and "egress-fix" not in headers


def test_a_websocket_needs_get(up, secure_site):
    secure_site.routes["/"] = lambda h: h.reply(b"", 101, Connection="upgrade", Upgrade="websocket")
    upgrade = dict(method="POST", Connection="Upgrade", Upgrade="websocket")
    refused = ask(up(WRITE % ", methods: [POST]").secure(), **upgrade)
    assert (refused.status, refused.headers["Egress-Reason"]) == (403, "upgrade-not-allowed")
    assert secure_site.requests == []
    assert "with GET" in refused.headers["Egress-Fix"]
    assert ask(up(WRITE % ", methods: [POST, GET]").secure(), **upgrade).status == 101


def test_a_query_cannot_name_another_method(up, secure_site):
    connection = up(WRITE % ", methods: [POST, PUT]").secure()
    assert [ask(connection, f"/?_method={method}", method="POST").status
            for method in ["delete", "put"]] == [403, 200]
    assert not secure_site.saw("delete")


def test_no_other_upgrade_reaches_the_server(up, secure_site):
    sandbox = up(WRITE % ", methods: [POST]")
    extended = http2(sandbox).ask(method="CONNECT", fields=[(":protocol", "websocket")])
    assert extended.over == "StreamReset" and secure_site.requests == []
    for upgrade, body in ("h2c", b""), ("x, websocket", b""), ("websocket", b"body"):
        assert ask(sandbox.secure(), method="POST", body=body, Connection="Upgrade",
                   Upgrade=upgrade).status == 200
    assert not secure_site.saw("Upgrade")


@pytest.fixture
def ending(serve, authority):
    """A server that sends `head` and a body, and then closes with or without close_notify."""
    def start(notify, head=b"HTTP/1.1 200 OK\r\n\r\n"):
        def answer(connection):
            context = authority.server("ok.example.com")
            with context.wrap_socket(connection, server_side=True) as tls:
                read_until(tls)
                tls.sendall(head + b"\x81\x04body")
                if notify:
                    tls.unwrap()
                tls.shutdown(socket.SHUT_WR)
                read_all(tls)
        serve(answer, 443)
    return start


@pytest.mark.parametrize("notify", [True, False])
@pytest.mark.parametrize("version", ["--http1.0", "--http1.1", "--http2"])
def test_curl_judges_an_end_as_it_would_directly(user, ending, version, notify):
    ending(notify)
    curl = f"curl -s {version} https://ok.example.com/ | tail -c 4; exit $PIPESTATUS"
    direct = user.run("bash", "-c", curl)
    fenced = user.confined(curl, "--read", "ok.example.com")
    assert direct.stdout == fenced.stdout == "body"
    assert (direct.returncode == 0) == (fenced.returncode == 0)


@pytest.mark.parametrize("notify, end", [(True, "StreamEnded"), (False, "StreamReset")])
def test_an_http2_stream_ends_only_if_the_response_is_known_to_be_whole(up, ending, notify, end):
    ending(notify)
    response = http2(up(WRITE % "")).ask()
    assert (response.body, response.over) == (b"\x81\x04body", end)


@pytest.mark.parametrize("notify", [True, False])
@pytest.mark.parametrize("upgrade", [b"", b"Connection: upgrade\r\nUpgrade: websocket\r\n"],
                         ids=["response", "websocket"])
def test_a_close_notify_is_sent_only_if_the_server_sent_one(up, ending, upgrade, notify):
    ending(notify, b"HTTP/1.1 %d OK\r\n%s\r\n" % (101 if upgrade else 200, upgrade))
    sandbox = up(WRITE % ", credential: {env: KEY}", env={"KEY": "sk-0123456789"})
    context = ssl.create_default_context(cafile=sandbox.info["ca"])
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    connection = context.wrap_socket(sandbox.connect(port=443), server_hostname="ok.example.com",
                                     suppress_ragged_eofs=False)
    connection.sendall(b"GET / HTTP/1.1\r\nHost: ok.example.com\r\n%s\r\n" % upgrade)
    assert read_until(connection, b"body").endswith(b"\r\n\r\n\x81\x04body")
    if notify:
        assert connection.recv(1) == b""
    else:
        with pytest.raises(ssl.SSLError, match="EOF"):
            connection.recv(1)
