"""Steers shim.c, which moves the proxy's clocks and fails its allocations."""
import ctypes
import mmap


class Knobs(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in [
        "wall_seconds", "steady_seconds", "allocations", "hide_landlock", "open_errno"]]


def install(user, library):
    """Every proxy that `user` starts from now on obeys the knobs."""
    path = user.write("knobs", bytes(ctypes.sizeof(Knobs)), 0o666)
    user.environment.update(LD_PRELOAD=str(library), SHIM_KNOBS=str(path))
    with open(path, "r+b") as file:
        return Knobs.from_buffer(mmap.mmap(file.fileno(), 0))
