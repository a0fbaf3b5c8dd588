"""How far a learner has come, and what they would do next."""

from dataclasses import dataclass

from retrylab.checks.course import Course
from retrylab.curriculum import COURSE
from retrylab.learner.activities import Part, parts_of, title_of
from retrylab.workspace import Workspace
from retrylab.workspace.originals import Originals, lesson_of
from retrylab.workspace.place import Place
from retrylab.workspace.place import read as read_place
from retrylab.workspace.practice import Practice
from retrylab.workspace.practice import read as read_practice
from retrylab.workspace.progress import Progress
from retrylab.workspace.progress import read as read_progress


@dataclass(frozen=True)
class Task:
    """One exercise, with the learner's score and the number of hints that they have seen."""

    id: str
    place: Place
    """The cell in which its answer goes."""
    statement: Place
    points: int
    score: int
    hints: int

    @property
    def solved(self) -> bool:
        """Whether the learner has earned all of this exercise's points."""
        return self.score == self.points


@dataclass(frozen=True)
class Lesson:
    """One lesson, with its notebooks and its exercises."""

    name: str
    notebook: str
    """The notebook to read first. Where a pack has no lesson, it is the exercises."""
    tasks: list[Task]
    parts: list[Part]

    @property
    def title(self) -> str:
        """The lesson's title, made from its name."""
        return title_of(self.name)


@dataclass(frozen=True)
class Next:
    """The exercise that the learner should do next."""

    lesson: Lesson
    task: Task
    read_first: Part | None
    """The part of the lesson to go on with, if the learner has not begun its exercises."""
    skipped: bool = False

    def __str__(self) -> str:
        """Tell the learner what to do next."""
        if self.read_first and self.task.place.notebook != self.read_first.notebook:
            return f"Next: the lesson {self.read_first.notebook}, and then its exercises"
        return f"Next: {self.task.id}, {'which you skipped, ' if self.skipped else ''}in {self.task.place.notebook}"


class LearnerStanding:
    """A learner's progress through the course, lesson by lesson."""

    def __init__(
        self,
        course: Course,
        originals: Originals,
        progress: Progress,
        place: Place | None,
        practice: Practice | None = None,
    ) -> None:
        """Combine the course's lessons and exercises with the learner's saved progress."""
        self._place, places, statements = place, originals.answer_places(), originals.statement_places()
        self.lessons = [
            Lesson(
                name,
                min(found, key=lambda each: each.startswith("exercises/")),
                [
                    Task(
                        each.id,
                        Place(*places[each.id]),
                        Place(*statements[each.id]),
                        each.points,
                        each.points if each.id in progress.solved else progress.credit.get(each.id, 0),
                        progress.hints.get(each.id, 0),
                    )
                    for each in exercises
                ],
                parts_of(name, originals, practice or Practice()),
            )
            for name, exercises in course.notebooks().items()
            # A student bundle has only some of the notebooks.
            if (found := originals.files.keys() & {f"notebooks/{name}.ipynb", f"exercises/{name}.ipynb"})
        ]
        self.tasks = [task for lesson in self.lessons for task in lesson.tasks]

    @property
    def summary(self) -> str:
        """One sentence with the number of exercises solved and of points earned."""
        solved, earned = sum(task.solved for task in self.tasks), sum(task.score for task in self.tasks)
        return f"{solved} of {len(self.tasks)} solved, {earned} of {sum(task.points for task in self.tasks)} points."

    @property
    def has_begun(self) -> bool:
        """Whether the learner has earned a point or asked for a hint."""
        return any(task.score or task.hints for task in self.tasks)

    @property
    def advice(self) -> str:
        """A sentence that says what to do next."""
        return str(self.next or "That is all of them.")

    @property
    def next(self) -> Next | None:
        """The first unsolved exercise from where the learner is. The exercises that they skipped come last."""
        pairs = [(lesson, task) for lesson in self.lessons for task in lesson.tasks]
        start = self._position()
        for index in [*range(start, len(pairs)), *range(start)]:
            lesson, task = pairs[index]
            if not task.solved:
                here = self._place is not None and self._place.notebook == task.place.notebook
                begun = here or any(each.score or each.hints for each in lesson.tasks)
                return Next(lesson, task, None if begun else self._open_part(lesson), skipped=index < start)
        return None

    def _open_part(self, lesson: Lesson) -> Part | None:
        """Return the part of a lesson that the learner is in, or else its first part."""
        here = [part for part in lesson.parts if self._place and part.notebook == self._place.notebook]
        return next(iter(here or lesson.parts), None)

    def _position(self) -> int:
        """Return the index of the exercise that the learner last worked on, or else of the furthest one they tried."""
        touched = [index for index, task in enumerate(self.tasks) if task.score or task.hints]
        places = [task.place for task in self.tasks]
        for index, task in enumerate(self.tasks):
            if self._place in (task.place, task.statement):
                return index
        number = lesson_of(self._place.notebook) if self._place else None
        nearby = [index for index, place in enumerate(places) if lesson_of(place.notebook) == number]
        if nearby:
            return max((index for index in touched if index in nearby), default=nearby[0])
        return max(touched, default=0)


def standing_in(workspace: Workspace) -> LearnerStanding:
    """Read a workspace's records, and return the learner's progress."""
    course = COURSE.with_packs(workspace.packs())
    state = workspace.state
    return LearnerStanding(course, workspace.originals(), read_progress(state), read_place(state), read_practice(state))
