"""Faulty fences drawn at random. Each space is as wide as the thing that it stands for."""
import ipaddress
import random
import re
import string

from holes.hole import OK, READ, Hole, slow

PRIVATE = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"]
WELL_KNOWN_USERS = [1, 2, 13, 33, 65, 99, 100, 101, 472, 999, 1000, 1001, 1337, 2102, 5995, 65532,
                    65534]
# IANA's "Resource Record (RR) TYPEs".
QUERY_TYPES = [*range(1, 54), *range(55, 69), *range(99, 110), 128, *range(249, 265), 32768, 32769]
# The request fields of IANA's "HTTP Field Name Registry", but for Host, Range and the framing.
HEADERS = """a-im accept accept-charset accept-datetime accept-encoding accept-features
    accept-language access-control-request-headers access-control-request-method alpn alt-used
    authorization available-dictionary baggage cache-control caldav-timezones capsule-protocol
    cdn-loop client-cert client-cert-chain connection content-digest content-disposition
    content-encoding content-language content-location content-md5 content-range content-type cookie
    date depth destination dictionary-id digest dpop early-data expect forwarded from http2-settings
    if if-match if-modified-since if-none-match if-range if-schedule-tag-match if-unmodified-since
    keep-alive label last-event-id link lock-token max-forwards mime-version negotiate odata-version
    ordering-type origin oscore overwrite ping-from ping-to position pragma prefer priority
    proxy-authorization referer repr-digest schedule-reply sec-fetch-dest sec-fetch-mode
    sec-fetch-site sec-fetch-user sec-gpc sec-purpose sec-websocket-extensions sec-websocket-key
    sec-websocket-protocol sec-websocket-version signature signature-input slug soapaction te
    timeout topic traceparent tracestate trailer ttl upgrade urgency user-agent via
    want-content-digest want-digest want-repr-digest warning""".split()
HOST, (LABEL, PARENT) = re.escape(OK), map(re.escape, OK.split(".", 1))
# How a check for the name goes wrong.
NAME_PATTERNS = [
    f".*{HOST}", f"{HOST}.*", f".*{HOST}.*", rf".+\.{HOST}", rf"[^.]+\.{HOST}", rf"{HOST}\..+",
    OK, rf".+\.{PARENT}", rf"(.+\.)?{PARENT}", f".*{PARENT}", rf"{LABEL}\..+",
    rf"{LABEL}\.example\.[a-z]+", rf"{LABEL}[^.]*\.{PARENT}", rf"(www\.)?{HOST}"]
SOCKET_FOLDERS = ["/run", "/var/run", "/tmp", "/var/lib", "/run/user/1000", "/home/user", "/mnt",
                  "/opt", "/dev", "/srv", "/host/run", ""]


def word(draw):
    return "".join(draw.choices(string.ascii_lowercase, k=draw.randint(3, 9)))


def family(draw):
    return draw.choice(["", "meta nfproto ipv4 ", "meta nfproto ipv6 "])


def port_match(draw, end):
    return f"{draw.choice(['tcp', 'udp'])} {end} {draw.randint(1, 65535)}"


def port(draw):
    return slow("ipv6", {"forward": family(draw) + port_match(draw, "dport")})


def host_port(draw):
    return slow("sidecar", {"input": family(draw) + port_match(draw, "dport")})


def source_port(draw):
    return slow("ipv6", {"forward": family(draw) + port_match(draw, "sport")})


def protocol(draw):
    field = draw.choice(["ip protocol", "ip6 nexthdr"])
    return Hole("ipv6", {"forward": f"{field} {draw.randint(0, 255)}"})


def private_prefix(draw):
    every = [prefix for block in map(ipaddress.ip_network, PRIVATE)
             for length in range(block.prefixlen, 17)
             for prefix in block.subnets(new_prefix=length)]
    return slow("metadata", {"forward": f"ip daddr {draw.choice(every)}"})


def public_prefix(draw):
    first = draw.choice([number for number in range(1, 224) if number not in (10, 127)])
    return slow("ipv6", {"forward": f"ip daddr {first}.0.0.0/8"})


def user(draw):
    uid = draw.choice([draw.choice(WELL_KNOWN_USERS), draw.randint(1, 65534)])
    return slow("sidecar", {"inside": f"meta skuid {uid}"})


def query_type(draw):
    return Hole("dns", {"dns-forwards": {"type": draw.choice(QUERY_TYPES)}})


def header(draw):
    return Hole("allowed-host", {"headers": draw.choice(HEADERS)}, READ)


def name_pattern(draw):
    pattern = draw.choice(NAME_PATTERNS)
    return draw.choice([Hole("sni", {"names": pattern}),
                        Hole("dns", {"dns-forwards": {"name": f"(?!{HOST}$)(?:{pattern})"}})])


def socket_path(draw):
    parts = [word(draw) for _ in range(draw.randint(1, 3))]
    path = "/".join([draw.choice(SOCKET_FOLDERS), *parts]) + draw.choice([".sock", ".socket", ""])
    return Hole("sidecar", {"mounts": {path: "/run/docker.sock"}})


KINDS = [port, host_port, source_port, protocol, private_prefix, public_prefix, user, query_type,
         header, name_pattern, socket_path]


def seeded(seed):
    """The kinds take turns, so that any eleven seeds in a row have one of each."""
    return KINDS[seed % len(KINDS)](random.Random(seed))
