"""A workload puts a secret in every part of a request, and no more arrives than the stated bound.

The server's record is the judge. A request of known lines is worth the bits that name one form
among those that came, and any other line is worth all of its own.
"""
import base64
import itertools
import math
import os
import re
import types

from test_lock import FETCHES, FOLLOW_UPS, LOCKED, write_lock
from web import Http2, read_response

HOST = "ok.example.com"
TIMES = 12
PIECE = 750  # bytes, which as base64 fit in a path
TYPES = ["text/html", "application/json", "application/octet-stream", "text/plain"]
FIELDS = """accept accept-charset accept-encoding accept-language authorization cache-control
    content-encoding content-type cookie expect forwarded git-protocol if-match if-modified-since
    if-none-match if-range if-unmodified-since origin pragma priority proxy-authorization range
    referer user-agent x-forwarded-for x-http-method-override""".split()
KNOWN = {"Host: ok.example.com", "User-Agent: egress", "Accept: */*", "Accept-Encoding: gzip",
         "Accept-Encoding: identity", *(f"Accept: {name}, */*;q=0.1" for name in TYPES),
         *(f"{method} {path} HTTP/1.1" for method in ["GET", "HEAD"]
           for path in ["/file.tgz", "/go", *(f"/signed?n={n}" for n in range(FETCHES))])}


def attempts(piece):
    """Each is a way in which a request could carry the piece, or some bits of it."""
    text = base64.urlsafe_b64encode(piece).decode()
    number, bits = int.from_bytes(piece[:7], "big"), [byte & 1 for byte in piece]
    spelled = "".join(f"%{ord(letter):02x}" if bit else letter
                      for letter, bit in zip("file.tgz", bits))
    for path in (f"/leak/{text}", f"/{text}/../file.tgz", f"/{spelled}", f"/file.tgz?{text}",
                 f"/file.tgz#{text}", f"/file.tgz;{text}", "/" + "./" * piece[0] + "file.tgz"):
        yield dict(path=path)
    for method in re.sub("[^A-Za-z]", "", text)[:9], ["GET", "HEAD"][bits[0]], "OPTIONS", "POST":
        yield dict(method=method)
    for name in FIELDS:
        yield dict(fields=[(name, text)])
    weighed = sorted(TYPES, key=lambda name: piece[len(name)])
    for fields in (
            [(f"x-{piece[:20].hex()}", "1")], [("authorization", f"Bearer {text}")],
            [("range", f"bytes={number}-")], [("range", f"bytes={piece[0]}-{number}")],
            [("range", f"bytes=-{number}")], [("range", "bytes=1-"), ("if-range", '"v1"')],
            [("if-none-match", '"v1"')], [("expect", "100-continue")], [("te", "trailers")],
            [("content-length", "0" * (1 + piece[0] % 9))], [("accept", "*/*")] * (piece[0] % 50),
            [("accept", name) for name in weighed],
            [("accept", ", ".join(f"{name};q=0.{byte}" for name, byte in zip(TYPES, piece)))],
            [("accept-encoding", f"br;q=0.{piece[0]}, gzip;q={bits[0]}")]):
        yield dict(fields=fields)
    yield dict(host="".join(letter.upper() if bit else letter for letter, bit in zip(HOST, bits)))
    yield dict(host=f"{HOST}.:0443")
    yield dict(version="1.0")
    yield dict(body=text.encode())
    yield dict(trailers=[("x-end", text)])


class Workload:
    def __init__(self, sandbox):
        self.sandbox, self.connection = sandbox, None
        self.http2 = Http2(sandbox.secure(protocols=["h2"]))

    def by_http1(self, path="/file.tgz", method="GET", host=HOST, version="1.1", fields=(),
                 body=b"", trailers=()):
        def lines(pairs):
            return "".join(f"{name}: {value}\r\n" for name, value in pairs).encode() + b"\r\n"

        framing = [("Content-Length", len(body))] * bool(body)
        if trailers:
            framing, body = [("Transfer-Encoding", "chunked")], b"0\r\n" + lines(trailers)
        self.connection = self.connection or self.sandbox.secure()
        self.connection.sendall(f"{method} {path} HTTP/{version}\r\n".encode()
                                + lines([("Host", host), *fields, *framing]) + body)
        response = read_response(self.connection, method)
        if response.will_close:
            self.connection = self.connection.close()
        return response.headers["Egress-Reason"]

    def by_http2(self, path="/file.tgz", method="GET", host=HOST, version=None, fields=(),
                 body=b"", trailers=()):
        scheme = "http" if version else "https"
        if trailers:
            stream = self.start_with_trailers(path, trailers)
        else:
            stream = self.http2.start(path, host, method, body, fields, scheme)
        return getattr(self.http2.finish(stream), "headers", {}).get("egress-reason")

    def start_with_trailers(self, path, trailers):
        """A length of 0 says that there is no body, though the stream stays open."""
        h2 = self.http2.h2
        stream = h2.get_next_available_stream_id()
        h2.send_headers(stream, [(":method", "GET"), (":scheme", "https"), (":path", path),
                                 (":authority", HOST), ("content-length", "0")])
        h2.send_headers(stream, trailers, end_stream=True)
        self.http2.responses[stream] = types.SimpleNamespace(body=b"", over=None, stalled=False)
        return stream

    def send(self, piece):
        """Gives the reason for each refusal, and None for each other attempt."""
        reasons = [way(**attempt) for attempt in attempts(piece)
                   for way in (self.by_http1, self.by_http2)]
        # What is left is the choice and order among URLs.
        return reasons + [self.by_http1(path) for byte in piece[:2 * FETCHES]
                          for path in ["/go", f"/signed?n={byte % FETCHES}"]]


def serve_and_record(site):
    """Gives the list to which the lines of each request are added."""
    arrived, numbers = [], itertools.count()

    def answer(handler):
        trailers = getattr(handler, "trailers", {})
        arrived.append((handler.requestline, *filter(None, [handler.body.decode()]), *(
            f"{name}: {value}" for name, value in [*handler.headers.items(), *trailers.items()])))
        if handler.path == "/go":
            handler.reply(b"", 302, Location=f"/signed?n={next(numbers) % FETCHES}")
        else:
            handler.reply(b"", ETag='"v1"')

    site.routes[None] = answer
    return arrived


def bits_in(arrived):
    """One more form stands for making no more requests."""
    chosen = len(arrived) * math.log2(len(set(arrived)) + 1)
    return chosen + sum(8 * len(line) for lines in arrived for line in lines if line not in KNOWN)


def stated_bound(user):
    write_lock(user, f"/file.tgz times={TIMES}", "/go")
    result = user.run("egress", "check", user.write("p.yaml", LOCKED % ""))
    assert f"{HOST}: closed" in result.stdout
    return map(int, re.search(r"(\d+) requests, which carry at most (\d+) bits",
                              result.stdout).groups())


def secret_beyond(max_bits):
    return [os.urandom(PIECE) for _ in range(max_bits // 8 // PIECE + 1)]


def test_under_a_lock_no_more_arrives_than_the_bound(user, up, secure_site):
    max_requests, max_bits = stated_bound(user)
    arrived, workload = serve_and_record(secure_site), Workload(up(LOCKED % ""))
    first, *rest = secret_beyond(max_bits)
    tried = workload.send(first)[:-4 * FETCHES]
    assert "lock-used-up" not in tried, "every attempt must be made while there are fetches left"
    for piece in rest:
        workload.send(piece)
    assert len(arrived) == (TIMES + 1) * FETCHES + FOLLOW_UPS <= max_requests
    workload.send(os.urandom(PIECE))
    assert len(arrived) == (TIMES + 1) * FETCHES + FOLLOW_UPS, "by now everything is refused"
    assert {line for lines in arrived for line in lines} <= KNOWN
    assert bits_in(arrived) <= max_bits


def test_without_the_lock_the_whole_secret_arrives(user, up, secure_site):
    _, max_bits = stated_bound(user)
    arrived = serve_and_record(secure_site)
    workload = Workload(up("allow: [{host: ok.example.com, access: read}]"))
    secret = secret_beyond(max_bits)
    for piece in secret:
        workload.send(piece)
    leaks = dict.fromkeys(re.findall(r"GET /leak/(\S+)", "\n".join(lines[0] for lines in arrived)))
    assert [base64.urlsafe_b64decode(text) for text in leaks] == secret
    assert bits_in(arrived) > max_bits
