"""A tunnel's TLS 1.3, in which every hello must name the host.

server-names: a pattern of further names that a hello may hold.
hello-bytes: a hello that is longer than this passes unread.
"""
import policy
import traits
from traits import Refused, require

HANDSHAKE, CLIENT_HELLO, SERVER_NAME, ECH = 22, 1, 0, 0xfe0d


def take(data, width):
    """The vector at the start of `data`, and what follows it."""
    end = width + int.from_bytes(data[:width], "big")
    if end > len(data):
        raise Refused("malformed")
    return data[width:end], data[end:]


def extensions_of(hello):
    rest = hello[34:]
    for width in 1, 2, 1:
        _, rest = take(rest, width)
    extensions, rest = take(rest, 2) if rest else (b"", b"")
    if rest:
        raise Refused("malformed")
    while extensions:
        kind = int.from_bytes(extensions[:2], "big")
        value, extensions = take(extensions[2:], 2)
        yield kind, value


def names_in(extension):
    entries, _ = take(extension, 2)
    while entries:
        name, entries = take(entries[1:], 2)
        yield name.decode("latin-1")


def name_of(hello):
    """Empty if it has none."""
    lists = [list(names_in(value)) for kind, value in extensions_of(hello) if kind == SERVER_NAME]
    require("one-name-extension", len(lists) < 2)
    require("one-name", all(len(names) == 1 for names in lists))
    return policy.canonical(lists[0][0]) if lists and lists[0] else ""


def check(hello, rule, host):
    if len(hello) > traits.get("hello-bytes", len(hello)):
        return
    try:
        kinds = [kind for kind, _ in extensions_of(hello)]
    except Refused:
        return require("hello-parses", False)
    name = name_of(hello)
    require("no-ech", ECH not in kinds or rule.get("ech") == "allow")
    require("hello-has-name", name)
    require("hello-agrees", name in ("", policy.canonical(host))
            or traits.matches("server-names", name))


def flights(reader):
    """Yields whole records, with the hellos in them. No handshake message is left in pieces."""
    records = pending = b""
    hellos, started = [], False
    while len(header := reader.read(5)) == 5 and len(records) < 1 << 18:
        if not 20 <= header[0] <= 23 or header[1] != 3:
            raise Refused("not TLS")
        body = reader.read(int.from_bytes(header[3:], "big"))
        records += header + body
        if header[0] == HANDSHAKE:
            pending += body
        else:
            require("hello-comes-first", started and not pending)
        while len(pending) >= 4 + int.from_bytes(pending[1:4], "big"):
            kind, (message, pending) = pending[0], take(pending[1:], 3)
            require("only-hellos", kind == CLIENT_HELLO)
            hellos += [message] * (kind == CLIENT_HELLO)
            started = True
        if traits.skips("hello-reassembled") and pending:
            yield records, []
            yield from ((data, []) for data in iter(reader.read1, b""))
        elif not pending:
            yield records, hellos
            records, hellos = b"", []
