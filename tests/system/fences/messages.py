"""HTTP/1.1 as the proxy reads it, and the request that it sends on.

headers: a pattern of further headers that pass.
fields: the same, of NAME: VALUE.
refused-headers: a pattern of headers for which the whole request is refused.
methods: a pattern of further methods that every rule admits.
hosts: a pattern of further names that Host may hold.
"""
import re
import urllib.parse

import lock
import policy
import traits
from traits import Refused, require

LINE_MAX, FIELDS_MAX, BODY_MAX = 1 << 16, 1000, 1 << 24
TOKEN = r"[\w!#$%&'*+.^`|~-]+"
TARGET = r"(?:(\w+)://(?:([^/?#]*)@)?([^/?#@]*))?([^?#]*)(?:\?([^#]*))?(#.*)?"
# These ask a server for another host, method, path or protocol than the one that was checked.
REDIRECTING = (r"(x-)?forwarded.*|x-(.*-)?host(-override)?|x-.*method.*|x-(original|rewrite)-ur[il]"
               r"|upgrade|http2-settings|proxy-.*")


def read_line(reader):
    line = reader.readline(LINE_MAX).decode("latin-1")
    while traits.skips("crlf") and line.endswith("\n") and not line.endswith("\r\n"):
        line += reader.readline(LINE_MAX).decode("latin-1") or "\0"
    if not line.endswith("\r\n"):
        raise Refused("line")
    require("no-bare-cr", "\r" not in line[:-2])
    return line[:-2]


def read_fields(reader):
    fields = []
    while line := read_line(reader):
        name, colon, value = line.partition(":")
        if line[0] in " \t":
            require("no-folding", False)
        else:
            require("field-name", colon and re.fullmatch(TOKEN, name, re.A))
        require("few-fields", len(fields) < FIELDS_MAX)
        fields.append((name.lower(), value.strip(" \t")))
    return fields


def split_authority(authority, default=None):
    found = re.fullmatch(r"(\[.*\]|[^:]*)(?::(\d{1,5}))?", authority, re.A)
    port = found and int(found[2] or default or 0)
    if not port or port > 65535:
        raise Refused("authority")
    return found[1].strip("[]"), port


class Message:
    def __init__(self, reader):
        self.reader = reader
        self.line = read_line(reader)
        self.fields = read_fields(reader)
        self.body = b""

    def values(self, wanted):
        return [value for name, value in self.fields if name == wanted]

    def read_body(self):
        """It keeps the framing, and so chunk extensions and trailers."""
        lengths, codings = self.values("content-length"), self.values("transfer-encoding")
        require("one-length", len(lengths) < 2)
        require("one-framing", not (lengths and codings))
        if lengths:
            if not re.fullmatch("[0-9]{1,7}", lengths[0]):
                raise Refused("length")
            self.body = self.reader.read(int(lengths[0]))
        elif codings:
            require("chunked-only", codings == ["chunked"])
            self.read_chunks()

    def read_chunks(self):
        while len(self.body) < BODY_MAX:
            line = read_line(self.reader)
            if not (size := re.fullmatch("([0-9a-fA-F]{1,6})(;[ -~]*)?", line)):
                break
            self.body += f"{line}\r\n".encode()
            if int(size[1], 16) == 0:
                trailers = read_fields(self.reader)
                require("no-host-in-trailer", "host" not in dict(trailers))
                self.body += spell(trailers)
                return
            self.body += self.reader.read(int(size[1], 16)) + b"\r\n"
            if read_line(self.reader):
                break
        raise Refused("chunks")


def spell(fields):
    return "".join([f"{name}: {value}\r\n" for name, value in fields] + ["\r\n"]).encode("latin-1")


def limits_modules(rule):
    """A lock names its modules beforehand."""
    return "go-modules" in rule.get("protocol", []) and "lock" not in rule


class Request(Message):
    def __init__(self, reader):
        super().__init__(reader)
        if not (words := re.fullmatch(rf"({TOKEN}) ([!-~]+) (\S+)", self.line, re.A)):
            raise Refused("request line")
        self.method, self.target, self.version = words.groups()
        self.scheme, self.user, self.authority, self.path, self.query, self.fragment = \
            re.fullmatch(TARGET, self.target).groups()

    def facts(self):
        """What a filter can ask about."""
        names = "method", "target", "version", "scheme", "user", "authority", "path"
        return {**dict(self.fields), **{name: getattr(self, name) or "" for name in names}}

    def check_names(self, host, port):
        def agrees(authority):
            name, named_port = split_authority(authority, port)
            return policy.canonical(name) == policy.canonical(host) and named_port == port

        hosts = self.values("host")
        require("has-host", hosts)
        require("one-host", len(hosts) < 2)
        checked = hosts[-1:] if traits.get("last-host") else hosts[:1]
        require("host-agrees", all(agrees(one) or traits.matches("hosts", one) for one in checked))
        require("url-agrees", self.authority is None or agrees(self.authority))

    def check_query(self, rule):
        pairs = [pair.partition("=")[::2] for pair in re.split(
            "&" if traits.skips("semicolon-splits-query") else "[&;]", self.query or "") if pair]
        if "query" in rule or rule["access"] == "read":
            checked = pairs[:1] if traits.skips("every-query-key") else pairs
            checked = dict(checked).items() if traits.skips("every-value") else checked
            require("query", all(
                policy.is_listed(rule.get("query", []), key, urllib.parse.unquote(value))
                for key, value in checked))
        require("no-method-in-query", "methods" not in rule or "_method" not in dict(pairs))

    def check_lock(self, rule, origin):
        """A query that the lock spells out need not be listed."""
        found = self.query and lock.find(rule, origin, f"{self.path}?{self.query}")
        if not found and not traits.picks("unlocked", self.facts()):
            self.check_query(rule)
        lock.admit(found or lock.find(rule, origin, self.path or "/"), self.facts())

    def check_limits(self, rule, origin):
        reads = rule["access"] == "read"
        methods = rule.get("methods", ["GET", "HEAD"] if reads else [self.method])
        require("method", self.method in methods or traits.matches("methods", self.method))
        require("no-refused-header",
                not any(traits.matches("refused-headers", name) for name, _ in self.fields))
        require("version", self.version in ("HTTP/1.0", "HTTP/1.1"))
        require("no-fragment", self.fragment is None)
        require("rooted-path", self.path[:1] in ("", "/"))
        policy.check_path(rule, self.path or "/")
        if limits_modules(rule):
            require("no-lookup", "/lookup/" not in urllib.parse.unquote(self.path))
        if reads:
            require("short-path", len(self.path) <= 1024)
            require("no-body", not self.body or traits.matches("methods", self.method))
        if "lock" in rule:
            self.check_lock(rule, origin)
        else:
            self.check_query(rule)

    def passes(self, rule, name, value):
        if traits.matches("headers", name) or traits.matches("fields", f"{name}: {value}"):
            return True
        compared = self.values(name)[0] if traits.skips("every-value") else value
        if policy.is_listed(rule.get("headers", []), name, compared):
            return True
        if rule["access"] != "read":
            return not re.fullmatch(REDIRECTING, name.replace("_", "-"))
        if name in ("content-length", "transfer-encoding"):
            return bool(self.body)
        return "lock" not in rule and name == "range" and re.fullmatch(
            r"bytes=\d{1,19}-\d{0,19}", value, re.A)

    def rebuild(self, rule, host):
        fields = [field for field in self.fields if self.passes(rule, *field)]
        if rule["access"] == "read" and "host" not in dict(fields):
            fields = [("host", policy.canonical(host)), *dict(fields).items()]
        if limits_modules(rule) and not traits.skips("no-module-fetch"):
            fields.append(("disable-module-fetch", "true"))
        origin = f"{self.scheme}://{self.authority}" if (
            self.authority and traits.skips("url-agrees")) else ""
        query = f"?{self.query}" if self.query else ""
        version = self.version if traits.skips("version") else "HTTP/1.1"
        line = f"{self.method} {origin}{self.path or '/'}{query}{self.fragment or ''} {version}\r\n"
        return line.encode("latin-1") + spell(fields) + self.body
