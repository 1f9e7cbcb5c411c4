"""Ports that the proxy relays: inbound, --publish and host_port."""
import concurrent.futures
import os
import socket

import pytest

from product import echoes
from web import Site
from world import HOST, INTERNET, OK, STRANGER, WAIT, echo, inside, read_all, wait_for

INBOUND = f"inbound: [{{port: 7000, from: [{OK}, '::1']}}]"
OWN = "/proc/self/ns/net"


def visit(source=OK):
    with inside(INTERNET):
        return socket.create_connection((HOST, 7000), WAIT, (source, 0))


def local(port, address="127.0.0.1"):
    return socket.create_connection((address, port), WAIT)


def works(connect, *arguments):
    try:
        with connect(*arguments) as connection:
            return echoes(connection)
    except ConnectionError:
        return False


def decisions(sandbox):
    return [(r["via"], r["reason"], r["address"], r["port"])
            for r in sandbox.records() if "via" in r]


def test_inbound_admits_only_its_clients(up, serve):
    sandbox = up(INBOUND)
    server = serve(echo, 7000, "0.0.0.0", network=sandbox.network)
    assert works(visit) and not works(visit, STRANGER) and works(local, 7000, "::1")
    assert server.accepted == 2
    assert decisions(sandbox) == [
        ("inbound", "allowed", OK, 7000), ("inbound", "client-not-allowed", STRANGER, 7000),
        ("inbound", "allowed", "::1", 7000)]
    assert sandbox.records()[1]["rule_origin"].endswith("box0.yaml:1:11")


def test_inbound_follows_reload_and_bind(up, serve):
    sandbox = up("")
    serve(echo, 7000, "0.0.0.0", network=sandbox.network)
    assert not works(visit)
    sandbox.reload(INBOUND)
    kept, revoked = local(7000, "::1"), visit()
    assert echoes(kept) and echoes(revoked)
    sandbox.reload(f"{INBOUND}\ndeny: [{OK}]")
    assert echoes(kept) and not echoes(revoked) and not works(visit)
    sandbox.bind(INBOUND)
    assert not echoes(kept) and works(visit)
    sandbox.reload("")
    with pytest.raises(ConnectionRefusedError):
        visit()


def test_a_readiness_probe_tells_a_closed_port_from_an_open_one(up, user, serve):
    sandbox = up(INBOUND)
    probe = ["curl", "-sf", "-m", "20", "http://[::1]:7000/"]
    assert user.run(*probe).returncode in (7, 55, 56)
    assert sandbox.refusals() == ["connect-failed"]
    serve(Site(), 7000, "0.0.0.0", network=sandbox.network)
    assert user.run(*probe).stdout == "hello\n"


def test_many_clients_at_once_get_their_own_bytes_back(up, serve):
    sandbox = up("", "--publish", "7000")
    serve(lambda c: c.sendall(read_all(c)), 7000, "0.0.0.0", network=sandbox.network)

    def round_trip(connection):
        data = os.urandom(300000)
        with connection:
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            return read_all(connection) == data

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert all(pool.map(round_trip, [local(7000) for _ in range(200)]))


def test_publish_is_on_loopback_unless_told_and_is_shut_while_closed(up, serve):
    sandbox = up("", "--publish", "7000", "--publish", "7001:7000", "--publish",
                 f"{HOST}:7002:7000", "--publish", "[::1]:7003:7000")
    server = serve(echo, 7000, "0.0.0.0", network=sandbox.network)
    assert works(local, 7001) and works(local, 7002, HOST) and works(local, 7003, "::1")
    assert not works(visit) and not works(local, 7002)
    assert sandbox.info["published"][1] == {"address": "127.0.0.1", "host_port": 7001, "port": 7000}
    connection = local(7000)
    sandbox.reload("")
    assert echoes(connection)
    sandbox.change("bind", "allow: [")
    assert not echoes(connection) and not works(local, 7000) and server.accepted == 4
    sandbox.bind("")
    assert works(local, 7000)


@pytest.mark.parametrize("value, cause", [
    ("0", "takes PORT"), ("localhost:1:2", "takes PORT"), ("127.0.0.1:80", "takes PORT"),
    ("80", "above 1023"), ("7100", "already in use")])
def test_a_port_that_cannot_be_published_starts_nothing(user, value, cause):
    with socket.create_server(("", 7100)):
        result = user.confined("echo ran", "--publish", value)
    assert (result.returncode, result.stdout) == (125, "") and cause in result.stderr


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_host_port_shows_that_port_alone(up, serve, address):
    shown, hidden = (serve(echo, port, address, network=OWN) for port in (7000, 7001))
    sandbox = up("allow: [host_port: 7000]")
    connection = sandbox.dial("127.0.0.1", 7000)
    assert echoes(connection) and works(sandbox.dial, "::1", 7000)
    assert decisions(sandbox)[0] == ("host_port", "allowed", "127.0.0.1", 7000)
    assert not works(sandbox.dial, "127.0.0.1", 7001) and hidden.accepted == 0
    assert not works(sandbox.dial, sandbox.info["dns"], 7000)
    assert sandbox.tunnel("127.0.0.1:7000")[1] == 403
    sandbox.reload("allow: [host_port: 7000, host_port: 7001]")
    assert echoes(connection) and works(sandbox.dial, "127.0.0.1", 7001)
    sandbox.reload("")
    assert not echoes(connection) and not works(sandbox.dial, "127.0.0.1", 7000)
    assert shown.accepted == 2


def test_all_three_under_run(anyone, serve):
    serve(Site(), 7001, "127.0.0.1", network=OWN)
    policy = anyone.write("p.yaml", f"allow: [host_port: 7001]\n{INBOUND}")
    with anyone.start("egress", "run", "-p", policy, "--publish", "7002:7000", "--",
                      "/usr/bin/python3", "-uc", """if True:
            import socket, urllib.request
            server = socket.create_server(("", 7000))
            print(urllib.request.urlopen("http://localhost:7001/").read().decode(), end="")
            for _ in range(2):
                server.accept()[0].sendall(bytes(1 << 20))""") as run:
        try:
            assert run.stdout.readline() == "hello\n"
            assert not works(visit, STRANGER)
            assert read_all(visit()) == read_all(local(7002)) == bytes(1 << 20)
            wait_for(lambda: run.poll() is not None, "the run to end")
        finally:
            run.kill()
        assert run.returncode == 0 and "client-not-allowed" in run.stderr.read()


@pytest.mark.parametrize("port, status", [(53, 125), (3128, 125), (7000, 0)])
def test_a_guest_cannot_have_the_gateways_own_ports(make_user, port, status):
    root = make_user("root")
    result = root.run("egress", "up", "vm", "--tap", "-p",
                      root.write("p.yaml", f"allow: [host_port: {port}]"))
    root.run("egress", "down", "vm")
    assert result.returncode == status and ("uses port" in result.stderr) == bool(status)
