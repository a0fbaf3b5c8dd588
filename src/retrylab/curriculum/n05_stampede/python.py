"""The exercises of lesson 05."""

from collections.abc import Mapping
from functools import partial
from statistics import mean
from typing import Any

import numpy as np

from retrylab.checks.common.delays import LATE, WIDE, exact_delay, require_number
from retrylab.checks.common.jitter import JitterTrial
from retrylab.checks.exercise import Exercise, Failure, Picture, Remark, brief, given
from retrylab.stampede import Ending, Policy, Run, Scenario, simulate, strategies

FULL_JITTER = Exercise(
    id="full_jitter",
    points=2,
    hints=(
        "There are two steps: find the longest wait, then pick a point below it. Which of them uses the cap?",
        "Apply the cap first, and then draw the random number. Otherwise most late attempts wait exactly as long as "
        "the cap. The longest wait is `backoff_delay` from lesson 04.",
        "Bring in your `backoff_delay`, and return `rng.uniform(0, backoff_delay(attempt, base, cap))`.",
    ),
    debrief="Clients that failed together now come back at different times, even at the cap. The average wait is "
    "half the delay, so the same number of attempts covers half as long an outage.",
)

EQUAL_JITTER = Exercise(
    id="equal_jitter",
    points=1,
    hints=(
        "Split the capped delay into two halves. Only one half is random.",
        "The result is never below half of the capped delay, and never above all of it.",
        "With `delay = backoff_delay(attempt, base, cap)`, return `rng.uniform(delay / 2, delay)`.",
    ),
    debrief="Every client waits for at least half of the delay. The price is that the waits are spread over half as "
    "much time, so twice as many clients arrive each second as with full jitter.",
)


def _expect_spreads(trials: list[JitterTrial], answer: Any) -> None:
    """Fail unless the answer's waits have the right spread in each of these trials."""
    for trial in trials:
        trial.expect_spread(answer)


def _add_jitter_cases(exercise: Exercise, share_kept: float) -> None:
    """Add the cases for a jitter whose waits run from `share_kept` of the capped delay to all of it."""

    def trials(arguments: list[tuple[int, float, float]], count: int = 4000) -> list[JitterTrial]:
        delays = [exact_delay(*each) for each in arguments]
        return [
            JitterTrial(exercise.id, each, share_kept * delay, delay, count=count)
            for each, delay in zip(arguments, delays, strict=True)
        ]

    early = trials([(3, 1.0, 32.0), (0, 1.0, 32.0), (2, 0.3, 32.0), (1, 0.001, 32.0)])
    capped = trials([(30, 1.0, 32.0), (3, 1.0, 5.0), (0, 10.0, 3.0)])
    exercise.case("spreads the waits evenly")(partial(_expect_spreads, early))
    exercise.case("still spreads them at the cap")(partial(_expect_spreads, capped))
    exercise.case("draws from rng, and from nothing else")(early[0].expect_repeatable)
    exercise.case("works for a very late attempt")(partial(_expect_spreads, trials(LATE, 200)))
    exercise.case("keeps doubling until the cap, however far off")(partial(_expect_spreads, trials(WIDE, 200)))


_add_jitter_cases(FULL_JITTER, 0)
_add_jitter_cases(EQUAL_JITTER, 0.5)

DECORRELATED_JITTER = Exercise(
    id="decorrelated_jitter",
    points=2,
    hints=(
        "There is no attempt number here. The previous wait does its job.",
        "This time the draw comes first and the cap second, so some results are exactly `cap`.",
        "Draw `rng.uniform(base, 3 * previous)`, and take the smaller of that and `cap`.",
    ),
    debrief="Each client's wait depends on its own last wait, so the clients drift apart. Because the cap comes last, "
    "many long waits are exactly the cap. If `base` equals `cap`, there is no jitter at all.",
)


def _decorrelated(*arguments: tuple[float, float, float]) -> list[JitterTrial]:
    """Return a trial of decorrelated jitter for each (previous, base, cap)."""
    return [
        JitterTrial(DECORRELATED_JITTER.id, (previous, base, cap), base, 3 * previous, cap)
        for previous, base, cap in arguments
    ]


_BELOW_CAP = _decorrelated((4.0, 1.0, 32.0), (1.0, 1.0, 32.0), (0.25, 0.1, 32.0), (20.0, 5.0, 100.0))
_AT_CAP = _decorrelated((20.0, 1.0, 32.0), (32.0, 1.0, 32.0), (2.0, 2.0, 5.0))
DECORRELATED_JITTER.case("spreads from base to three times the previous wait")(partial(_expect_spreads, _BELOW_CAP))
DECORRELATED_JITTER.case("cuts long waits down to the cap")(partial(_expect_spreads, _AT_CAP))
DECORRELATED_JITTER.case("draws from rng, and from nothing else")(_BELOW_CAP[0].expect_repeatable)

STAMPEDE_QUIZ = Exercise(
    id="stampede_quiz",
    points=2,
    hints=(
        "For each option, picture the timeline. Do the clients' attempts still line up in columns?",
        "The server copes with 40 downloads at once. Ask what each option does to the number that arrive together.",
        'Run them. `sweep(full(cap=12), Scenario(clients=160), runs=5)` is the setting of "bigger_herd", and '
        '`Scenario(max_attempts=5)` that of "few_attempts".',
    ),
    debrief="The server fails when too many clients arrive together, however long each has waited. "
    "Jitter lowers that number, and the cap sets how low it can go. The price of both is longer waits.",
)

_QUIZ: dict[str, dict[str, str | None]] = {
    "strategy": {
        "a": "They failed together, and all wait 5 s. When does each of them come back?",
        "b": "In the lesson this took three times as long as a fixed delay. Look at its timeline again.",
        "c": None,
        "d": "Then all 80 are in flight from the moment that the server returns, and stay in flight.",
    },
    "why": {
        "a": "On average, a jittered wait is shorter than the same backoff without jitter.",
        "b": None,
        "c": "The limit was 100 attempts for every strategy, and nobody reached it.",
        "d": "The server in the model never changes. Only the clients do.",
    },
    "small_herd": {
        "a": None,
        "b": "Jitter prevents overload. Can 20 clients overload a server that copes with 40?",
        "c": "One of them sends some clients off on long waits while the server stands idle.",
    },
    "bigger_herd": {
        "a": "The attempts that they already have are failing. More of them arrive at the same rate.",
        "b": "That squeezes the same clients into a shorter window.",
        "c": "After a few failures every wait is drawn from the cap, and the base no longer matters.",
        "d": None,
    },
    "few_attempts": {
        "a": "Count the clients that got a download, as well as the load.",
        "b": "The server was down for all of their attempts. Was it ever overloaded?",
        "c": None,
    },
}


def _expect_choice(question: str, answer: Any) -> None:
    """Fail unless the answer picks the right letter for this quiz question."""
    choices, options = answer(), _QUIZ[question]
    if not isinstance(choices, Mapping):
        raise Failure(f"Your code returned {brief(choices)}. Expected a dict from each question to a letter.")
    if question not in choices:
        raise Failure(f"The dict has no key {question!r}.")
    letter = str(choices[question]).strip(" ().").lower()
    if letter not in options:
        raise Failure(f"You answered {brief(choices[question])}. Choose one of: {', '.join(options)}.")
    if objection := options[letter]:
        raise Failure(f"You chose ({letter}). {objection}")


for _question in _QUIZ:
    STAMPEDE_QUIZ.case(f"question {_question!r}")(partial(_expect_choice, _question))

BEAT_THE_STAMPEDE = Exercise(
    id="beat_the_stampede",
    points=4,
    hints=(
        "Draw `simulate(full())`, and look at the dots inside the outage. Did any of those attempts have a chance?",
        "Early retries are wasted on an outage of 10 s or more, and very long waits leave the server idle. The "
        "server finishes 8 downloads a second: how wide must a window be to let 160 clients through?",
        "Try a policy that does not grow at all: `rng.uniform(low, high)`, with `low` near the shortest outage and "
        "the window about 15 s wide. Then tune the two ends.",
    ),
    debrief="You beat the general strategies because you know how long outages last, and how large herds get. After "
    "an outage of half a second, your clients would wait far too long. "
    "A much larger herd could still overload the server. Use backoff when you do not know these things.",
)

PAR = 2.2
_HERDS = [Scenario(clients=20), Scenario(clients=80), Scenario(clients=80, outage=30), Scenario(clients=160)]
_SEEDS = range(5)


def _first_to_quit(run: Run) -> float:
    """Return the time at which the first client gave up."""
    quitters = np.setdiff1d(run.client, run.client[run.ending == Ending.SUCCEEDED])
    return float(min(run.end[run.client == client].max() for client in quitters))


def _costs(policy: Policy) -> dict[str, tuple[float, float]]:
    """Return the time part and the load part of each herd's cost, as means over the seeds.

    Fail if a client gives up.
    """
    costs = {}
    for herd in _HERDS:
        label = f"{herd.clients} clients, {herd.outage:g} s outage"
        runs = []
        for seed in _SEEDS:
            scenario = f"Scenario(clients={herd.clients}, outage={herd.outage!r})"
            given(f"simulate(beat_the_stampede, {scenario}, seed={seed})")
            runs.append(run := simulate(policy, herd, seed=seed))
            if run.gave_up:
                raise Failure(
                    f"{run.gave_up} clients used all {herd.max_attempts} attempts and gave up.",
                    f"The first of them ran out at {_first_to_quit(run):.1f} s.",
                    picture=Picture("timelines", ({"your policy": run}, f"{run.gave_up} clients gave up")),
                )
        time, attempts = mean(run.finished_s for run in runs), mean(run.attempts for run in runs)
        costs[label] = time / herd.floor_s, attempts / herd.clients / 5
    return costs


@BEAT_THE_STAMPEDE.case("depends only on its arguments")
def is_a_policy(answer: Any) -> None:
    """Check that the policy gives the same wait each time that it gets the same arguments."""

    def waits(order: list[tuple[int, float]]) -> dict[tuple[int, float], float]:
        found = {}
        for attempt, previous in order:
            given(f"beat_the_stampede({attempt}, {previous}, np.random.default_rng({attempt}))")
            found[attempt, previous] = require_number(answer(attempt, previous, np.random.default_rng(attempt)))
        return found

    calls = [(0, 0.0), (1, 2.0), (2, 10.0), (5, 20.0), (20, 30.0)]
    first, second = waits(calls), waits(calls[::-1])
    for call in calls:
        if first[call] != second[call]:
            given(f"beat_the_stampede({call[0]}, {call[1]}, np.random.default_rng({call[0]})), twice")
            raise Failure(
                f"It returned {first[call]!r}, and then {second[call]!r}.",
                "Either it is random without using `rng`, or it remembers earlier calls.",
            )


@BEAT_THE_STAMPEDE.case("gets every client through", limit=10)
def serves_everyone(answer: Any) -> None:
    """Check that every client gets through in each simulated stampede."""
    _costs(answer)


@BEAT_THE_STAMPEDE.case(f"costs less than {PAR}", limit=10)
def beats_par(answer: Any) -> Remark:
    """Check that the policy's mean cost is below par, and return a scoreboard against the standard strategies."""
    yours = _costs(answer)
    everyone = {name: _costs(policy) for name, policy in strategies().items()} | {"yours": yours}
    parts = {name: tuple(map(mean, zip(*costs.values(), strict=True))) for name, costs in everyone.items()}
    cost = sum(parts["yours"])
    best = min(strategies(), key=lambda name: sum(parts[name]))
    lines = [f"{'':<26}{'time part':>10}{'load part':>11}{'cost':>8}"]
    lines += [f"{label:<26}{time:>10.2f}{load:>11.2f}{time + load:>8.2f}" for label, (time, load) in yours.items()]
    lines.append(f"Your mean cost is {cost:.3f}. The best standard strategy, {best}, costs {sum(parts[best]):.3f}.")
    picture = Picture("scoreboard", (parts, PAR))
    given("")
    if cost >= PAR:
        raise Failure(*lines, picture=picture)
    return Remark("\n".join(lines), picture)
