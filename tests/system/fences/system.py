"""Programs, threads and the system calls that Python lacks."""
import contextlib
import ctypes
import os
import subprocess
import threading

from traits import Refused

NEW_MOUNTS, NEW_PROCESSES, NEW_NETWORK = 0x20000, 0x20000000, 0x40000000

libc = ctypes.CDLL(None, use_errno=True)


def call(name, *arguments):
    if getattr(libc, name)(*[os.fsencode(a) if isinstance(a, str) else a for a in arguments]) < 0:
        raise OSError(ctypes.get_errno(), f"{name}{arguments}")


def sh(command, text=""):
    result = subprocess.run(command.split(), input=text, text=True, capture_output=True, timeout=60)
    if result.returncode:
        raise RuntimeError(f"{command}: {result.stderr}")


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def spawn(function, *arguments):
    def quietly():
        with contextlib.suppress(OSError, Refused):
            function(*arguments)

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    return thread


def accept_all(listener, serve):
    def serve_and_close(client):
        with client:
            serve(client)

    spawn(lambda: [spawn(serve_and_close, client) for client, _ in iter(listener.accept, None)])


@contextlib.contextmanager
def leaving_network():
    """The thread returns to its present network afterwards."""
    with open("/proc/thread-self/ns/net") as home:
        try:
            yield
        finally:
            call("setns", home.fileno(), NEW_NETWORK)
