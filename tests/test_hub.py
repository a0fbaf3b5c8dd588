"""`retrylab hub`, and the files in hub/ and .devcontainer/. `./run bench hub` tries them on a real hub."""

import json
import os
import re
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from traitlets.config import Config

from retrylab.sandbox.limits import WHOLE_SANDBOX
from tools.build_notebooks import ROOT

pytestmark = pytest.mark.slow

LESSON = "notebooks/00_start_here.ipynb"


@pytest.fixture
def spawn(retrylab, monkeypatch):
    """As a hub does, with a stand-in for its server that prints its arguments."""
    Path("site/jupyterhub").mkdir(parents=True)
    Path("site/jupyterhub/__init__.py").touch()
    Path("site/jupyterhub/singleuser.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    monkeypatch.setenv("JUPYTERHUB_SERVICE_PREFIX", "/user/one/")
    return lambda *arguments: retrylab("hub", *arguments)


def test_a_login_makes_the_copy_and_serves_it_with_the_courses_settings(spawn):
    Path("json.py").write_text("raise SystemExit('A file of the learner was taken for a module.')")
    arguments = json.loads(subprocess.check_output([Path(sys.executable).with_name("retrylab"), "hub", "--debug"]))
    copy = Path("home/my-course").resolve()
    assert (copy / LESSON).exists()
    assert {
        "--debug",
        f"--ServerApp.root_dir={copy}",
        "--ServerApp.default_url=/resume",
        "--ServerApp.jpserver_extensions=retrylab.lab.server_extension=True",
        "--LabApp.custom_css=True",
    } <= set(arguments)


def test_the_next_login_updates_the_copy(spawn):
    spawn("--dir", "labs/retries")
    (lesson := Path("home/labs/retries", LESSON)).unlink()
    assert spawn("--dir", "labs/retries").returncode == 0
    assert lesson.exists()


def test_a_login_adds_the_public_half_of_a_pack(spawn, retrylab):
    retrylab("author", "new", "quiz")
    retrylab("author", "build", "quiz", "--no-prove")
    retrylab("bundle", "bundle.zip", "--course", "quiz")
    with zipfile.ZipFile("bundle.zip") as bundle:
        public = bundle.extract("retrylab/packs/quiz.zip")
    spawn()
    assert not any("course" in each.partition("=")[0] for each in json.loads(spawn("--course", public).stdout))
    assert Path("home/my-course/exercises/quiz.ipynb").exists()
    assert Path("home/my-course", LESSON).exists()


def test_a_copy_that_cannot_be_updated_is_still_served(spawn):
    spawn()
    Path("home/my-course/.retrylab/manifest.json").write_text('{"format": 99}')
    result = spawn()
    assert "--ServerApp.default_url=/resume" in json.loads(result.stdout)
    assert "was not updated" in result.stderr


def test_with_no_copy_to_serve_the_cause_is_named(spawn):
    Path("home").mkdir()
    Path("home/my-course").touch()
    result = spawn()
    assert (result.returncode, "my-course is a file" in result.stderr) == (2, True)


def test_outside_a_hub_it_points_to_start(spawn, monkeypatch):
    monkeypatch.delenv("JUPYTERHUB_SERVICE_PREFIX")
    result = spawn()
    assert (result.returncode, "retrylab start" in result.stderr, Path("home").exists()) == (2, True, False)


def test_start_in_a_hubs_terminal_finds_that_server_and_prints_no_token(spawn, retrylab, monkeypatch):
    spawn()
    copy = Path("home/my-course").resolve()
    note = {"pid": os.getpid(), "root_dir": str(copy), "base_url": "/user/one/", "token": "secret"}
    Path("jpserver-1.json").write_text(json.dumps(note))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", os.getcwd())
    assert retrylab("start", copy, "--no-browser").stdout.split()[-1] == "/user/one/resume"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({}, "root is root"), ({"JUPYTERHUB_API_URL": "http://hub.invalid:8081/hub/api"}, "expected an address")],
)
def test_isolate_runs_nothing_that_it_cannot_keep_apart(settings, complaint):
    addresses = dict.fromkeys(["JUPYTERHUB_SERVICE_URL", "JUPYTERHUB_API_URL"], "http://127.0.0.1:1/")
    environment = os.environ | addresses | {"USER": "root"} | settings
    result = subprocess.run([ROOT / "hub/isolate", "touch", "ran"], env=environment, capture_output=True, text=True)
    assert (result.returncode, complaint in result.stderr, Path("ran").exists()) == (1, True, False)


def test_the_hubs_pins_cannot_clash_with_the_courses():
    hub, course = (
        {line.partition("==")[0] for line in (ROOT / name).read_text().splitlines()}
        for name in ("hub/requirements.txt", "requirements.txt")
    )
    assert "jupyterhub" in hub
    assert not hub & course


@pytest.mark.parametrize(("name", "origin"), [("", None), ("my-space", "https://my-space-8888.example.org")])
def test_only_a_codespace_lets_in_another_origin(monkeypatch, name, origin):
    monkeypatch.setenv("CODESPACE_NAME", name)
    monkeypatch.setenv("GITHUB_CODESPACES_PORT_FORWARDING_DOMAIN", "example.org")
    config = runpy.run_path(str(ROOT / ".devcontainer/jupyter_server_config.py"), {"get_config": Config})["c"]
    assert config.ServerApp.get("allow_origin") == origin


def test_one_learner_cannot_stop_the_unit_or_use_up_its_processes():
    unit = dict(line.split("=", 1) for line in (ROOT / "hub/jupyterhub.service").read_text().split("\n") if "=" in line)
    [each] = re.findall(r"ulimit -u (\d+)", (ROOT / "hub/isolate").read_text())
    assert unit["OOMPolicy"] == "continue"
    assert WHOLE_SANDBOX.processes < int(each) < int(unit["TasksMax"]) / 10
