"""The seccomp filter of a sandbox. It closes what namespaces leave open, and risky parts of the kernel."""

import errno
import struct

from evaluation.contract import Unavailable
from evaluation.sandbox.archives.manifests import host_architecture

# Each call's number on amd64 and on arm64. Docker's default profile refuses these too.
REFUSED = {
    "add_key": (248, 217),  # The worker's keyring is inherited, and may hold its Kerberos tickets.
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "syslog": (103, 116),
    "perf_event_open": (298, 241),
    "bpf": (321, 280),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
}
_SOCKET = (41, 198)
_SOCKET_FAMILIES = (1, 2, 10, 16)  # Unix, IPv4, IPv6 and netlink. VSOCK, for one, reaches past the namespace.
_ARCHITECTURES = {"amd64": (0, 0xC000003E), "arm64": (1, 0xC00000B7)}
_FIRST_X32_CALL = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _FIRST_ARGUMENT_OFFSET = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def compile_filter() -> bytes:
    """Return the filter as the classic BPF program that bubblewrap loads."""
    if host_architecture() not in _ARCHITECTURES:
        raise Unavailable(f"Algorithms run only on amd64 and arm64, and this host is {host_architecture()}.")
    column, architecture = _ARCHITECTURES[host_architecture()]
    no_such_call = _FAIL | errno.ENOSYS
    program = [
        _instruction(_LOAD, _ARCHITECTURE_OFFSET),
        *_return_unless_equal(architecture, no_such_call),
        _instruction(_LOAD, _NUMBER_OFFSET),
        *_return_if(_IF_AT_LEAST, _FIRST_X32_CALL, no_such_call),
    ]
    for numbers in REFUSED.values():
        program += _return_if(_IF_EQUAL, numbers[column], _FAIL | errno.EPERM)
    program += [*_return_unless_equal(_SOCKET[column], _ALLOW), _instruction(_LOAD, _FIRST_ARGUMENT_OFFSET)]
    for family in _SOCKET_FAMILIES:
        program += _return_if(_IF_EQUAL, family, _ALLOW)
    return b"".join([*program, _instruction(_RETURN, _FAIL | errno.EAFNOSUPPORT)])


def _instruction(code: int, value: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, skip_if_true, skip_if_false, value)


def _return_if(comparison: int, value: int, result: int) -> list[bytes]:
    return [_instruction(comparison, value, skip_if_false=1), _instruction(_RETURN, result)]


def _return_unless_equal(value: int, result: int) -> list[bytes]:
    return [_instruction(_IF_EQUAL, value, skip_if_true=1), _instruction(_RETURN, result)]
