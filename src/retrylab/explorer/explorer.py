"""Two stampedes side by side, and what happens when a control moves."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from IPython.core.getipython import get_ipython

from retrylab import plots
from retrylab.errors import UsageError, unknown
from retrylab.explorer.guard import try_policy
from retrylab.explorer.run_data import run_data
from retrylab.explorer.settings import OF_A_SIDE, SHARED
from retrylab.stampede import Policy, Run, Scenario, simulate, strategies
from retrylab.text import printable
from retrylab.widgets.screen import Data, Screen

_by_cell: dict[str, "Explorer"] = {}


@dataclass
class Side:
    """One of the explorer's two stampedes: its strategy, its settings and its result."""

    place: str
    strategy: str
    base: float = OF_A_SIDE["base"].value
    cap: float = OF_A_SIDE["cap"].value
    result: Run | str = ""
    """The run, or a message that says how the policy failed."""


class Explorer:
    """Two stampedes side by side. Where widgets do not run, a notebook shows a static figure of them."""

    def __init__(self, own: Mapping[str, Policy], before: "Explorer | None" = None) -> None:
        """Set the controls, and run both sides.

        The controls start as they were left in `before`, but a policy that is new goes on the right.
        """
        self._own = dict(own)
        self._names = list(strategies() | self._own)
        self.settings: dict[str, float] = {name: slider.value for name, slider in SHARED.items()}
        self.sides = [Side("Left", "fixed"), Side("Right", next(iter(own), "full"))]
        if before:
            self.settings |= before.settings
            for side, old in zip(self.sides, before.sides, strict=False):
                side.base, side.cap = old.base, old.cap
                if old.strategy in self._names:
                    side.strategy = old.strategy
            if new_names := [name for name in own if name not in before._own]:
                self.sides[1].strategy = new_names[0]
        self._screen: Screen | None = None
        for side in self.sides:
            self._run(side)

    @property
    def runs(self) -> dict[str, Run]:
        """The runs that are shown, by side and strategy. A policy that failed is left out."""
        return {f"{side.place}: {side.strategy}": side.result for side in self.sides if isinstance(side.result, Run)}

    def change(self, name: str, value: object, side: int | None = None) -> None:
        """Move a control: one that the sides share, or `strategy`, `base` or `cap` of side 0 or 1."""
        if side not in (None, 0, 1):
            raise UsageError(f"side must be 0 for the left or 1 for the right, not {side!r}.")
        sliders = SHARED if side is None else OF_A_SIDE
        if side is not None and name == "strategy":
            if value not in self._names:
                raise unknown("strategy", value, self._names)
            self.sides[side].strategy = str(value)
        elif name not in sliders:
            raise unknown("control", name, sliders)
        elif side is None:
            self.settings[name] = sliders[name].checked(value)
        else:
            setattr(self.sides[side], name, sliders[name].checked(value))
        for each in self.sides if side is None else [self.sides[side]]:
            self._run(each)
        if self._screen:
            self._screen.refresh()

    def view(self) -> Data:
        """Return all that a screen needs, as plain data."""
        return {
            "sliders": {name: asdict(each) | {"value": self.settings[name]} for name, each in SHARED.items()},
            "strategies": self._names,
            "sides": list(map(self._side_view, self.sides)),
            "tick": self._scenario().work,
        }

    def why_no_sliders(self, strategy: str) -> str:
        """Say why a base and a cap mean nothing to this strategy. Return "" if it uses them."""
        if strategy in self._own:
            return "Your own policy has no base or cap to set."
        return "A fixed wait is always 5 s, so it has no base or cap." if strategy == "fixed" else ""

    def _side_view(self, side: Side) -> Data:
        """Return one side's strategy, sliders and simulated run, as plain data for the browser."""
        run = side.result
        return {
            "place": side.place,
            "strategy": side.strategy,
            "sliders": {name: asdict(each) | {"value": getattr(side, name)} for name, each in OF_A_SIDE.items()},
            "why_not": self.why_no_sliders(side.strategy),
            "run": run_data(run) if isinstance(run, Run) else None,
            "trouble": "" if isinstance(run, Run) else run,
        }

    def _scenario(self) -> Scenario:
        """Return the `Scenario` that the controls describe now."""
        settings: dict[str, Any] = {name: value for name, value in self.settings.items() if name != "seed"}
        return Scenario(**settings)

    def _run(self, side: Side) -> None:
        """Simulate one side with the present settings, and store its result."""
        name, scenario, seed = side.strategy, self._scenario(), int(self.settings["seed"])
        if name not in self._own:
            side.result = simulate(strategies(side.base, side.cap)[name], scenario, seed=seed)
        elif isinstance(result := try_policy(self._own[name], scenario, seed), Run):
            side.result = result
        else:
            side.result = printable(f"{name} {result}\n\nFix it, and run its cell and this one again.")

    def _act(self, action: Data, on_progress: Callable[[int], object]) -> Data | None:
        """Make a change. If it is only a guess at the next one, return the view that it would give."""
        if not action.get("is_a_guess"):
            self.change(action["name"], action["value"], action["side"])
            return None
        other = copy.copy(self)
        other.settings, other.sides, other._screen = dict(self.settings), list(map(copy.copy, self.sides)), None
        other.change(action["name"], action["value"], action["side"])
        return other.view()

    def _repr_mimebundle_(self, **options: Any) -> tuple[Data, Data]:
        """Return the explorer for a notebook to show, with a still picture for viewers that have no widgets."""
        troubles = [side.result for side in self.sides if isinstance(side.result, str)]
        data: Data = {"text/plain": "\n".join(troubles)}
        metadata: Data = {}
        if not troubles:
            title = "For the controls, click this cell's code in JupyterLab and press Shift+Enter"
            data, metadata = plots.timelines(self.runs, title)._repr_mimebundle_()
        self._screen = self._screen or Screen("explorer", self.view, self._act)
        return self._screen.bundle(data), metadata


def explore(*policies: Policy, **named: Policy) -> Explorer:
    """Return controls for the stampede. Your own policies join the five strategies, and the first starts on the right.

    Running the same cell again keeps the settings.
    """
    for policy in *policies, *named.values():
        if not callable(policy):
            raise UsageError(f"A policy is a function of (attempt, previous, rng), not {policy!r}.")
    own: dict[str, Policy] = {}
    for policy in policies:
        name = getattr(policy, "__name__", "").strip("<>") or "policy"
        while name in own or name in named or name in strategies():
            name += "'"
        own[name] = policy
    if not (cell := _running_cell()):
        return Explorer(own | named)
    _by_cell[cell] = Explorer(own | named, _by_cell.get(cell))
    return _by_cell[cell]


def _running_cell() -> str | None:
    """Return the id of the notebook cell that is running, or None if that is not known."""
    shell: Any = get_ipython()
    return shell.get_parent().get("metadata", {}).get("cellId") if hasattr(shell, "kernel") else None
