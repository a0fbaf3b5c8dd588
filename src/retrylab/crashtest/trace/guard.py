"""Keeps the command inside its copy, and notes what it tried outside. Bubblewrap, if used, is the first defence."""

import errno
import os
import re
import socket
import sys
from collections.abc import Container

from retrylab.crashtest.changes import Action, Change
from retrylab.crashtest.contain import layers
from retrylab.crashtest.contain.layout import Layout
from retrylab.crashtest.trace import calls, linux
from retrylab.crashtest.trace.linux import Rule

_SOCKETS = ["connect", "bind", "sendto", "sendmsg", "sendmmsg"]
_SIGNALS = ["kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open"]
_ADMINISTRATION = """mount umount2 move_mount fsopen mount_setattr pivot_root swapon swapoff reboot sethostname
    setdomainname settimeofday clock_settime init_module finit_module delete_module kexec_load kexec_file_load
    ptrace process_vm_writev msgget semget mq_open mq_unlink""".split()  # noqa: SIM905
_NOT_A_FILE = re.compile(r"(?!/)|/memfd:|/proc/\d+/|/dev/(null|zero|full|u?random|tty|ptmx|pts/ptmx)$")
_EVERYDAY_SOCKET = re.compile(r"/nscd/|/systemd/(userdb|journal)/|/sss/|^/(dev/log|run/(sys)?log|run/uuidd/request)$")
"""Sockets that are refused without a doubt being raised.

System libraries ask these for users' names or for a UUID, or hand them log lines, and do without them.
"""
_EVERYDAY_FILE = re.compile(r"/__pycache__|^/var/lib/libuuid/")
"""Caches that are refused without a doubt being raised. Python and libuuid write them if they can."""
_SEMAPHORE = re.compile(r"/dev/shm/sem\.[^/]+")

_NO_NETWORK = (
    "tries to use the network, and there is none. "
    "Give it a stand-in with --api or --service, and point it at 127.0.0.1, as with --env."
)
_NO_SERVER = (
    "calls port {port} on this machine. The test has a network of its own, and no server listens at that port there. "
    "Correct the port, or start a server on it with --service. --api starts one on port 18090."
)
_OWN_SERVER = (
    "calls a server that it starts itself. That server dies with it, so a request that takes effect twice cannot be "
    "seen. Start the server with --service, or judge the result with --check."
)


class Guard:
    """Decides which of the command's calls to refuse, and collects the reasons to doubt the verdict."""

    def __init__(self, layout: Layout, *, has_check: bool = False, has_services: bool = False) -> None:
        self._layout, self._has_check, self._has_services = layout, has_check, has_services
        self.system_paths: set[str] = set()
        """What would have to be private for the changes that were refused."""
        self._sockets: set[str] = set()
        """The Unix sockets that the command has made itself."""
        self.names = {*_SOCKETS, *_ADMINISTRATION, *([] if layout.contained else [*_SIGNALS, "socket", "listen"])}
        self.rules = [Rule(name) for name in sorted(self.names)]
        self.doubts: dict[str, None] = {}
        """What was refused or could not be seen, as phrases that follow "The command"."""
        self._ports: set[bytes] = set()
        self._semaphores: set[str] = set()
        """The semaphores that an uncontained command has made in the machine's own /dev/shm."""

    def doubt(self, phrase: str) -> None:
        """Record a reason why the command cannot be called safe, as a phrase that follows "The command"."""
        if len(self.doubts) < 100:
            self.doubts[phrase] = None

    def answer_change(self, change: Change) -> int | None:
        """Return the error with which to refuse a change that is not wholly private, or None to allow it."""
        if change.action in (Action.WRITE, Action.READ, Action.LOOK, Action.SYNC, Action.MAP):
            return None  # It changes nothing, or was judged when it was opened.
        if self._is_own_semaphore(change):
            return None
        outside = next(path for path in (change.path, change.source) if path and not self._layout.is_private(path))
        if _NOT_A_FILE.match(outside) and (change.action is Action.OPEN or not outside.startswith("/dev/")):
            return None
        if self._layout.contained and outside.startswith("/dev/pts/"):
            return None
        if change.action is Action.LINK and self._layout.is_private(change.path):
            return -errno.EXDEV
        if not _EVERYDAY_FILE.search(outside):
            if self._layout.contained:
                self.system_paths.update(layers.wanted_for(change))
            self.doubt(
                f"tries to change {outside}, which is outside its copy. "
                "Choose a --dir that holds it, or point the command into the folder, as with --env."
            )
        return -errno.EROFS

    def answer_private_change(self, change: Change, attribute: bytes) -> int | None:
        """Return the error with which to refuse a change inside the copy, or None to allow it.

        `attribute` is the start of the name of the extended attribute that the change sets, if any.
        """
        if change.action is Action.FLAGS or attribute == b"user.":
            self.doubt("sets extended attributes or flags on a file, which are neither kept nor compared.")
        if change.action is not Action.OWNER or not self._layout.contained or os.getuid() == 0:
            return None
        user, group = change.owner
        if group in self._layout.hidden_groups:
            self.doubt("gives a file to another group, and the sandbox has only one. Use --uncontained.")
        return None if user in (-1, os.getuid()) and group in (-1, os.getgid()) else -errno.EPERM

    def remove_semaphores(self, *, has_finished: bool) -> None:
        """Delete the semaphores that the command made. Record a doubt if a finished run left one behind."""
        for path in filter(os.path.lexists, self._semaphores):
            os.unlink(path)
            if has_finished:
                self.doubt(f"leaves the semaphore {path} behind, which is outside its copy.")
        self._semaphores.clear()

    def _is_own_semaphore(self, change: Change) -> bool:
        """Return whether a change touches only semaphores that the command made, as `multiprocessing` does."""
        makes_one = change.action in (Action.CREATE, Action.LINK) and _SEMAPHORE.fullmatch(change.path)
        if makes_one and not os.path.lexists(change.path):
            self._semaphores.add(change.path)
        return all(path in self._semaphores for path in (change.path, change.source) if path)

    def answer_call(
        self, tid: int, name: str, arguments: list[int], family: Container[int], is_a_check: bool
    ) -> int | None:
        """Return the error with which to refuse one of the calls in `names`, or None to allow it."""
        if name in _ADMINISTRATION:
            self.doubt(f"calls {name}, whose effect is not in its folder.")
            return -errno.EPERM
        if name in _SIGNALS:
            return self._answer_signal(name, arguments, family)
        if name == "socket":
            return self._answer_new_socket(arguments)
        if name == "listen":
            if _is_unix_socket(tid, arguments[0]):
                return None
            self.doubt(_NO_NETWORK)
            return -errno.EACCES
        if name == "sendmmsg" and not self._layout.contained:
            return -errno.ENOSYS  # Only its first address would be looked at. Programs fall back on `sendmsg`.
        if name in ("sendmsg", "sendmmsg"):
            header = linux.read(tid, arguments[1], 12)
            place, length = (int.from_bytes(part, sys.byteorder) for part in (header[:8], header[8:]))
        else:
            place, length = arguments[4:6] if name == "sendto" else arguments[1:3]
        if not place:
            return None
        return self._answer_address(tid, linux.read(tid, place, min(length, 128)), name == "bind", is_a_check)

    def _answer_signal(self, name: str, arguments: list[int], family: Container[int]) -> int | None:
        """Return the error for a signal to a process that the command did not start, or None to allow the call."""
        target = calls.signed(arguments[0])
        if target == 0 or abs(target) in family or (name == "kill" and not arguments[1]):
            return None
        if target > 0 and not os.path.exists(f"/proc/{target}"):
            return -errno.ESRCH
        self.doubt("tries to signal a process that it did not start.")
        return -errno.EPERM

    def _answer_new_socket(self, arguments: list[int]) -> int | None:
        """Allow a new Unix, TCP or UDP socket by returning None, or return the error that refuses any other kind.

        A refused internet socket is also recorded as a doubt.
        """
        is_plain = arguments[1] & 0xF in (socket.SOCK_STREAM, socket.SOCK_DGRAM) and arguments[2] in (0, 6, 17)
        is_inet = arguments[0] in (socket.AF_INET, socket.AF_INET6)
        if is_inet and not is_plain:
            self.doubt(_NO_NETWORK)
        return None if arguments[0] == socket.AF_UNIX or (is_inet and is_plain) else -errno.EACCES

    def _answer_address(self, tid: int, address: bytes, binding: bool, is_a_check: bool) -> int | None:
        """Return the error with which to refuse the use of a socket address, or None to allow it."""
        kind = int.from_bytes(address[:2], sys.byteorder)
        if kind in (socket.AF_INET, socket.AF_INET6, socket.AF_UNSPEC) and not self._layout.contained:
            if not (binding and address[2:4] == bytes(2)):  # Libraries bind any free port to test for IPv6.
                self.doubt(_NO_NETWORK)
            return -errno.EACCES
        if kind in (socket.AF_INET, socket.AF_INET6):
            if binding:
                self._ports.add(address[2:4])
            elif not is_loopback(kind, address):
                self.doubt(_NO_NETWORK)
            elif not self._ports & {address[2:4], bytes(2)}:
                self.doubt(_NO_SERVER.format(port=int.from_bytes(address[2:4], "big")))
            elif not self._has_check:
                self.doubt(_OWN_SERVER)
            return None  # The sandbox's network holds nothing else.
        if kind != socket.AF_UNIX:
            return None if kind in (socket.AF_UNSPEC, socket.AF_NETLINK) else -errno.EACCES
        return self._answer_unix_address(tid, address, binding, is_a_check)

    def _answer_unix_address(self, tid: int, address: bytes, binding: bool, is_a_check: bool) -> int | None:
        """Return the error with which to refuse the use of a Unix socket's address, or None to allow it."""
        if not (name := os.fsdecode(address[2:].partition(b"\0")[0])):
            return None if self._layout.contained else -errno.ECONNREFUSED
        path = calls.resolve(tid, -100, name, True)
        if self._layout.is_private(path) and (binding or os.path.exists(path) or not path.startswith("/run/")):
            if binding:
                self._sockets.add(path)
            elif os.path.exists(path) and self._has_services and not is_a_check and path not in self._sockets:
                self.doubt(f"reaches a service at {path}, where its requests cannot be seen. Point it at 127.0.0.1.")
            return None
        if not _EVERYDAY_SOCKET.search(path):
            self.doubt(f"tries to reach a service at {path}, and what it would do there cannot be tried.")
        return -errno.EROFS if binding else -errno.ENOENT


def _is_unix_socket(tid: int, descriptor: int) -> bool:
    """Return whether a descriptor is a Unix socket."""
    return os.getxattr(f"/proc/{tid}/fd/{calls.signed(descriptor)}", "system.sockprotoname").startswith(b"UNIX")


def is_loopback(kind: int, address: bytes) -> bool:
    """Return whether a raw socket address points to this machine."""
    if kind == socket.AF_INET:
        return address[4:5] in (b"\x7f", b"\0")
    return address[8:23] == bytes(15) or address[8:21] == bytes(10) + b"\xff\xff\x7f"
