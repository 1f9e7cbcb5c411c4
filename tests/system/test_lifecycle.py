"""A sandbox's processes and folder: what ends them, and what is left when they are killed."""
import json
import os
import signal
import subprocess

import pytest

from product import echoes, processes
from world import echo, inside, wait_for

TCP = "allow: ['ok.example.com:7000']"


def has_network(sandbox, address):
    try:
        with sandbox.open(address) as connection:
            connection.settimeout(1)
            connection.connect((address, 7000))
            return echoes(connection)
    except OSError:
        return False


def leftovers(user):
    return os.listdir(user.base / "state")


def test_ls(user, up):
    assert user.run("egress", "ls", "--json").stdout == "[]\n"
    first, second = up("", "--tenant", "a\x1b[2J"), up()
    assert json.loads(user.run("egress", "ls", "--json").stdout) == [
        {**first.info, "state": "up"}, {**second.info, "state": "up"}]
    assert [line.split()[:3] for line in user.run("egress", "ls").stdout.splitlines()] == [
        ["NAME", "STATE", "TENANT"], ["box0", "up", r"a\x1b[2J"], ["box1", "up", "-"]]


@pytest.mark.parametrize("command", ["reload", "bind"])
def test_only_a_sandbox_that_is_up_can_be_changed(anyone, command):
    name = "n" * 128
    result = anyone.run("egress", command, name)
    assert result.returncode == 125 and "is not up" in result.stderr and not leftovers(anyone)
    printed = anyone.run("egress", "up", name).stdout
    assert anyone.run("egress", command, name).stdout == printed != ""
    assert anyone.run("egress", "down", name).returncode == 0


@pytest.mark.parametrize("victims", [["pid"], ["keeper"], ["keeper", "pid"]])
@pytest.mark.parametrize("command", [["ls"], ["down", "another"]])
def test_a_kill_leaves_no_network_and_any_command_tidies_up(up, user, serve, victims, command):
    server = serve(echo, 7000)
    before = processes()
    sandbox = up(TCP)
    address = sandbox.resolve("ok.example.com")
    assert has_network(sandbox, address)
    for victim in victims:
        subprocess.run(["kill", "-KILL", str(sandbox.info[victim])], timeout=20)
    wait_for(lambda: processes() <= before, "both processes to end")
    assert not has_network(sandbox, address) and server.accepted == 1
    assert user.run("egress", *command).returncode == 0 and not leftovers(user)


def test_a_bind_that_is_killed_leaves_no_network(up, user, serve):
    serve(echo, 7000)
    sandbox = up(TCP)
    address = sandbox.resolve("ok.example.com")
    assert has_network(sandbox, address)
    os.mkfifo(user.folder / "never", 0o644)
    with user.start("egress", "bind", sandbox.name, "-p", "never") as bind:
        wait_for(lambda: sandbox.state() == "binding", "bind to begin")
        assert not has_network(sandbox, address)
        bind.kill()
    wait_for(lambda: sandbox.state() == "closed", "the keeper to notice")
    assert not has_network(sandbox, address)
    sandbox.reload(TCP)
    assert has_network(sandbox, address)
    assert sandbox.events() == ["start", "stop", "bind", "close", "start"]


def test_a_reload_that_is_killed_leaves_no_network(up, user, serve):
    serve(echo, 7000)
    sandbox = up(TCP)
    connection = sandbox.connect(port=7000)
    assert echoes(connection)
    os.kill(sandbox.info["pid"], signal.SIGSTOP)
    with user.start("egress", "reload", sandbox.name, "--allow", "ok.example.com:7000") as reload:
        wait_for(lambda: sandbox.state() == "reloading", "reload to begin")
        reload.kill()
    os.kill(sandbox.info["pid"], signal.SIGCONT)
    wait_for(lambda: sandbox.state() == "closed", "the keeper to notice")
    assert not echoes(connection)


def test_an_up_that_cannot_print_leaves_nothing(anyone):
    before = processes()
    with open("/dev/full", "w") as full:
        result = anyone.run("egress", "up", "box", stdout=full)
    assert result.returncode == 125 and "standard output" in result.stderr
    assert processes() <= before and not leftovers(anyone)


@pytest.mark.parametrize("stopped", ["pid", "keeper"])
def test_down_ends_a_sandbox_that_does_not_answer(up, user, stopped):
    before = processes()
    sandbox = up()
    os.kill(sandbox.info[stopped], signal.SIGSTOP)
    sandbox.down()
    wait_for(lambda: processes() <= before, "both processes to end")
    assert not leftovers(user)


def test_until(up, user, serve):
    serve(echo, 7000)
    before = processes()
    with user.start("cat") as workload:
        sandbox = up(TCP, "--until", workload.pid)
        assert echoes(sandbox.connect(port=7000))
    wait_for(lambda: processes() <= before, "the sandbox to end")
    assert not leftovers(user) and sandbox.events() == ["start", "stop"]
    for pid, cause in (workload.pid, "not running"), ("0", "process id"):
        assert cause in user.run("egress", "up", "box", "--until", pid).stderr


@pytest.mark.parametrize("hidden", [[], ["unshare", "--map-current-user", "--net"]])
def test_a_workload_that_sees_the_state_folder_still_cannot_change_its_policy(anyone, hidden):
    info = json.loads(anyone.run("egress", "up", "box").stdout)
    reload = ["egress", "reload", "box", "--allow", "no.test"]
    try:
        with inside(info["netns"]):
            result = anyone.run(*hidden, *reload) if anyone.uid == 0 or not hidden else anyone.run(
                "nsenter", f"--user={info['userns']}", "--preserve-credentials", *hidden[:1],
                "--net", *reload)
        assert result.returncode == 125 and "from inside" in result.stderr
        assert anyone.run(*reload).returncode == 0
    finally:
        anyone.run("egress", "down", "box")


def test_tidying_up_spares_what_is_not_a_sandbox(user, up):
    up().down()
    mine = user.write("../state/notes.sandbox/files", "mine")
    assert user.run("egress", "ls", "--json").stdout == "[]\n" and mine.read_text() == "mine"


@pytest.mark.parametrize("flags", [["--netns", "/proc/1/ns/net"], ["--address", "10.0.0.1"]])
def test_a_tap_takes_neither_a_namespace_nor_an_address(user, flags):
    result = user.run("egress", "up", "box", "--tap", *flags)
    assert result.returncode == 125 and "Leave out" in result.stderr
