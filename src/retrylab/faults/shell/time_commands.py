"""Stand-ins for `sleep` and `date`, on a virtual clock."""

import functools
import re
import shlex
import subprocess
import time

from retrylab.faults.clock import VirtualClock
from retrylab.faults.shell.stand_ins import Reply, StandIn, cannot, real
from retrylab.sandbox import child

_LOADED = int(time.time())
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_INTERVAL = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)([smhd]?)", re.ASCII)
_ABOUT_NOW = re.compile(r"\+.*|-u|--utc|--universal|-R|--rfc-\S+|-u?I\w*|--iso\S*|-v[+-]\w+", re.DOTALL)
_FROM_NOW = re.compile(
    r"( *(now|today|yesterday|tomorrow|[+-]? *\d+ *(sec|min|hour|day|week|month|year)\w*( +ago)?))+ *"
)


def epoch() -> int:
    """Return what `date +%s` says when the virtual clock says 0.

    It is the real time, so that files have their real ages.

    All the runs in one sandbox start at the same time. Otherwise, luck would decide the verdict on a script that is
    seeded by the time.
    """
    return _LOADED if child.in_sandbox() else int(time.time())


def sleep(clock: VirtualClock, arguments: list[str]) -> Reply:
    """Stand in for the `sleep` command: advance the virtual clock, and reply at once."""
    seconds = 0.0
    for word in [word for word in arguments if word != "--"] or [""]:
        if word.lower() in ("inf", "infinity"):
            return cannot("sleep", "sleep for ever")
        if not (match := _INTERVAL.fullmatch(word[:100])):
            return Reply(1, stderr=f"sleep: invalid time interval {word!r}\n")
        seconds += float(match[1]) * _UNITS[match[2]]
    clock.sleep(seconds)
    return Reply()


@functools.cache
def _is_gnu() -> bool:
    """Return whether this machine's `date` is the GNU one."""
    return subprocess.run([real("date"), "-d", "@7", "+%s"], capture_output=True).stdout == b"7\n"


def date(now: float, arguments: list[str]) -> Reply:
    """Stand in for the `date` command, by running the real one as if the time were `now`.

    Only a question about the present, or about a time from now, is changed. Setting the clock is refused.
    """
    whole, words = int(now), [part for word in arguments for part in _split_date_option(word)]
    if all(map(_ABOUT_NOW.fullmatch, words)):
        fraction = f"{int(now % 1 * 1e9):09}"
        words = [
            re.sub(r"%%|%(\d?)N", lambda found: "%%" if found[1] is None else fraction[: int(found[1] or 9)], word)
            for word in words
        ]
        words[:0] = ["-d", f"@{whole}"] if _is_gnu() else ["-r", str(whole)]
    elif "-d" in words[:-1] and _FROM_NOW.fullmatch(words[index := words.index("-d") + 1]):
        words[index] = f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(whole))} {words[index]}"
    elif _sets_the_clock(words):
        return cannot("date", "set the clock")
    return Reply(code=shlex.join(["exec", real("date"), *words]))


def _split_date_option(word: str) -> list[str]:
    """Split any spelling of the `-d` option into separate words. Any other word stays as it is."""
    if not (found := re.fullmatch(r"--date(?:=(.*))?|-(u?)d(.*)", word, re.DOTALL)):
        return [word]
    words = ["-u", "-d"] if found[2] else ["-d"]
    if value := found[1] or found[3]:
        words.append(value)
    return words


def _sets_the_clock(words: list[str]) -> bool:
    """Return whether these arguments would make `date` set the clock.

    `-s` does, and so does a bare date, unless BSD's `-j` is there.
    """
    takes_a_value = re.compile(r"-\w*[drfvz]|--(reference|file)")
    pairs = zip(["", *words], words, strict=False)
    bare = [word for before, word in pairs if not (word.startswith(("-", "+")) or takes_a_value.fullmatch(before))]
    if any(re.match(r"-[uR]*s|--s", word) for word in words):
        return True
    return bool(bare) and not any(re.fullmatch(r"-\w*j\w*", word) for word in words)


def time_commands(clock: VirtualClock, start: int) -> dict[str, StandIn]:
    """Return the stand-ins for `sleep` and `date`. `start` is the Unix time at which `clock` says 0."""
    return {"sleep": functools.partial(sleep, clock), "date": lambda arguments: date(start + clock.now(), arguments)}
