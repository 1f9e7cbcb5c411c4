"""`egress up --netns`: fencing a network namespace that a runner made."""
import json
import os
import signal
import socket

import pytest

from product import echoes, processes
from web import ask
from world import HOST, INTERNET, STRANGER, WAIT, echo, inside, sh, wait_for

BOX = "/run/netns/box"


@pytest.fixture
def user(make_user):
    return make_user("root")


@pytest.fixture(autouse=True)
def box():
    sh("ip", "netns", "add", "box")
    yield
    sh("ip", "netns", "delete", "box")


def within(*argv):
    return sh("ip", "netns", "exec", "box", *argv)


def contents():
    links = json.loads(within("ip", "-json", "link"))
    return [link["ifname"] for link in links], within("nft", "list", "tables")


def test_it_is_fenced_left_as_it_was_and_fenced_again(up, site, capture):
    before = contents()
    for _ in range(2):
        sandbox = up("allow: [ok.example.com]", "--netns", BOX)
        assert os.path.samefile(sandbox.info["netns"], BOX)
        assert ask(sandbox.connect()).status == 200
        within("nft", "flush", "ruleset")
        with pytest.raises(ConnectionRefusedError):
            sandbox.dial(STRANGER, 80)
        sandbox.reload("")
        sandbox.down()
        assert contents() == before
    assert not capture.reached(STRANGER)


@pytest.mark.parametrize("tidied", [False, True])
def test_what_a_killed_keeper_left_is_removed(up, user, site, tidied):
    before, running = contents(), processes()
    os.kill(up("", "--netns", BOX).info["keeper"], signal.SIGKILL)
    wait_for(lambda: processes() <= running, "the proxy to die")
    assert contents() != before
    if tidied:
        user.run("egress", "ls")
        assert contents() == before
    assert ask(up("allow: [ok.example.com]", "--netns", BOX).connect()).status == 200


@pytest.mark.parametrize("path, cause", [
    ("/proc/self/ns/net", "own network namespace"), ("/proc/self/ns/uts", "not a network"),
    ("/etc/passwd", "not a network"), ("/nowhere", "No such file"),
    (INTERNET, "another link, eth0")])
def test_a_wrong_path_is_refused(user, path, cause):
    result = user.run("egress", "up", "box", "--netns", path)
    assert result.returncode == 125 and cause in result.stderr


@pytest.mark.parametrize("name", ["eth1", "tunl0"])
def test_another_link_is_refused_even_if_it_is_down(user, name):
    within("ip", "link", "add", name, "type", "bridge")
    before = contents()
    result = user.run("egress", "up", "box", "--netns", BOX)
    assert result.returncode == 125 and f"another link, {name}" in result.stderr
    assert contents() == before


def test_a_second_fence_is_refused_and_harms_nothing(up, user, site):
    sandbox = up("allow: [ok.example.com]", "--netns", BOX)
    before = contents()
    assert "fenced already" in user.run("egress", "up", "second", "--netns", BOX).stderr
    assert contents() == before and ask(sandbox.connect()).status == 200


@pytest.mark.parametrize("flags", [["--log", "/nowhere/log"], ["--log", "/dev/full"],
                                   ["--publish", "203.0.113.1:80:80"]])
def test_a_late_failure_leaves_nothing(user, flags):
    before = contents()
    assert user.run("egress", "up", "box", "--netns", BOX, *flags).returncode == 125
    assert contents() == before and not os.listdir(user.base / "state")


def test_ipv6_is_turned_back_on(up, site):
    within("sysctl", "net.ipv6.conf.all.disable_ipv6=1", "net.ipv6.conf.default.disable_ipv6=1")
    sandbox = up("allow: [ok.example.com, host_port: 7000]", "--netns", BOX)
    assert ask(sandbox.dial(sandbox.resolve("ok.example.com", socket.AF_INET6), 80)).status == 200


def test_inside_the_user_namespace_that_owns_it(make_user, site):
    tester = make_user("tester")
    assert "Run as root" in tester.run("egress", "up", "box", "--netns", BOX).stderr
    result = tester.run("unshare", "--map-root-user", "sh", "-ec", """
        unshare --net sleep 60 & trap 'egress down box; kill $!' EXIT
        timeout 20 sh -c "while [ /proc/$!/ns/net -ef /proc/self/ns/net ]; do :; done"
        egress up box --netns /proc/$!/ns/net >/dev/null
        egress bind box --allow ok.example.com >/dev/null
        nsenter --net=/proc/$!/ns/net curl -sS http://ok.example.com/""")
    assert result.stdout == "hello\n", result.stderr


@pytest.mark.parametrize("pod, host", [("10.244.1.7", HOST), ("fd12::7", "2620:4f:8000:f::2")])
def test_a_pods_address_takes_inbound(up, serve, site, pod, host):
    sandbox = up("allow: [ok.example.com]\ninbound: [{port: 7000, from: [0.0.0.0/0, '::/0']}]",
                 "--netns", BOX, "--address", "10.244.1.7", "--address", "fd12::7")
    assert sandbox.info["addresses"][2:] == ["10.244.1.7", "fd12::7"]
    serve(echo, 7000, pod, network=BOX)
    with inside(INTERNET):
        assert echoes(socket.create_connection((host, 7000), WAIT))
    assert echoes(sandbox.dial(pod, 7000))
    with sandbox.open(pod) as client:
        client.bind((pod, 0))
        client.connect((sandbox.resolve("ok.example.com", client.family), 80))
        assert ask(client).status == 200


@pytest.mark.parametrize("address, cause", [
    ("10.0.0.1/24", "no prefix"), ("169.254.169.254", "metadata"), ("198.18.0.9", "pinned")])
def test_an_unfit_address_is_refused(user, address, cause):
    assert cause in user.run("egress", "up", "box", "--address", address).stderr


def test_the_host_side_stays_where_up_was_run(up, serve):
    with inside(INTERNET):
        sandbox = up("", "--netns", BOX)
    sandbox.reload("inbound: [{port: 7000, from: 127.0.0.1}]")
    serve(echo, 7000, "0.0.0.0", network=BOX)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 7000), WAIT)
    with inside(INTERNET):
        assert echoes(socket.create_connection(("127.0.0.1", 7000), WAIT))
