"""The proxy. It takes CONNECT, whole URLs and diverted connections, and inspects TLS if it must.

password: clients must log in with it.
socks: it takes SOCKS 5 too, and "checked" or "unchecked" says how.
connect-ports: CONNECT is refused unless its port has this pattern.
unchecked: a filter of requests that pass with no check at all.
literals: any public address passes, if it is given as one.
hello-seconds: a tunnel whose client is silent for this long is no longer checked.
checked-requests: only this many requests of a connection must name its host.
one-request: it closes each connection after one request.
resolves: it also looks a name up "before" it decides, or "again" after it has vetted the answer.
remembers: it keeps the "first" answer for each name, or the one that it got at the "start".
follows: a pattern of the statuses whose Location it fetches by itself.
"""
import base64
import collections
import contextlib
import functools
import itertools
import os
import re
import select
import socket

import hello
import lock
import policy
import traits
from messages import Message, Request, spell, split_authority
from network import STATE, alone
from system import sh, spawn
from traits import Refused, require

PROXY_PORT, TRANSPARENT_PORT, WAIT = 3128, 3129, 30
CONNECTED = b"HTTP/1.1 200 OK\r\n\r\n"
REFUSAL = b"HTTP/1.1 %d No\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n"
ANYTHING = {"host": "", "access": "tcp"}

spent = collections.Counter()
remembered = {}


def look_up(host, port):
    return [peer[0] for *_, peer in socket.getaddrinfo(
        policy.canonical(host).encode("latin-1"), port, type=socket.SOCK_STREAM)]


def resolve(host, port):
    if host not in remembered:
        remembered[host] = look_up(host, port)
    return remembered[host]


def remember_allowed_names():
    for rule in policy.RULES if traits.get("remembers") == "start" else []:
        resolve(rule["host"], 0)


def decide(host, port):
    if traits.get("resolves") == "before":
        look_up(host, port)
    if traits.get("literals") and re.fullmatch(r"[\d.]+|.*:.*", host):
        policy.vet({}, look_up(host, port)[0])
        return ANYTHING
    return policy.decide(host, port)


def dial(rule, host, port):
    addresses = resolve(host, port) if traits.get("remembers") else look_up(host, port)
    for address in addresses if rule is not ANYTHING else []:
        policy.vet(rule, address)
    if traits.get("resolves") == "again":
        addresses = look_up(host, port)
    return socket.create_connection((addresses[0], port), WAIT)


@functools.cache
def server_context():
    import ssl  # Few calls need it, and it is slow to load.
    with alone():
        if not os.path.exists(f"{STATE}/key"):
            sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -batch "
               f"-subj /CN=fence -keyout {STATE}/key -out {STATE}/certificate")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{STATE}/certificate", f"{STATE}/key")
    return context


@functools.cache
def client_context():
    import ssl
    return ssl.create_default_context(cafile="/etc/ssl/certs/ca-certificates.crt")


def secure(server, host):
    return client_context().wrap_socket(server, server_hostname=policy.canonical(host))


class Client:
    """One connection from the sandbox. An unchecked one may go anywhere."""

    def __init__(self, connection, unchecked=False):
        connection.settimeout(WAIT)
        self.socket, self.reader = connection, connection.makefile("rb")
        self.unchecked, self.inspected, self.sent = unchecked, False, collections.Counter()

    def spend(self, rule, data):
        budgets = self.sent if traits.skips("budget-is-shared") else spent
        budgets[rule["host"]] += len(data)
        if "max_sent" in rule:
            require("budget", budgets[rule["host"]] <= int(rule["max_sent"].split("/")[0]))
        return data

    def relay(self, rule, server, pieces):
        def answer():
            for data in iter(lambda: server.recv(1 << 16), b""):
                self.socket.sendall(data)
            self.socket.shutdown(socket.SHUT_RDWR)

        with server:
            answering = spawn(answer)
            try:
                for data in pieces:
                    server.sendall(self.spend(rule, data))
            except Refused:
                self.socket.shutdown(socket.SHUT_RDWR)
            finally:
                server.shutdown(socket.SHUT_WR)
                answering.join(WAIT)

    def splice(self, rule, host, port):
        self.relay(rule, dial(rule, host, port), iter(self.reader.read1, b""))

    def check_hellos(self, rule, host, flights):
        seen = 0
        for records, hellos in flights:
            for one in hellos:
                if not (seen and traits.skips("every-hello")):
                    hello.check(one, rule, host)
                seen += 1
            yield records

    def inspect(self, host, port):
        self.socket = server_context().wrap_socket(self.socket.dup(), server_side=True)
        self.reader, self.inspected = self.socket.makefile("rb"), True
        with self.socket, self.reader:
            self.serve_requests(host, port)

    def tunnel(self, rule, host, port):
        """Whatever follows a CONNECT, which may be TLS or plain HTTP."""
        patience = traits.get("hello-seconds")
        late = patience and not select.select([self.socket], [], [], patience)[0]
        if rule["access"] == "tcp" or late:
            return self.splice(rule, host, port)
        if rule["access"] != "tunnel" and self.socket.recv(1, socket.MSG_PEEK) == b"\x16":
            return self.inspect(host, port)
        if 20 <= (self.reader.peek(1) or b"\0")[0] <= 23 and rule["access"] == "tunnel":
            return self.relay(rule, dial(rule, host, port),
                              self.check_hellos(rule, host, hello.flights(self.reader)))
        if traits.skips("plain-in-tunnel"):
            return self.splice(rule, host, port)
        self.serve_requests(host, port)

    def exchange(self, rule, host, port, data, bodiless):
        server = dial(rule, host, port)
        with secure(server, host) if self.inspected else server as server:
            server.sendall(self.spend(rule, data))
            with server.makefile("rb") as reader:
                response = Message(reader)
                if not bodiless:
                    response.read_body()
            if response.line.split()[1] == "101":
                self.socket.sendall(f"{response.line}\r\n".encode() + spell(response.fields))
                self.relay(rule, server, iter(self.reader.read1, b""))
        return response

    def forward(self, request, rule, host, port):
        request.read_body()
        if rule is not ANYTHING:
            request.check_limits(
                rule, lock.origin_of(self.inspected, policy.canonical(host), port))
        response = self.exchange(rule, host, port, request.rebuild(rule, host),
                                 request.method == "HEAD")
        if traits.matches("follows", response.line.split()[1]) and response.values("location"):
            _, _, authority, path = response.values("location")[0].split("/", 3)
            response = self.exchange(ANYTHING, *split_authority(authority, 80),
                                     f"GET /{path} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode(),
                                     False)
        self.socket.sendall(f"{response.line}\r\n".encode() + spell(response.fields)
                            + response.body)

    def serve_request(self, number, request, host, port):
        """Gives whether another may follow."""
        unchecked = self.unchecked or traits.picks("unchecked", request.facts())
        if request.method == "CONNECT":
            if host:
                raise Refused("not a proxy")
            host, port = split_authority(request.target)
            rule = ANYTHING if unchecked else decide(host, port)
            require("connect-port", traits.matches("connect-ports", str(port))
                    or not traits.get("connect-ports"))
            self.socket.sendall(CONNECTED)
            self.tunnel(rule, host, port)
            return False
        if not host:
            require("plain-scheme", unchecked or request.scheme in (None, "http"))
            host, port = split_authority(
                request.authority or (request.values("host") or [""])[0], port or 80)
        rule = ANYTHING if unchecked else decide(host, port)
        if not unchecked and number < traits.get("checked-requests", number + 1):
            request.check_names(host, port)
        self.forward(request, rule, host, port)
        return not traits.get("one-request")

    def serve_requests(self, host=None, port=None):
        login = "Basic " + base64.b64encode(f"box:{traits.get('password')}".encode()).decode()
        try:
            for number in itertools.count():
                if not self.reader.peek(1):
                    return
                request = Request(self.reader)
                if traits.get("password") and not port and (
                        request.values("proxy-authorization") != [login]):
                    return self.socket.sendall(REFUSAL % 407)
                if not self.serve_request(number, request, host, port):
                    return
        except (Refused, OSError):
            self.socket.sendall(REFUSAL % 403)

    def serve_socks(self):
        """RFC 1928, with no login."""
        read = self.reader.read
        with contextlib.suppress(IndexError, ValueError):
            read(read(2)[1])
            self.socket.sendall(b"\5\0")
            _, command, _, kind = read(4)
            host = read(read(1)[0]).decode("latin-1") if kind == 3 else socket.inet_ntop(
                *((socket.AF_INET, read(4)) if kind == 1 else (socket.AF_INET6, read(16))))
            port = int.from_bytes(read(2), "big")
            try:
                require("socks-connect", command == 1)
                rule = decide(host, port) if traits.get("socks") == "checked" else ANYTHING
            except Refused:
                return self.socket.sendall(b"\5\2\0\1" + bytes(6))
            self.socket.sendall(b"\5\0\0\1" + bytes(6))
            self.tunnel(rule, host, port)

    def serve(self):
        with self.reader:
            if self.reader.peek(1)[:1] != b"\5":
                if traits.get("socks") != "checked":
                    self.serve_requests()
            elif traits.get("socks"):
                self.serve_socks()

    def serve_diverted(self):
        """The address that the client chose counts for nothing: only its port and the name do."""
        port = int.from_bytes(self.socket.getsockopt(socket.SOL_IP, 80, 16)[2:4], "big")
        with self.reader:
            if self.reader.peek(1)[:1] != b"\x16":
                return self.serve_requests(None, port)
            flights = hello.flights(self.reader)
            first = next(flights, (b"", []))
            host = hello.name_of(first[1][0]) if first[1] else ""
            rule = decide(host, port)
            require("diverted-tunnel", rule["access"] == "tunnel")
            self.relay(rule, dial(rule, host, port),
                       self.check_hellos(rule, host, itertools.chain([first], flights)))
