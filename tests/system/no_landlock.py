#!/usr/bin/python3
"""Runs a command to which the kernel seems to have no Landlock."""
import ctypes
import errno
import os
import struct
import sys

LOAD_NUMBER, IF_EQUAL, RETURN, LANDLOCK_CREATE_RULESET = 0x20, 0x15, 0x06, 444
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in [
    (LOAD_NUMBER, 0, 0, 0), (IF_EQUAL, 0, 1, LANDLOCK_CREATE_RULESET),
    (RETURN, 0, 0, 0x50000 | errno.ENOSYS), (RETURN, 0, 0, 0x7fff0000)]))
prctl = ctypes.CDLL(None).prctl
NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2
assert prctl(NO_NEW_PRIVS, *map(ctypes.c_long, [1, 0, 0, 0])) == 0
assert prctl(SET_SECCOMP, ctypes.c_long(FILTER),
             struct.pack("HP", 4, ctypes.addressof(program))) == 0
os.execvp(sys.argv[1], sys.argv[1:])
