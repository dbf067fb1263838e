"""The seccomp filter of the CPython sandbox. It allows threads, and no other process.

RLIMIT_NPROC would not apply to root, and the memory limit applies to each process separately.
"""

import errno
import struct
from typing import NamedTuple


class _Architecture(NamedTuple):
    audit_number: int
    clone_syscall: int
    # unshare, memfd_create, shmget, semget, msgget, add_key, request_key, keyctl, and fork and vfork if they exist.
    # Each would bypass a limit.
    denied_syscalls: tuple[int, ...]


ARCHITECTURES = frozendict(
    x86_64=_Architecture(0xC000003E, 56, (272, 319, 29, 64, 68, 248, 249, 250, 57, 58)),
    aarch64=_Architecture(0xC00000B7, 220, (97, 279, 194, 190, 186, 217, 218, 219)),
)
_IO_URING_SETUP_SYSCALL = 425
_CLONE3_SYSCALL = 435
_CLONE_THREAD = 0x10000
_X32_SYSCALL_BIT = 0x40000000

# BPF opcodes
_LOAD = 0x20
_JUMP_IF_EQUAL = 0x15
_JUMP_IF_ANY_BIT = 0x45
_RETURN = 0x06

# An instruction is an opcode, the instruction counts to skip if true and if false, and an operand.
_LOAD_SYSCALL = (_LOAD, 0, 0, 0)
_LOAD_ARCHITECTURE = (_LOAD, 0, 0, 4)
_LOAD_FIRST_ARGUMENT = (_LOAD, 0, 0, 16)
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_DENY = (_RETURN, 0, 0, 0x50000 | errno.EPERM)
_NOT_IMPLEMENTED = (_RETURN, 0, 0, 0x50000 | errno.ENOSYS)


def build_seccomp_filter(machine: str) -> bytes:
    """Return the BPF program for `machine`, a key of ARCHITECTURES."""
    architecture = ARCHITECTURES[machine]
    program = [_LOAD_ARCHITECTURE, (_JUMP_IF_EQUAL, 1, 0, architecture.audit_number), _DENY]
    program += [_LOAD_SYSCALL, (_JUMP_IF_ANY_BIT, 0, 1, _X32_SYSCALL_BIT), _DENY]
    for syscall in (*architecture.denied_syscalls, _IO_URING_SETUP_SYSCALL):
        program += [(_JUMP_IF_EQUAL, 0, 1, syscall), _DENY]
    # A filter cannot read the flags of clone3. After ENOSYS, libc falls back to clone.
    program += [(_JUMP_IF_EQUAL, 0, 1, _CLONE3_SYSCALL), _NOT_IMPLEMENTED]
    program += [(_JUMP_IF_EQUAL, 0, 3, architecture.clone_syscall), _LOAD_FIRST_ARGUMENT]
    program += [(_JUMP_IF_ANY_BIT, 1, 0, _CLONE_THREAD), _DENY, _ALLOW]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)
