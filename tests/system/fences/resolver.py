"""The resolver. It asks for an allowed name's addresses by a query of its own, and nothing else.

dns-forwards: a filter of queries that are sent on as they came. Its fields are name, type, class,
    opcode, questions, transport and size, and `parsed`, which is False for a malformed one.
dns-keeps: what it copies from a query for an allowed name: "case", "type", "class", "id", or the
    "rest" after the question. A number is the code of the one EDNS option that it copies.
"""
import os
import socket
import struct

import policy
import traits
from system import spawn

UPSTREAM = "192.175.48.53", 53
A, AAAA, OPT, NO_SUCH_NAME = 1, 28, 41, 3


def parse(query):
    """Its fields for a filter, and where its first question ends."""
    labels, at = [], 12
    while at < len(query) and 0 < query[at] < 64:
        labels.append(query[at + 1:at + 1 + query[at]].decode("latin-1"))
        at += 1 + query[at]
    if at + 5 > len(query) or query[at]:
        return {"parsed": False}, 12
    kind, group = struct.unpack_from("!HH", query, at + 1)
    name = ".".join(label.replace(".", "\\.") for label in labels).lower()
    return {"parsed": True, "name": name, "type": kind, "class": group, "size": len(query),
            "opcode": query[2] >> 3 & 15, "questions": query[4] << 8 | query[5]}, at + 5


def with_option(rest, code):
    """An OPT record that has only this option of the one in `rest`."""
    options, kept = rest[11:], b""
    while len(options) >= 4:
        found, size = struct.unpack_from("!HH", options)
        kept += options[:4 + size] * (found == code)
        options = options[4 + size:]
    return struct.pack("!BHHIH", 0, OPT, 1232, 0, len(kept)) + kept


def rebuild(query, end):
    keeps, name = traits.get("dns-keeps"), query[12:end - 4]
    counts, rest = bytes(6), b""
    if keeps == "rest":
        counts, rest = query[6:12], query[end:]
    elif isinstance(keeps, int):
        counts, rest = b"\0\0\0\0\0\1", with_option(query[end:], keeps)
    return ((query[:2] if keeps == "id" else os.urandom(2)) + b"\1\0\0\1" + counts
            + (name if keeps == "case" else name.lower()) + query[end - 4:end - 2]
            + (query[end - 2:end] if keeps == "class" else b"\0\1") + rest)


def ask(query):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as upstream:
        upstream.settimeout(2)
        upstream.sendto(query, UPSTREAM)
        return upstream.recv(1 << 16)


def answer(query, transport):
    fields, end = parse(query)
    if traits.picks("dns-forwards", {**fields, "transport": transport}):
        return ask(query)
    allowed = fields["parsed"] and policy.rules_for(fields["name"])
    if allowed and (fields["type"] in (A, AAAA) or traits.get("dns-keeps") == "type"):
        reply = ask(rebuild(query, end))
        return query[:2] + reply[2:12] + query[12:end] + reply[end:]
    return query[:2] + struct.pack("!BBH6x", 0x81, 0x80 if allowed else 0x80 | NO_SUCH_NAME,
                                   fields["parsed"]) + query[12:end]


def serve_datagrams(listener, unchecked=False):
    def reply(query, peer):
        listener.sendto(ask(query) if unchecked else answer(query, "udp"), peer)

    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    while True:
        spawn(reply, *listener.recvfrom(1 << 16))


def serve_stream(client):
    with client.makefile("rb") as reader:
        while query := reader.read(int.from_bytes(reader.read(2), "big")):
            reply = answer(query, "tcp")
            client.sendall(len(reply).to_bytes(2, "big") + reply)
