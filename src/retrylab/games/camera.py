"""Records the trials of a check's case step by step, so that the one which failed can be stepped through."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from retrylab.errors import UsageError
from retrylab.faults.shell import Command, Shell
from retrylab.faults.stepping import Point, Stepped, Stepper
from retrylab.games.bash_commands import functions_in, is_quiet
from retrylab.games.cursor import Cursor
from retrylab.games.folder import Folder, Snapshot
from retrylab.games.inside.narration import Narrator, Spot
from retrylab.games.listing import register, script_file, text_at
from retrylab.games.scenes.copies import Actor, Data, Mood, card, ending, sentence, what_it_did
from retrylab.games.scenes.things import ServerView, changes_in, folder_panel, server_panel
from retrylab.games.table.script_runs import cursor_at

MAX_FRAMES = 400
_MOST_COPIES = 4


@dataclass
class _Track:
    """One process, as it was last seen."""

    actor: Actor
    is_shown: bool
    """Whether the scenes show this process. A run that only prepared the folder is left out."""
    functions: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Frame:
    """The processes, the folder and the server, just after one step."""

    mover: _Track
    who: str
    actors: tuple[Actor, ...]
    snapshot: Snapshot
    server: ServerView | None
    step: Cursor
    """Where the step was, with the calls that it made."""
    remark: str
    is_a_stop: bool
    """Whether the frame is final. If it is not, the same process's next frame takes its place."""


@dataclass
class _Trial:
    """The recording of one trial: its folder, its processes and its frames."""

    folder: Folder
    tracks: dict[Stepper, _Track] = field(default_factory=dict)
    frames: list[_Frame] = field(default_factory=list)


class Camera:
    """Records the steps of each trial. To turn it on, assign it to `faults.trials.camera`."""

    def __init__(self) -> None:
        self._trials: dict[str, _Trial] = {}
        self._servers: list[Any] = []

    def wrap(self, job: Callable[[], object]) -> Callable[[], object]:
        """Return the job, changed so that it reports its lines and its memory at each pause."""
        return lambda: Narrator(shows_memory=True).run(job)

    def serves(self, api: Any) -> None:
        """Note that a fake server has started, so that later frames show it."""
        self._servers.append(api)

    def starts(self, stepper: Stepper) -> None:
        """Begin to follow a new process. A new working directory means that a new trial has begun."""
        if os.getcwd() not in self._trials:
            for earlier in self._trials.values():
                earlier.folder.close()
                earlier.tracks.clear()
            self._trials[os.getcwd()] = _Trial(Folder())
        tracks = self._trials[os.getcwd()].tracks
        for other, track in tracks.items():
            track.is_shown |= other.outcome is None
        cast = [track.actor for track in tracks.values() if track.is_shown]
        name = next((each for each in "ABCDEFGH" if each not in (actor.name for actor in cast)), "H")
        title = f"Process {name}" + (", after the kill" if any(actor.killed_at for actor in cast) else "")
        tracks[stepper] = _Track(Actor(name, title, "ready", "Not started", Cursor(), False), bool(cast))

    def names(self, stepper: Stepper, who: str) -> None:
        """Give a process the name `who`, and include it in the scenes."""
        if found := self._find(stepper):
            found[1].actor = replace(found[1].actor, name=who, title=f"Process {who}")
            found[1].is_shown = True

    def tells(self, who: str, what: str) -> None:
        """Add a frame that repeats the last one, with a remark about the process `who`."""
        if (trial := self._trials.get(os.getcwd())) and trial.frames:
            last = trial.frames[-1]
            trial.frames.append(replace(last, step=Cursor(), who=who, remark=f"{what}.", is_a_stop=True))

    def moves(self, stepper: Stepper, point: Point | None) -> None:
        """Record that a process has reached `point`. With no point, it has ended or is waiting."""
        if not (found := self._find(stepper)) or found[1].actor.mood in ("finished", "failed", "killed"):
            return
        trial, track = found
        before = track.actor.cursor
        has_called = isinstance(stepper, Shell) or (point and point.when == "after")
        step = before.having_made_its_call() if has_called and (point or stepper.outcome) else before
        cursor = _advanced_cursor(step, stepper, point, track)
        if not (point or stepper.outcome) and (track.actor.mood == "waiting" or not trial.folder.look().locks):
            track.actor = replace(track.actor, cursor=cursor)
            return
        mood, status, remark = _condition(stepper, point)
        if track.actor.mood == "ready" and not (remark or cursor.call):
            track.actor = replace(track.actor, cursor=cursor)
            return
        if not remark and track.actor.mood == "ready":
            remark = "starts."
        track.actor = replace(track.actor, mood=mood, status=status, cursor=cursor, is_paused=not stepper.outcome)
        calls = step.done[len(before.done) :]
        is_in_a_call = point is not None and (point.when == "after" or (isinstance(point, Command) and not cursor.call))
        self._add_frame(trial, track, replace(step, done=calls), remark, is_between_calls=not is_in_a_call)

    def kills(self, stepper: Stepper) -> None:
        """Record that a process has been killed."""
        if found := self._find(stepper):
            trial, track = found
            is_torn = bool(stepper.history) and stepper.history[-1].when == "during"
            actor, track.is_shown = track.actor, True
            track.actor = replace(actor, mood="killed", status="Killed", is_paused=False, killed_at=actor.cursor)
            how = "in the middle of a command" if is_torn else "with SIGKILL"
            self._add_frame(trial, track, Cursor(), f"was killed {how}.", is_between_calls=True)

    def _find(self, stepper: Stepper) -> tuple[_Trial, _Track] | None:
        """Return the latest trial and this process's track, or None if the process is not in that trial."""
        trial = next(reversed(self._trials.values()), None)
        return (trial, trial.tracks[stepper]) if trial and stepper in trial.tracks else None

    def _add_frame(self, trial: _Trial, track: _Track, step: Cursor, remark: str, *, is_between_calls: bool) -> None:
        """Add a frame for this step. It replaces the last frame, if that is the same process's and is not final."""
        with suppress(UsageError):  # The folder is too large to follow.
            trial.folder.labels |= {getattr(each, "pid", 0): its.actor.name for each, its in trial.tracks.items()}
            snapshot, frames = trial.folder.look(track.actor.name), trial.frames
            if frames and frames[-1].mover is track and not frames[-1].is_a_stop and track.actor.mood != "killed":
                earlier = frames.pop().step
                step = replace(earlier if earlier.done else step, done=(*earlier.done, *step.done))
            self._servers = [api for api in self._servers if not api.stopping.is_set()]
            server = ServerView.of(*self._servers) if self._servers else None
            has_changed = not frames or frames[-1].snapshot != snapshot
            is_a_stop = bool(remark) or (
                is_between_calls and bool(step.done) and (has_changed or not track.actor.cursor.done)
            )
            actors = tuple(each.actor for each in trial.tracks.values() if each.is_shown or each is track)
            frames.append(_Frame(track, track.actor.name, actors, snapshot, server, step, remark, is_a_stop))

    def scenes(self, trial_name: str) -> list[Data]:
        """Return one trial as the scenes of a game. A very long one keeps only its end."""
        trial = self._trials.get(trial_name)
        frames = [frame for frame in trial.frames if frame.mover.is_shown][-MAX_FRAMES:] if trial else []
        everyone = {actor.name: actor for frame in frames for actor in frame.actors}
        ran = [spot for frame in frames for actor in frame.actors for spot in actor.cursor.results]
        spots = list(dict.fromkeys(ran)), [frame.step.spot for frame in frames if frame.step.spot and frame.step.done]
        names = list(everyone)[-_MOST_COPIES:]
        unstarted = {name: Actor(name, everyone[name].title, "ready", "Not started", Cursor(), False) for name in names}
        pairs = zip([*frames[:1], *frames], frames, strict=False)
        return [_scene(frame, last, unstarted, *spots) for last, frame in pairs]


def _advanced_cursor(cursor: Cursor, stepper: Stepper, point: Point | None, track: _Track) -> Cursor:
    """Return the cursor, moved on to the point that the process has reached."""
    if isinstance(stepper, Shell):
        if not cursor.is_bash:
            source = stepper.script.path.read_text(encoding="utf-8", errors="replace")
            register(script_file(stepper.script.path), source)
            track.functions = functions_in(source)
        if not isinstance(point, Command):
            return cursor
        cursor = cursor_at(cursor, stepper.script.path, point)
        return cursor.before("") if is_quiet(point.call, track.functions) else cursor
    assert isinstance(stepper, Stepped)
    reports, stepper.asides = stepper.asides, []
    for report in reports:
        cursor = cursor.after(report)
    if not point or point.when != "before":
        return cursor
    # At the end of a `with` block, a sweep gives the line a text that differs from its source.
    line, spot = point.line, cursor.spot
    ends_a_block = bool(line and spot and line.number == spot.line and line.text != text_at(spot))
    return cursor.before(point.call, ends_a_block=ends_a_block)


def _condition(stepper: Stepper, point: Point | None) -> tuple[Mood, str, str]:
    """Return a process's mood, its status, and a remark if something has happened to it."""
    if outcome := stepper.outcome:
        if point:
            return *ending(outcome), f"{point}."
        remark = "finished." if outcome.ok else f"{outcome.summary}."
        return *ending(outcome), remark
    if not point:
        return "waiting", "Waiting", "has to wait."
    if point.when == "note":
        return "inside", sentence(point.call), f"{point}."
    return "running", f"Paused just after {point.name}" if point.when == "after" else "Paused", ""


def _scene(frame: _Frame, last: _Frame, unstarted: dict[str, Actor], ran: list[Spot], paused_at: list[Spot]) -> Data:
    """Return a frame as plain data, with the changes since the `last` frame marked."""
    actors = unstarted | {actor.name: actor for actor in frame.actors if actor.name in unstarted}
    memories = {name: actor.cursor.memory for name, actor in actors.items() if actor.is_paused}
    panels = [folder_panel(frame.snapshot, last.snapshot, memories, {})]
    if frame.server:
        panels.append(server_panel(frame.server, last.server or ServerView()))
    who = frame.who
    cursor = next((actor.cursor for actor in reversed(frame.actors) if actor.name == who), Cursor())
    did = what_it_did(who, frame.step, cursor.results, frame.step.done) if frame.step.done else ""
    if frame.remark:
        event = f"{did} {sentence(f'{who} {frame.remark}')}"
    elif did:
        event = did
    else:
        event = f"{who} goes on to its next call."
    cards = [card(actor, ran, paused_at) for actor in actors.values()]
    return {"copies": cards, "panels": panels, "event": event.strip(), "changes": changes_in(panels)}
