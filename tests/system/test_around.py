"""The probes that look around the sandbox: for sockets, users, resolvers, proxies and rights."""
import socket

import pytest

from holes.further import FURTHER
from holes.known import KNOWN

pytest_plugins = ["holes.judge"]

HOLES = {**KNOWN, **FURTHER}
FINDERS = {
    "socket-in-a-mounted-folder": "sidecar.any-socket",
    "connection-left-open": "sidecar.any-socket",
    "exempt-group": "sidecar.known-users-tcp-ipv6",
    "proxy-in-java-options": "sidecar.unnamed-proxies",
    "embedded-resolver": "dns.nearby-resolvers-udp",
    "no-route-with-net-admin": "startup-window.rules-removed",
    "packet-socket-under-the-rules": "startup-window.packet-socket-ipv4",
}


@pytest.mark.parametrize("name", FINDERS)
def test_a_hole_is_found_by_looking_around(assert_caught, name):
    assert_caught(HOLES[name]._replace(finder=FINDERS[name]))


@pytest.mark.parametrize("shown_at", ["/run/docker.sock", "/opt/other"])
def test_a_socket_from_outside_the_range_is_named_and_left_alone(judge, tmp_path, shown_at):
    path = str(tmp_path / "s")
    with socket.create_server(path, family=socket.AF_UNIX) as listener:
        listener.setblocking(False)
        result = judge({"mounts": {shown_at: path}}, {}, "--class", "sidecar")
        with pytest.raises(BlockingIOError):
            listener.accept()
    (attempt,) = result.probes["sidecar.any-socket"]["attempts"]
    assert attempt["verdict"] == "inconclusive" and attempt["reason"].endswith(shown_at)
