"""A real JupyterLab, and a headless Chromium to use it with."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from playwright.sync_api import expect, sync_playwright

from retrylab.sandbox.families import kill_all, marked, new_mark

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE_MS = 120_000
# The test tools include nbgrader, which brings these extensions. A learner's JupyterLab does not have them.
_NBGRADER_ROUTES = "formgrader", "validate_assignment", "assignment_list", "course_list"
_EXTRA_IN_THE_SERVER = "notebook", *(f"nbgrader.server_extensions.{name}" for name in _NBGRADER_ROUTES)
_EXTRA_IN_THE_PAGE = "@jupyter/nbgrader", "@jupyter-notebook/lab-extension"


@contextmanager
def new_page():
    with sync_playwright() as playwright:
        options = ["--disable-background-networking", "--disable-component-update"]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=options) as chromium:
            context = chromium.new_context(viewport={"width": 1400, "height": 1100})
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            expect.set_options(timeout=PATIENCE_MS)
            yield page


@dataclass
class Addresses:
    port: int
    token: str
    runtime: str
    server: psutil.Process

    def __call__(self, name=""):
        """That of a file, or else the one that the server opens by itself."""
        return f"http://127.0.0.1:{self.port}/{name and f'lab/tree/{name}'}?token={self.token}"


@contextmanager
def jupyterlab(folder, port=0, token=None):
    """`retrylab start`, with settings of its own. It is killed at the end, with no chance to save."""
    token = token or secrets.token_hex()
    settings = {
        "ServerApp": {"ip": "127.0.0.1", "port": port, "port_retries": 0, "open_browser": False},
        "LanguageServerManager": {"autodetect": False},  # It would start npm, to look for language servers.
        "IdentityProvider": {"token": token},
        "LabApp": {"extension_manager": "readonly"},
    }
    files = {
        "jupyter_config.json": settings,
        "jupyter_server_config.json": {
            "ServerApp": {"jpserver_extensions": dict.fromkeys(_EXTRA_IN_THE_SERVER, False)}
        },
        "labconfig/page_config.json": {"disabledExtensions": dict.fromkeys(_EXTRA_IN_THE_PAGE, True)},
    }
    with tempfile.TemporaryDirectory() as home, open(Path(home, "log"), "w+") as log:
        Path(home, "labconfig").mkdir()
        for name, content in files.items():
            Path(home, name).write_text(json.dumps(content))
        places = dict.fromkeys(["HOME", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "TMPDIR"], home)
        places["JUPYTER_PREFER_ENV_PATH"] = "0"  # These settings come before those of the environment.
        command = [sys.executable, "-m", "retrylab", "start", folder]
        server = psutil.Popen(command, env=os.environ | places | (mark := new_mark()), stderr=log, stdout=log)
        try:
            while not (ports := [each.laddr.port for each in server.net_connections() if each.status == "LISTEN"]):
                with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                    server.wait(0.1)
                    raise RuntimeError(f"JupyterLab did not start: {Path(log.name).read_text()}")
            yield Addresses(ports[0], token, home, server)
        finally:
            kill_all(lambda: marked(mark))  # Kernels and terminals have sessions of their own.
            server.wait()


def open_notebook(page, address):
    page.goto(address)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")


def wait_until(page, condition, seconds=PATIENCE_MS // 1000):
    for _ in range(seconds * 10):
        if condition():
            return
        page.wait_for_timeout(100)
    raise TimeoutError(f"It did not happen within {seconds} s.")


def run_cell(page, cell):
    cell.locator(".cm-content").click()
    page.keyboard.press("Control+Enter")


def cell_with(page, text):
    return page.locator(".jp-NotebookPanel:visible .jp-CodeCell", has_text=text).first
