"""The exercises of lesson 10."""

from retrylab.checks.exercise import Exercise
from retrylab.curriculum.n10_capstone import properties

_FIRST_HINT = (
    "Fix one property at a time, in the table's order, and check after each. Fix the lock first. While a failed run "
    "leaves the lock in place, every rerun is refused, so the check cannot test the other properties."
)
_DEBRIEF = (
    "The lock makes runs take turns, markers let each resume, and the key makes the one repeat that costs money "
    "harmless. Two gaps remain: a kill straight after the migration repeats it, so it must be idempotent, and nothing "
    "here limits how long it takes. The check does not try a migration that leaves a process running: the worked "
    "solutions show how to keep the lock from it."
)

DEPLOY = Exercise(
    id="deploy",
    points=10,
    partial_credit=True,
    hints=(
        _FIRST_HINT,
        "Three small parts do it all: `flock` around everything (lesson 02), a helper that runs a step and then marks "
        "it (03), and one helper for both requests (04, 05 and 07). Markers and the key must name the release.",
        "Set `deadline = clock() + budget` once. In the request helper, loop over `itertools.count()`: return on 2xx, "
        "raise on a permanent status, then `wait = random.uniform(0, min(8, 2**attempt))`, and raise if "
        "`clock() + wait > deadline`. Download to a temporary file, and rename it. Send `Idempotency-Key: "
        "deploy-<release>`.",
    ),
    debrief=_DEBRIEF,
)
properties.add(DEPLOY)

DEPLOY_SH = Exercise(
    id="deploy_sh",
    points=10,
    partial_credit=True,
    needs=("curl", "flock"),
    hints=(
        _FIRST_HINT,
        "You have written each part: `flock` on descriptor 9 (lesson 02), `run_step` (03), jitter in milliseconds (05) "
        "and the loop of `fetch.sh` (07). Inside a function that is called under `||`, `set -e` is off, so test each "
        "status yourself.",
        "Write `request CURL_ARGUMENTS...` once, with `local window=1000`. After a transient failure, "
        "`ms=$((window * RANDOM / 32768))`, return 1 if `SECONDS * 1000 + ms` is over `BUDGET * 1000`, sleep as in "
        "lesson 05, and "
        'double the window up to 8000. Download to "$file.part", and send `-H "Idempotency-Key: deploy-$release"`.',
    ),
    debrief=_DEBRIEF,
)
properties.add(DEPLOY_SH)
