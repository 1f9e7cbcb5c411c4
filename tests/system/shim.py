"""Steers shim.c, which moves the proxy's clocks and fails its allocations."""
import ctypes
import mmap

from world import dns_query


class Knobs(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in [
        "wall_seconds", "steady_seconds", "allocations", "hide_landlock", "open_errno"]]


def install(user, library):
    """Every proxy that `user` starts from now on obeys the knobs."""
    path = user.write("knobs", bytes(ctypes.sizeof(Knobs)), 0o666)
    user.environment.update(LD_PRELOAD=str(library), SHIM_KNOBS=str(path))
    with open(path, "r+b") as file:
        return Knobs.from_buffer(mmap.mmap(file.fileno(), 0))


def pass_time(sandbox, knobs, seconds):
    """Returns once the proxy has run the timers that fell due.

    It runs them between accepting a connection and reading from it. Queries by UDP would show
    nothing, since it may answer many of those in one turn of its loop.
    """
    knobs.steady_seconds += seconds
    query = dns_query("ok.example.com")
    with sandbox.dial(sandbox.info["dns"], 53) as connection:
        connection.sendall(len(query).to_bytes(2, "big") + query)
        assert connection.recv(512)
