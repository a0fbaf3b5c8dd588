"""Puzzles about two or three deploys at once."""

from pathlib import Path

from retrylab.games.rules import Facts
from retrylab.puzzles.props import each_went_inside, has_two_inside, install_release_command, nothing, text_in
from retrylab.puzzles.puzzle import Puzzle

_NO_SUCH_PID = 2**22 + 1  # Above the largest that Linux or macOS gives out.
_INSTALL = "call `install_release()`, and let the next deploy in afterwards"
_USE_FLOCK = (
    "Let the operating system hold the lock. It knows when a process has died.",
    'Inside `with open("deploy.lock", "a") as file:`, call `fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)` and '
    "then `install_release()`. Do not delete the file.",
)
_FLOCK = """
    def deploy():
        with open("deploy.lock", "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            install_release()
"""


def _is_a_broken_lock(facts: Facts) -> bool:
    """Return whether two copies are inside the lock, or the game is over and none ever got in.

    A lock that lets nobody in is broken too, and must not pass as a repair.
    """
    return has_two_inside(facts) or (facts.is_over and not facts.notes)


PUZZLES = [
    Puzzle(
        id="lost_update",
        title="Two deploys, one number",
        story="Each deploy adds 1 to the number in the file `count`. Two of them start at the same time, "
        "and you choose which one takes each step.",
        goal="Let both deploys finish while `count` is not 2.",
        hints=("Each deploy reads the number, and later writes it.", "Let both read before either writes."),
        par=4,
        what_happened="Both deploys read 0, so both wrote 1, and one update was lost. "
        "This is a race: the result depends on whose step comes first.",
        code="""
            def deploy():
                count = int(Path("count").read_text())
                Path("count").write_text(str(count + 1))
        """,
        job="add 1 to `count`",
        repair_hints=(
            "Only one deploy at a time may be between the read and the write. That takes a lock.",
            'Put both lines inside `with open("count.lock", "a") as lock:`, after `fcntl.flock(lock, fcntl.LOCK_EX)`. '
            "That call waits until no other deploy has the lock.",
        ),
        repair="""
            def deploy():
                with open("count.lock", "a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    count = int(Path("count").read_text())
                    Path("count").write_text(str(count + 1))
        """,
        copies=2,
        setup=lambda: Path("count").write_text("0"),
        inspect=lambda: (text_in("count") or "").strip(),
        breaks=lambda facts: facts.is_over and facts.state != "2",
        works=lambda facts: facts.state == "2",
    ),
    Puzzle(
        id="check_then_create",
        title="Look, then lock",
        story="Only one deploy at a time may run `install_release()`. So each one looks for a lock file, and creates "
        "it if it is not there. Two deploys start at the same time, and you choose which one takes each step.",
        goal="Get both deploys inside the lock at the same time.",
        hints=(
            "Looking for the file and creating it are two steps. The other deploy can move between them.",
            "Step A once, so that it has looked. Then step B once, before A has created the file.",
        ),
        par=4,
        what_happened="Both deploys looked before either had created the file, "
        "so both believed that the lock was free. "
        "This is a race: there is a gap between looking and acting, and the other deploy moved in it.",
        code="""
            def deploy():
                lock = Path("deploy.lock")
                if lock.exists():
                    raise BlockingIOError("another deploy is running")
                lock.touch()
                install_release()
                lock.unlink()
        """,
        job=_INSTALL,
        repair_hints=(
            "Close the gap: use one call that creates the file, and fails if the file is already there.",
            "`lock.touch(exist_ok=False)` does that. Use it in place of `lock.touch()`.",
        ),
        repair="""
            def deploy():
                lock = Path("deploy.lock")
                try:
                    lock.touch(exist_ok=False)
                except FileExistsError:
                    raise BlockingIOError("another deploy is running") from None
                install_release()
                lock.unlink()
        """,
        copies=2,
        inspect=nothing,
        breaks=_is_a_broken_lock,
        works=each_went_inside,
    ),
    Puzzle(
        id="stale_lock",
        title="The lock outlives its owner",
        story="`mkdir` creates a folder, or fails if it exists, so only one deploy can get this lock. "
        "The `finally` releases it even if the deploy raises an error.",
        goal="Get a deploy refused while no other deploy is running.",
        hints=(
            "No code runs after a kill, not even a `finally`.",
            "Kill the deploy while it is inside, and step it again.",
        ),
        par=3,
        what_happened="The kill stopped the deploy before its `finally`, so the folder stayed. "
        "Every later run will be refused, until a person removes the folder.",
        code="""
            def deploy():
                lock = Path("deploy.lock")
                lock.mkdir()
                try:
                    install_release()
                finally:
                    lock.rmdir()
        """,
        job="keep a second deploy out during `install_release()`, and let it in afterwards",
        repair_hints=_USE_FLOCK,
        repair=_FLOCK,
        copies=2,
        kills=1,
        inspect=nothing,
        breaks=lambda facts: has_two_inside(facts) or facts.refused_alone,
        works=each_went_inside,
    ),
    Puzzle(
        id="pid_lock",
        title="Clearing a stale lock",
        story="A killed deploy has left `deploy.lock`, with its process number (PID) in it. `owner_has_died` asks "
        "whether that process has gone. `claim` creates the file with our own PID in one step, or fails if it exists.",
        goal="Get both deploys inside the lock at the same time.",
        hints=(
            "Asking about the owner and deleting the file are two steps.",
            "Let both deploys see that the owner has died. Then let A get inside, before B deletes the file.",
        ),
        par=6,
        what_happened="Both deploys saw the stale lock, and one of them replaced it with its own. "
        "The other then acted on what it had seen earlier, and deleted a lock that was in use.",
        code="""
            def deploy():
                lock = Path("deploy.lock")
                if owner_has_died(lock):
                    lock.unlink(missing_ok=True)
                claim(lock)
                install_release()
                lock.unlink()
        """,
        job=_INSTALL,
        repair_hints=_USE_FLOCK,
        repair=_FLOCK,
        copies=2,
        setup=lambda: Path("deploy.lock").write_text(f"{_NO_SUCH_PID}\n"),
        inspect=nothing,
        breaks=_is_a_broken_lock,
        works=each_went_inside,
    ),
    Puzzle(
        id="deleted_lock",
        title="A tidy deploy",
        story="`flock` locks a file that is open, or fails if another process has locked it. "
        "This deploy also deletes the lock file when it is done, while it still holds the lock. Three deploys start.",
        goal="Get two deploys inside the lock at the same time.",
        hints=(
            "A lock belongs to a file, and not to its name. A process can keep a file open after it is deleted.",
            "Let B open the file while A is inside. Then let A finish.",
            "B can now lock the deleted file, and C can create and lock a new file of the same name.",
        ),
        par=9,
        what_happened="One deploy had the old file open when it was deleted, and locked that. "
        "Another created a new file of the same name, so the two locked different files.",
        code="""
            def deploy():
                with open("deploy.lock", "a") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    install_release()
                    os.unlink("deploy.lock")
        """,
        job=_INSTALL,
        repair_hints=("Every deploy must open the same file.", "Remove the line that deletes the file."),
        repair=_FLOCK,
        copies=3,
        inspect=nothing,
        breaks=_is_a_broken_lock,
        works=each_went_inside,
    ),
    Puzzle(
        id="shell_lock",
        title="The same gap in Bash",
        story="This is the lock that many Bash scripts use. `[ -e deploy.lock ]` is true if something has that name. "
        'Exit status 75 means "try again later". A script is inside the lock once it has started `install_release`.',
        goal="Get both deploys inside the lock at the same time.",
        hints=(
            "The test and the `touch` are two commands.",
            "Let both deploys pass the test before either runs `touch`.",
        ),
        par=6,
        what_happened="Both scripts passed the test before either had created the file. "
        "`touch` does not fail on a file that exists, so the second script noticed nothing.",
        code="""
            if [ -e deploy.lock ]; then
                exit 75
            fi
            touch deploy.lock
            install_release
            rm deploy.lock
        """,
        job="run `install_release`, and let the next deploy in afterwards",
        repair_hints=(
            "Use one command that creates something, and fails if it is already there.",
            "Start with `mkdir deploy.lock || exit 75`, and end with `rmdir deploy.lock`.",
        ),
        repair="""
            mkdir deploy.lock || exit 75
            install_release
            rmdir deploy.lock
        """,
        is_bash=True,
        commands={"install_release": install_release_command},
        copies=2,
        inspect=nothing,
        breaks=_is_a_broken_lock,
        works=each_went_inside,
    ),
]
