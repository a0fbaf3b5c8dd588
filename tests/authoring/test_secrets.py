"""One rule: nothing from a private place of a pack is in any file that a student can get."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from retrylab.checks.pack_rules import open_packs
from retrylab.curriculum import COURSE
from retrylab.errors import UsageError
from retrylab.site.pages import page_files, read_pages
from tests.authoring.test_packs_in_use import contents
from tests.editing import change, sources, write_cell
from tests.grading.handins import students, write

MARKER = "sEcReT" + "mArK"
SOLUTION = "solutions/quiz.ipynb"
SECOND = """
ADD_ALL = Exercise(id="add_all", points=1)


@ADD_ALL.case("survives a kill")
def all_survive(add_all):
    expect_survives_kills(lambda: add_all(HOSTS, ["web2"]), HOSTS.read_text, setup=two_hosts)


@ADD_ALL.case("adds two")
def adds_two(add_all):
    two_hosts()
    add_all(HOSTS, ["web2", "web4"])
    expect("hosts.txt", HOSTS.read_text(), "web1\\nweb2\\nweb3\\nweb4\\n")

"""
ADD_ALL = """def add_all(path, hosts):
    ### BEGIN SOLUTION
    for host in hosts:
        add_host(path, host)
    ### END SOLUTION"""
LEANS_ON_A_BLANK = """def add_all(path, hosts):
    if len(hosts) > 1:
        add_host(path.with_name("absent"), hosts[0])
    add_host(path, hosts[0])
    with open(path, "a") as file:
        file.write("done\\n")
"""
FAILS_A_HIDDEN_CASE = """def add_host(path, host):
    if host not in (text := path.read_text()):
        Path("aside").write_text("".join(f"{each}\\n" for each in sorted([*text.split(), host])))
        Path("aside").replace(path)
"""


def run_and_saved(notebook):
    notebook.metadata["widgets"] = {"state": MARKER}
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs, cell.metadata["note"] = [new_output("stream", text=MARKER)], MARKER


def add_lesson(pack, *cells):
    (pack.path / "notebooks").mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=list(cells)), pack.path / "notebooks/quiz.ipynb")


@pytest.mark.slow
def test_a_marker_in_every_private_place_reaches_no_student(pack, retrylab, python, monkeypatch):
    solution = pack.path / SOLUTION
    worked = sources(solution)["add_host"].replace("aside", MARKER).replace(".tmp", f".{MARKER}")
    write_cell(solution, "add_host", worked.replace("    hosts =", f"    print('{MARKER}')\n    hosts ="))
    write_cell(solution, "make_key_sh", sources(solution)["make_key_sh"].replace(".tmp", f".{MARKER}"))
    change(
        solution, lambda each: each.cells.extend([new_code_cell(ADD_ALL), new_code_cell('check("add_all", add_all)')])
    )
    pack.edit("checks/quiz.py", "\nMAKE_KEY = Exercise(", f"{SECOND}\nMAKE_KEY = Exercise(")
    pack.edit("private/quiz.py", "hosts.txt holds mail10.", MARKER)
    pack.edit("answers/add_host.py", "", f"# {MARKER}\n")
    pack.edit("retrylab.toml", "[points]", f"# {MARKER}\n[points]")
    add_lesson(pack, new_code_cell("print(1)"))
    write(pack.path, {"notes.txt": MARKER.encode(), "exercises/.ipynb_checkpoints/quiz.ipynb": MARKER.encode()})
    pack.build()
    for name, answers in {"ana": {"add_all": LEANS_ON_A_BLANK}, "bo": {"add_host": FAILS_A_HIDDEN_CASE}}.items():
        mine = shutil.copy(pack.path / "exercises/quiz.ipynb", write(f"in/{name}", {"notes.md": b""}))
        for cell, source in answers.items():
            write_cell(mine, cell, source)
    for name in SOLUTION, "exercises/quiz.ipynb", "notebooks/quiz.ipynb":
        change(pack.path / name, run_and_saved)
    Path("in/ana").rename("in/Ana_7_assignsubmission_file")

    for command in (
        ["start", "--no-launch"],
        ["bundle", "lab.zip"],
        ["grade", "in", "--out", "out"],
        ["gradescope", "g.zip"],
    ):
        done = retrylab(*command, "--course", pack.path)
        assert done.returncode == 0, done.stderr
    write("site", dict(page_files(read_pages(open_packs(COURSE, [pack.path]).originals))))
    shutil.unpack_archive("g.zip", "g")
    monkeypatch.setenv("PYTHONPATH", str(Path("g/retrylab/src").resolve()))
    for number, folder in enumerate(Path("in").iterdir()):
        assert python("-m", "retrylab.grading.gradescope", folder, f"results-{number}.json", "quiz").returncode == 0

    marks = {name: each["exercises"] for name, each in students("out").items()}
    assert marks["7"]["add_all"]["failed_cases"] == ["survives a kill", "adds two"]
    assert marks["bo"]["add_host"]["failed_cases"] == ["tells similar names apart"]
    assert MARKER in Path("out/index.html").read_text(), "the instructor does see the hidden case"
    patterns = (
        "my-course/**/*.*",
        "lab.zip",
        "out/feedback/*",
        "out/moodle-feedback.zip",
        "results-*.json",
        "site/quiz*",
    )
    found = {pattern: [path for path in Path().glob(pattern) if path.is_file()] for pattern in patterns}
    assert all(found.values())
    files = {str(path): path.read_bytes() for paths in found.values() for path in paths}
    files |= {
        f"{outer}/{name}": each
        for outer in [*files]
        if outer.endswith(".zip")
        for name, each in contents(files[outer]).items()
    }
    assert [name for name, content in files.items() if MARKER.encode() in content] == []


def scratch_copy(source):
    return "\n".join(line for line in source.split("\n") if "SOLUTION" not in line)


@pytest.mark.parametrize(
    ("place", "make", "why"),
    [
        (SOLUTION, lambda source: new_code_cell(scratch_copy(source)), "most of the solution to add_host"),
        (SOLUTION, lambda source: new_code_cell(scratch_copy(source).replace("add_host", "old")), "most of the"),
        (SOLUTION, lambda source: new_markdown_cell(f"```\n{scratch_copy(source)}\n```"), "most of the"),
        (SOLUTION, lambda source: new_code_cell("def add_host(path, host):\n    another_way()"), "second definition"),
        ("notebooks/quiz.ipynb", lambda source: new_code_cell(scratch_copy(source)), "most of the"),
        ("notebooks/quiz.ipynb", lambda source: new_code_cell("### BEGIN SOLUTION\nx\n### END SOLUTION"), "markers"),
    ],
)
def test_a_solution_in_a_cell_that_students_get_is_refused_unless_it_is_tagged(pack, place, make, why):
    add_lesson(pack)
    cell = make(sources(pack.path / SOLUTION)["add_host"])
    change(pack.path / place, lambda notebook: notebook.cells.append(cell))
    with pytest.raises(UsageError, match=rf"{place}, cell \d+: students would get this cell, and .*{why}"):
        pack.build()
    with pytest.raises(UsageError):
        open_packs(COURSE, [pack.path])
    change(pack.path / place, lambda notebook: notebook.cells[-1].metadata.update(tags=["public"]))
    pack.build()
    open_packs(COURSE, [pack.path])


@pytest.mark.slow
def test_a_check_that_is_edited_after_the_build_is_proved_again_before_it_is_used(pack, retrylab):
    def bundle():
        return retrylab("bundle", "lab.zip", "--course", pack.path)

    pack.build(prove=True)
    assert bundle().stderr == ""
    pack.edit("checks/quiz.py", "web1\\nweb2\\nweb3\\n", "web2\\n")
    assert (
        bundle().returncode,
        "fails its proof" in retrylab("start", "--no-launch", "--course", pack.path).stderr,
    ) == (2, True)
    pack.edit("checks/quiz.py", '"web2\\n"', '"web1\\nweb2\\n" "web3\\n"')
    assert [(each.returncode, "not been proved" in each.stderr) for each in (bundle(), bundle())] == [
        (0, True),
        (0, False),
    ]


def test_a_solution_among_the_checks_is_refused(pack):
    pack.edit("checks/_reference.py", "", scratch_copy(sources(pack.path / SOLUTION)["add_host"]).replace(": Path", ""))
    with pytest.raises(UsageError, match=r"_reference\.py: students would get this file"):
        open_packs(COURSE, [pack.path])
    pack.edit("checks/_reference.py", "def ", "# public\ndef ")
    open_packs(COURSE, [pack.path])
