"""Calls ptrace and seccomp through ctypes. All that depends on the processor is here."""

import ctypes
import errno
import functools
import os
import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import system_calls


class Processor(NamedTuple):
    """The numbers that ptrace and seccomp need for one kind of processor."""

    audit: int
    """The number by which seccomp names the processor."""
    result: int
    third_argument: int
    number: int | None
    """The index of the call's number among the general registers, as `result` and `third_argument` are indexes.

    It is None on aarch64, where the call's number has a register set of its own.
    """


PROCESSORS = {"x86_64": Processor(0xC000003E, 10, 12, 15), "aarch64": Processor(0xC00000B7, 0, 2, None)}
FORK, VFORK, CLONE, EXEC, SECCOMP, STOP = 1, 2, 3, 4, 7, 128
"""ptrace's events."""
RETURNING = 0x85
"""The stop signal at the end of a call."""
ALL_CHILDREN = 0x40000000
PARENT_DEATH_SIGNAL, CHILD_SUBREAPER, _SET_SECCOMP, _NO_NEW_PRIVILEGES = 1, 36, 22, 38

_CONTINUE, _TO_RETURN, _MESSAGE, _GET_REGISTERS, _SET_REGISTERS = 7, 24, 0x4201, 0x4204, 0x4205
_SEIZE, _INTERRUPT, _LISTEN, _CALL_INFO = 0x4206, 0x4207, 0x4208, 0x420E
_GENERAL, _ARM_CALL_NUMBER = 1, 0x404
_KILL_WITH_TRACER = 1 << 20
_OPTIONS = 1 | _KILL_WITH_TRACER | sum(1 << event for event in (FORK, VFORK, CLONE, EXEC, SECCOMP))
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _TRACE, _FAIL = 0x7FFF0000, 0x7FF00000, 0x00050000
_X32 = 0x40000000
_NO_PTRACE = (
    "This machine does not allow ptrace ({}), which crashtest needs to watch the command. A debugger or strace may be "
    "tracing it already. Otherwise set kernel.yama.ptrace_scope to 0 or 1, or allow ptrace in the container's profile."
)

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
_libc.ptrace.restype = ctypes.c_long
_libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
_buffer = ctypes.create_string_buffer(88)
_ENTRY = struct.Struct("4xI16x7Q")
NUMBERS: Mapping[str, int] = system_calls.syscalls().load_arch_table(os.uname().machine.replace("aarch64", "arm64"))
NAMES = {number: name for name, number in NUMBERS.items()}
_processor = PROCESSORS[os.uname().machine]


def _checked(result: int) -> None:
    """Raise `OSError` if a C function has returned a failure."""
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))


def prctl(option: int, first: int, second: int = 0) -> None:
    """Make the `prctl` system call, and raise `OSError` if it fails."""
    _checked(_libc.prctl(option, first, second, 0, 0))


def seize(pid: int) -> None:
    """Start to trace a process, and all the processes and threads that it creates."""
    try:
        _checked(_libc.ptrace(_SEIZE, pid, None, _OPTIONS))
    except OSError as error:
        raise OSError(error.errno, _NO_PTRACE.format(error.strerror)) from None


def resume(tid: int, signal: int = 0, *, until_return: bool = False) -> None:
    """Let a stopped thread go on.

    With `until_return`, it stops again at the end of its call. It is no error if the thread has been killed meanwhile,
    because its death is reported next.
    """
    _libc.ptrace(_TO_RETURN if until_return else _CONTINUE, tid, None, signal)


def leave_stopped(tid: int) -> None:
    """Leave a thread that a signal has stopped as it is, until SIGCONT wakes it."""
    _libc.ptrace(_LISTEN, tid, None, None)


def interrupt(tid: int) -> None:
    """Bring a thread out of the call in which it waits."""
    _libc.ptrace(_INTERRUPT, tid, None, None)


def stack_pointer(tid: int) -> int:
    """Return the stack pointer of a stopped thread."""
    _checked(_libc.ptrace(_CALL_INFO, tid, len(_buffer), _buffer))
    return int(struct.unpack_from("Q", _buffer, 16)[0])


def event_message(tid: int) -> int:
    """Return the thread id that comes with a fork, clone or exec event."""
    _checked(_libc.ptrace(_MESSAGE, tid, None, _buffer))
    return int(struct.unpack_from("Q", _buffer)[0])


def call(tid: int) -> tuple[str | None, list[int]]:
    """Return the name and arguments of the call that a thread is entering. A 32-bit program's calls have no name."""
    _checked(_libc.ptrace(_CALL_INFO, tid, len(_buffer), _buffer))
    audit, number, *arguments = _ENTRY.unpack_from(_buffer)
    return NAMES.get(number) if audit == _processor.audit else None, arguments


def result(tid: int) -> int:
    """Return the result of the call that a thread is leaving."""
    _checked(_libc.ptrace(_CALL_INFO, tid, len(_buffer), _buffer))
    return int(struct.unpack_from("q", _buffer, 24)[0])


def _set_registers(tid: int, values: Mapping[int, int], kind: int = _GENERAL) -> None:
    """Write these values into the registers of a stopped thread."""
    registers = (ctypes.c_int64 * 64)()
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    _checked(_libc.ptrace(_GET_REGISTERS, tid, kind, vector))
    for place, value in values.items():
        registers[place] = value
    _checked(_libc.ptrace(_SET_REGISTERS, tid, kind, vector))


def answer(tid: int, value: int) -> None:
    """Skip the call that a thread is entering, and make it return `value`. An error is its number, negated."""
    if _processor.number is None:
        _set_registers(tid, {0: -1}, _ARM_CALL_NUMBER)
        _set_registers(tid, {_processor.result: value})
    else:
        _set_registers(tid, {_processor.number: -1, _processor.result: value})


def set_result(tid: int, value: int) -> None:
    """Change what a call returns, once it has been made."""
    _set_registers(tid, {_processor.result: value})


def set_length(tid: int, length: int) -> None:
    """Change how many bytes a `write` or a `pwrite` asks for."""
    _set_registers(tid, {_processor.third_argument: length})


def signal_thread(tid: int, signal: int) -> None:
    """Send a signal to one thread."""
    _libc.syscall(NUMBERS["tkill"], tid, signal)


def read(tid: int, address: int, length: int) -> bytes:
    """Return bytes from a thread's memory. Only as many as are mapped are returned, which may be none."""
    memory = os.open(f"/proc/{tid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, length, address)
    except (OSError, OverflowError):
        return b""
    finally:
        os.close(memory)


def write(tid: int, address: int, data: bytes) -> None:
    """Write bytes to a thread's memory. Nothing is written at a null or a bad address."""
    if not address:
        return
    memory = os.open(f"/proc/{tid}/mem", os.O_WRONLY)
    try:
        with suppress(OSError, OverflowError):
            os.pwrite(memory, data, address)
    finally:
        os.close(memory)


def read_text(tid: int, address: int) -> str:
    """Return the C string at an address in a thread's memory."""
    return os.fsdecode(read(tid, address, 4096).partition(b"\0")[0])


class Rule(NamedTuple):
    """A call at which the tracer stops: always, or when an argument has any of some bits, or equals a value."""

    name: str
    argument: int | None = None
    bits: int = 0
    equals: int = 0


class Filter:
    """A seccomp program. Calls that it does not name cost the command nothing."""

    def __init__(self, traced: Iterable[Rule], absent: Iterable[str]) -> None:
        """Compile a seccomp program that stops at the `traced` calls, and makes the `absent` ones fail."""
        step = functools.partial(struct.pack, "HBBI")
        trace, load_number = step(_RETURN, 0, 0, _TRACE), step(_LOAD, 0, 0, 0)
        code = [step(_LOAD, 0, 0, 4), step(_IF_EQUAL, 1, 0, _processor.audit), trace]
        code += [load_number, step(_IF_AT_LEAST, 0, 1, _X32), trace]
        for name in absent:
            code += [step(_IF_EQUAL, 0, 1, NUMBERS[name]), step(_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
        for rule in (each for each in traced if each.name in NUMBERS):
            body = [trace]
            if rule.argument is not None:
                test = step(_IF_ANY_BIT, 0, 1, rule.bits) if rule.bits else step(_IF_EQUAL, 0, 1, rule.equals)
                body = [step(_LOAD, 0, 0, 16 + 8 * rule.argument), test, trace, load_number]
            code += [step(_IF_EQUAL, 0, len(body), NUMBERS[rule.name]), *body]
        code.append(step(_RETURN, 0, 0, _ALLOW))
        self._code = ctypes.create_string_buffer(b"".join(code))
        self._program = (ctypes.c_size_t * 2)(len(code), ctypes.addressof(self._code))

    def install(self) -> None:
        """Apply this seccomp filter to the calling process and to all that it starts."""
        prctl(_NO_NEW_PRIVILEGES, 1)
        prctl(_SET_SECCOMP, 2, ctypes.addressof(self._program))
