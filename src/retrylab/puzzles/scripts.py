"""Puzzles about everyday Bash jobs: an export, and a log rotation."""

from pathlib import Path

from retrylab.games.rules import Fault
from retrylab.puzzles.props import text_in
from retrylab.puzzles.puzzle import Puzzle

_OLD_EXPORT, _NEW_EXPORT = "ada\n", "ada\nlin\n"
_LOGS = {"app.log": "Thursday\n", "app.log.1": "Wednesday\n", "app.log.2": "Tuesday\n"}


def _customers() -> None:
    """Write the list of customers, and the old export."""
    Path("customers.txt").write_text("lin\nada\n")
    Path("export.txt").write_text(_OLD_EXPORT)


def _three_logs() -> None:
    """Write the logs of Tuesday, Wednesday and Thursday."""
    for name, text in _LOGS.items():
        Path(name).write_text(text)


def _days_kept() -> tuple[bool, bool, bool]:
    """Say whether some file has Wednesday, whether some file has Thursday, and whether `app.log` still has Thursday."""
    everything = "".join(text_in(path.name) or "" for path in Path().iterdir())
    return "Wednesday" in everything, "Thursday" in everything, "Thursday" in (text_in("app.log") or "")


PUZZLES = [
    Puzzle(
        id="empty_export",
        actor="export",
        title="Renamed, and empty",
        story="This script writes a temporary file and renames it, so no kill can hurt it. You can fill the disk.",
        goal="Make `export.txt` hold neither the old list nor the new one.",
        hints=("What does Bash do after `sort` fails?", "Fill the disk before the first step."),
        par=3,
        what_happened="`sort` could not write, and Bash went on to the next line. "
        "`mv` then put the empty file in place of a good one, and the script reported success.",
        code="""
            sort customers.txt > export.tmp
            mv export.tmp export.txt
        """,
        job="put the sorted list in `export.txt`",
        repair_hints=("The `mv` must not run after a failed `sort`.", "Put `set -e` on the first line."),
        repair="""
            set -e
            sort customers.txt > export.tmp
            mv export.tmp export.txt
        """,
        is_bash=True,
        faults=(Fault.FULL_DISK,),
        setup=_customers,
        inspect=lambda: text_in("export.txt"),
        breaks=lambda facts: facts.state not in (_OLD_EXPORT, _NEW_EXPORT),
        works=lambda facts: facts.state == _NEW_EXPORT,
    ),
    Puzzle(
        id="lost_day",
        actor="rotation",
        title="Moved twice",
        story="Each night, this script moves each log to the next number. Tonight it should drop only Tuesday. "
        "Every `mv` is atomic. If you kill the script, it is started again from the top.",
        goal="Make Wednesday's log disappear.",
        hints=(
            "Can a second run tell that `app.log.1` has already been moved tonight?",
            "Let the first run do both `mv` commands. Then kill it, and step the second run.",
        ),
        par=5,
        what_happened="The second run found Thursday in `app.log.1`, and moved it onto Wednesday. "
        "A number in a name does not say whether the file has already been moved tonight.",
        code="""
            if [ -e app.log.1 ]; then mv app.log.1 app.log.2; fi
            if [ -e app.log ]; then mv app.log app.log.1; fi
        """,
        job="move Thursday's lines out of `app.log`, and keep them",
        repair_hints=(
            "Put the day in the name. Then a second run can see that tonight's work is done.",
            "One line is enough: if there is no `app.log.thursday`, rename `app.log` to that.",
        ),
        repair="""
            if [ ! -e app.log.thursday ]; then mv app.log app.log.thursday; fi
        """,
        is_bash=True,
        kills=1,
        setup=_three_logs,
        inspect=_days_kept,
        breaks=lambda facts: not all(facts.state[:2]) or (facts.is_over and facts.state[2]),
        works=lambda facts: facts.state == (True, True, False),
    ),
]
