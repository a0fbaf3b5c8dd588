"""Starts a worker under bubblewrap, with its copy at the folder's own path and the rest read-only."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from retrylab.crashtest.contain import layers
from retrylab.crashtest.contain.layout import Layout, Mount, within
from retrylab.crashtest.options import Options
from retrylab.sandbox import bubblewrap

TEMPS = {"/tmp": "tmp", "/var/tmp": "var-tmp", "/run": "run", "/dev/shm": "shm"}
"""Each private folder, and its name in the worker's part of the scratch folder."""
_SCRATCH = "/run/retrylab"
_SOURCE = str(Path(__file__).resolve().parents[3])
_ACCOUNTS = Path("/etc/passwd")
_OLDEST_LINUX = (5, 3)
_ROOT_CAPABILITIES = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID")
"""Capabilities that let root change any file in the copy, as it can outside. A read-only mount stays read-only."""
_UNCONTAINED_HINT = "Or use --uncontained, where only the tracer keeps the command to its copy."


def unavailable(*, uncontained: bool = False) -> str | None:
    """Return why `crashtest` cannot run on this machine, with what to do about it. Return None if it can run."""
    if sys.platform != "linux":
        return (
            "crashtest needs Linux, because it traces system calls with ptrace. On macOS, run it in a Linux virtual "
            "machine, such as Lima's (brew install lima; limactl start; lima). On Windows, use WSL 2."
        )
    system = os.uname()
    if system.machine not in ("x86_64", "aarch64"):
        return f"crashtest runs on x86-64 and aarch64, and this is {system.machine}."
    if tuple(map(int, re.findall(r"\d+", system.release)[:2])) < _OLDEST_LINUX:
        return f"crashtest needs Linux 5.3 or later, and this is {system.release}."
    if uncontained:
        return None
    if not shutil.which(bubblewrap.PROGRAM):
        need = "crashtest needs bubblewrap, to keep the command from your files."
        return f"{need} {bubblewrap.INSTALL}. {_UNCONTAINED_HINT}"
    trial = bubblewrap.command([], ["/bin/sh", "-c", ":"], shows_the_machine=True)
    if (complaint := bubblewrap.complaint_about(trial)) is not None:
        return f"Bubblewrap does not work here ({complaint}). {bubblewrap.remedy()} {_UNCONTAINED_HINT}"
    return None


def layout_of(options: Options, scratch: str, own: str, system: layers.Layers) -> Layout:
    """Return the layout for the worker whose part of the scratch folder is named `own`."""
    if not options.contained:
        return Layout(f"{scratch}/{own}/folder", (f"{scratch}/{own}/tmp",), (), scratch, f"{scratch}/{own}", False)
    shown = tuple(sorted({_SCRATCH, *_hidden_but_needed(options), *system.shown} - TEMPS.keys()))
    groups = () if is_root() else tuple(set(os.getgroups()) - {os.getgid()})
    temps = tuple(filter(_is_a_real_folder, TEMPS))
    names = {options.folder: "folder"} | {each: TEMPS[each] for each in temps}
    names |= {each: f"system{each}" for each in system.roots}
    mounts = tuple(Mount(path, f"{_SCRATCH}/{own}/{name}", os.stat(path).st_dev) for path, name in names.items())
    return Layout(options.folder, temps, shown, _SCRATCH, f"{_SCRATCH}/{own}", True, mounts, groups, system.roots)


def is_root() -> bool:
    """Return whether this process runs as root."""
    return os.getuid() == 0


def _is_a_real_folder(path: str) -> bool:
    """Return whether a path is a folder, and not a symbolic link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def _hidden_but_needed(options: Options) -> Iterator[str]:
    """Yield the paths that a private temporary folder would hide, but that the command or the worker needs.

    Each is a direct child of such a folder, and holds a program or a file that the options or a search path name.
    """
    texts = [*options.command, *options.check, *options.invariant, *options.services, *options.env.values()]
    texts += [os.environ.get(name, "") for name in ("PATH", "PYTHONPATH", "NODE_PATH", "PERL5LIB", "LD_LIBRARY_PATH")]
    words = [word for text in texts for word in (text, *re.split(r"""[\s:=;'"]+""", text))]
    programs = [os.path.join(options.folder, word) for word in words if "/" in word]
    for path in [options.folder, _SOURCE, sys.executable, sys.prefix, sys.base_prefix, *sys.path, *programs]:
        for name in os.path.abspath(path), os.path.realpath(path):
            for temp in TEMPS:
                if name.startswith(f"{temp}/") and os.path.exists(name):
                    top = f"{temp}/{name[len(temp) + 1 :].partition('/')[0]}"
                    # A lock or a socket that is only named stays private.
                    if top != "/run/lock" and (os.path.isdir(top) or os.path.isfile(top)):
                        yield top


def start_worker(layout: Layout, scratch: str, descriptor: int, errors: IO[bytes]) -> subprocess.Popen[bytes]:
    """Start the worker, which talks through `descriptor`. For root, every user and group exists in its sandbox."""

    def start(options: list[str], *more: int) -> subprocess.Popen[bytes]:
        command = _command(layout, scratch, descriptor, options)
        quiet = subprocess.DEVNULL
        return subprocess.Popen(
            command, stdin=quiet, stdout=quiet, stderr=errors, pass_fds=[descriptor, *more], start_new_session=True
        )

    if not (layout.contained and is_root()):
        return start([])
    (hear, tell), (wait, go) = os.pipe(), os.pipe()
    options = ["--unshare-user", "--info-fd", str(tell), "--userns-block-fd", str(wait)]
    with open(hear) as news, open(go, "wb", buffering=0) as starter:
        with open(tell, "wb"), open(wait, "rb"):
            process = start(
                [*options, *(word for each in _ROOT_CAPABILITIES for word in ("--cap-add", each))], tell, wait
            )
        with suppress(ValueError, OSError):  # If bubblewrap has failed, its own complaint is reported.
            _map_every_id(json.load(news)["child-pid"])
            starter.write(b".")
    return process


def _map_every_id(pid: int) -> None:
    """Map each of our user and group ids to itself in a process's user namespace."""
    for name in "uid_map", "gid_map":
        ranges = (line.split() for line in Path("/proc/self", name).read_text().splitlines())
        Path(f"/proc/{pid}", name).write_text("".join(f"{first} {first} {count}\n" for first, _, count in ranges))


def _command(layout: Layout, scratch: str, descriptor: int, privileges: list[str]) -> list[str]:
    """Return the command line that starts a worker, under bubblewrap unless the test is uncontained."""
    libraries = [_SOURCE, *(each for each in sys.path if each.endswith("-packages"))]
    start = f"import sys; sys.path += {libraries!r}; from retrylab.crashtest.trials.worker import main"
    worker = [sys.executable, "-I", "-S", "-c", f"{start}; main({descriptor})"]
    if not layout.contained:
        return worker
    own = f"{scratch}/{os.path.basename(layout.own)}"
    options = [*privileges, "--as-pid-1"]
    for layer in layout.layers:
        options += ["--bind", f"{own}/system{layer}", layer]
    for temp in layout.temps:
        options += ["--bind", f"{own}/{TEMPS[temp]}", temp]
    if "/etc" not in layout.layers and (accounts := _accounts_with_home(layout.folder)):
        Path(own, "passwd").write_bytes(accounts)
        options += ["--ro-bind", f"{own}/passwd", os.path.realpath(_ACCOUNTS)]
    for path in layout.shown:
        options += ["--bind", scratch, path] if path == _SCRATCH else ["--ro-bind-try", path, path]
    options += ["--bind", f"{own}/folder", layout.folder, "--chdir", "/"]
    return bubblewrap.command(options, worker, shows_the_machine=True)


def set_home(system: str, folder: str) -> None:
    """Make the copy the user's home in a private /etc, if there is one below `system`."""
    if (accounts := Path(f"{system}{_ACCOUNTS}")).is_file() and not accounts.is_symlink():
        accounts.write_bytes(_accounts_with_home(folder) or accounts.read_bytes())


def _accounts_with_home(folder: str) -> bytes:
    """Return the list of accounts with the copy as the user's home. Programs such as ssh read it, and ignore HOME."""
    if not _ACCOUNTS.is_file() or re.search("[:\n]", folder):
        return b""
    entry = rb"(?m)^((?:[^:\n]*:){2}%d:(?:[^:\n]*:){2})[^:\n]*" % os.getuid()
    return re.sub(entry, lambda found: found[1] + os.fsencode(folder), _ACCOUNTS.read_bytes())


def environment_of(options: Options, layout: Layout) -> dict[str, str]:
    """Return the command's environment: the caller's, without what points at their own home or session."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_") and name != "OLDPWD"}
    kept.setdefault("PYTHONUSERBASE", site.getuserbase())
    kept |= dict.fromkeys(["HOME", "PWD"], layout.folder) | {"PYTHONDONTWRITEBYTECODE": "1"}
    kept |= {name: layout.temps[0] for name in ("TMPDIR", "TMP", "TEMP") if name == "TMPDIR" or name in kept}
    if options.has_servers:  # A proxy would capture requests to loopback.
        kept |= {"no_proxy": "*", "NO_PROXY": "*"}
    return kept | dict(options.env)


def cannot_be_copied(folder: str, scratch: str) -> bool:
    """Return whether a folder holds a temporary folder or the scratch folder, or is inside /proc or /sys."""
    return any(within(path, folder) for path in (*TEMPS, scratch)) or any(
        within(folder, each) for each in ("/proc", "/sys")
    )
