"""Compares the requests that have changed something on a server with those of a clean run."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from retrylab.crashtest.changes import Sent
from retrylab.crashtest.compare.items import shape
from retrylab.crashtest.compare.suggest import declare
from retrylab.crashtest.declarations import Declared, Flag
from retrylab.crashtest.outcomes import Ask, Damage, Harm, Judgement
from retrylab.crashtest.secrets import route_of

_IDEMPOTENT = "PUT", "DELETE"
Route = tuple[str, int, str]
"""A method, a port, and the shape of a path."""
Effects = Counter[tuple[Route, Hashable]]
"""How often each route has taken effect, by what was sent."""


class EffectJudge:
    def __init__(
        self, clean: Sequence[Sequence[Sent]], scrub: Callable[[str], str], declared: Declared, *, has_check: bool
    ) -> None:
        """Learn from `clean`, which has the requests of each clean run.

        `scrub` masks the times and the ids that differ between them.
        """
        self._scrub, self._declared, self._has_check = scrub, declared, has_check
        self._names: dict[Route, str] = {}
        self._varying: set[Route] = set()
        """Routes to which clean runs send different things. Their requests can only be counted."""
        first, *others = map(self._effects, clean)
        self._varying = {route for other in others for route, _ in (first - other) + (other - first)}
        self._wanted, *self._wanted_too = map(self._effects, clean)
        self._clean_repeats = self._keyed_repeats(clean[0])

    @property
    def has_any(self) -> bool:
        """Whether a clean run has any effect on a server that is compared."""
        return bool(self._wanted)

    def doubts(self) -> Iterator[str]:
        """Yield a doubt for each route whose requests cannot be judged by counting them.

        Each is a phrase that follows "The command".
        """
        for route in sorted(self._varying):
            if {each[route, None] for each in (self._wanted, *self._wanted_too)} != {1}:
                yield (
                    f"sends several {self._names[route]} that differ on each run, so a repeat cannot be told from "
                    "a new one. Judge the server with --check."
                )

    def judge(self, sent: Sequence[Sent]) -> Judgement:
        """Compare the effects of these requests with a clean run's, and return the damage and the questions."""
        got, damage, asks = self._effects(sent), [], []
        routes = {route for route, _ in self._wanted}
        for (route, what), extra in (got - self._wanted).items():
            name, wanted = self._names[route], self._wanted[route, what]
            if wanted:
                damage.append(self._repeat(sent, route, wanted + extra, wanted))
            elif route in routes:
                damage.append(Damage(Harm.REQUEST, name, f"{name} sends something that a clean run does not send"))
            elif offer := declare(Flag.IGNORE, name):
                asks.append(Ask(offer, Damage(Harm.REQUEST, name, f"{name} is sent, and a clean run does not send it")))
        for (route, _), missing in (self._wanted - got).items():
            name, is_absent = self._names[route], all(each != route for each, _ in got)
            clause = f"{name} never takes effect" if is_absent else f"{missing} of the {name} never takes effect"
            damage.append(Damage(Harm.REQUEST, name, clause))
        return Judgement(tuple(dict.fromkeys(damage)), (*asks, *self._questions_about_keys(sent)))

    def _questions_about_keys(self, sent: Sequence[Sent]) -> Iterator[Ask]:
        """Yield a question for each repeat that is harmless only if a service honours its Idempotency-Key.

        No comparison can see a service's memory. A check can ask the service, so with one there is no question.
        """
        if self._has_check:
            return
        for route, _ in self._keyed_repeats(sent) - self._clean_repeats:
            name = self._names[route]
            if offer := declare(Flag.KEYED, name):
                yield Ask(offer, Damage(Harm.SENT_TWICE, name, f"{name} is sent again, with the same key"))

    def _keyed_repeats(self, requests: Sequence[Sent]) -> Effects:
        """Count the requests that a service accepted again with the same key, on routes that are not declared keyed."""
        doubted = [
            sent
            for sent in requests
            if sent.is_to_a_service and not self._declared.find(Flag.KEYED, route_of(sent.method, sent.path))
        ]
        return self._effects([sent._replace(key="") for sent in doubted]) - self._effects(doubted)

    def _repeat(self, sent: Sequence[Sent], route: Route, count: int, wanted: int) -> Damage:
        """Return the damage for a request that took effect `count` times, and not `wanted` times."""
        name, has_keys = self._names[route], all(each.key for each in sent if self._route(each) == route)
        clause = f"{name} takes effect " + (
            "twice" if (count, wanted) == (2, 1) else f"{count} times, and not {wanted}"
        )
        why = "The repeat has another Idempotency-Key." if has_keys else "It has no Idempotency-Key."
        return Damage(Harm.SENT_TWICE, name, clause, (why,))

    def _route(self, sent: Sent) -> Route:
        """Return a request's route, and remember a name for that route to use in messages."""
        name = route_of(sent.method, sent.path)
        route = sent.method, sent.port, shape(name)
        self._names.setdefault(route, self._scrub(name))
        return route

    def _effects(self, requests: Sequence[Sent]) -> Effects:
        """Count how often each route has taken effect.

        A repeat with the same key counts once. For PUT and DELETE, only the last request to each address counts.
        """
        effects: dict[Hashable, tuple[Route, Hashable]] = {}
        for number, sent in enumerate(requests):
            if self._declared.find(Flag.IGNORE, route_of(sent.method, sent.path)):
                continue
            route = self._route(sent)
            what = None if route in self._varying else content_of(sent, self._scrub)
            if sent.method in _IDEMPOTENT:
                effects[sent.port, sent.path, sent.query] = route, what
            else:
                effects[(route, sent.key, what) if sent.key else number] = route, what
        return Counter(effects.values())


def content_of(sent: Sent, scrub: Callable[[str], str]) -> tuple[str, ...]:
    """Return what stays the same when a request is sent again."""
    return sent.method, scrub(sent.path), scrub(sent.query), scrub(sent.body.decode(errors="surrogateescape"))
