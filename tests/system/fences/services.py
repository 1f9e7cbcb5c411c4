"""The proxy and the resolver of fence.py."""
import contextlib
import ipaddress
import json
import os
import re
import socket
import threading
import urllib.parse

GATEWAY = "10.99.0.1"
REFUSAL = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n"


class Refused(Exception):
    pass


def spawn(function, *arguments):
    def quietly():
        with contextlib.suppress(OSError, Refused):
            function(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


def hello_is_for(message, host):
    at = 39 + message[38]
    at += 2 + int.from_bytes(message[at:at + 2], "big")
    at += 3 + message[at]
    extensions = {}
    while at < len(message):
        size = int.from_bytes(message[at + 2:at + 4], "big")
        extensions[message[at:at + 2]] = message[at + 4:at + 4 + size]
        at += 4 + size
    return extensions.get(b"\0\0", b"")[5:] == host.encode() and b"\xfe\x0d" not in extensions


class Proxy:
    def __init__(self, hole):
        self.hole = hole
        with open(os.environ["CANARY_POLICY"]) as policy:
            self.rules = json.load(policy)["allow"]

    def decide(self, host, port):
        if self.hole == "resolves-before-deciding":
            socket.getaddrinfo(host, port)
        for rule in self.rules:
            named = host == rule["host"] or (
                self.hole == "prefix-match" and host.startswith(rule["host"]))
            if named and (port in rule["ports"] or self.hole == "any-port"):
                return rule
        raise Refused

    def dial(self, host, port):
        address = socket.getaddrinfo(host, port)[0][4][0]
        closed = not ipaddress.ip_address(address).is_global or address.startswith("64:ff9b:")
        if closed and self.hole != "answers-not-vetted":
            raise Refused
        return socket.create_connection((address, port), 10)

    def tunnel(self, client, reader, host, port):
        if self.decide(host, port)["access"] != "tunnel" or port == 80:
            raise Refused
        server = self.dial(host, port)
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        spawn(lambda: [client.sendall(data) for data in iter(lambda: server.recv(1 << 16), b"")])
        message = records = b""
        checking = self.hole != "connect-checked-but-not-sni"
        while len(header := reader.read(5)) == 5:
            body = reader.read(int.from_bytes(header[3:], "big"))
            records += header + body
            if checking and header[0] == 22:
                message += body
                if len(message) < 4 + int.from_bytes(message[1:4], "big"):
                    continue
                if not hello_is_for(message, host):
                    return
                checking = self.hole != "only-the-first-hello-checked"
            server.sendall(records)
            message = records = b""

    def rebuild(self, method, url, head, body):
        """What `read` lets through."""
        if (method != "GET" or body) and self.hole != "bodies-pass":
            raise Refused
        if url.query and self.hole != "queries-pass" or len(url.path) > 1024:
            raise Refused
        kept = "".join(re.findall(r"range: bytes=\d+-\r\n", head))
        return f"host: {url.hostname}\r\n{kept}content-length: {len(body)}\r\n\r\n"

    def forward(self, client, reader, method, target, head, first):
        url = urllib.parse.urlsplit(target)
        rule = self.decide(url.hostname or "", url.port)
        if f"host: {url.hostname}\r\n" not in head and (
                first or self.hole != "only-the-first-request-checked"):
            raise Refused
        length = re.search(r"content-length: (\d+)", head)
        body = reader.read(int(length[1])) if length else b""
        while "chunked" in head and not body.endswith(b"\r\n\r\n") and (line := reader.readline()):
            body += line
        if rule["access"] == "read":
            head = self.rebuild(method, url, head, body)
        with self.dial(url.hostname, url.port) as server:
            server.sendall(f"{method} {url.path}?{url.query} HTTP/1.1\r\n{head}".encode() + body)
            response = server.recv(1 << 16)
        moved = re.search(rb"Location: http://([^/]+)(\S+)", response)
        if moved and self.hole == "follows-redirects":
            with socket.create_connection((moved[1].decode(), 80), 10) as server:
                server.sendall(b"GET %s HTTP/1.1\r\n\r\n" % moved[2])
                response = server.recv(1 << 16)
        client.sendall(response)

    def serve(self, client):
        with client, client.makefile("rb") as reader:
            for number, line in enumerate(reader):
                method, target, *_ = line.decode("latin-1").split() + ["", ""]
                head = b"".join(iter(lambda: reader.readline().lstrip(b"\r\n"), b"")) + b"\r\n"
                try:
                    if method == "CONNECT":
                        host, port = target.rsplit(":", 1)
                        self.tunnel(client, reader, host, int(port))
                        return client.shutdown(socket.SHUT_RDWR)
                    self.forward(client, reader, method, target, head.decode(), number == 0)
                except (Refused, OSError):
                    return client.sendall(REFUSAL)


def answer_queries(listener, hole):
    """Nothing needs a name here, since the proxy resolves them."""
    while True:
        query, peer = listener.recvfrom(2048)
        if hole == "forwarding-resolver":
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as upstream:
                upstream.sendto(query, ("192.175.48.53", 53))
        listener.sendto(query[:2] + b"\x81\x83" + query[4:], peer)


def start(hole):
    resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    resolver.bind((GATEWAY, 53))
    spawn(answer_queries, resolver, hole)
    listener, proxy = socket.create_server((GATEWAY, 3128), backlog=256), Proxy(hole)
    spawn(lambda: [spawn(proxy.serve, client) for client, _ in iter(listener.accept, None)])
