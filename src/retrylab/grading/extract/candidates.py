"""The ways to read a notebook as an answer to one exercise.

The rule: try each definition of the answer with only the statements that it needs, and try the notebook run down to the
check and run to its end, and count the best. Cells get run in any order, so a saved notebook does not say what the
student's kernel held.
"""

import builtins
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from retrylab.checks.course import Course
from retrylab.checks.exercise import Exercise
from retrylab.grading.cells import MAX_CELL, Cell, bare
from retrylab.grading.official import has_solutions, official
from retrylab.statements import EVERYTHING, Parsed, Statement, parse
from retrylab.workspace.notebooks import is_blank

Choice = Callable[[str], Sequence[Statement]]
_FIRST = {"file": 0, "import": 1}
_GIVEN = {*vars(builtins), "get_ipython", "display", "exit", "quit"}
_TOO_LONG = Parsed([], f"is longer than the limit of {MAX_CELL:,} characters.")


@dataclass(frozen=True)
class Candidate:
    """One way to read a notebook as an answer to one exercise."""

    exercise_id: str
    target: str
    """The function, class or file to check."""
    statements: tuple[Statement, ...] = ()
    """The statements to run, in order."""
    essential: frozenset[Statement] = frozenset()
    """The answer's cell, as far as its definition. An error here fails the exercise, and one elsewhere is forgiven."""
    defined_at: Statement | None = None
    error: str = ""
    """Why it cannot be run at all."""
    borrowed: tuple[str, ...] = ()
    """Earlier answers that the worked solution stands in for."""

    @property
    def is_quiet(self) -> bool:
        """Say whether it only defines things, so that the next candidate can use the same kernel."""
        return all(each.kind != "action" and not _writes_a_module(each) for each in self.statements)

    def without(self, statement: Statement) -> "Candidate":
        """Return a copy of this candidate that lacks one statement."""
        return replace(self, statements=tuple(each for each in self.statements if each != statement))


def _writes_a_module(statement: Statement) -> bool:
    """Return whether a statement writes a `.py` file, as `%%writefile` can."""
    return any(name.endswith(".py") for name in statement.binds)


class Notebook:
    """A student's notebook, parsed into statements from which candidates are built."""

    def __init__(self, course: Course, name: str, cells: Sequence[Cell]) -> None:
        """Parse the cells, and note which statements bind each name. No code is run."""
        self.course, self.name, self.cells = course, name, cells
        self._starter = official(course, "exercises", name)
        self.setup = next(cell.source for cell in self._starter if cell.id == "setup")
        set_up = parse(self.setup, -1).statements
        self._given = _GIVEN.union(*(each.binds for each in set_up))
        self._parsed = [_TOO_LONG if cell.too_long else parse(cell.source, index) for index, cell in enumerate(cells)]
        self._set_up = repeated = {each.text for each in set_up}
        self._scripts = {each.script for each in course.exercises_of(name)}
        self._statements = [each for cell in self._parsed for each in cell.statements if each.text not in repeated]
        self._binders: dict[str, list[Statement]] = defaultdict(list)
        for statement in self._statements:
            for bound in statement.binds:
                self._binders[bound].append(statement)

    @cached_property
    def _solution(self) -> "Notebook":
        """The worked solution's notebook, read in the same way as the hand-in."""
        cells = official(self.course, "solutions", self.name)
        return Notebook(self.course, self.name, [cell for cell in cells if cell.code])

    @cached_property
    def _handed_out(self) -> set[str]:
        """The text of each statement in the starter."""
        cells = [cell for cell in self._starter if cell.code]
        return {each.text for cell in cells for each in parse(cell.source, -1).statements}

    def candidates(self, exercise: Exercise) -> list[Candidate]:
        """Return the candidates for an exercise, the likeliest first.

        There are none if the answer is absent, or is still the starter.
        """
        alone = [each for place in self._places(exercise) for each in self._candidates_at(exercise, *place)]
        return list(dict.fromkeys([*alone[:1], *self._run_from_the_top(exercise, alone), *alone[1:]]))

    def with_borrowed(self, candidate: Candidate, failed: Collection[str]) -> Candidate | None:
        """Return the candidate with worked solutions in place of the `failed` answers that it calls.

        That way, one fault costs points only once. Return None if it calls no such answer, or if there are no worked
        solutions.
        """
        used = {name for each in candidate.statements for name in each.reads}
        own = {name for each in candidate.essential for name in each.binds}
        if not (borrowed := sorted(used.intersection(failed) - own)) or not has_solutions(self.course, self.name):
            return None
        worked = self._solution._needed(borrowed, lambda name: self._solution._binders[name])
        support = [each for each in candidate.statements if each not in candidate.essential]
        theirs = {name for each in support for name in each.binds}.difference(borrowed)
        worked = [each for each in worked if not each.binds & theirs]
        kept = [each for each in candidate.statements if not each.binds.intersection(borrowed)]
        return replace(candidate, statements=(*sorted(worked), *kept), borrowed=tuple(borrowed))

    def needs_a_name_from(self, broken: Statement, candidate: Candidate) -> bool:
        """Say whether the candidate uses a name that only its `broken` statement would have bound."""
        others = [each for each in candidate.statements if each != broken]
        unbound = {candidate.target}.union(*(each.reads for each in others))
        unbound -= self._given.union(*(each.binds for each in others))
        return any("." not in name for name in unbound) if EVERYTHING in broken.binds else bool(broken.binds & unbound)

    def _run_from_the_top(self, exercise: Exercise, likeliest: list[Candidate]) -> Iterator[Candidate]:
        """Yield candidates that run the notebook from the top: down to the check, and then to its end.

        The first is what Run All has run when it reaches the check. The second is for cells that were run out of order.
        """
        checks = re.compile(rf"""\bcheck\(\s*["']{exercise.id}["']""")
        ends = [index for index, cell in enumerate(self.cells) if checks.search(cell.source)][-1:]
        runnable = {each.defined_at: each for each in likeliest[::-1] if each.defined_at}
        for end in [*ends, len(self.cells)]:
            if above := [each for each in runnable if each.cell <= end]:
                base, statements = runnable[max(above)], self._in_order(max(above), end)
                if self._could_matter(statements, base):
                    yield replace(base, statements=tuple(map(self._as_written, statements)))

    def _in_order(self, definition: Statement, end: int) -> list[Statement]:
        """Return the statements from the top down to the last check in the cell `end`.

        The student's own checks are left out, because they are never run.
        """
        cells = [cell for at, cell in enumerate(self._parsed[: end + 1]) if self.cells[at].source != self.setup]
        found = [
            each for cell in cells for each in cell.statements if each.kind == "import" or each.text not in self._set_up
        ]
        checks = {each for each in found if each.kind == "action" and each.reads & {"check", "hint"}}
        last = max((each for each in checks if each.cell == end and each > definition), default=None)
        return [each for each in found if each not in checks and not (last and each > last)]

    def _could_matter(self, statements: list[Statement], base: Candidate) -> bool:
        """Say whether running `statements` could give another result than running `base`.

        Most notebooks add only unrelated definitions, and a second kernel for those would be wasted.
        """
        present, tried = set(statements), set(base.statements)
        shared = [each for each in base.statements if each in present and each.kind != "import"]
        reads = {base.target}.union(*(each.reads for each in base.statements))
        acts = any(each.kind in ("action", "file") and each.binds != {base.target} for each in base.essential)
        return shared != sorted(shared) or any(
            acts
            or each.binds & reads
            or each.kind == "action"
            or each.text.startswith("@")
            or (each.kind == "file" and not each.binds <= self._scripts)
            for each in statements
            if each not in tried and each.text not in self._handed_out
        )

    def _as_written(self, statement: Statement) -> Statement:
        """Return the statement, with its original `%%writefile` line if it writes a data file.

        The file's folder is kept here, because the cell that makes the folder is run too.
        """
        is_data = statement.kind == "file" and not statement.binds <= self._scripts
        return replace(statement, text=self.cells[statement.cell].source) if is_data else statement

    def _places(self, exercise: Exercise) -> Iterator[tuple[int, str]]:
        """Yield the index of each cell that may hold the answer, and the answer's name there.

        Cells are found by their id, then by their metadata, and then by the name that they define.
        """
        usual = exercise.script or exercise.id
        checked = rf"""\bcheck\(\s*["']{exercise.id}["']\s*,\s*(?:Path\(\s*)?["']?([\w.]+)["']?\s*\)"""
        names = dict.fromkeys([usual, *re.findall(checked, "\n".join(cell.source for cell in self.cells))])
        labelled = [index for index, cell in enumerate(self.cells) if cell.id == exercise.id]
        labelled += [index for index, cell in enumerate(self.cells) if cell.grade_id == exercise.id]
        starter = next(cell.source for cell in self._starter if cell.id == exercise.id)
        for index in dict.fromkeys([*labelled, *reversed(range(len(self.cells)))]):
            source, parsed = self.cells[index].source, self._parsed[index]
            if bare(source) in ("", bare(starter)) or is_blank(source):
                continue
            bound = {name for statement in parsed.statements for name in statement.binds}
            if parsed.error:
                bound |= set(re.findall(r"^\s*(?:def|class) +(\w+)", source, re.MULTILINE))
            found = [name for name in names if name in bound]
            if not found and index in labelled:
                found = [usual]
            yield from ((index, name) for name in found)

    def _candidates_at(self, exercise: Exercise, index: int, target: str) -> Iterator[Candidate]:
        """Yield a candidate for each definition of `target` in one cell, the last definition first."""
        cell = self._parsed[index]
        defining = [each for each in cell.statements if target in each.binds]
        if exercise.script and not defining and cell is not _TOO_LONG:  # It lacks a working %%writefile line.
            body = re.sub(r"(?m)^%%.*\n?", "", self.cells[index].source, count=1)
            defining = parse(f"%%writefile {target}\n{body}", index).statements
            yield Candidate(exercise.id, target, tuple(defining), frozenset(defining))
            return
        if cell.error:
            yield Candidate(exercise.id, target, error=f"its cell {cell.error}")
            return
        for last in defining[::-1] or cell.statements[-1:]:
            head = [each for each in cell.statements if each <= last]
            yield self._with_what_it_needs(Candidate(exercise.id, target), head)

    def _with_what_it_needs(self, blank: Candidate, head: list[Statement]) -> Candidate:
        """Return the candidate with the statements in `head`, and all the statements that they need.

        `head` is the answer's cell, as far as the definition.
        """
        definition, index = head[-1], head[-1].cell

        def binders(name: str) -> Sequence[Statement]:
            """Take a name from the answer's cell, or else from Python or the set-up, or from above, or from below."""
            found = self._binders[name]
            if name == blank.target:  # As in `retry = decorate(retry)`.
                return [each for each in found if each < definition and name in definition.reads]
            own = [each for each in found if each.cell == index]
            if name != EVERYTHING and (own or name in self._given):
                return own
            return [each for each in found if each.cell <= index] or found

        needed = self._needed({EVERYTHING}.union(*(each.reads for each in head)), binders)
        answer = [each for each in head if each.kind != "import" and not _is_a_magic(each, blank.target)]
        others = sorted({*needed, *head}.difference(answer), key=lambda each: (_FIRST.get(each.kind, 2), each))
        later = [each for each in others if each.cell == index and each > definition and each.kind != "import"]
        ordered = (*(each for each in others if each not in later), *later, *answer)
        return replace(blank, statements=ordered, essential=frozenset(answer), defined_at=definition)

    def _needed(self, names: Collection[str], choose: Choice) -> list[Statement]:
        """Return the statements that bind these names, and those that they need in turn."""
        seen, waiting, found = set(names), list(names), set()
        while waiting:
            for statement in choose(waiting.pop()):
                found.add(statement)
                waiting += statement.reads - seen
                seen |= statement.reads
        return sorted(found)


def _is_a_magic(statement: Statement, target: str) -> bool:
    """Say whether a statement is an IPython magic that does not define `target`.

    One such as `%load_ext` may work on the student's machine and not here.
    """
    return statement.text.startswith("get_ipython()") and target not in statement.binds
