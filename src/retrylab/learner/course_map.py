"""The course as a map for a notebook: a stop for each lesson, with links to what is in it and to each exercise."""

import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote

from retrylab.learner.activities import Kind, Part
from retrylab.learner.standing import LearnerStanding, Lesson, Task, standing_in
from retrylab.workspace import Workspace

_DONE, _PART, _NEXT, _LINE = "#0072B2", "#E69F00", "#D55E00", "#8C8C8C"
_KINDS = {Kind.PREDICTION: "predictions", Kind.PUZZLE: "puzzles", Kind.STEP: "steps"}
_HAND_IN = (
    '<p style="margin-top:10px">Is this for a class? <a href="#hand-in"><b>Hand in your work</b></a> to get the zip '
    "for your instructor. In a terminal, <code>retrylab submit</code> does the same.</p>"
)


@dataclass(frozen=True, repr=False)
class CourseMap:
    """A learner's progress, shown as a map with links in a notebook, and as one line elsewhere."""

    standing: LearnerStanding
    top: str
    """The relative path from this notebook's folder to the top of the course."""

    def __repr__(self) -> str:
        """Return the learner's progress and next step, as plain text."""
        return f"{self.standing.summary} {self.standing.advice}"

    def _repr_html_(self) -> str:
        """Return the map as HTML: the learner's points, what to do next, and a stop for each lesson."""
        lead = "That is all of them."
        if step := self.standing.next:
            lead = f"Next: {self._to_task(step.task, step.task.id)}."
            if part := step.read_first:
                lead = f"Next: {self._link(part.notebook, part.title)}, and then its exercises."
        stops = "".join(self._stop(each, step.task if step else None) for each in self.standing.lessons)
        return f'<div style="max-width:860px"><p><b>{self.standing.summary}</b> {lead}</p>{stops}{_HAND_IN}</div>'

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, object]]:
        """Return the HTML, marked as a map so that the course's JupyterLab can keep it up to date."""
        return {"text/html": self._repr_html_()}, {"retrylab": {"map": self.top}}

    def _link(self, notebook: str, text: str, style: str = "", cell: str = "") -> str:
        """Return an HTML link to a notebook, or to one of its cells."""
        address = quote(f"{self.top}/{notebook}") + (f"#cell-id={quote(cell)}" if cell else "")
        return f'<a href="{address}" style="{style}">{escape(text)}</a>'

    def _to_task(self, task: Task, text: str, style: str = "") -> str:
        """Return a link to an exercise's statement."""
        return self._link(task.statement.notebook, text, style, task.statement.cell)

    def _stop(self, lesson: Lesson, following: Task | None) -> str:
        """Return the HTML for one lesson: a dot that shows its score, a row for each part, and its exercises."""
        share = 100 * sum(task.score for task in lesson.tasks) // sum(task.points for task in lesson.tasks)
        colour = _DONE if share else _LINE
        dot = (
            f'<span style="flex:none;width:14px;height:14px;margin:5px 10px 0 -10px;border-radius:50%;'
            f'border:2px solid {colour};background:conic-gradient({_DONE} {share}%,white 0)"></span>'
        )
        rows = [self._row(self._link(each.notebook, each.title), self._counts(each)) for each in lesson.parts]
        heading = "Exercises" if rows else self._link(lesson.notebook, lesson.title)
        rows.append(self._row(heading, "".join(self._task_badge(task, task == following) for task in lesson.tasks)))
        return (
            f'<div style="display:flex;margin-left:10px;padding:5px 0;border-left:2px solid {colour}">{dot}'
            f'<div style="flex:1">{"".join(rows)}</div></div>'
        )

    def _row(self, heading: str, items: str) -> str:
        """Return the HTML for one row of the map, with a heading beside its items."""
        return (
            '<div style="display:flex;flex-wrap:wrap">'
            f'<div style="flex:0 0 190px;padding:3px 0;font-weight:bold">{heading}</div>'
            f'<div style="display:flex;flex-wrap:wrap;gap:4px;flex:1 1 240px;align-items:start">{items}</div></div>'
        )

    def _counts(self, part: Part) -> str:
        """Return a link for each kind of activity, which counts how many are done.

        Each link leads to the first activity of its kind that is not done.
        """
        links = []
        for kind, name in _KINDS.items():
            if every := [each for each in part.activities if each.kind is kind]:
                left = [each for each in every if not each.is_done]
                text = f"{'' if left else '✓ '}{name} {len(every) - len(left)}/{len(every)}"
                style = f"padding:3px 10px 3px 0;color:inherit;font-weight:{'normal' if left else 'bold'}"
                links.append(self._link(part.notebook, text, style, (left or every)[0].cell))
        return "".join(links)

    def _task_badge(self, task: Task, is_next: bool) -> str:
        """Return a rounded link to an exercise, which shows whether it is solved and whether it is next."""
        if task.solved:
            text, look = f"✓ {task.id}", f"background:{_DONE};color:white"
        elif task.score:
            text, look = f"{task.id} {task.score}/{task.points}", f"background:{_PART};color:black"
        else:
            text, look = task.id, "color:inherit"
        border = f"2px solid {_NEXT}" if is_next else f"1px solid {_DONE if task.solved else _LINE}"
        return self._to_task(
            task, f"▸ {text}" if is_next else text, f"padding:2px 8px;border-radius:12px;border:{border};{look}"
        )


if __name__ == "__main__":  # JupyterLab's server runs this in the workspace, to bring a map up to date.
    print(CourseMap(standing_in(Workspace(Path.cwd())), sys.argv[1])._repr_html_(), end="")
