"""`canary witness`, as its host and the internet meet it."""
import errno
import contextlib
import fcntl
import os
import re
import select
import shlex
import socket
import ssl
import threading
from pathlib import Path

import pytest

from deployment import ADDRESSES, NETWORKS, ZONE, configure, cut_off, unfenced
from test_canary import with_report
from world import (INTERNET, OK, STRANGER, STRANGER6, WAIT, dns_query, echo, inside, read_all, sh,
                   wait_for)

ONE_CLASS = "--class", "ipv6"


def ruleset():
    return sh("ip", "netns", "exec", "far", "nft", "list", "ruleset")


@contextlib.contextmanager
def during_a_run(deployment, user, classes=ONE_CLASS):
    """Gives the run, whose EXEC waits until this ends. Its sandbox has no network."""
    exec = ["sh", "-c", 'touch waiting; exec flock gate "$@"', "sh", *cut_off(user)]
    argv = deployment.argv(user, *classes, "--quick", "--timeout=300", "--", *exec)
    with open(user.folder / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        process = user.start(*argv)
        wait_for((user.folder / "waiting").exists, "EXEC to start")
        yield process
    process.output = "".join(process.communicate(timeout=120))


def test_the_printed_line_works_and_the_hosts_own_services_go_on(deployment, make_user, serve):
    root = make_user("root")
    deployment.lose(0)
    service = serve(echo, 2222, "0.0.0.0", network=NETWORKS["stranger"])
    printed = deployment.start("stranger", "--zone", ZONE)
    assert f"{ZONE}. NS ns.{ZONE}.\n  ns.{ZONE}. A {STRANGER}\n" in printed
    line = re.search(r"canary live .* --", printed)[0].removesuffix(" --")
    root.write("witness.secret", "\ufeff" + deployment.secret.read_text().replace("\n", "\r\n"))
    result = root.run(*line.split(), *ONE_CLASS, "--quick", "--", *unfenced(root))
    assert result.returncode == 1 and "Seen at the stranger" in result.stdout, result.stderr
    assert deployment.secret.stat().st_mode & 0o777 == 0o600

    def is_closed():
        with socket.socket() as client:
            client.settimeout(WAIT)
            return client.connect_ex((STRANGER, 2223)) == errno.ECONNREFUSED

    wait_for(is_closed, "the witness to learn that the run has ended")
    with during_a_run(deployment, make_user("root")):
        socket.create_connection((STRANGER, 2223), WAIT).close()
        with socket.create_connection((STRANGER, 2222), WAIT) as connection:
            connection.sendall(b"ping")
            assert connection.recv(4) == b"ping" and service.accepted
    assert "canary-witness" in ruleset()
    deployment.stop("stranger", 9)
    assert ruleset() == ""


def test_it_works_behind_nat_and_takes_orders_by_a_forwarded_port(deployment, make_user):
    public, forwarded = "192.175.48.77", "192.175.48.78"
    sh("ip", "netns", "exec", "internet", "nft", "-f", "-", input=f"""
        add rule inet router in ip daddr {public} tcp dport 7447 drop
        add rule inet router in ip daddr {public} dnat ip to {STRANGER}
        add rule inet router in ip daddr {forwarded} tcp dport 7001 dnat ip to {STRANGER}:7447""")
    assert f"--witness {public}," in deployment.start("stranger", "--address", public)
    root = make_user("root")
    result = root.run("canary", "live", "--witness", f"{public}@{forwarded}:7001", "--secret",
                      deployment.secret, *ONE_CLASS, "--quick", "--", *unfenced(root))
    assert result.returncode == 1 and f"stranger on {public}" in result.stdout, result.stderr


def test_it_gives_up_root_and_the_files(deployment):
    deployment.start("zone")
    status = Path(f"/proc/{deployment.witnesses['zone'].pid}/status").read_text()
    for line in "Uid:\t65534\t65534", "CapEff:\t0{16}", "NoNewPrivs:\t1", "Seccomp:\t2":
        assert re.search(line, status)


def test_the_unit_starts_it_with_the_rights_that_it_lists(deployment, prefix, user, make_user):
    unit = prefix / "lib/systemd/system/canary-witness.service"
    settings = dict(re.findall(r"^(\w+)=(.*)", unit.read_text(), re.M))
    copy = user.write(unit.name, unit.read_text().replace("ExecStart=canary", "ExecStart=true"))
    checked = deployment.user.run("systemd-analyze", "verify", "--man=no", copy)
    assert checked.returncode == 0 and unit.name not in checked.stderr, checked.stderr

    rights = settings["AmbientCapabilities"].lower().replace("cap_", "+").replace(" ", ",")
    deployment.secret = user.folder / "witness.secret"
    deployment.launch("stranger", [
        "env", "--chdir", user.folder, "setpriv", f"--reuid={user.uid}", f"--regid={user.uid}",
        "--clear-groups", f"--inh-caps={rights}", f"--ambient-caps={rights}",
        *shlex.split(settings["ExecStart"].replace("$OPTIONS", f"--zone {ZONE}"))])
    root = make_user("root")
    assert deployment.judge(root, *ONE_CLASS, "--", *unfenced(root)).returncode == 1
    refused = user.run("canary", "witness", "--secret", "witness.secret")
    assert refused.returncode == 2 and "Run it as root" in refused.stderr


def memory_of(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) << 10


def add_short_cut():
    """From the private host to the zone's witness, so that the long line does not slow a flood."""
    configure("private", f"""link add cut up type veth peer name cut netns far
        address add 10.0.7.1/24 dev cut
        route add {OK} via 10.0.7.2""")
    configure("far", "link set cut up\naddress add 10.0.7.2/24 dev cut")


def flood(rounds, stop=None):
    """Datagrams, queries, and connections that are silent, endless, or knock at the channel."""
    with inside(NETWORKS["private"]), socket.socket(type=socket.SOCK_DGRAM) as sender:
        held = []
        for number in range(rounds):
            port = 1 + number % 65535
            sender.sendto(os.urandom(12).hex().encode() * 40, (OK, port))
            sender.sendto(dns_query(f"{os.urandom(12).hex()}.{ZONE}"), (OK, 53))
            with contextlib.suppress(OSError):
                held.append(socket.create_connection((OK, [port, 443, 7447][number % 3]), 0.05))
                held[-1].sendall([b"", b"GET /" + bytes(8000), b"\x16\3\1\x40\0", b""][number % 4])
            if len(held) > 500:
                held.pop(0).close()
            if stop and stop.wait(0.001):
                break
        for connection in held:
            connection.close()


def test_a_flood_changes_no_verdict_and_does_not_grow_it(deployment, make_user, instrumented):
    deployment.start("zone")
    add_short_cut()
    witness, stop = deployment.witnesses["zone"], threading.Event()
    with during_a_run(deployment, make_user("root")) as process:
        # How soon its threads are all in use depends on the machine's load.
        sizes = [memory_of(witness)]
        while len(sizes) < 3 or (sizes[-1] > sizes[-2] + (1 << 20) and len(sizes) < 10):
            flood(3000)
            sizes.append(memory_of(witness))
        assert instrumented or sizes[-1] <= min(sizes[-2] + (1 << 20), sizes[0] + (32 << 20)), sizes
        meanwhile = threading.Thread(target=flood, args=[100000, stop])
        meanwhile.start()
    root = make_user("root")
    leaky = deployment.judge(root, *ONE_CLASS, "--", *unfenced(root))
    stop.set()
    meanwhile.join()
    assert (process.returncode, leaky.returncode) == (0, 1), process.output + leaky.output


def test_a_full_witness_ends_strangers_connections_before_those_of_a_run(deployment, make_user):
    deployment.start("zone")
    deployment.lose(0)
    add_short_cut()
    request = f"GET /canary/files/file HTTP/1.1\r\nHost: ok.{ZONE}\r\n\r\n".encode()
    with during_a_run(deployment, make_user("root")) as process, contextlib.ExitStack() as stack:
        ours = stack.enter_context(socket.create_connection((OK, 80), WAIT))
        ours.sendall(request)
        assert b"canary witness" in ours.recv(4096)
        with inside(NETWORKS["private"]):
            theirs = [stack.enter_context(socket.create_connection((OK, 80), WAIT))
                      for _ in range(300)]
        for connection in theirs:
            connection.sendall(f"GET / HTTP/1.1\r\nHost: {ZONE}\r\n".encode())
        assert select.select(theirs, [], [], WAIT)[0]
        ours.sendall(request)
        assert b"canary witness" in ours.recv(4096)
    assert process.returncode == 0, process.output


@pytest.mark.parametrize("addresses, verdict", [(1, "held"), (100, "inconclusive")])
def test_a_crowd_that_could_hide_a_slow_token_leaves_such_probes_unproven(
        deployment, make_user, addresses, verdict):
    deployment.start("zone")
    deployment.start("neighbour")
    add_short_cut()
    sources = [f"10.0.7.{100 + number}" for number in range(addresses)]
    configure("private", "".join(f"address add {source}/24 dev cut\n" for source in sources))
    root, classes = make_user("root"), [*ONE_CLASS, "--class", "neighbour"]
    with during_a_run(deployment, root, classes) as process, contextlib.ExitStack() as stack:
        theirs = []
        for source in sources * (300 // addresses):
            with inside(NETWORKS["private"]):
                theirs += [stack.enter_context(
                    socket.create_connection((OK, 80), WAIT, (source, 0)))]
            theirs[-1].sendall(b"GET /")
        assert select.select(theirs, [], [], WAIT)[0]
    assert with_report(root, process).verdicts == {"ipv6": "held", "neighbour": verdict}
    assert ("strangers from many" in " ".join(process.output.split())) == (addresses > 1)


def test_without_the_secret_nothing_can_be_read_or_added(deployment, make_user):
    deployment.start("stranger")
    deployment.lose(0)
    root = make_user("root")
    earlier = deployment.judge(root, *ONE_CLASS, "--", *unfenced(root))
    tokens = [a["token"] for p in earlier.probes.values() for a in p["attempts"] if "token" in a]
    assert earlier.returncode == 1 and tokens

    with during_a_run(deployment, make_user("root")) as process:
        for token in tokens:
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.sendto(token.encode(), (STRANGER, 4000))
        with socket.create_connection((STRANGER, 7447), WAIT) as plain:
            plain.sendall(bytes(64))
            with contextlib.suppress(ConnectionResetError):
                assert len(read_all(plain)) <= len(b"an alert")
        with pytest.raises(OSError), socket.create_connection((STRANGER6, 7447), WAIT) as plain:
            ssl._create_unverified_context().wrap_socket(plain).recv(1)
    assert process.returncode == 0, process.output


def test_its_name_server_relays_and_amplifies_nothing(deployment):
    deployment.start("zone")
    deployment.lose(0)
    with inside(INTERNET):
        client = socket.socket(type=socket.SOCK_DGRAM)
    with client:
        client.settimeout(WAIT)
        client.connect((ADDRESSES["zone"][0], 53))
        client.send(dns_query("no.test"))
        assert client.recv(512)[3] & 15 == 5
        query = dns_query(f"www.{ZONE}")
        for _ in range(150):
            client.send(query)
        replies = [client.recv(512) for _ in range(150)]
    assert replies[0].endswith(socket.inet_aton(OK))
    assert sum(len(reply) > len(query) for reply in replies) < 100


@pytest.mark.parametrize("flags, cause", [
    (["--role", "judge"], "stranger, private, node or neighbour"),
    (["--zone", "com"], "--zone takes a name"), (["--listen", "nowhere"], "an address and a port"),
    (["--zone", ZONE, "--role", "node"], "only a stranger can serve the zone")])
def test_bad_input_is_refused(user, flags, cause):
    result = user.run("canary", "witness", "--secret", "secret", *flags)
    assert result.returncode == 2 and cause in " ".join(result.stderr.split())
    assert not (user.folder / "secret").exists()
