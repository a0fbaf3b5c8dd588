"""Games on Bash answers."""

import gzip
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from retrylab.faults.accounts import Accounts
from retrylab.faults.shell import Reply, Script
from retrylab.puzzles.for_answers.goals import AnswerGame, charge_game, lock_game, marker_game
from retrylab.puzzles.props import NEW, download_is_whole, install_release_command, size_of, text_in

_LOG = "a line of the log\n"
_COMMANDS = {
    "install_release": install_release_command,
    "migrate": lambda arguments: Reply(code="echo 'added the tax' >> migrations"),
}


def _script(load: Callable[[], Any], *arguments: object, **environment: Any) -> Script:
    """Return the learner's Bash answer as a `Script`, with the game's stand-in commands."""
    return Script(load(), *arguments, commands=_COMMANDS, **environment)


def _provisioned() -> tuple[str | None, str]:
    """Return the text of the config, and a description of the accounts."""
    return text_in("app/config.ini"), str(Accounts(Path("accounts")))


def _archive() -> str | None:
    """Return the text in the day's archive, or None if it is missing or cannot be unpacked."""
    with suppress(OSError, EOFError):
        return gzip.decompress(Path("app.log.2025-01-01.gz").read_bytes()).decode(errors="replace")
    return None


GAMES = {
    "provision_sh": AnswerGame(
        "Let it finish while the config or the account is not complete, or make the next run fail.",
        lambda load, url: _script(load, "app", "template.ini", "deploy", "web"),
        _provisioned,
        is_done=lambda facts: facts.state == (NEW, "groups: web; users: deploy (in web)"),
        setup=lambda: Path("template.ini").write_text(NEW),
    ),
    "locked_sh": lock_game(lambda load, url: _script(load, "deploy.lock", "install_release"), kills=1),
    "run_step_sh": marker_game(lambda load, url: _script(load, "state", "tax", "migrate")),
    "fetch_sh": AnswerGame(
        "Make `app.tar` exist while it is not the whole download.",
        lambda load, url: _script(load, f"{url}/artifact", "app.tar", ATTEMPTS=3, TIMEOUT=30),
        lambda: size_of("app.tar"),
        is_done=lambda facts: download_is_whole(facts.state),
        is_harmed=lambda facts: facts.state is not None and not download_is_whole(facts.state),
        has_server=True,
    ),
    "deploy_sh": charge_game(lambda load, url: _script(load, url, Path.cwd(), 42, BUDGET=60, TIMEOUT=30)),
    "rotate_sh": AnswerGame(
        "Let it finish while the archive does not hold the log's line exactly once.",
        lambda load, url: _script(load, Path("app.log").absolute(), "2025-01-01", 3),
        _archive,
        is_done=lambda facts: facts.state == _LOG,
        setup=lambda: Path("app.log").write_text(_LOG),
    ),
}
