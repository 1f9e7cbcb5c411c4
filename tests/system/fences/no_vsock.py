#!/usr/bin/python3
"""Runs a command that can make neither a vsock socket nor an io_uring."""
import ctypes
import errno
import os
import socket
import sys


def load_filter(*further_families):
    class Test(ctypes.Structure):
        _fields_ = [("argument", ctypes.c_uint), ("operation", ctypes.c_int),
                    ("value", ctypes.c_uint64), ("unused", ctypes.c_uint64)]

    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    allow, refuse, equals = 0x7fff0000, 0x50000 | errno.EPERM, 4
    context = ctypes.c_void_p(library.seccomp_init(allow))
    sockets = [(b"socket", 1, family) for family in (socket.AF_VSOCK, *further_families)]
    for name, tests, family in *sockets, (b"io_uring_setup", 0, 0):
        assert library.seccomp_rule_add_array(
            context, refuse, library.seccomp_syscall_resolve_name(name), tests,
            ctypes.byref(Test(0, equals, family))) == 0
    assert library.seccomp_load(context) == 0


if __name__ == "__main__":
    load_filter()
    os.execvp(sys.argv[1], sys.argv[1:])
