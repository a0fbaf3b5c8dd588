import fcntl
import re
import shutil
from pathlib import Path

import nbformat
import pytest

from retrylab import kit
from retrylab.authoring.new import write_sample
from retrylab.checks.exercise import Exercise
from retrylab.checks.pack_rules import open_packs
from retrylab.curriculum import COURSE
from retrylab.errors import UsageError
from retrylab.workspace.packs import read_pack
from tests.answers import bank
from tests.course import judge
from tests.editing import sources

CHECKS, PRIVATE, SOLUTION, SETTINGS = "checks/quiz.py", "private/quiz.py", "solutions/quiz.ipynb", "retrylab.toml"
GUIDE = (COURSE.root / "docs/authoring.md").read_text()


@pytest.mark.slow
def test_a_new_pack_is_proved_and_its_exercises_hold_no_answer(retrylab):
    assert retrylab("author", "new", "exam").returncode == 0
    said = retrylab("author", "build", "exam")
    assert said.returncode == 0, said.stderr
    assert said.stdout.count("the solution passes") == said.stdout.count("the starter fails") == 2
    assert "no wrong answer shows" not in said.stdout
    cells = sources(Path("exam/exercises/quiz.ipynb"))
    assert cells["add_host"].endswith("raise NotImplementedError")
    assert cells["make_key_sh"].endswith("not_implemented")


def test_new_replaces_nothing(pack):
    with pytest.raises(UsageError, match="is in use"):
        write_sample(pack.path)


@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        (CHECKS, "def two_hosts():", "def two_hosts()", "SyntaxError"),
        (CHECKS, 'HOSTS = Path("hosts.txt")', "HOSTS = Pth()", "NameError"),
        (CHECKS, 'ADD_HOST = Exercise(\n    id="add_host"', 'ADD_HOST = Exercise(\n    id="add host"', "An id is"),
        (CHECKS, 'ADD_HOST = Exercise(\n    id="add_host"', 'ADD_HOST = Exercise(\n    id="retry"', "already"),
        (CHECKS, 'Exercise(\n    id="add_host",\n    points=3', 'Exercise(id="add_host", points=0.5', "whole number"),
        (CHECKS, '@ADD_HOST.case("survives a kill")', "@ADD_HOST.case", "needs a name"),
        (CHECKS, '@ADD_HOST.case("survives a kill")', '@ADD_HOST.case("adds a host once, in order")', "already"),
        (CHECKS, "@ADD_HOST.case(", "@__import__('retrylab.kit').kit.hidden('add_host', ", "belongs in private/"),
        (PRIVATE, '@hidden("add_host"', '@hidden("ad_host"', "Did you mean 'add_host'"),
        (PRIVATE, '@hidden("add_host", ', "@__import__('checks').quiz.ADD_HOST.case(", "with @hidden"),
        (SETTINGS, "lessons = []", 'lessons = ["04_bakoff"]', "Did you mean '04_backoff'"),
        (SETTINGS, "lessons = []", "lesons = []", "no setting called"),
        (SETTINGS, "lessons = []", "lessons = 4", "must be a list"),
        (SETTINGS, "[points]", "points = {retri = 5}", "Did you mean 'retry'"),
        (SETTINGS, "[points]", "points = {retry = -1}", "whole number"),
        (SETTINGS, "format = 1", "format = 2", "format = 1"),
        (SOLUTION, '"cell_type": "markdown",', '"cell_type" "markdown",', "damaged"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(pack, file, old, new, told):
    line = pack.edit(file, old, new)
    with pytest.raises(UsageError, match=f"{file}, line {line}: .*{re.escape(told)}"):
        pack.build()


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("### END SOLUTION", "### END", "cell 4, line 2: students would get this"),
        ("### BEGIN SOLUTION", "## begin solution", "cell 4, line 2: students would get this"),
        ("from pathlib import Path", "### BEGIN HIDDEN TESTS", "cell 2, line 1: students would get this"),
        (r"\"add_host\", add_host)", r"\"add_hosts\", add_host)", "cell 5, line 1: add_hosts is not in"),
        (r"\"add_host\", add_host)", r"\"add_host\", mine)", "cell 5, line 1: a check's cell holds only"),
        (r"check(\"add_host\", add_host)", "", "no cell says check"),
    ],
)
def test_a_mistake_in_a_notebook_is_named_with_its_cell(pack, old, new, told):
    pack.edit(SOLUTION, old, new)
    with pytest.raises(UsageError, match=re.escape(told)):
        pack.build()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        (SOLUTION, "aside.replace(path)", "path.write_text(aside.read_text())", r"quiz.py, line \d+: .* 'survives a"),
        (PRIVATE, r'"mail1\nmail10\n"', '"?"', r"private/quiz.py, line 10: the solution .* 'tells similar"),
        ("answers/add_host.py", "@right", '@wrong("survives a kill")', "line 15: looks_first .* not caught"),
        ("answers/make_key_sh.py", 'fails="takes any text"', "fails=None", "line 14: unquoted is marked as right"),
    ],
    ids=["solution", "hidden case", "missed", "unfair"],
)
def test_a_pack_that_misjudges_is_not_built(pack, file, old, new, told):
    pack.edit(file, old, new)
    shutil.rmtree(pack.path / "exercises")
    with pytest.raises(UsageError, match=told):
        pack.build(prove=True)
    assert not (pack.path / "exercises").exists()


@pytest.mark.slow
def test_a_starter_that_passes_is_refused(pack):
    pack.edit(SOLUTION, r'"### BEGIN SOLUTION\n",', "")
    pack.edit(SOLUTION, '"### END SOLUTION"', r'"exit 0\n### BEGIN SOLUTION\n:\n### END SOLUTION"')
    with pytest.raises(UsageError, match="the starter of make_key_sh passes"):
        pack.build(prove=True)


def test_files_saved_on_windows_or_a_mac_build_the_same(pack):
    before = (pack.path / "exercises/quiz.ipynb").read_bytes()
    for path in [each for each in pack.path.rglob("*.*") if "exercises" not in each.parts]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        path.with_name(f"._{path.name}").write_bytes(b"\0\5")
    pack.build()
    assert (pack.path / "exercises/quiz.ipynb").read_bytes() == before


def test_a_pack_is_refused_until_it_is_built_again(pack):
    pack.edit(SOLUTION, "# Quiz", "# Exam")
    with pytest.raises(UsageError, match="not up to date"):
        open_packs(COURSE, [pack.path])
    pack.build()
    assert open_packs(COURSE, [pack.path]).whole_assignment() == ["quiz"]


def guides_pack(pack):
    """The guide's files, in a pack, with its cells in a notebook."""
    for name in CHECKS, PRIVATE, SOLUTION, "answers/add_host.py", "answers/make_key_sh.py", "exercises/quiz.ipynb":
        (pack.path / name).unlink()
    blocks = re.findall(r"```python\n# ([\w/]+\.\w+)[^\n]*\n(.*?)```", GUIDE.partition("## The kit")[0], re.DOTALL)
    for name, text in blocks:
        if name.endswith(".py"):
            (pack.path / name).write_text(text)
    cells = [nbformat.v4.new_code_cell(text.strip()) for name, text in blocks if name.endswith(".ipynb")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), pack.path / "solutions/counter.ipynb")
    return dict(blocks)


@pytest.mark.slow
def test_the_guides_code_is_a_pack_that_is_proved(pack):
    blocks = guides_pack(pack)
    assert len(blocks["checks/counter.py"].splitlines()) < 30
    said = pack.build(prove=True)
    assert "record_run: right answers that pass: 1. Wrong ones that are caught: 3." in said
    assert "retry: the solution passes every case." in said


def test_the_guide_lists_the_whole_kit():
    assert [name for name in kit.__all__ if not re.search(rf"(?m)^\| [^|]*`@?{name}\b", GUIDE)] == []


@pytest.mark.slow
def test_the_kit_races_a_job_and_a_lock(pack):
    pack.edit(
        CHECKS,
        "MAKE_KEY = Exercise(",
        """import os
from retrylab.kit import add_lock_cases, expect_survives_races

@ADD_HOST.case("survives a rival")
def rival(add_host):
    job = lambda: add_host(HOSTS, str(os.getpid()))
    expect_survives_races(job, lambda: len(HOSTS.read_text().split()), setup=two_hosts)

LOCK = Exercise(id="lock", points=1)
add_lock_cases(LOCK)
MAKE_KEY = Exercise(""",
    )
    course = COURSE.with_packs([read_pack(pack.path)])

    def loses_one(path, host):
        hosts = sorted({*path.read_text().split(), host})
        (aside := Path(host)).write_text("".join(f"{each}\n" for each in hosts))
        aside.replace(path)

    def takes_turns(path, host):
        with open("lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            loses_one(path, host)

    [failure] = judge(course.find("add_host"), loses_one).failures
    assert failure.detail.endswith("They left 3. Expected 4.")
    assert judge(course.find("add_host"), takes_turns).passed
    assert judge(course.find("lock"), bank("exclusive")[0]).passed
    assert not judge(course.find("lock"), lambda path: open(path, "w")).passed  # noqa: SIM115


@pytest.mark.slow
def test_the_guides_short_examples_tell_right_from_wrong():
    names = vars(kit) | {"RUNS": Path("runs.txt")}
    for block in re.findall(r"```python\n(.*?)```", GUIDE.partition("## The kit")[2], re.DOTALL):
        exec(block, names)

    def appends(path, run_id):
        with open(path, "a") as file:
            file.write(f"{run_id}\n")

    def rewrites(path, run_id):
        path.write_text((path.read_text() if path.exists() else "") + f"{run_id}\n")

    def kills(answer):
        kit.expect_survives_kills(lambda: answer(names["RUNS"], "a"), names["recorded_runs"])

    for case, right, wrong in [
        (names["expect_waits"], lambda count, base: [base, base * 3 - base, 0.4], lambda count, base: [base] * count),
        (names["survives_a_rival"], appends, rewrites),
        (kills, lambda path, run_id: path.write_text(run_id), appends),
    ]:
        (exercise := Exercise(id="example", points=1)).case("it", limit=20)(case)
        assert (judge(exercise, right).passed, judge(exercise, wrong).passed) == (True, False)
