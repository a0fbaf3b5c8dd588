"""Hand-ins for tests and benchmarks, made by editing the worked solutions."""

import copy
import csv
import json
import zipfile
from pathlib import Path

from tools.build_notebooks import ROOT

RIGHT = "def amplification(attempts, rate):\n    return sum(rate**k for k in range(math.prod(attempts)))\n"
WRONG = "def amplification(attempts, rate):\n    return 1\n"


class Notebook:
    """Lesson 09's exercises by default, whose two checks are quick. Each edit returns the notebook."""

    def __init__(self, name="09_retry_budgets", folder="solutions"):
        self.name = name
        self.json = json.loads((ROOT / folder / f"{name}.ipynb").read_bytes())
        self.cells = self.json["cells"]

    def cell(self, cell_id):
        return next(cell for cell in self.cells if cell.get("id") == cell_id)

    def source(self, cell_id):
        return "".join(self.cell(cell_id)["source"])

    def set(self, cell_id, source=None, **fields):
        self.cell(cell_id).update(fields if source is None else fields | {"source": source})
        return self

    def answer(self, source):
        return self.set("amplification", source)

    def drop(self, *cell_ids):
        for cell_id in cell_ids:
            self.cells.remove(self.cell(cell_id))
        return self

    def add(self, source, after="setup"):
        cell = {"cell_type": "code", "id": f"added-{len(self.cells)}", "metadata": {}, "source": source}
        self.cells.insert(self.cells.index(self.cell(after)) + 1, cell | {"outputs": [], "execution_count": None})
        return self

    def duplicate(self, cell_id):
        self.cells.append(copy.deepcopy(self.cell(cell_id)))
        return self

    def move_to_the_end(self, cell_id):
        return self.duplicate(cell_id).drop(cell_id)

    def bare(self):
        for cell in self.cells:
            cell.pop("id")
            cell["metadata"] = {}
        return self

    def __bytes__(self):
        return json.dumps(self.json, indent=1).encode()


def write(folder, files):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(content))
    return Path(folder)


def zipped(path, files, day=1):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name, (2026, 3, day, 12, 0, 0)), bytes(content), zipfile.ZIP_DEFLATED)
    return Path(path)


def starter(name="09_retry_budgets"):
    return Notebook(name, "exercises")


def students(out):
    return {student["id"]: student for student in json.loads(Path(out, "grades.json").read_bytes())["students"]}


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def right(tag=""):
    """6 points. A `tag` makes it a version of its own."""
    return Notebook().add(f"# {tag}")


def wrong(tag=""):
    """4 points."""
    return right(tag).answer(WRONG)
