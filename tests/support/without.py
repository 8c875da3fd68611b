"""Runs a command as on a machine that lacks something: without.py namespaces,landlock COMMAND..."""

import ctypes
import errno
import os
import platform
import struct
import sys

UNSHARE = {"x86_64": 272, "aarch64": 97}[platform.machine()]
CALLS = {"namespaces": (UNSHARE, errno.EPERM), "landlock": (444, errno.ENOSYS)}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x50000
SET_SECCOMP, FILTER, NO_NEW_PRIVILEGES = 22, 2, 38

steps = [(LOAD, 0, 0, 0)]
for number, error in (CALLS[name] for name in sys.argv[1].split(",")):
    steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL | error)]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
assert prctl(SET_SECCOMP, ctypes.c_ulong(FILTER), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execvp(sys.argv[2], sys.argv[2:])
