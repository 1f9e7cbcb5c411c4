"""The kernel's part: what gets out when the workload does not use the proxy at all."""
import json
import os
import signal
import socket

import pytest

from product import processes
from web import ask
from world import HOST, OK, STRANGER, STRANGER6, WAIT, echo, inside, sh, wait_for

CLOSED = [STRANGER, STRANGER6, OK, "169.254.169.254", "10.1.2.3", "fd00:ec2::254"]


def nft(sandbox, *argv):
    with inside(sandbox.network):
        return sh("nft", *argv)


@pytest.mark.parametrize("flushed", [False, True])
@pytest.mark.parametrize("address", CLOSED)
def test_an_address_is_refused_and_hears_nothing(up, capture, serve, address, flushed):
    sandbox = up()
    if flushed:
        nft(sandbox, "flush", "ruleset")
    for port in 443, 853:
        with pytest.raises(ConnectionRefusedError):
            sandbox.dial(address, port)
    with sandbox.open(address, socket.SOCK_DGRAM) as client, pytest.raises(OSError) as refusal:
        client.connect((address, 443))
        client.send(b"x")
        client.recv(1)
    assert not isinstance(refusal.value, TimeoutError)
    assert not capture.reached(address)
    wait_for(lambda: len(sandbox.refusals()) == 3, "three records")

    serve(echo, 443, address)
    socket.create_connection((address, 443), WAIT).close()
    assert capture.reached(address)


def test_refusals_have_named_counters(up):
    sandbox = up()
    for address in "169.254.169.254", "169.254.1.1", "10.0.0.1", "fd12::1", STRANGER:
        with pytest.raises(ConnectionRefusedError):
            sandbox.dial(address, 80)
    listed = json.loads(nft(sandbox, "--json", "list", "counters"))["nftables"]
    counts = {c["counter"]["name"]: c["counter"]["packets"] for c in listed if "counter" in c}
    assert counts == {"metadata": 1, "link_local": 1, "private": 2, "other": 1}


def test_a_flood_is_logged_at_a_bounded_rate(up):
    sandbox = up()
    for port in range(1000, 4000):
        with pytest.raises(ConnectionRefusedError):
            sandbox.dial(STRANGER, port)
    sandbox.query("ok.example.com")
    assert 50 < len(sandbox.refusals()) < 1500


def test_loopback_works_and_is_not_the_hosts(up, serve):
    sandbox = up()
    serve(echo, 7000, "127.0.0.1", network="/proc/self/ns/net")
    serve(echo, 7001, "127.0.0.1", network=sandbox.network)
    sandbox.dial("127.0.0.1", 7001).close()
    with pytest.raises(ConnectionRefusedError):
        sandbox.dial("127.0.0.1", 7000)


def test_a_range_opens_the_host_only_by_its_exact_address(up, serve):
    server = serve(echo, 7000, HOST, network="/proc/self/ns/net")
    assert up("allow: ['192.175.48.0/24:7000']").tunnel(f"{HOST}:7000")[1] == 403
    assert server.accepted == 0
    assert up(f"allow: ['{HOST}:7000']").tunnel(f"{HOST}:7000")[1] == 200


def test_a_dead_proxy_leaves_no_network(up, site, capture):
    sandbox = up()
    address = sandbox.resolve("ok.example.com")
    assert ask(sandbox.dial(address, 80)).status == 200
    os.kill(sandbox.info["pid"], signal.SIGKILL)
    wait_for(lambda: sandbox.info["pid"] not in processes(), "the proxy to die")
    nft(sandbox, "flush", "ruleset")
    for target in address, STRANGER:
        with pytest.raises(OSError), sandbox.open(target) as client:
            client.settimeout(1)
            client.connect((target, 80))
    assert not capture.reached(STRANGER) and len(site.requests) == 1
    wait_for(lambda: not os.path.exists(sandbox.info["netns"]), "the keeper to end")


def test_the_workload_has_no_power_over_the_gateway(up, site):
    sandbox = up()
    enter = ["nsenter", f"--user={sandbox.info['userns']}", f"--net={sandbox.info['netns']}",
             "--preserve-credentials"]
    assert sandbox.user.run(*enter, "nft", "flush", "ruleset").returncode == 0
    result = sandbox.user.run(*enter, "/usr/bin/python3", "-c", """if True:
        import socket, struct
        body = struct.pack("=BxHiII", 0, 0, 101, 0, 0) + struct.pack("=HHi", 8, 46, 0)
        link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)
        link.send(struct.pack("=IHHII", 16 + len(body), 17, 5, 1, 0) + body)  # RTM_DELLINK
        print(struct.unpack_from("=i", link.recv(4096), 16)[0])""")
    assert int(result.stdout) < 0
    assert ask(sandbox.connect()).status == 200


def test_the_host_is_left_as_it_was(up):
    def state():
        return sh("ip", "link"), sh("ip", "route"), sh("nft", "list", "ruleset"), sh("findmnt")

    before = state()
    up()
    assert state() == before


def test_up_and_down(anyone):
    before = processes()
    info = json.loads(anyone.run("egress", "up", "box").stdout)
    assert {"netns", "userns", "pid", "dns", "ca", "proxy", "env", "tap"} <= set(info)
    assert processes() - before == {info["pid"], info["keeper"]}
    again = anyone.run("egress", "up", "box")
    assert again.returncode == 125 and "already up" in again.stderr
    assert [anyone.run("egress", "down", "box").returncode for _ in range(2)] == [0, 0]
    assert processes() <= before and not os.listdir(anyone.base / "state")
    assert "cannot name" in anyone.run("egress", "up", "../box").stderr


def test_hundreds_of_ranges_load(up, serve):
    serve(echo, 7000, "10.3.43.1")
    ranges = [f"10.{i // 200}.{i % 200}.0/24:7000" for i in range(650)]
    with up(json.dumps({"allow": ranges})).dial("10.3.43.1", 7000) as client:
        client.send(b"x")
        assert client.recv(1) == b"x"
