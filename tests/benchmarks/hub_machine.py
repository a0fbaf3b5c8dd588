"""A fresh Debian tree with hub/install run in it, and the hub that it serves. The host gains no user or package."""

import os
import secrets
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from retrylab.sandbox.families import family, kill_all
from tools.build_notebooks import ROOT

SOURCE = "/usr/src/retrylab"
KEPT_TREE = "RETRYLAB_HUB_TREE"
"""A folder in which to keep the tree for the next run."""


@dataclass
class Machine:
    tree: Path
    own: Path
    """This run's /etc, /home and other changing folders."""
    changing: tuple[str, ...] = ()

    def command(self, *arguments):
        """As root, in namespaces that end with it. The network is the host's."""
        options = ["--bind", self.tree, "/", "--dev", "/dev", "--proc", "/proc", "--ro-bind", ROOT, SOURCE]
        for name in self.changing:
            options += ["--bind", self.own / name, f"/{name}"]
        options += ["--ro-bind", "/etc/hosts", "/etc/hosts", "--ro-bind", "/etc/resolv.conf", "/etc/resolv.conf"]
        options += ["--ro-bind", ssl.get_default_verify_paths().cafile, "/run/host-authorities.pem"]
        options += ["--unshare-pid", "--die-with-parent", "--cap-add", "ALL", "--chdir", "/var/lib"]
        environment = ["PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "PIP_CERT=/run/host-authorities.pem"]
        return ["bwrap", *options, "env", "-i", *environment, *arguments]

    def run(self, *arguments, text=None):
        done = subprocess.run(self.command(*arguments), input=text, text=True, capture_output=True)
        if done.returncode:
            raise RuntimeError(f"{arguments} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def add_users(self, names, *options):
        """Returns their password. Their homes are open to all, as Debian's useradd leaves them."""
        password = secrets.token_hex()
        for name in names:
            self.run("useradd", "--create-home", "--shell", "/bin/bash", *options, name)
        self.run("chpasswd", text="".join(f"{name}:{password}\n" for name in names))
        return password


@contextmanager
def installed():
    with tempfile.TemporaryDirectory(prefix="retrylab-hub-") as folder:
        machine = Machine(Path(os.environ.get(KEPT_TREE) or Path(folder, "tree")), Path(folder))
        if not machine.tree.exists():
            command = ["debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", machine.tree]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        machine.changing = ("home", "tmp", "var/tmp")
        _copy(machine, machine.changing)
        machine.run("rm", "-f", "/etc/jupyterhub/jupyterhub_config.py")  # A kept tree's would be kept.
        machine.run(f"{SOURCE}/hub/install")
        _copy(machine, later := ("etc", "var/lib/jupyterhub"))
        machine.changing += later
        yield machine


def _copy(machine, names):
    subprocess.run(["cp", "-a", "--parents", *names, machine.own], cwd=machine.tree, check=True)


@dataclass
class Hub:
    url: str
    process: psutil.Process

    def processes(self, *, of_learners):
        found = []
        for process in family(self.process.pid, fresh=True)[1:]:
            with suppress(psutil.Error):
                if (process.uids().real != 0) == of_learners:
                    found.append(process)
        return found


@contextmanager
def serving(machine, *options):
    """The command of hub/jupyterhub.service, on free ports."""
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)]
    url, api, proxy = (f"http://127.0.0.1:{port}" for port in ports)
    unit = dict(line.split("=", 1) for line in (ROOT / "hub/jupyterhub.service").read_text().split("\n") if "=" in line)
    command = ["env", f"--chdir={unit['WorkingDirectory']}", *unit["ExecStart"].split(), *options]
    command += [f"--JupyterHub.bind_url={url}", f"--JupyterHub.hub_bind_url={api}"]
    command += [f"--ConfigurableHTTPProxy.api_url={proxy}"]
    with open(machine.own / "log", "w") as log:
        process = psutil.Popen(machine.command(*command), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        while not _answers(f"{url}/hub/health"):
            if process.poll() is not None:
                raise RuntimeError("The hub did not start.")
            time.sleep(0.5)
        yield Hub(url, process)
    except BaseException as error:
        error.add_note("The end of the hub's log:\n" + (machine.own / "log").read_text()[-5000:])
        raise
    finally:
        if process.poll() is None:
            kill_all(lambda: family(process.pid, fresh=True))
        process.wait()


def _answers(url):
    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False).is_success
    return False
