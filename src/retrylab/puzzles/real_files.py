"""Puzzles about a full disk, a second writer and a power cut."""

from retrylab.games.rules import Facts, Fault
from retrylab.puzzles.props import NEW, OLD, config, old_config
from retrylab.puzzles.puzzle import Puzzle

_OTHER = "timeout=90\n"
_CUT = "After a power cut, the disk holds only what it had really saved. Here you always get the worst result."
_SYNCED = """
    def deploy():
        with open("config.tmp", "w") as file:
            file.write("timeout=60\\n")
            file.flush()
            os.fsync(file.fileno())
        os.replace("config.tmp", "config.ini")
"""


def _is_damaged(facts: Facts) -> bool:
    """Return whether the file holds neither the old text nor the new."""
    return facts.state not in (OLD, NEW)


PUZZLES = [
    Puzzle(
        id="full_disk",
        title="No room left",
        story="The deploy writes a temporary file and renames it. Its author did not want a failed write to stop it.",
        goal="Make `config.ini` hold neither the old settings nor the new ones.",
        hints=("On a full disk, a file can still be created. It cannot be filled.", "Fill the disk before the write."),
        par=3,
        what_happened="The write failed, the `except` hid the error, and the rename put an empty file in place. "
        "A rename is atomic, but it does not check what it renames.",
        code="""
            def deploy():
                try:
                    Path("config.tmp").write_text("timeout=60\\n")
                except OSError as error:
                    print("warning:", error)
                os.replace("config.tmp", "config.ini")
        """,
        job="leave `timeout=60` in `config.ini`",
        repair_hints=(
            "After a failed write, the rename must not happen.",
            "Remove the `try`, so that the error comes out.",
        ),
        repair="""
            def deploy():
                Path("config.tmp").write_text("timeout=60\\n")
                os.replace("config.tmp", "config.ini")
        """,
        faults=(Fault.FULL_DISK,),
        setup=old_config,
        inspect=config,
        breaks=_is_damaged,
        works=lambda facts: facts.state == NEW,
    ),
    Puzzle(
        id="shared_temporary_file",
        title="One temporary name",
        story="Two deploys replace the config at the same time, each with its own text. "
        "Both write a temporary file and "
        "rename it. `write_text` makes more than one call, and Expand lets you step through those calls.",
        goal="Stop at a moment when `config.ini` is empty.",
        hints=(
            "Both deploys use the same temporary file, and opening it empties it.",
            "Let A write the file. Press Expand, and let B make one call. Then let A rename the file.",
        ),
        par=3,
        what_happened="One deploy had finished the temporary file, and then the other opened it, which emptied it. "
        "The first deploy renamed the file without knowing that.",
        code="""
            def deploy(text):
                temporary = Path("config.tmp")
                temporary.write_text(text)
                os.replace(temporary, "config.ini")
        """,
        job="put `text` in `config.ini`",
        repair_hints=(
            "Give each deploy a temporary file of its own.",
            'Put `os.getpid()` in the name: `f"config.{os.getpid()}.tmp"`.',
        ),
        repair="""
            def deploy(text):
                temporary = Path(f"config.{os.getpid()}.tmp")
                temporary.write_text(text)
                os.replace(temporary, "config.ini")
        """,
        copies=2,
        arguments=((NEW,), (_OTHER,)),
        setup=old_config,
        inspect=config,
        breaks=lambda facts: facts.state not in (OLD, NEW, _OTHER),
        works=lambda facts: facts.state == _OTHER,
    ),
    Puzzle(
        id="power_cut",
        title="The name arrives first",
        story=f"No kill can break this deploy. But the operating system keeps writes in memory for a while. {_CUT}",
        goal="Make `config.ini` hold neither the old settings nor the new ones.",
        hints=("Watch what `config.ini` could hold after each step.", "Cut the power after the rename."),
        par=5,
        what_happened="Nothing made the disk save the text before it saved the rename. "
        "So after the power cut, the name led to a file with nothing in it.",
        code="""
            def deploy():
                with open("config.tmp", "w") as file:
                    file.write("timeout=60\\n")
                os.replace("config.tmp", "config.ini")
        """,
        job="leave `timeout=60` in `config.ini`",
        repair_hints=(
            "The text must be on the disk before the rename. First it has to leave Python's buffer.",
            "At the end of the `with` block, call `file.flush()` and then `os.fsync(file.fileno())`.",
        ),
        repair=_SYNCED,
        faults=(Fault.POWER,),
        power_file="config.ini",
        setup=old_config,
        inspect=config,
        breaks=_is_damaged,
        works=lambda facts: facts.state == NEW,
    ),
    Puzzle(
        id="lost_rename",
        title="Success, taken back",
        story=f"This deploy syncs the file before the rename, so the config is always whole. {_CUT}",
        goal="Let the deploy report success, and still end with the old settings.",
        hints=(
            "A name is stored in its folder. What has been synced?",
            "Let the deploy finish, and then cut the power.",
        ),
        par=7,
        what_happened="A rename changes the folder, and nothing made the disk save the folder. "
        "The power cut undid the rename after the deploy had reported success.",
        code=_SYNCED,
        job="leave `timeout=60` in `config.ini`",
        repair_hints=(
            "After the rename, sync the folder too.",
            'Open it with `folder = os.open(".", os.O_RDONLY)`, and call `os.fsync(folder)` and `os.close(folder)`.',
        ),
        repair="""
            def deploy():
                with open("config.tmp", "w") as file:
                    file.write("timeout=60\\n")
                    file.flush()
                    os.fsync(file.fileno())
                os.replace("config.tmp", "config.ini")
                folder = os.open(".", os.O_RDONLY)
                os.fsync(folder)
                os.close(folder)
        """,
        faults=(Fault.POWER,),
        power_file="config.ini",
        setup=old_config,
        inspect=config,
        breaks=lambda facts: _is_damaged(facts) or (facts.succeeded and facts.state != NEW),
        works=lambda facts: facts.state == NEW,
    ),
]
