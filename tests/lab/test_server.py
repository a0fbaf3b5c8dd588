"""The server's side of saving, and servers that are not ours. No browser is needed."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import nbformat
import pytest

from retrylab.workspace import Workspace, answers
from tests import browser
from tests.editing import sources

pytestmark = pytest.mark.slow

COURSE, NAME = Path("my course"), "exercises/04_backoff.ipynb"


@pytest.fixture
def client():
    with browser.jupyterlab(COURSE) as address:
        login = {"Authorization": f"token {address.token}"}
        with httpx.Client(
            base_url=f"http://127.0.0.1:{address.port}", headers=login, trust_env=False, timeout=120
        ) as client:
            yield client


def test_saves_that_overlap_leave_a_whole_notebook_at_every_moment(client):
    def save(size):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("x\n" * size)])
        client.put(f"/api/contents/{NAME}", json={"type": "notebook", "content": notebook}).raise_for_status()

    with ThreadPoolExecutor(6) as pool:
        saves = [pool.submit(save, size) for size in [30_000, 1, 10_000, 2] * 5]
        while not all(each.done() for each in saves):
            assert json.loads((COURSE / NAME).read_bytes())["cells"]
    assert [each.result() for each in saves] == [None] * 20


def test_a_module_is_protected_as_a_notebook_is_and_routes_keep_to_the_workspace(client):
    def save(text, based_on):
        model = {"type": "file", "format": "text", "content": text, "based_on": based_on}
        return client.put("/api/contents/exercises/helper.py", json=model).json()

    base = save("shared = 1\n", None)["hash"]
    assert client.get("/api/contents/exercises/helper.py?hash=1").json()["hash"] == base
    assert save("first = 1\n", base)["overwritten"] is None
    kept = {"path": "exercises/helper.py", "number": save("second = 2\n", base)["overwritten"]["number"]}
    assert (COURSE / client.post("/retrylab/copy", json=kept).json()["path"]).read_text() == "first = 1\n"

    for path in "../outside.py", str(Path("outside.py").resolve()), "":
        assert client.post("/retrylab/unsent", json={"path": path, "content": "text"}).status_code == 400
    client.cookies.clear()
    assert client.post("/retrylab/copy", json=kept, headers={"Authorization": ""}).status_code == 403


@pytest.mark.parametrize("root", [".", "my course/exercises"])
@pytest.mark.parametrize("is_running", [True, False])
def test_no_file_changes_under_another_server_that_can_reach_it(retrylab, monkeypatch, root, is_running):
    (workspace := Workspace(COURSE)).update()
    answers.keep(workspace.state, "retry", answers.Answer(["def retry(): 'passed'"]))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", os.getcwd())
    with socket.create_server(("127.0.0.1", 0)) as stalled:
        port = stalled.getsockname()[1]
        note = {"pid": os.getpid(), "root_dir": os.path.abspath(root), "port": port, "url": f"http://127.0.0.1:{port}/"}
        Path("jpserver-1.json").write_text(json.dumps(note))
        if not is_running:
            stalled.close()
        said = retrylab("start", COURSE, "--no-launch").stdout
    assert ("already running" in said, "'passed'" in sources(COURSE / NAME)["retry"]) == (is_running, not is_running)
