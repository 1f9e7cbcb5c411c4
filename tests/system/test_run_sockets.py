"""The host's Unix sockets are out of a workload's reach, with Landlock and without it."""
import contextlib
import os
import shutil
import socket
from pathlib import Path

import pytest

from product import Runs
from world import sh

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def unix_peer(scratch):
    sh("cc", "-static", "-O1", "-pthread", "-o", scratch / "unix_peer", HERE / "unix_peer.c")
    return scratch / "unix_peer"


def as_on_older_kernels(user):
    return [shutil.copy(HERE / "no_landlock.py", user.base)]


@pytest.fixture(params=["this kernel", "no Landlock"])
def runs(request, sandboxed, unix_peer):
    shutil.copy(unix_peer, sandboxed.user.folder / "peer")
    if request.param == "no Landlock":
        sandboxed.wrapper = as_on_older_kernels(sandboxed.user)
    return sandboxed


class Listeners(contextlib.ExitStack):
    """Sockets of the host's, which say whether anything arrived."""

    def __init__(self):
        super().__init__()
        self.sockets = []

    def start(self, path, kind=socket.SOCK_STREAM):
        made = self.enter_context(socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK))
        made.bind(str(path))
        os.chmod(path, 0o777)
        if kind == socket.SOCK_STREAM:
            made.listen()
        self.sockets.append(made)

    def reached(self):
        count = 0
        for one in self.sockets:
            with contextlib.suppress(BlockingIOError):
                one.accept()[0].close() if one.type == socket.SOCK_STREAM else one.recv(9)
                count += 1
        return count


SCRIPT = """./peer connect late.sock; ./peer connect ../shown/late.sock
    ./peer datagram dgram.sock >/dev/null
    mv moved.sock renamed.sock; ln -s $PWD/renamed.sock link.sock; ./peer connect link.sock
    ./peer changing ./host.sock ./mine.sock >/dev/null"""


def start_late(user, listeners):
    for name in "late.sock", "../shown/late.sock", "moved.sock", "host.sock":
        listeners.start(user.folder / name)
    listeners.start(user.folder / "dgram.sock", socket.SOCK_DGRAM)


def test_a_socket_that_appears_later_is_not_reached(runs):
    runs.user.write("../shown/file", "")
    with Listeners() as listeners:
        result = runs.held(f"pause; {SCRIPT}", lambda _: start_late(runs.user, listeners),
                           "--ro", "../shown")
        assert result.stdout == "connect failed\n" * 3, result.stderr
        assert listeners.reached() == 0


def test_each_of_them_is_reached_with_no_sandbox(user, unix_peer):
    user.write("../shown/file", "")
    shutil.copy(unix_peer, user.folder / "peer")
    with Listeners() as listeners:
        start_late(user, listeners)
        user.run("sh", "-c", SCRIPT)
        assert listeners.reached() == 5


def test_the_workloads_own_sockets_and_a_named_one_work(runs):
    with Listeners() as listeners:
        listeners.start(runs.user.folder / "agent.sock")
        result = runs.run("""./peer own own.sock; ./peer own /dev/shm/own.sock; mkdir -p /tmp
            ./peer own /tmp/own.sock; ./peer own /proc/self/cwd/long.sock
            ./peer own /proc/$$/cwd/other.sock; ./peer connect agent.sock
            mkdir a b; touch a/file; ln a/file b/file && echo linked; grep CapEff /proc/self/status
            """, "--rw", "agent.sock")
        assert result.stdout.startswith("own worked\n" * 5 + "connect worked\nlinked\n"), result
        assert listeners.reached() == 1
    assert not int(result.stdout.split()[-1], 16) & 1 << 19  # CAP_SYS_PTRACE


def test_real_clients_work_when_the_broker_connects_for_them(anyone, secure_site):
    anyone.write("client.py", """if True:
        import asyncio, multiprocessing, os, socket, struct, urllib.request
        if os.getuid() == 0:
            os.setuid(1000)
        print(urllib.request.urlopen("https://ok.example.com/").read().decode(), end="")
        print(multiprocessing.Manager().list([7])[0])
        server = socket.create_server("/tmp/s", family=socket.AF_UNIX)
        socket.socket(socket.AF_UNIX).connect("/tmp/s")
        peer = server.accept()[0].getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        print(struct.unpack("3i", peer)[1] == os.getuid())
        print(asyncio.run(asyncio.open_connection("ok.example.com", 443)) is not None)""")
    result = Runs(anyone, wrapper=as_on_older_kernels(anyone)).run(
        "curl -s https://ok.example.com/; /usr/bin/python3 - <client.py; "
        "curl -s localhost:1; echo $?",
        "--read", "ok.example.com")
    assert result.stdout == "hello\nhello\n7\nTrue\nTrue\n7\n", result.stderr
