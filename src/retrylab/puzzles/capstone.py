"""Puzzles in which every part looks right, and the deploy is still wrong."""

from retrylab.games.rules import Fault
from retrylab.puzzles.props import count_lines, nothing
from retrylab.puzzles.puzzle import Puzzle

PUZZLES = [
    Puzzle(
        id="look_before_lock",
        title="A lock, a marker, and a gap",
        story="This deploy has a correct lock and a correct marker. `migrate()` must run only once. "
        "Here `flock` waits until the lock is free.",
        goal="Get the migration run twice.",
        hints=(
            "Which of the deploy's decisions are made without the lock?",
            "Let both deploys look for the marker. Then let them take the lock one after the other.",
        ),
        par=10,
        what_happened="The second deploy looked for the marker before it had the lock. "
        "By the time it got the lock the answer had changed, and it did not look again.",
        code="""
            def deploy():
                marker = Path("migrated")
                if marker.exists():
                    return
                with open("deploy.lock", "a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    migrate()
                    marker.touch()
        """,
        job="run the migration once",
        repair_hints=("What you learn without the lock may be out of date.", "Move the `if` to just after `flock`."),
        repair="""
            def deploy():
                marker = Path("migrated")
                with open("deploy.lock", "a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    if not marker.exists():
                        migrate()
                        marker.touch()
        """,
        copies=2,
        inspect=lambda: count_lines("migrations"),
        breaks=lambda facts: facts.state > 1 or (facts.is_over and not facts.state),
        works=lambda facts: facts.state == 1,
    ),
    Puzzle(
        id="deploy_in_bash",
        title="The whole deploy, in Bash",
        story="This is the capstone's deploy, with a lock, an atomic download, markers, "
        "retries and an idempotency key. "
        "`$$` is the number of the running process. You may kill it once, and lose one reply.",
        goal="Get the customer charged twice.",
        hints=(
            "Losing a reply does no harm, because the retry has the same key. When is the key different?",
            "Kill the deploy after it has made the charge, and before it makes the last marker.",
        ),
        par=13,
        what_happened="The kill came in the gap between the charge and its marker, "
        "so the next run sent the request again. "
        "Its key had a new process number in it, so the server saw a new charge.",
        code="""
            set -e
            exec 9>>deploy.lock
            flock -n 9 || exit 75
            if [ ! -f 42.tar ]; then
                curl -fsS -o 42.part "$url/artifact"
                mv 42.part 42.tar
            fi
            if [ ! -f 42.registered ]; then
                for attempt in 1 2 3; do
                    if curl -fsS -H "Idempotency-Key: deploy-$$" -d '{"amount": 500}' "$url/charges"; then
                        touch 42.registered
                        exit 0
                    fi
                    sleep "$attempt"
                done
                exit 1
            fi
        """,
        job="make one charge",
        repair_hints=("Every run for this release must send the same key.", "Use `deploy-42` as the key."),
        repair="""
            set -e
            exec 9>>deploy.lock
            flock -n 9 || exit 75
            if [ ! -f 42.tar ]; then
                curl -fsS -o 42.part "$url/artifact"
                mv 42.part 42.tar
            fi
            if [ ! -f 42.registered ]; then
                for attempt in 1 2 3; do
                    if curl -fsS -H "Idempotency-Key: deploy-42" -d '{"amount": 500}' "$url/charges"; then
                        touch 42.registered
                        exit 0
                    fi
                    sleep "$attempt"
                done
                exit 1
            fi
        """,
        is_bash=True,
        needs=("curl", "flock"),
        kills=1,
        faults=(Fault.LOST_REPLY,),
        has_server=True,
        inspect=nothing,
        breaks=lambda facts: facts.charges > 1 or (facts.succeeded and not facts.charges),
        works=lambda facts: facts.charges == 1,
    ),
]
