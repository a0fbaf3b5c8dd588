"""Which statements are run for an answer, and in what order. No kernel is started."""

import pytest

from retrylab.curriculum import COURSE
from retrylab.grading.cells import cells_of
from retrylab.grading.extract import candidates
from tests.grading.handins import RIGHT, WRONG, Notebook, starter

ANSWER = "def amplification(attempts, rate):"
HELPED = f"{ANSWER}\n    return series(rate)\n"


def parsed(notebook):
    return candidates.Notebook(COURSE, notebook.name, [cell for cell in cells_of(bytes(notebook)) if cell.code])


def found(notebook, exercise="amplification"):
    return parsed(notebook).candidates(COURSE.find(exercise))


def lines(candidate):
    return [each.text.partition("\n")[0] for each in candidate.statements]


def answer(source):
    return Notebook().drop("RetryBudget").answer(source)


@pytest.mark.parametrize("notebook", [starter(), Notebook().drop("amplification"), answer("# later")])
def test_no_answer_has_no_candidate(notebook):
    assert found(notebook) == []


@pytest.mark.parametrize("exercise", ["backoff_delay", "retry", "retry_sh"])
def test_a_plain_notebook_has_one_quiet_candidate(exercise):
    [only] = found(Notebook("04_backoff"), exercise)
    assert only.is_quiet


def test_the_first_has_only_what_the_answer_needs():
    notebook = answer(HELPED + "print(1)").add("import os\nunused = 1\nBASE = 2\ndef series(x): return BASE\ninput()")
    first = found(notebook)[0]
    assert lines(first) == ["BASE = 2", "def series(x): return BASE", ANSWER]
    assert first.essential == {first.statements[-1]}


def test_then_comes_the_notebook_as_run_all_leaves_it_and_then_all_of_it():
    notebook = answer(f"print(open('a').read())\n{RIGHT}tune()").add("open('a', 'w')\nhint('retry')")
    notebook.add("last()", after="check_amplification")
    run_all = ["open('a', 'w')", "print(open('a').read())", ANSWER, "tune()"]
    assert list(map(lines, found(notebook))) == [run_all[1:3], run_all, [*run_all, "last()"]]


def test_a_constant_that_a_later_cell_changes_is_changed_after_the_answers_cell():
    notebook = answer(f"N = 1\n{ANSWER}\n    return N").add("N = 2", after="amplification")
    assert ["N = 1", ANSWER, "N = 2"] in map(lines, found(notebook))


def test_a_written_file_keeps_its_folder_as_the_notebook_stands():
    notebook = answer(f"open('data/a.txt')\n{RIGHT}").add("%%writefile data/a.txt\nx").add("os.mkdir('data')")
    assert lines(found(notebook)[1])[:2] == ["os.mkdir('data')", "%%writefile data/a.txt"]


def test_many_drafts_do_not_crowd_out_run_all():
    notebook = answer(RIGHT).add("prepare()")
    for number in range(20):
        notebook.add(f"{WRONG}# {number}")
    assert "prepare()" in lines(found(notebook)[1])


def test_a_renamed_answer_is_found_by_its_check():
    notebook = answer(RIGHT.replace("amplification", "amp")).set("check_amplification", 'check("amplification", amp)')
    assert found(notebook.bare())[0].target == "amp"


def test_a_syntax_error_is_a_candidate_that_cannot_run():
    [only] = found(answer(RIGHT.replace("):", ")")).add("print(1)"))
    assert ("syntax error" in only.error, only.statements) == (True, ())


@pytest.mark.parametrize(
    ("line", "source", "missed"),
    [
        ("from mine import series", HELPED, True),
        ("from mine import *", HELPED, True),
        ("from mine import amplification", "", True),
        ("import pandas", RIGHT, False),
        ("from mine import *", RIGHT, False),
    ],
)
def test_a_failed_import_matters_only_if_its_name_is_used(line, source, missed):
    notebook = answer(f"{line}\n{source}")
    first = found(notebook)[0]
    assert parsed(notebook).needs_a_name_from(first.statements[0], first) == missed


def test_a_worked_answer_stands_in_for_one_that_failed():
    notebook = Notebook().answer(WRONG).set("RetryBudget", "class RetryBudget:\n    cost = amplification")
    [own, *_] = found(notebook, "RetryBudget")
    borrowing = parsed(notebook).with_borrowed(own, ["amplification"])
    assert [WRONG.strip() in (each.text for each in one.statements) for one in (own, borrowing)] == [True, False]
    assert (borrowing.borrowed, "amplification" in borrowing.statements[0].binds) == (("amplification",), True)
    assert parsed(notebook).with_borrowed(own, []) is None
