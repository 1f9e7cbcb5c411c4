"""However a server sends a secret back, the workload does not read it."""
import base64
import html
import json
import os
import re
import urllib.parse

import pytest

from test_inspection import http2
from web import ask
from world import read_all, read_until

KEYED = "allow: [{host: ok.example.com, access: %s, credential: {env: KEY, prefix: '%s'}}]"
USUAL = "sk-Zq7/Wv+3_xK9.pT2~mB5="
UNUSUAL = "Zq7 \"Wv<3>&amp;\\n%41'é😀xK9"


def keyed(up, secret=USUAL, prefix="Bearer ", access="write"):
    return up(KEYED % (access, prefix), env={"KEY": secret})


def header_of(handler):
    return handler.headers["Authorization"].encode("latin-1").decode()


def each(pattern, step=1):
    return lambda text: "".join(
        pattern % ord(c) if i % step == 0 and c.isascii() else c for i, c in enumerate(text))


def quote(text):
    return urllib.parse.quote(text, safe="")


def b64(text, encode=base64.b64encode):
    return encode(text.encode()).decode()


def php_json(text):
    return json.dumps(text).replace("/", "\\/")


ENCODINGS = {
    "json": json.dumps, "php": php_json, "unicode": each("\\u%04X"),
    "latin-1": lambda t: json.dumps(t.encode().decode("latin-1")),
    "repr": lambda t: repr(t.encode()), "percent": quote, "form": urllib.parse.quote_plus,
    "every percent": each("%%%02x"), "html": html.escape, "decimal": each("&#%d;"),
    "references": each("&#x%X;"), "hex": lambda t: t.encode().hex(),
    "HEX": lambda t: "F" + t.encode().hex(":").upper(),
    **{f"base64 {n}": lambda t, n=n: b64("?" * n + t + "??") for n in range(3)},
    "url-safe": lambda t: "id_" + b64(t, base64.urlsafe_b64encode).rstrip("="),
    "wrapped": lambda t: b64("?" * 40 + t, base64.encodebytes),
    "json twice": lambda t: php_json(php_json(t)), "percent twice": lambda t: quote(quote(t)),
    "html twice": lambda t: html.escape(each("&#%d;")(t)), "base64 twice": lambda t: b64(b64(t)),
    "json in base64": lambda t: b64(php_json(t)), "base64 in a url": lambda t: quote(b64(t)),
    "wrapped in json": lambda t: php_json(b64("?" * 40 + t, base64.encodebytes)),
    "wrapped in html": lambda t: b64("?" * 40 + t, base64.encodebytes).replace("i", "&#105;"),
    "three deep": lambda t: quote(b64(php_json(t)))}
MIXED = {"partial": each("%%%02X", 3), "mixed": lambda t: t.replace("/", "\\/").replace(
    "+", "%2b").replace("=", "&equals;")}


@pytest.mark.parametrize("secret", [USUAL, UNUSUAL], ids=["usual", "unusual"])
def test_an_encoded_echo_is_hidden_and_nothing_else_is(up, secure_site, secret):
    encodings = {**ENCODINGS, **(MIXED if secret == USUAL else {})}

    def reflect(handler):
        text = encodings[handler.headers["X-Form"]](handler.body.decode() or header_of(handler))
        handler.reply(text.encode(), X_Echo=text.replace("\n", "").encode().decode("latin-1"))

    secure_site.routes["/"] = reflect
    connection = keyed(up, secret).secure()
    guess = "Bearer " + secret.replace("K9", "K8")
    for name, encode in encodings.items():
        response = ask(connection, X_Form=name)
        for shown in response.body, response.headers["X-Echo"].encode("latin-1"):
            assert shown.count(b"*") >= len(secret) - 1, name
        assert len(response.body) == len(encode(f"Bearer {secret}").encode())
        assert ask(connection, method="PUT", body=guess.encode(),
                   X_Form=name).body == encode(guess).encode()
    assert json.loads(ask(connection, X_Form="php").body).strip("*") == "Bearer "


@pytest.mark.parametrize("around", [" %s", "\t%s \r\n", "\ufeff%s\r\n", "\n\u00a0%s\u200b"])
def test_blanks_around_a_secret_are_no_part_of_it(anyone, secure_site, around):
    secure_site.routes["/"] = lambda h: h.reply(header_of(h).strip("\ufeff \t").encode())
    anyone.write("../home/key", around % "sk-01234")
    policy = anyone.write("p.yaml", "allow: [{host: ok.example.com, access: read, "
                                    "credential: {file: %s}}]" % (anyone.home / "key"))
    result = anyone.confined("curl -s https://ok.example.com/", "-p", policy)
    assert result.stdout == "********", result.stderr
    assert secure_site.requests[0].headers["Authorization"] == "sk-01234"


@pytest.mark.parametrize("scheme, secret, echo, shown", [
    ("Basic ", b64("robot:hunter2"), "robot:hunter2 robot hunter2", "************* robot *******"),
    ("", "Basic " + b64("me:p\"ss wörd\n"), json.dumps("p\"ss wörd"), '"' + "*" * 15 + '"'),
    ("Basic ", b64("sk_live_1:X"), "sk_live_1 X", "********* X"),
    ("ApiKey ", b64("id:hunter2"), b64("hunter2"), "**********=="),
    ("", "Bearer  tok-123", "Bearer tok-123", "Bearer *******"),
    ("", "lang=en; sid=0123456789abcdefg", "en 0123456789abcdefg", "en " + "*" * 17),
    ("", "sig=a%2Fb", "sig=a/b", "*******")], ids=range(7))
def test_the_parts_of_a_login_are_hidden(up, secure_site, scheme, secret, echo, shown):
    secure_site.routes["/"] = lambda h: h.reply(echo.encode())
    assert ask(keyed(up, secret, scheme).secure()).body.decode() == shown


@pytest.mark.parametrize("upstream_http2", [False, True])
def test_an_echo_that_comes_a_byte_at_a_time_is_hidden(up, front, upstream_http2):
    text = f"{quote(USUAL)} {b64('?' * 40 + USUAL, base64.encodebytes)}".encode()
    front.app.routes[None] = lambda h: h.wfile.write(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        + b"".join(b"1\r\n%c\r\n" % byte for byte in text) + b"0\r\n\r\n")
    front("http2_chunk_size 1;", http2=upstream_http2)
    sandbox = keyed(up)
    for response in ask(sandbox.secure(), "/app/"), http2(sandbox).ask("/app/"):
        assert re.fullmatch(rb"\*{30} (Pz8/){13}P\*+\n\*+==\n", response.body)


def test_an_echo_in_websocket_fragments_is_hidden(up, secure_site):
    def fragments(handler):
        handler.reply(b"", 101, Connection="upgrade", Upgrade="websocket")
        handler.wfile.write(b"\x01\x00" + b"".join(
            b"\x00\x01%c\x89\x00" % byte for byte in quote(USUAL).encode()) + b"\x80\x01!")
        handler.close_connection = True

    secure_site.routes["/"] = fragments
    connection = keyed(up).secure()
    connection.sendall(b"GET / HTTP/1.1\r\nHost: ok.example.com\r\nConnection: Upgrade\r\n"
                       b"Upgrade: websocket\r\n\r\n")
    assert b"101" in read_until(connection)
    assert read_all(connection) == b"\x89\x00" * 30 + b"\x81\x1f" + b"*" * 30 + b"!"


@pytest.mark.parametrize("access", ["read", "write"])
@pytest.mark.parametrize("upstream_http2", [False, True])
def test_ranges_give_the_file_but_for_the_secret(up, front, access, upstream_http2):
    around = os.urandom(2000).replace(b"*", b"")
    (front.www / "file").write_bytes(around + quote(USUAL).encode() + around)
    hidden, start = around + b"*" * 30 + around, len(around)
    front(http2=upstream_http2)
    connection = keyed(up, access=access).secure()
    for first in [0, *range(start - 3, start + 33, 5), len(hidden) - 5]:
        for asked, end in (f"{first}-{first + 4}", first + 5), (f"{first}-", len(hidden)), (
                f"-{len(hidden) - first}", len(hidden)):
            response = ask(connection, "/file", Range=f"bytes={asked}")
            assert (response.status, response.body) == (206, hidden[first:end])
            assert response.headers["Content-Range"] == f"bytes {first}-{end - 1}/{len(hidden)}"
    several = ask(connection, "/file", Range=f"bytes={start}-{start + 9},{start + 10}-{start + 19}")
    assert (several.status, several.body) == (200, hidden)
    assert ask(connection, "/file", Range=f"bytes={len(hidden)}-").status == 416
    assert ask(connection, "/file", method="HEAD", Range="bytes=9-10").headers[
        "Content-Length"] == "2"


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_curl_resumes_under_a_credential(user, front, version):
    data = os.urandom(3_000_000)
    (front.www / "file").write_bytes(data)
    front()
    user.write("file", data[:1_000_000])
    resume = f"curl -sS {version} -C - -o file https://ok.example.com/file"
    policy = user.write("p.yaml", KEYED % ("read", ""))
    result = user.confined(f"{resume} && {resume}", "-p", policy, env={"KEY": USUAL})
    assert (result.returncode, result.stderr) == (0, "")
    assert (user.folder / "file").read_bytes() == data and " 206 " in front.log()[0]


def test_no_other_way_of_asking_for_a_part_shows_the_secret(up, secure_site):
    def part(handler):
        text = header_of(handler).encode()
        asked = re.search(r"=(\d+)-(\d+)", f"{handler.path} {handler.headers.values()}")
        if not asked:
            return handler.reply(text)
        first, last = int(asked[1]), min(int(asked[2]), len(text) - 1)
        honest = "Range" in handler.headers or "part" in handler.path
        handler.reply(text[first:last + 1], 206 if honest else 200, **(
            {"Content_Range": f"bytes {first}-{last}/{len(text)}"} if honest else {}))

    secure_site.routes["/"] = part
    sandbox = keyed(up)
    for request, status in [
            (dict(Request_Range="bytes=7-16"), 200), (dict(X_Range="bytes=7-16"), 200),
            (dict(Range="chars=7-16"), 200), (dict(x_ms_range="bytes=7-16"), 206),
            (dict(method="POST", Range="bytes=7-16"), 206), (dict(path="/?range=7-16"), 403),
            (dict(path="/?part=7-16"), 502)]:
        response = ask(sandbox.secure(), **request)
        assert response.status == status and b"Zq7" not in response.body, request
        assert status > 400 or b"*" * 10 in response.body


def test_a_charset_that_would_hide_the_secret_is_refused(up, secure_site):
    secure_site.routes[None] = lambda h: h.reply(
        header_of(h).encode(h.path[1:]), Content_Type=f"text/plain; charset={h.path[1:]}")
    connection = keyed(up).secure()
    assert [ask(connection, path).status for path in ["/UTF-16", "/cp037", "/utf-8"]] == [
        502, 502, 200]
