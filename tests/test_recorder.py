import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
DIES = """
import os, pathlib, subprocess, sys, time

def test_first(): pass

def test_second():
    with subprocess.Popen([sys.executable, "-c", "held = b'x' * 300_000_000; input()"], stdin=subprocess.PIPE):
        for _ in range(600):
            lines = pathlib.Path(".pytest_cache/d/running/main.log").read_text().splitlines()
            if int(lines[-1].split()[2]) >= 200:
                break
            time.sleep(0.1)
        os.kill(os.getpid(), 9)
"""


def test_after_a_sudden_end_the_record_names_the_test_and_its_memory(python, monkeypatch):
    Path("test_dies.py").write_text(DIES)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    python("-m", "pytest", "-p", "tests.recorder", "-c", os.devnull, "--rootdir=.", "test_dies.py")
    _, event, memory, processes, _, test = (
        Path(".pytest_cache/d/running/main.log").read_text().splitlines()[-1].split("\t")
    )
    assert (event, processes, test) == ("peak", "2 processes", "test_dies.py::test_second")
    assert int(memory.split()[0]) >= 200
