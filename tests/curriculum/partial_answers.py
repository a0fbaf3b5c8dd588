"""Model-written answers that do only the first stages of an exercise. Each is listed with the number of its stages."""

import hashlib
import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing, suppress

import httpx

from retrylab.checks.common.bank import Bash

TRANSIENT = {408, 429, 500, 502, 503, 504}


def accepts_only_a_success(url, **limits):
    return httpx.get(url).raise_for_status().content


def ignores_retry_after(url, *, attempts, timeout, sleep):
    for attempt in range(attempts):
        try:
            return httpx.get(url, timeout=timeout).raise_for_status().content
        except httpx.HTTPError as error:
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 503
            if attempt == attempts - 1 or status not in TRANSIENT:
                raise
        sleep(min(32, 2**attempt))


def has_a_key(url, order, amount, *, attempts, timeout, sleep):
    for _ in range(attempts):
        try:
            body, headers = {"order": order, "amount": amount}, {"Idempotency-Key": order}
            return httpx.post(url, json=body, headers=headers, timeout=timeout).raise_for_status().json()
        except (httpx.TransportError, ValueError):
            sleep(1)
    raise RuntimeError("no charge")


def one_request_at_a_time(state_dir, key, payload, charge):
    record = state_dir / hashlib.sha256(key.encode()).hexdigest()
    if not record.exists():
        record.write_text(json.dumps([payload, charge(payload)]))
    first, result = json.loads(record.read_text())
    return (201, result) if first == payload else (422, "")


def reads_the_body(url, api_key, *, attempts, sleep, **limits):
    for _ in range(attempts):
        with suppress(ValueError):
            reply = httpx.get(url, headers={"Authorization": f"Bearer {api_key}"})
            if reply.status_code == 200 and isinstance(body := reply.json(), dict) and body.get("ready") is True:
                return 0
        sleep(1)


def logs_nothing(url, api_key, *, attempts, timeout, budget, clock, sleep):
    deadline = clock() + budget
    for attempt in range(1, attempts + 1):
        with suppress(ValueError, httpx.HTTPError):
            reply = httpx.get(url, headers={"Authorization": f"Bearer {api_key}"}, timeout=timeout)
            if reply.status_code in (401, 403):
                return 2
            if reply.status_code == 200 and isinstance(body := reply.json(), dict) and body.get("ready") is True:
                return 0
        if attempt == attempts or clock() + 1 > deadline:
            return 1
        sleep(1)


def keeps_mode_and_link(path, data, name=lambda: "new.tmp"):
    temporary = (path := path.resolve()).with_name(name())
    temporary.write_bytes(data)
    if path.exists():
        shutil.copymode(path, temporary)
    temporary.replace(path)


def has_its_own_name(path, data):
    keeps_mode_and_link(path, data, lambda: f"{os.getpid()}.tmp")


def syncs_the_file(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.tmp", "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)


def syncs_one_folder(path, data):
    syncs_the_file(path, data)
    os.fsync(os.open(path.parent, os.O_RDONLY))


def acknowledges_last(queue, handle, stop=()):
    handled = 0
    while not stop and (message := queue.receive()):
        handle(message)
        queue.ack(message)
        handled += 1
    return handled


def keeps_its_handler(queue, handle):
    stop = []
    signal.signal(signal.SIGTERM, lambda *_: stop.append(True))
    return acknowledges_last(queue, handle, stop)


def never_renews(path, name, work, *, seconds, clock):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        last, expires = db.execute("SELECT token, expires FROM leases WHERE name = ?", [name]).fetchone() or (0, 0)
        if expires > clock():
            raise BlockingIOError
        db.execute("INSERT OR REPLACE INTO leases VALUES (?, ?, ?)", [name, last + 1, clock() + seconds])
        try:
            return work(last + 1, None)
        finally:
            db.execute("UPDATE leases SET expires = 0 WHERE name = ?", [name])


def applies_once(queue, path, apply, *, limit, survives=()):
    applied = []
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        while message := queue.receive():
            db.execute("BEGIN")
            try:
                if not db.execute("SELECT 1 FROM done WHERE key = ?", [message.key]).fetchall():
                    apply(db, message)
                    db.execute("INSERT INTO done VALUES (?)", [message.key])
                    applied.append(message.key)
            except survives:
                db.rollback()
                continue
            db.commit()
            queue.ack(message)
    return applied


def goes_on_after_a_failure(queue, path, apply, *, limit):
    return applies_once(queue, path, apply, limit=limit, survives=Exception)


def deletes_first(path, queue):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        rows = db.execute("SELECT key, body FROM outbox ORDER BY id").fetchall()
        db.execute("DELETE FROM outbox")
    for row in rows:
        queue.send(*row)
    return len(rows)


PROVISION = 'mkdir -p "$1/releases"; cp "$2" "$1/config.ini"; groupadd "$4"; useradd -G "$4" "$3"'
ROTATE = Bash("""
    if [ -e "$1" ] && [ ! -e "$1.$2.gz" ]; then
        gzip -c "$1" > "$1.$2.gz"
        : > "$1"
    fi
""")
FETCH = Bash("""
    delay=1 part=$(mktemp)
    for ((attempt = 1; ; attempt++)); do
        code=$(curl --silent --output "$part" --write-out '%{http_code}' "$1") || code=broken
        case $code in
            2??) mv "$part" "$2"; exit ;;
            408 | 429 | 500 | 502 | 503 | 504 | broken) ;;
            *) exit 1 ;;
        esac
        if ((attempt >= ATTEMPTS)); then exit 1; fi
        sleep "$delay"
        delay=$((delay < 8 ? delay * 2 : 8))
    done
""")
WAIT = Bash("""
    for ((attempt = 1; attempt <= ATTEMPTS; attempt++)); do
        if ((attempt > 1)); then sleep 1; fi
        code=$(curl -s -m "$TIMEOUT" -H "Authorization: Bearer $API_KEY" -o body -w '%{http_code}' "$1") || code=broken
        if [ "$code" = 200 ] && jq -en 'input.ready == true' body >/dev/null 2>&1; then exit 0; fi
        case $code in 401 | 403) exit 2 ;; esac
    done
    exit 1
""")

PARTIAL = [
    ("provision_sh", 1, Bash(PROVISION)),
    ("locked_sh", 1, Bash('shift\n"$@"')),
    ("locked_sh", 2, Bash('set -e\nexec 9>>"$1"\nflock -n 9 || exit 75\nshift\n"$@"')),
    ("fetch_with_retry", 1, accepts_only_a_success),
    ("fetch_with_retry", 2, ignores_retry_after),
    ("charge_once", 2, has_a_key),
    ("idempotent_handler", 1, one_request_at_a_time),
    ("fetch_sh", 1, FETCH),
    ("fetch_sh", 2, FETCH.but("--silent", '--silent --max-time "$TIMEOUT"', fails=None)),
    ("wait_ready", 1, reads_the_body),
    ("wait_ready", 2, logs_nothing),
    ("wait_ready_sh", 2, WAIT),
    ("replace_file", 1, keeps_mode_and_link),
    ("replace_file", 2, has_its_own_name),
    ("save_durably", 1, syncs_the_file),
    ("save_durably", 2, syncs_one_folder),
    ("rotate_sh", 1, ROTATE),
    ("drain", 1, acknowledges_last),
    ("drain", 2, keeps_its_handler),
    ("with_lease", 1, never_renews),
    ("consume_once", 1, applies_once),
    ("consume_once", 2, goes_on_after_a_failure),
    ("relay_outbox", 1, deletes_first),
]
