"""Reads the seccomp filter of a live process out of the kernel, and runs it on made-up calls."""
import ctypes
import os
import re
import struct

from world import libc, sh

SEIZE, INTERRUPT, GET_FILTER, DETACH = 0x4206, 0x4207, 0x420c, 17
ARCHITECTURE = {"x86_64": 0xc000003e, "aarch64": 0xc00000b7}[os.uname().machine]
ACTIONS = {0x7fff0000: "allowed", 0x0005000d: "refused", 0x80000000: "killed"}


def ptrace(request, pid, data=None):
    return libc.ptrace(ctypes.c_long(request), pid, None, data)


def filter_of(pid):
    """The latest one that it loaded, as (code, true, false, constant)."""
    program = ctypes.create_string_buffer(4096 * 8)
    assert ptrace(SEIZE, pid) == 0 and ptrace(INTERRUPT, pid) == 0
    os.waitpid(pid, 0x40000000)  # __WALL
    length = ptrace(GET_FILTER, pid, program)
    assert ptrace(DETACH, pid) == 0 and length > 0
    return list(struct.iter_unpack("HBBI", program.raw[:8 * length]))


def judge(program, number, *arguments, architecture=ARCHITECTURE):
    data = struct.pack("IIQ6Q", number, architecture, 0, *[*arguments, *[0] * 6][:6])
    at = value = 0
    while True:
        code, true, false, constant = program[at]
        at += 1
        if code == 0x06:
            return ACTIONS[constant]
        if code == 0x20:
            (value,) = struct.unpack_from("I", data, constant)
        elif code == 0x54:
            value &= constant
        elif code == 0x05:
            at += constant
        else:
            holds = {0x15: value == constant, 0x25: value > constant, 0x35: value >= constant}[code]
            at += true if holds else false


def numbers():
    """This machine's system calls, by name."""
    macros = sh("cc", "-dM", "-E", "-", input="#include <sys/syscall.h>")
    names = re.findall(r"#define SYS_(\w+)", macros)
    values = sh("cc", "-P", "-E", "-", input="#include <sys/syscall.h>\n" + "\n".join(
        f"SYS_{name}" for name in names)).split()
    return dict(zip(names, map(int, values), strict=True))
