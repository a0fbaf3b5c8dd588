"""Where a student's kernel runs: a scratch home, a bare environment and, where it works, bubblewrap."""

import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from retrylab.faults.shell.tools import TOOLS
from retrylab.sandbox import bubblewrap
from retrylab.sandbox.families import own_marks
from retrylab.sandbox.supervisor import FILE_SIZE_LIMIT

_SOURCE = Path(__file__).resolve().parents[3]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"]
_ETC = ["alternatives", "fonts", "group", "hosts", "ld.so.cache", "localtime", "nsswitch.conf", "passwd", "ssl/certs"]
KILLED = 75
"""The exit status if the program was ended by a signal from outside, as when the machine runs out of memory."""
_REPORTING = f'"$@"; case $? in 129|135|137|143) exit {KILLED};; 0) exit 0;; *) exit 1;; esac'
# The inner shell also stands between the kernel and the grader, for code that kills its parent.
_LIMITED = ["/bin/sh", "-c", f'ulimit -c 0; ulimit -f {FILE_SIZE_LIMIT // 512}; "$@"; exit $?', "sh"]
_LIMITED += ["/bin/sh", "-c", _REPORTING, "sh"]
_PROBE = "import ipykernel, retrylab, socket; socket.create_server(('127.0.0.1', 0))"


@dataclass(frozen=True)
class Containment:
    """How students' code is isolated: with bubblewrap, or else with only a scratch home and limits."""

    uses_bubblewrap: bool
    why_not: str = ""
    hidden: tuple[Path, ...] = ()
    remedy: str = ""

    @classmethod
    def strongest(cls, *hidden: Path) -> "Containment":
        """Return the strongest containment that works on this machine.

        Bubblewrap is really tried, because many containers have it installed and still forbid it.
        """
        if not shutil.which(bubblewrap.PROGRAM):
            return cls(False, "it is not installed", remedy=bubblewrap.INSTALL)
        trial = cls(True, hidden=tuple(path.resolve() for path in hidden))
        with tempfile.TemporaryDirectory(prefix="retrylab-") as folder:
            scratch = Path(folder).resolve()
            command = trial.command(scratch, sys.executable, "-c", _PROBE)
            complaint = bubblewrap.complaint_about(command, env=environment(scratch), cwd=scratch)
        if complaint is None:
            return trial
        return cls(False, f"it does not work here: {complaint}", remedy=bubblewrap.remedy())

    @property
    def name(self) -> str:
        """The kind of protection in one word: "bubblewrap" or "basic"."""
        return "bubblewrap" if self.uses_bubblewrap else "basic"

    def __str__(self) -> str:
        """Tell the instructor what students' code could and could not reach."""
        if self.uses_bubblewrap:
            return "bubblewrap. Students' code saw a read-only system, nobody else's files, and no network."
        return (
            f"basic, without bubblewrap ({self.why_not}). Students' code had a scratch home and limits, "
            f"but ran with your permissions. {self.remedy}"
        )

    def command(self, scratch: Path, *program: str) -> list[str]:
        """Return the command line that runs `program` in this containment."""
        if not self.uses_bubblewrap:
            return [*_LIMITED, *program]
        libraries = [each for each in sys.path if each.endswith("-packages")]
        python = [sys.prefix, sys.base_prefix, *libraries, str(_SOURCE)]
        visible = [*_SYSTEM, *(f"/etc/{name}" for name in _ETC), *python, *_tools()]
        (scratch / "tmp").mkdir(exist_ok=True)
        options = ["--bind", str(scratch / "tmp"), "/tmp"]
        for path in dict.fromkeys(visible):
            options += ["--ro-bind-try", path, path]
        for secret in self.hidden:
            if secret.exists() and any(secret.is_relative_to(os.path.realpath(path)) for path in visible):
                options += ["--tmpfs", str(secret)] if secret.is_dir() else ["--ro-bind", os.devnull, str(secret)]
        options += ["--bind", str(scratch), str(scratch), "--chdir", str(scratch), "--remount-ro", "/"]
        return bubblewrap.command(options, [*_LIMITED, *program])


@dataclass(frozen=True)
class Conditions:
    """The settings under which every notebook of a batch is run."""

    timeout: float
    containment: Containment
    fonts: tuple[Path, ...] = ()
    """matplotlib's list of fonts, which every new home would otherwise spend seconds rebuilding."""


def _tools() -> list[str]:
    """Return the paths of the installed programs that the Bash checks use."""
    return [path for tool in TOOLS if (path := shutil.which(tool))]


def environment(scratch: Path) -> dict[str, str]:
    """Return a kernel's environment. The instructor's variables are left out, because they may hold keys."""
    folders = [os.path.dirname(path) for path in (sys.executable, *_tools())]
    return {
        "PATH": os.pathsep.join(dict.fromkeys([*folders, "/usr/bin", "/bin"])),
        "PYTHONPATH": os.pathsep.join([str(_SOURCE), *(each for each in sys.path if each.endswith("-packages"))]),
        "HOME": str(scratch),
        "TMPDIR": str(scratch / "tmp"),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "MPLCONFIGDIR": str(scratch),
        "PIP_NO_INDEX": "1",
        "PIP_TARGET": str(scratch / "packages"),
        **own_marks(),
    }
