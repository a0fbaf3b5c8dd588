"""Puzzles about one deploy that is killed, or seen half-way."""

from pathlib import Path

from retrylab.faults.accounts import Accounts
from retrylab.games.rules import Situation
from retrylab.puzzles.props import NEW, OLD, config, old_config, text_in
from retrylab.puzzles.puzzle import Puzzle

_WHOLE = "port=80\ntimeout=30\n"
_LINE = "PATH=/opt/app/bin"
_ACCOUNT = "groups: web; users: deploy (in web)"
_RENAME = (
    "Give the file its real name only when it is complete.",
    'Write to "config.tmp". After the `with` block has ended, call `os.replace("config.tmp", "config.ini")`.',
)
_RENAMED_AFTER_CLOSING = """
    def deploy():
        if not Path("config.ini").exists():
            with open("config.tmp", "w") as file:
                file.write("port=80\\n")
                file.write("timeout=30\\n")
            os.replace("config.tmp", "config.ini")
"""


def _edited_config() -> None:
    """Write the template, and a config that someone has edited."""
    Path("template.ini").write_text(_WHOLE)
    Path("config.ini").write_text("port=8080\n")


_EDITED = Situation(
    _edited_config,
    lambda facts: facts.state == "port=8080\n",
    "The code no longer does its job. If someone has edited config.ini, it must leave that file alone, and succeed.",
)


def _accounts() -> Accounts:
    """Return the stand-in account database in the current folder."""
    return Accounts(Path("accounts"))


PUZZLES = [
    Puzzle(
        id="empty_config",
        title="A moment with no settings",
        story="The deploy replaces the old settings with new ones. A web server may read the file at any moment.",
        goal="Stop at a moment when `config.ini` holds neither the old settings nor the new ones.",
        hints=("Press Step, and watch `config.ini` in the folder.",),
        par=1,
        what_happened='`open(..., "w")` empties the file at once, and the new text arrives only when the file is '
        "closed. A program that reads the file in between gets no settings at all.",
        code="""
            def deploy():
                with open("config.ini", "w") as file:
                    file.write("timeout=60\\n")
        """,
        job="leave `timeout=60` in `config.ini`",
        repair_hints=_RENAME,
        repair="""
            def deploy():
                with open("config.tmp", "w") as file:
                    file.write("timeout=60\\n")
                os.replace("config.tmp", "config.ini")
        """,
        setup=old_config,
        inspect=config,
        breaks=lambda facts: facts.state not in (OLD, NEW),
        works=lambda facts: facts.state == NEW,
    ),
    Puzzle(
        id="double_append",
        title="Once is not guaranteed",
        story="The deploy adds one line to the file `profile`. If you kill it, it is started again from the top.",
        goal="Get the line into `profile` twice.",
        hints=(
            "A kill does not undo what the deploy has already done.",
            "Step until the line is in the file, and not only in the buffer. Then kill the deploy, and step again.",
        ),
        par=7,
        what_happened="The first run added the line, and was killed before it could report success. "
        "The second run did not look before it wrote, so it added the line again.",
        code="""
            def deploy():
                with open("profile", "a") as file:
                    file.write("PATH=/opt/app/bin\\n")
                Path("deployed").touch()
        """,
        job="add the line to `profile`",
        repair_hints=(
            "Look before you write. Is the line already in the file?",
            'Put the `with` block under `if "PATH=/opt/app/bin" not in Path("profile").read_text().splitlines():`.',
        ),
        repair="""
            def deploy():
                if "PATH=/opt/app/bin" not in Path("profile").read_text().splitlines():
                    with open("profile", "a") as file:
                        file.write("PATH=/opt/app/bin\\n")
                Path("deployed").touch()
        """,
        kills=1,
        setup=lambda: Path("profile").write_text("LANG=en\n"),
        inspect=lambda: (text_in("profile") or "").splitlines(),
        breaks=lambda facts: facts.state.count(_LINE) > 1 or (facts.is_over and facts.state != ["LANG=en", _LINE]),
        works=lambda facts: facts.state == ["LANG=en", _LINE],
    ),
    Puzzle(
        id="half_account",
        title="One guard for three changes",
        story="The deploy needs a group, a user, and the user in the group. `accounts` stands in for the machine's "
        "users and groups. You can ask it for `groups()`, `users()` and `groups_of(user)`. "
        "Adding something twice is an error.",
        goal="Let the deploy finish while the account is not complete.",
        hints=("What does the `if` take as proof that all three changes were made?", "Kill it after `add_group`."),
        par=4,
        what_happened="The first run made the group, and was killed. "
        "The second run saw the group, took that as proof of all three changes, and reported success.",
        code="""
            def deploy():
                if "web" not in accounts.groups():
                    accounts.add_group("web")
                    accounts.add_user("deploy")
                    accounts.add_member("deploy", "web")
        """,
        job="put the user `deploy` in the group `web`",
        repair_hints=(
            "Give each of the three changes its own `if`.",
            'The other two tests are `"deploy" not in accounts.users()` and `"web" not in '
            'accounts.groups_of("deploy")`.',
        ),
        repair="""
            def deploy():
                if "web" not in accounts.groups():
                    accounts.add_group("web")
                if "deploy" not in accounts.users():
                    accounts.add_user("deploy")
                if "web" not in accounts.groups_of("deploy"):
                    accounts.add_member("deploy", "web")
        """,
        kills=1,
        props={"accounts": _accounts},
        inspect=lambda: str(_accounts()),
        breaks=lambda facts: facts.is_over and not (facts.succeeded and facts.state == _ACCOUNT),
        works=lambda facts: facts.state == _ACCOUNT,
    ),
    Puzzle(
        id="half_config",
        title="Half a file exists",
        story="The deploy writes a config file if there is none. If you kill it, it is started again from the top.",
        goal="Let the deploy finish while `config.ini` is not complete.",
        hints=(
            "The file gets its name before it gets its text.",
            "Step until `config.ini` appears. Then kill the deploy, and step again.",
        ),
        par=4,
        what_happened="`open` created the file, and the kill came before any text had left Python's buffer. "
        "The second run asked only whether the file exists, and an empty file exists too.",
        code="""
            def deploy():
                if not Path("config.ini").exists():
                    with open("config.ini", "w") as file:
                        file.write("port=80\\n")
                        file.write("timeout=30\\n")
        """,
        job="write both lines to a missing `config.ini`, and leave one that exists alone",
        repair_hints=_RENAME,
        repair=_RENAMED_AFTER_CLOSING,
        kills=1,
        inspect=config,
        breaks=lambda facts: facts.is_over and not (facts.succeeded and facts.state == _WHOLE),
        works=lambda facts: facts.state == _WHOLE,
        other_situations=(_EDITED,),
    ),
    Puzzle(
        id="rename_too_soon",
        title="Four spaces too many",
        story="This deploy writes a temporary file and renames it. "
        "It gives the right config whenever it runs to the end.",
        goal="Let the deploy finish while `config.ini` is not complete.",
        hints=("Where is the text at the moment of the rename?", "Kill the deploy just after `os.replace`."),
        par=6,
        what_happened="The rename is inside the `with` block, so it came while the text was still in Python's buffer. "
        "The kill took the buffer with it, and left an empty file under the real name.",
        code="""
            def deploy():
                if not Path("config.ini").exists():
                    with open("config.tmp", "w") as file:
                        file.write("port=80\\ntimeout=30\\n")
                        os.replace("config.tmp", "config.ini")
        """,
        job="write both lines to a missing `config.ini`, and leave one that exists alone",
        repair_hints=("The file must be closed before it is renamed.", "Indent `os.replace` by four spaces less."),
        repair=_RENAMED_AFTER_CLOSING,
        kills=1,
        inspect=config,
        breaks=lambda facts: facts.is_over and not (facts.succeeded and facts.state == _WHOLE),
        works=lambda facts: facts.state == _WHOLE,
        other_situations=(_EDITED,),
    ),
    Puzzle(
        id="torn_copy",
        title="One command is not one step",
        story="This deploy is in Bash. `[ ! -f config.ini ]` is true if there is no such file. "
        "You can kill a script between two commands, or in the middle of one that writes.",
        goal="Let the deploy finish while `config.ini` is not a whole copy of the template.",
        hints=("`cp` creates the file first, and fills it afterwards.", "When `cp` is next, use Kill mid-write."),
        par=3,
        what_happened="`cp` had created `config.ini`, and was killed before it wrote the text. "
        "The second run found a file of that name, and left it alone.",
        code="""
            if [ ! -f config.ini ]; then
                cp template.ini config.ini
            fi
        """,
        job="copy `template.ini` to a missing `config.ini`, and leave one that exists alone",
        repair_hints=(
            "Give the file its real name only when it is complete. In Bash, `mv` renames a file.",
            "Copy to `config.tmp`, and then run `mv config.tmp config.ini`.",
        ),
        repair="""
            if [ ! -f config.ini ]; then
                cp template.ini config.tmp && mv config.tmp config.ini
            fi
        """,
        is_bash=True,
        kills=1,
        setup=lambda: Path("template.ini").write_text(_WHOLE),
        inspect=config,
        breaks=lambda facts: facts.is_over and not (facts.succeeded and facts.state == _WHOLE),
        works=lambda facts: facts.state == _WHOLE,
        other_situations=(_EDITED,),
    ),
]
