"""Test web servers, and certificates for them."""
import collections
import contextlib
import http.client
import http.server
import ssl
import types

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from world import sh

Request = collections.namedtuple("Request", "method path headers body")


class Authority:
    def __init__(self, folder, name="authority"):
        self.folder = folder
        self.certificate, self.key = folder / f"{name}.pem", folder / f"{name}.key"
        sh("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256",
           "-out", self.key)
        sh("openssl", "req", "-x509", "-key", self.key, "-subj", f"/CN={name}", "-days", "2",
           "-addext", "keyUsage=critical,keyCertSign", "-out", self.certificate)

    def issue(self, *names, days=2):
        """A file with the certificate and its key."""
        path = self.folder / f"{self.key.stem}-{names[0]}-{len(names)}-{days}.pem"
        if not path.exists():
            key = path.with_suffix(".key")
            request = sh("openssl", "req", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                         "-nodes", "-keyout", key, "-subj", "/O=test", "-addext",
                         "subjectAltName=" + ",".join(f"DNS:{name}" for name in names))
            path.write_text(sh("openssl", "x509", "-req", "-CA", self.certificate, "-CAkey",
                               self.key, "-days", str(days), "-copy_extensions", "copy",
                               input=request) + key.read_text())
        return path

    def server(self, *names, **options):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue(*names, **options))
        return context

    def client(self):
        return ssl.create_default_context(cafile=self.certificate)


class Site:
    """A handler for world.Server that records requests. `routes` maps a path to a function."""

    def __init__(self, context=None):
        self.context = context
        self.requests = []
        self.routes = {}

    def __call__(self, connection):
        if self.context:
            connection = self.context.wrap_socket(connection, server_side=True)
        with connection:
            Handler(connection, ("", 0), self)

    def saw(self, text):
        return any(text in f"{r.method}{r.path}{r.headers}{r.body}" for r in self.requests)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def read_body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.trailers = http.client.parse_headers(self.rfile)
        return body

    def answer(self):
        self.body = self.read_body()
        self.server.requests.append(Request(self.command, self.path, self.headers, self.body))
        routes = self.server.routes
        routes.get(self.path.split("?")[0], routes.get(None, Handler.reply))(self)

    def reply(self, body=b"hello\n", status=200, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def read_response(connection, method="GET"):
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    response.body = response.read()
    return response


def ask(connection, path="/", host="ok.example.com", method="GET", body=b"", **headers):
    lines = {"Host": host, **({"Content_Length": len(body)} if body else {}), **headers}
    head = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in lines.items())
    connection.sendall(f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode() + body)
    return read_response(connection, method)


class Http2:
    """A client that sends whatever it is told to, valid or not."""

    def __init__(self, connection):
        assert connection.selected_alpn_protocol() == "h2"
        self.socket = connection
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            header_encoding="utf-8", validate_outbound_headers=False,
            normalize_outbound_headers=False))
        self.h2.initiate_connection()
        self.responses = {}

    def start(self, path="/", host="ok.example.com", method="GET", body=b"", fields=(),
              scheme="https"):
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [(":method", method), (":scheme", scheme), (":path", path),
                                      (":authority", host), *fields], end_stream=not body)
        if body:
            self.h2.send_data(stream, body, end_stream=True)
        self.responses[stream] = types.SimpleNamespace(status=None, body=b"", over=None,
                                                       stalled=False)
        return stream

    def finish(self, stream):
        while not self.responses[stream].over:
            self.socket.sendall(self.h2.data_to_send())
            data = self.socket.recv(1 << 16)
            assert data, "the connection closed"
            for event in self.h2.receive_data(data):
                response = self.responses.get(getattr(event, "stream_id", None))
                if isinstance(event, h2.events.ResponseReceived):
                    response.headers = dict(event.headers)
                    response.status = int(response.headers[":status"])
                elif isinstance(event, h2.events.DataReceived):
                    response.body += event.data
                    if event.flow_controlled_length:
                        self.h2.increment_flow_control_window(event.flow_controlled_length)
                        if not response.stalled:
                            with contextlib.suppress(h2.exceptions.StreamClosedError):
                                self.h2.increment_flow_control_window(
                                    event.flow_controlled_length, event.stream_id)
                elif isinstance(event, (h2.events.StreamEnded, h2.events.StreamReset)):
                    response.over = response.over or type(event).__name__
        return self.responses[stream]

    def ask(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))
