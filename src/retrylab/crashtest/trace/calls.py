"""Which calls can change a file, and what a given call is about to change."""

import os
import stat
import sys

from retrylab.crashtest.changes import Action, Change
from retrylab.crashtest.trace import linux
from retrylab.crashtest.trace.linux import Rule

_HERE, _NO_FOLLOW, _FOLLOW, _MAP_SHARED, _PROT_WRITE = -100, 0x100, 0x400, 1, 2
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CLONING, _SETTING_FLAGS = (0x40049409, 0x4020940D), (0x40086602, 0x401C5820)
"""Requests of ioctl: FICLONE and FICLONERANGE, and then FS_IOC_SETFLAGS and FS_IOC_FSSETXATTR."""
_MS_SYNC, _RWF_SYNCHRONOUS = 4, 2 | 4
_ALIASES = {"/dev/stdin": "/fd/0", "/dev/stdout": "/fd/1", "/dev/stderr": "/fd/2", "/dev/fd/": "/fd/"}
_ALIASES |= {"/proc/self/": "/", "/proc/thread-self/": "/"}
_ALIASED = tuple(_ALIASES)

# The argument that holds the descriptor.
_BY_DESCRIPTOR = {
    **dict.fromkeys(["write", "pwrite64", "writev", "pwritev", "pwritev2", "sendfile", "fallocate"], (Action.WRITE, 0)),
    **dict.fromkeys(["copy_file_range", "splice"], (Action.WRITE, 2)),
    **dict.fromkeys(["fsync", "fdatasync"], (Action.SYNC, 0)),
    **dict.fromkeys(["fsetxattr", "fremovexattr"], (Action.ATTRIBUTE, 0)),
    "ftruncate": (Action.RESIZE, 0),
    "fchmod": (Action.MODE, 0),
    "fchown": (Action.OWNER, 0),
}
# The arguments that hold the folder and the path; and whether a link is followed, or the argument that says so.
_BY_PATH: dict[str, tuple[Action, int | None, int, bool | int]] = {
    **dict.fromkeys(["mkdir", "mknod"], (Action.MAKE, None, 0, False)),
    **dict.fromkeys(["mkdirat", "mknodat"], (Action.MAKE, 0, 1, False)),
    **dict.fromkeys(["unlink", "rmdir"], (Action.REMOVE, None, 0, False)),
    **dict.fromkeys(["utime", "utimes"], (Action.TIMES, None, 0, True)),
    **dict.fromkeys(["setxattr", "removexattr"], (Action.ATTRIBUTE, None, 0, True)),
    **dict.fromkeys(["lsetxattr", "lremovexattr"], (Action.ATTRIBUTE, None, 0, False)),
    "symlink": (Action.MAKE, None, 1, False),
    "symlinkat": (Action.MAKE, 1, 2, False),
    "unlinkat": (Action.REMOVE, 0, 1, False),
    "truncate": (Action.RESIZE, None, 0, True),
    "chmod": (Action.MODE, None, 0, True),
    "fchmodat": (Action.MODE, 0, 1, True),
    "fchmodat2": (Action.MODE, 0, 1, 3),
    "chown": (Action.OWNER, None, 0, True),
    "lchown": (Action.OWNER, None, 0, False),
    "fchownat": (Action.OWNER, 0, 1, 4),
    "futimesat": (Action.TIMES, 0, 1, True),
    "utimensat": (Action.TIMES, 0, 1, 3),
    "file_setattr": (Action.FLAGS, 0, 1, 4),
}
# The argument that holds the path. The one before it, if any, holds the folder.
_LOOKING = dict.fromkeys(["stat", "lstat", "access", "readlink"], 0)
_LOOKING |= dict.fromkeys(["newfstatat", "statx", "faccessat", "faccessat2", "readlinkat"], 1)
_TWO_PATHS = {"rename": Action.RENAME, "renameat": Action.RENAME, "renameat2": Action.RENAME}
_TWO_PATHS |= {"link": Action.LINK, "linkat": Action.LINK}
_SYNC_ALL = ["sync", "syncfs"]

RULES = [
    *(Rule(name) for name, (action, _) in _BY_DESCRIPTOR.items() if action is not Action.WRITE),
    *map(Rule, [*_BY_PATH, *_TWO_PATHS, *_SYNC_ALL, "creat", "openat2"]),
    Rule("open", 1, bits=_WRITING),
    Rule("openat", 2, bits=_WRITING),
    Rule("mmap", 3, bits=_MAP_SHARED),
    Rule("msync", 2, bits=_MS_SYNC),
    *(Rule("ioctl", 1, equals=request) for request in (*_CLONING, *_SETTING_FLAGS)),
]
WRITES = [Rule(name) for name, (action, _) in _BY_DESCRIPTOR.items() if action is Action.WRITE]
READS = [Rule("open"), Rule("openat")]
LOOKS = [*map(Rule, _LOOKING)]
ABSENT = ["io_uring_setup", "io_setup", "setxattrat", "removexattrat", "open_by_handle_at"]
"""The calls that would bypass the tracer.

Programs are told that the kernel lacks them, and fall back on the calls above.
"""


def signed(argument: int) -> int:
    """Return the value of an argument that is a signed C int."""
    return (argument & 0xFFFFFFFF ^ 0x80000000) - 0x80000000


def resolve(tid: int, folder: int, name: str, follow: bool) -> str:
    """Return the absolute, real path that a thread means by `name`. The path need not exist."""
    if name.startswith(_ALIASED):
        alias = next(each for each in _ALIASED if name.startswith(each))
        name = f"/proc/{tid}{_ALIASES[alias]}{name[len(alias) :]}"
    elif not name.startswith("/"):
        start = os.readlink(f"/proc/{tid}/cwd" if folder == _HERE else f"/proc/{tid}/fd/{folder}")
        if not name:
            return start
        name = f"{start}/{name}"
    parent, _, last = name.rstrip("/").rpartition("/")
    if last in ("", ".", "..") or (follow and os.path.islink(name.rstrip("/"))):
        return _real(name)
    return f"{_real(parent or '/').rstrip('/')}/{last}"


def _real(path: str) -> str:
    """Return a path with its links resolved.

    The kernel is asked first, because it is quicker than `realpath`, and follows /proc's links to pipes.
    """
    try:
        handle = os.open(path, os.O_PATH)
    except OSError:
        return os.path.realpath(path)
    try:
        return os.readlink(f"/proc/self/fd/{handle}")
    finally:
        os.close(handle)


def _path(tid: int, folder: int, address: int, follow: bool) -> str:
    """Read a path from a thread's memory, and resolve it from the folder with this descriptor."""
    return resolve(tid, signed(folder), linux.read_text(tid, address) if address else "", follow)


def _of_descriptor(tid: int, action: Action, descriptor: int) -> Change:
    """Return a change to the file that a thread has open under this descriptor."""
    descriptor = signed(descriptor)
    return Change(action, sys.intern(os.readlink(f"/proc/{tid}/fd/{descriptor}")), descriptor=descriptor)


def _opening(tid: int, folder: int, address: int, flags: int) -> Change | None:
    """Return what an `open` with these flags is about to do, or None if it writes to no file that can exist."""
    path = _path(tid, folder, address, not flags & (os.O_NOFOLLOW | os.O_EXCL))
    if not flags & _WRITING:
        return Change(Action.LOOK if flags & (os.O_PATH | os.O_DIRECTORY) else Action.READ, path)
    try:
        found = os.lstat(path)
    except OSError:
        return Change(Action.CREATE, path, flags=flags) if flags & os.O_CREAT and path.startswith("/") else None
    if flags & os.O_CREAT and flags & os.O_EXCL:
        return Change(Action.LOOK, path)
    if not flags & _WRITING & ~os.O_CREAT:
        return Change(Action.READ, path)
    empties = flags & os.O_TRUNC and stat.S_ISREG(found.st_mode)
    return Change(Action.EMPTY if empties else Action.OPEN, path, flags=flags)


def _mapped_file(tid: int, address: int) -> str:
    """Return the path of the file that is mapped at an address, or "" if there is none."""
    with open(f"/proc/{tid}/maps", errors="surrogateescape") as lines:
        for fields in (line.rstrip("\n").split(maxsplit=5) for line in lines):
            start, end = (int(each, 16) for each in fields[0].split("-"))
            if start <= address < end:
                return "".join(fields[5:])
    return ""


def only_looks_at(tid: int, name: str, arguments: list[int]) -> str:
    """Return the path as the program spelt it, if the call only looks at a file or opens it to read."""
    place = 1 if name == "openat" and not arguments[2] & _WRITING else _LOOKING.get(name)
    return "" if place is None else linux.read_text(tid, arguments[place])


def decode(tid: int, name: str, arguments: list[int]) -> Change | None:
    """Return the change that a call is about to make, or None if it can change nothing."""
    if name in _BY_DESCRIPTOR:
        return _decode_by_descriptor(tid, name, arguments)
    if name in _LOOKING:
        place = _LOOKING[name]
        if not (text := linux.read_text(tid, arguments[place])):
            return None
        return Change(Action.LOOK, resolve(tid, signed(arguments[0]) if place else _HERE, text, False))
    if name in _BY_PATH:
        return _decode_by_path(tid, name, arguments)
    if name in _TWO_PATHS:
        return _decode_two_paths(tid, name, arguments)
    return _decode_other(tid, name, arguments)


def _decode_by_descriptor(tid: int, name: str, arguments: list[int]) -> Change:
    """Return the change for a call that names its file by a descriptor."""
    action, place = _BY_DESCRIPTOR[name]
    change = _of_descriptor(tid, action, arguments[place])
    change.length = arguments[2] if name in ("write", "pwrite64") else 0
    change.may_block = name == "splice"
    if name == "ftruncate" and not arguments[1]:
        change.action = Action.EMPTY
    if name == "pwritev2" and arguments[5] & _RWF_SYNCHRONOUS:
        change.flags = os.O_DSYNC
    change.owner = signed(arguments[1]), signed(arguments[2])
    return change


def _decode_by_path(tid: int, name: str, arguments: list[int]) -> Change:
    """Return the change for a call that names one path."""
    action, folder, place, follow = _BY_PATH[name]
    follow = follow if isinstance(follow, bool) else not arguments[follow] & _NO_FOLLOW
    path = _path(tid, _HERE if folder is None else arguments[folder], arguments[place], follow)
    if os.path.lexists(path) == (action is Action.MAKE):  # The call will fail, and so tell whether it exists.
        return Change(Action.LOOK, path)
    return Change(action, path, owner=(signed(arguments[place + 1]), signed(arguments[place + 2])))


def _decode_two_paths(tid: int, name: str, arguments: list[int]) -> Change:
    """Return the change for a rename or a hard link."""
    old_folder, old, new_folder, new, flags = (
        arguments[:5] if "at" in name else (_HERE, arguments[0], _HERE, arguments[1], 0)
    )
    source = _path(tid, old_folder, old, name == "linkat" and bool(flags & _FOLLOW))
    flags = signed(flags) if name == "renameat2" else 0
    return Change(_TWO_PATHS[name], _path(tid, new_folder, new, False), source, flags=flags)


def _decode_other(tid: int, name: str, arguments: list[int]) -> Change | None:
    """Return the change for an open, a mapping, an ioctl or a sync. Return None if the call can change nothing."""
    match name:
        case "openat":
            return _opening(tid, *arguments[:3])
        case "open":
            return _opening(tid, _HERE, *arguments[:2])
        case "creat":
            return _opening(tid, _HERE, arguments[0], os.O_CREAT | os.O_WRONLY | os.O_TRUNC)
        case "openat2":
            flags = int.from_bytes(linux.read(tid, arguments[2], 8), sys.byteorder)
            return _opening(tid, arguments[0], arguments[1], flags)
        case "mmap" if arguments[2] & _PROT_WRITE and signed(arguments[4]) >= 0:
            return _of_descriptor(tid, Action.MAP, arguments[4])
        case "msync":
            return Change(Action.SYNC, path) if os.path.isfile(path := _mapped_file(tid, arguments[0])) else None
        case "ioctl":
            return _of_descriptor(tid, Action.WRITE if signed(arguments[1]) in _CLONING else Action.FLAGS, arguments[0])
    return Change(Action.SYNC, "") if name in _SYNC_ALL else None


def descriptor_state(tid: int, descriptor: int) -> tuple[int, int]:
    """Return a descriptor's position, and the flags that it was opened with."""
    with open(f"/proc/{tid}/fdinfo/{descriptor}") as lines:
        return int(next(lines).split()[1]), int(next(lines).split()[1], 8)
