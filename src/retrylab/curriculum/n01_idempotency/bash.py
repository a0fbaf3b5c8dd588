"""The Bash exercise of lesson 01."""

from collections.abc import Callable
from pathlib import Path

from retrylab.checks.common.bash import attempt, command_for, expect_status, failure, script_on_its_own_disk
from retrylab.checks.exercise import FORKING_LIMIT, Exercise, Failure, brief, given
from retrylab.faults.accounts import Accounts
from retrylab.faults.kill_sweep import distinct_kills, prepare
from retrylab.faults.shell import Ran, Script

PROVISION = Exercise(
    id="provision_sh",
    points=3,
    stages={
        "Set up a new machine": ("sets_up_a_bare_machine",),
        "Run again": (
            "can_be_run_again_and_keeps_what_is_there",
            "finishes_whatever_is_left_to_do",
            "takes_other_names_and_a_folder_with_a_space_in_its_name",
            "reports_a_change_that_fails",
        ),
        "Survive a kill": ("survives_a_kill_at_any_moment",),
    },
    hints=(
        "There are five goals. For each, ask what a rerun would do if the script had been killed just before it.",
        "Give each change its own guard. `mkdir -p` and `usermod -aG` need none. "
        "A `cp` that is killed leaves part of a file, and `[ -f ]` cannot tell that from a whole config.",
        'Start with `set -euo pipefail`. Inside `if [ ! -f "$dir/config.ini" ]`, copy to "$dir/config.tmp" and then '
        '`mv` it. Guard `groupadd` with `getent group "$group" >/dev/null ||`, and `useradd` with `id`.',
    ),
    debrief="Each change has its own guard or needs none, and the config gets its name only when it is complete. So a "
    "rerun can continue from any point. Two copies at once could still both pass a guard. "
    "To prevent that, you need a lock.",
)

_TEMPLATE = "".join(f"option_{number}=default\n" for number in range(100)) + "\n"  # `$(cat ...)` drops final newlines.


def _accounts() -> Accounts:
    """Return the stand-in account database in the current folder."""
    return Accounts(Path("accounts"))


def _setup() -> None:
    """Write the template that the script copies."""
    Path("default settings.ini").write_text(_TEMPLATE)


def _provision(
    answer: Path, folder: str = "srv/app", *, user: str = "deploy", group: str = "web", root: bool = True
) -> Script:
    """Return the answer as a script that is ready to run. Without `root`, it cannot change any account."""
    accounts = None if root else Accounts(Path("accounts").absolute(), read_only=True)
    return script_on_its_own_disk(answer, folder, "default settings.ini", user, group, accounts=accounts)


def _config(folder: str = "srv/app") -> str | None:
    """Return the text of config.ini, or None if there is no such file."""
    path = Path(folder, "config.ini")
    return path.read_text(errors="replace") if path.is_file() else None


def _described(text: str | None) -> str:
    """Describe how a config's text compares with the template, in words that follow "config.ini"."""
    if text is None:
        return "is missing"
    if text == _TEMPLATE:
        return "is a copy of the template"
    if text.rstrip("\n") == _TEMPLATE.rstrip("\n"):
        return f"ends in {text[-12:]!r}, and the template in {_TEMPLATE[-12:]!r}"
    if _TEMPLATE.startswith(text) or text.startswith(_TEMPLATE[:100]):
        return f"has {len(text):,} bytes, and the template has {len(_TEMPLATE):,}"
    return f"holds {brief(text)}"


def _expect_provisioned(
    ran: Ran, folder: str = "srv/app", config: str = _TEMPLATE, *, user: str = "deploy", group: str = "web"
) -> None:
    """Fail unless the script succeeded, and the folders, config file, user and group are all as wanted."""
    expect_status(ran, 0)
    accounts = _accounts()
    if not Path(folder, "releases").is_dir():
        raise failure(ran, f"It exited with 0, but there is no folder {folder}/releases.")
    if _config(folder) != config:
        wanted = "" if config == _TEMPLATE else f" Expected {config!r}."
        raise failure(ran, f"It exited with 0, but config.ini {_described(_config(folder))}.{wanted}")
    if user not in accounts.users():
        raise failure(ran, f"It exited with 0, but there is no user {user}.", str(accounts))
    if group not in accounts.groups_of(user):
        raise failure(ran, f"It exited with 0, but {user} is not in the group {group}.", str(accounts))


@PROVISION.case("sets up a bare machine", limit=FORKING_LIMIT, gate=True)
def bare_machine(answer: Path) -> None:
    """Check that the script sets everything up on a machine that has none of it."""
    _setup()
    _expect_provisioned(attempt(_provision(answer)))


@PROVISION.case("can be run again, and keeps what is there", limit=FORKING_LIMIT)
def again(answer: Path) -> None:
    """Check that a second run succeeds, and keeps the releases and an edited config file."""
    _setup()
    attempt(_provision(answer))
    Path("srv/app/releases/41").touch()
    _expect_provisioned(ran := attempt(_provision(answer), "This is the second run."))
    if not Path("srv/app/releases/41").exists():
        raise failure(ran, "A file that was in srv/app/releases has gone.")
    for tuned in "port=8080\n", "":
        Path("srv/app/config.ini").write_text(tuned)
        if Path("srv/app/config.ini").samefile("default settings.ini"):
            raise Failure("An edit to config.ini changed the template too: it is a link, and not a copy.")
        ran = attempt(_provision(answer), f"Someone has edited config.ini, which now holds {tuned!r}.")
        _expect_provisioned(ran, config=tuned)


@PROVISION.case("finishes whatever is left to do", limit=FORKING_LIMIT)
def partly_done(answer: Path) -> None:
    """Check that the script finishes the set-up when some parts of it are already there."""
    beginnings = [
        "group:web",
        "user:deploy",
        "user:deploy group:web",
        "user:deploy group:docker member:deploy:docker",
        "user:deploy-old group:web-old group:web member:deploy-old:web",
        "user:deploy group:web-old member:deploy:web-old",
    ]
    for rows in beginnings:
        prepare(_setup)
        Path("srv/app").mkdir(parents=True)
        Path("accounts").write_text(rows.replace(" ", "\n") + "\n")
        ran = attempt(_provision(answer), f"srv/app exists, and is empty. Accounts before: {_accounts()}")
        _expect_provisioned(ran)
        if set(rows.split()) - set(Path("accounts").read_text().split()):
            raise failure(ran, f"Accounts after:  {_accounts()}", "A membership has been lost.")
    # A rerun after a kill finds the goals met in the script's own order. Here they are met in any other.
    for situation, rows, config in [
        ("srv/app holds a config.ini and nothing else.", "", "port=8080\n"),
        ("There is no srv/app.", "user:deploy\ngroup:web\nmember:deploy:web\n", None),
    ]:
        prepare(_setup)
        Path("accounts").write_text(rows)
        if config:
            Path("srv/app").mkdir(parents=True)
            Path("srv/app/config.ini").write_text(config)
        ran = attempt(_provision(answer), f"{situation} Accounts before: {_accounts()}")
        _expect_provisioned(ran, config=config or _TEMPLATE)


@PROVISION.case("takes other names, and a folder with a space in its name", limit=FORKING_LIMIT)
def spaces(answer: Path) -> None:
    """Check that the script works with other account names, and with a space in the folder's name."""
    _setup()
    job = _provision(answer, "my app", user="shop", group="staff")
    _expect_provisioned(attempt(job), "my app", user="shop", group="staff")
    Path("my app/config.ini").write_text("port=8080\n")
    ran = attempt(job, "This is the second run, and config.ini has been edited.")
    _expect_provisioned(ran, "my app", "port=8080\n", user="shop", group="staff")


@PROVISION.case("reports a change that fails", limit=FORKING_LIMIT)
def failures(answer: Path) -> None:
    """Check that the script fails when it cannot make a change, and works once the cause is gone."""
    troubles: dict[str, Callable[[], object]] = {
        "The template is missing.": Path("default settings.ini").unlink,
        "A file called srv/app/releases is in the way.": Path("srv/app/releases").touch,
    }
    for situation, cause in troubles.items():
        prepare(_setup)
        Path("srv/app").mkdir(parents=True)
        cause()
        expect_status(attempt(_provision(answer), situation), None)
        if Path("srv/app/releases").is_file():
            Path("srv/app/releases").unlink()
        _setup()
        _expect_provisioned(attempt(_provision(answer), f"{situation} That is put right after one run."))
    for rows in "", "user:deploy\ngroup:web\n":
        prepare(_setup)
        Path("accounts").write_text(rows)
        situation = f"It is not run as root, so no account can be changed. Accounts: {_accounts()}"
        expect_status(attempt(_provision(answer, root=False), situation), None)


@PROVISION.case("survives a kill at any moment", limit=FORKING_LIMIT)
def kills(answer: Path) -> None:
    """Check that no kill leaves half a config file, and that a rerun finishes the set-up."""
    job = _provision(answer)
    given(f"$ {command_for(job)}")
    for dead in distinct_kills(job, _setup):
        killed = f"Killed {dead.history[-1]}"
        left = _config()
        _expect_provisioned(attempt(job, f"{killed}\nThen it is run again."))
        if left not in (None, _TEMPLATE):
            raise Failure(f"Between the two runs, config.ini {_described(left)}.")
