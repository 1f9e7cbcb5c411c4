"""What the proxy has given up before it serves, and how the programs are built."""
import errno
import fcntl
import json
import mmap
import os
import re
import signal
import socket
import termios
from pathlib import Path

import pytest

import seccomp
from helps import PROGRAMS
from product import REPOSITORY, Sandbox, processes
from web import ask
from world import WAIT, sh, wait_for


@pytest.fixture
def confined(instrumented):
    if instrumented:
        pytest.skip("an instrumented proxy is not confined")


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, _, value in (line.partition(":") for line in lines)}


def proxy_started_by(user, *argv):
    before = processes()
    process = user.start("egress", *argv)
    assert process.stdout.readline()
    (pid,) = [pid for pid in processes() - before if status_of(pid)["Name"] == ["egress-proxy"]]
    return process, pid


@pytest.mark.parametrize("argv", [
    ["up", "box"], ["proxy", "--listen", "3129"], ["run", "--", "sh", "-c", "echo; exec cat"]],
    ids=lambda argv: argv[0])
def test_it_has_no_privilege_when_its_command_is_ready(confined, anyone, argv):
    process, pid = proxy_started_by(anyone, *argv)
    try:
        status = status_of(pid)
        uid = str(anyone.uid or 65534)
        assert status["Uid"] == status["Gid"] == [uid] * 4 and status["Groups"] == []
        for name in "CapInh", "CapPrm", "CapEff", "CapAmb", *["CapBnd"] * (anyone.uid == 0):
            assert int(status[name][0], 16) == 0, name
        assert int(status["SigBlk"][0], 16) == 1 << (signal.SIGTERM - 1)  # which it reads
        assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
        assert {os.readlink(f"/proc/{pid}/fd/{fd}") for fd in range(3)} == {"/dev/null"}
        assert re.search(r"core file size +0 +0", Path(f"/proc/{pid}/limits").read_text())
    finally:
        process.terminate()
        process.communicate(timeout=WAIT)
        anyone.run("egress", "down", "box")
    wait_for(lambda: pid not in processes(), "the proxy to end")


@pytest.mark.parametrize("lacking", ["kill", "sys_admin"])
def test_a_keeper_can_always_end_its_proxy(make_user, lacking):
    root = make_user("root")
    result = root.run("setpriv", f"--bounding-set=-{lacking}", "egress", "up", "box")
    assert result.returncode == 0, result.stderr
    info = json.loads(result.stdout)
    os.kill(info["pid"], signal.SIGSTOP)
    os.kill(info["keeper"], signal.SIGKILL)
    wait_for(lambda: info["pid"] not in processes(), "the proxy to end")
    root.run("egress", "down", "box")


def test_its_own_user_cannot_read_its_memory(up, user):
    sandbox = up()

    def opens(pid):
        return user.run("head", "-c0", f"/proc/{pid}/mem").returncode == 0

    with user.start("cat") as ordinary:
        if not opens(ordinary.pid):
            assert Path("/proc/sys/kernel/yama/ptrace_scope").read_text() != "0\n"
        assert os.stat(f"/proc/{ordinary.pid}/mem").st_uid == user.uid
    assert os.stat(f"/proc/{sandbox.info['pid']}/mem").st_uid == 0  # as it is if not dumpable
    assert not opens(sandbox.info["pid"])


@pytest.mark.parametrize("landlock", [True, False], ids=["landlock", "empty-root"])
def test_it_has_lost_the_file_system_even_without_its_filter(confined, anyone, shim, secure_site,
                                                             landlock):
    knobs = shim(anyone)
    knobs.hide_landlock = not landlock
    sandbox = Sandbox(anyone, "box", "allow: [{host: ok.example.com, access: read}]")
    try:
        assert knobs.open_errno in (errno.EACCES, errno.ENOENT)
        assert ask(sandbox.secure()).status == 200
    finally:
        sandbox.down()


def reviewed(heading):
    page = (REPOSITORY / "docs/threat-model.md").read_text()
    return set(re.findall(r"`([a-z0-9_]+)`", re.search(rf"^\| {heading} \|(.*)", page, re.M)[1]))


def test_the_filter_is_the_reviewed_one(confined, up):
    program = seccomp.filter_of(up().info["pid"])
    numbers = seccomp.numbers()
    names = {number: name for name, number in numbers.items()}
    # Every constant of the program is tried in each place, so no rule can hide behind an argument.
    constants = {0, 0xffffffff, *(step[3] for step in program)}
    found = {"allowed": set(), "refused": set(), "limited": set()}
    for number in range(1024):
        verdicts = {seccomp.judge(program, number, *[1] * place, constant)
                    for place in range(3) for constant in constants}
        verdicts.add(seccomp.judge(program, number, socket.AF_INET, socket.SOCK_STREAM))
        if verdicts != {"killed"}:
            found["limited" if len(verdicts) > 1 else verdicts.pop()].add(names.get(number, number))
    assert found == {"allowed": reviewed("Allowed") & set(numbers),
                     "refused": reviewed("Fail with EACCES") & set(numbers),
                     "limited": reviewed("Allowed in part")}

    def passes(name, *arguments):
        return seccomp.judge(program, numbers[name], *arguments) == "allowed"

    assert {(family, kind, protocol) for family in range(64) for kind in range(16)
            for protocol in (0, 1, 132, 262) if passes("socket", family, kind, protocol)} == {
        (family, kind, 0) for family in (socket.AF_INET, socket.AF_INET6)
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM)}
    assert {command for command in constants if passes("fcntl", 3, command)} == {
        fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_SETFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_SETPIPE_SZ}
    assert {command for command in constants if passes("ioctl", 3, command)} == {termios.TIOCOUTQ}
    for name in "mmap", "mprotect":
        assert [passes(name, 0, 0, rights) for rights in range(8)] == [
            not rights & mmap.PROT_EXEC for rights in range(8)]
    assert seccomp.judge(program, numbers["read"], architecture=0x40000003) == "killed"
    assert seccomp.judge(program, numbers["read"] | 0x40000000) == "killed"


def test_the_callers_environment_and_descriptors_do_not_reach_it(user):
    with open(user.write("private", "x")) as private:
        result = user.run("egress", "up", "box", env={"OTHER": "another tenant's"},
                          pass_fds=[private.fileno()])
    pid = json.loads(result.stdout)["pid"]
    held = [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]
    environment = Path(f"/proc/{pid}/environ").read_bytes()
    user.run("egress", "down", "box")
    assert held and private.name not in held and b"tenant" not in environment


def test_egress_without_its_proxy_starts_nothing(user, prefix):
    alone = user.write("bin/egress", (prefix / "bin/egress").read_bytes(), 0o755)
    for argv in (["run", "--", "touch", "ran"], ["run", "--read", "a.test", "--", "touch", "ran"],
                 ["up", "box"]):
        result = user.run(alone, *argv)
        assert result.returncode == 125 and "Install it beside egress" in result.stderr
    assert not (user.folder / "ran").exists()
    assert "only egress runs" in user.run("egress-proxy", "serve").stderr


@pytest.mark.parametrize("program", [*PROGRAMS, "egress-proxy"])
def test_the_build_is_hardened(confined, prefix, program):
    facts = sh("readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms",
               prefix / "bin" / program)
    assert re.search(r"\(FLAGS_1\).* NOW PIE", facts) and "GNU_RELRO" in facts
    assert re.search(r"GNU_STACK .* RW +0x", facts)
    assert not re.search(r"RWE|TEXTREL|\(RPATH\)|\(RUNPATH\)", facts)
    assert "__stack_chk_fail" in facts and "__vsnprintf_chk" in facts


@pytest.mark.parametrize("program, used, unused", [
    ("egress", "libnftnl", ["libcrypto", "libssl", "libcares", "libseccomp"]),
    ("egress-proxy", "libssl", ["libnftnl", "libseccomp", "libyaml", "libidn2"])])
def test_no_start_pays_for_a_library_that_it_does_not_call(prefix, program, used, unused):
    needed = sh("readelf", "--dynamic", prefix / "bin" / program)
    assert used in needed and [name for name in unused if name in needed] == []
