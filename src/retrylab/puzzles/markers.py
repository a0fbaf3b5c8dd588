"""Puzzles about a step and the marker that says it is done."""

from pathlib import Path

from retrylab.games.rules import Facts, Fault
from retrylab.puzzles.props import NEW, config, connect, sql
from retrylab.puzzles.puzzle import Puzzle

_STORY = (
    "The deploy must add 20 cents of tax to the price, exactly once. The file `tax.done` is its marker: it says that "
    "this step has been done. `db` is a database, which also has an empty table called `done`."
)
_ONE_TRANSACTION = (
    "Two writes always have a gap between them. Make the work and its marker one write: a transaction.",
    'Start with `db.execute("BEGIN")` and end with `db.execute("COMMIT")`. Between them, keep the marker as a row: '
    "`db.execute(\"SELECT name FROM done\").fetchall()` looks for it, and `INSERT INTO done VALUES ('tax')` adds it.",
)
_TRANSACTION = """
    def deploy():
        db.execute("BEGIN")
        if not db.execute("SELECT name FROM done").fetchall():
            db.execute("UPDATE prices SET cents = cents + 20")
            db.execute("INSERT INTO done VALUES ('tax')")
        db.execute("COMMIT")
"""


def _new_shop() -> None:
    """Create a price of 100 cents, and an empty table for markers."""
    sql("CREATE TABLE prices AS SELECT 100 AS cents")
    sql("CREATE TABLE done (name)")


def _price() -> int:
    """Return the price in the puzzle's database, in cents."""
    return int(sql("SELECT cents FROM prices")[0])


def _is_not_taxed_once(facts: Facts) -> bool:
    """Return whether the tax was added twice, or the game ended without it."""
    return bool(facts.state > 120 or (facts.is_over and facts.state != 120))


PUZZLES = [
    Puzzle(
        id="marker_after",
        title="Work, then marker",
        story=_STORY,
        goal="Get the tax added twice.",
        hints=(
            "Is there a moment when the work is done, and nothing says so?",
            "Kill the deploy just after the UPDATE.",
        ),
        par=5,
        what_happened="The first run added the tax, and was killed before it made the marker. "
        "The second run found no marker, so it added the tax again.",
        code="""
            def deploy():
                marker = Path("tax.done")
                if not marker.exists():
                    db.execute("UPDATE prices SET cents = cents + 20")
                    marker.touch()
        """,
        job="raise the price from 100 to 120",
        repair_hints=_ONE_TRANSACTION,
        repair=_TRANSACTION,
        kills=1,
        props={"db": connect},
        setup=_new_shop,
        inspect=_price,
        breaks=_is_not_taxed_once,
        works=lambda facts: facts.state == 120,
    ),
    Puzzle(
        id="marker_before",
        title="Marker, then work",
        story=_STORY,
        goal="Let the deploy finish while the tax has not been added.",
        hints=(
            "Is there a moment when the marker says done, and the work is not?",
            "Kill the deploy just after `touch`.",
        ),
        par=4,
        what_happened="The first run made the marker, and was killed before it did the work. "
        "Every later run believes the marker, so the tax is never added and nothing reports it.",
        code="""
            def deploy():
                marker = Path("tax.done")
                if not marker.exists():
                    marker.touch()
                    db.execute("UPDATE prices SET cents = cents + 20")
        """,
        job="raise the price from 100 to 120",
        repair_hints=_ONE_TRANSACTION,
        repair=_TRANSACTION,
        kills=1,
        props={"db": connect},
        setup=_new_shop,
        inspect=_price,
        breaks=_is_not_taxed_once,
        works=lambda facts: facts.state == 120,
    ),
    Puzzle(
        id="failed_step_marked",
        title="Bash carries on",
        story="This script makes its marker after the work, as it should. You cannot kill it, "
        "but you can fill the disk.",
        goal="Get the marker `config.done` made while `config.ini` is not a whole copy.",
        hints=(
            "What does Bash do after a command fails?",
            "Fill the disk before `cp` runs. An empty file needs no room.",
        ),
        par=4,
        what_happened="`cp` failed on the full disk, and Bash went on to the next line, as it does by default. "
        "The marker now says that a failed step is done, so no later run will repeat it.",
        code="""
            if [ ! -f config.done ]; then
                cp template.ini config.ini
                touch config.done
            fi
        """,
        job="copy the template, and make the marker",
        repair_hints=(
            "The marker must be made only if the copy succeeded.",
            "`a && b` runs `b` only if `a` succeeds. Or put `set -e` at the top, which stops at a failed command.",
        ),
        repair="""
            if [ ! -f config.done ]; then
                cp template.ini config.ini && touch config.done
            fi
        """,
        is_bash=True,
        faults=(Fault.FULL_DISK,),
        setup=lambda: Path("template.ini").write_text(NEW),
        inspect=lambda: (Path("config.done").exists(), config()),
        breaks=lambda facts: facts.state[0] and facts.state[1] != NEW,
        works=lambda facts: facts.state == (True, NEW),
    ),
]
