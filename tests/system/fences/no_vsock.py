#!/usr/bin/python3
"""Runs a command that can make neither a vsock socket nor an io_uring."""
import ctypes
import errno
import os
import socket
import sys


def load_filter(unix_only=False):
    class Test(ctypes.Structure):
        _fields_ = [("argument", ctypes.c_uint), ("operation", ctypes.c_int),
                    ("value", ctypes.c_uint64), ("unused", ctypes.c_uint64)]

    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    allow, refuse, differs, equals = 0x7fff0000, 0x50000 | errno.EPERM, 1, 4
    family = Test(0, differs, socket.AF_UNIX) if unix_only else Test(0, equals, socket.AF_VSOCK)
    context = ctypes.c_void_p(library.seccomp_init(allow))
    for name, tests in (b"socket", 1), (b"io_uring_setup", 0):
        assert library.seccomp_rule_add_array(
            context, refuse, library.seccomp_syscall_resolve_name(name), tests,
            ctypes.byref(family)) == 0
    assert library.seccomp_load(context) == 0


if __name__ == "__main__":
    load_filter()
    os.execvp(sys.argv[1], sys.argv[1:])
