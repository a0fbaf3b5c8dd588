"""Puzzles about leases and queues, where machines share only a database."""

from retrylab.games.rules import Facts, Fault
from retrylab.puzzles.props import connect, queue, sql
from retrylab.puzzles.puzzle import Puzzle

_LEASE = (
    "A lease is a lock that expires. `take_lease` gives each holder the next number, its token, "
    "or refuses if the lease "
    "is held. The table `history` shows the token of each write to `live`, in order."
)
_FENCE = (
    "The deploy cannot know that it has lost the lease. The database must refuse the old token.",
    'Put the test into the write itself: `"UPDATE live SET token = ? WHERE token < ?"`, with `[token, token]`.',
)
_FENCED = """
    def deploy():
        token = take_lease(seconds=30)
        db.execute("UPDATE live SET token = ? WHERE token < ?", [token, token])
        give_back_lease(token)
"""
_QUEUE = (
    "`queue.receive()` gives a message, or None. A message comes back to the next run unless it has been acknowledged "
    "with `queue.ack`. Each message must get exactly one row in `bills`."
)
_ONCE_FOR_EACH_KEY = (
    "Acknowledge last, and make a second delivery harmless: write the bill only if there is none for this key.",
    'One statement can do that: `"INSERT INTO bills SELECT ? WHERE ? NOT IN (SELECT key FROM bills)"`, with '
    "`[message.key, message.key]`.",
)
_BILLS_ONCE = """
    def worker():
        message = queue.receive()
        if message:
            once = "INSERT INTO bills SELECT ? WHERE ? NOT IN (SELECT key FROM bills)"
            db.execute(once, [message.key, message.key])
            queue.ack(message)
"""


def _new_site() -> None:
    """Create the tables `lease` and `live`, and a `history` that records each write to `live`."""
    sql("CREATE TABLE lease AS SELECT 0 AS token, 0 AS expires")
    sql("CREATE TABLE live AS SELECT 0 AS token")
    sql("CREATE TABLE history (token)")
    sql("CREATE TRIGGER record AFTER UPDATE ON live BEGIN INSERT INTO history VALUES (new.token); END")


def _writes() -> list[int]:
    """Return the token of each write to `live`, in order."""
    return sql("SELECT token FROM history ORDER BY rowid")


def _one_message() -> None:
    """Create the table of bills, and send one message."""
    sql("CREATE TABLE bills (key)")
    queue().send("42")


def _billing() -> tuple[int, int]:
    """Return the number of bills, and of messages that are still in the queue."""
    return len(sql("SELECT key FROM bills")), len(queue().waiting())


def _is_not_billed_once(facts: Facts) -> bool:
    """Return whether the message was billed twice, or the game ended before it was billed and taken off the queue."""
    return bool(facts.state[0] > 1 or (facts.is_over and facts.state != (1, 0)))


def _site_with_an_outbox() -> None:
    """Create a database in which version 41 is live, with an empty outbox and an empty queue."""
    sql("CREATE TABLE live AS SELECT 41 AS version")
    sql("CREATE TABLE outbox (key)")
    queue().waiting()


def _is_out_of_step(facts: Facts) -> bool:
    """Return whether a message was sent before 42 was live, or the game is over and none was sent."""
    version, messages = facts.state
    return bool((messages and version != 42) or (facts.is_over and not messages))


def _one_server() -> None:
    """Create a table with one server, which is serving version 41."""
    sql("CREATE TABLE servers (name, version, serving)")
    sql("INSERT INTO servers VALUES ('web1', 41, 1)")


def _server() -> tuple[int, int]:
    """Return the server's version, and whether it is serving customers."""
    return sql("SELECT version FROM servers")[0], sql("SELECT serving FROM servers")[0]


PUZZLES = [
    Puzzle(
        id="left_out_of_service",
        title="Stopped in the middle",
        story="The deploy takes a web server out of service, updates it to version 42, and puts it back. "
        "It skips a server that has 42 already. `fetchall()` gives the rows that a SELECT found.",
        goal="Let the deploy finish while the server is out of service.",
        hints=("What does the second run look at?", "Kill the deploy just after it has set the version."),
        par=5,
        what_happened="The first run updated the server, and was stopped before it put the server back. "
        "The second run saw version 42, and did not look at anything else.",
        code="""
            def deploy():
                if db.execute("SELECT 1 FROM servers WHERE version < 42").fetchall():
                    db.execute("UPDATE servers SET serving = 0")
                    db.execute("UPDATE servers SET version = 42")
                    db.execute("UPDATE servers SET serving = 1")
        """,
        job="leave the server at version 42, and serving",
        repair_hints=(
            "It does no harm to put a server back twice. Does that line need the guard?",
            "Move the last line out of the `if`.",
        ),
        repair="""
            def deploy():
                if db.execute("SELECT 1 FROM servers WHERE version < 42").fetchall():
                    db.execute("UPDATE servers SET serving = 0")
                    db.execute("UPDATE servers SET version = 42")
                db.execute("UPDATE servers SET serving = 1")
        """,
        kills=1,
        props={"db": connect},
        setup=_one_server,
        inspect=_server,
        breaks=lambda facts: facts.is_over and facts.state != (42, 1),
        works=lambda facts: facts.state == (42, 1),
    ),
    Puzzle(
        id="expired_lease",
        title="Slow, not dead",
        story=_LEASE,
        goal="Make an old token write after a newer token has written.",
        hints=(
            "A deploy does not notice that time has passed.",
            "Let A take the lease, and let a minute pass. Then let B take the lease and write, before A does.",
        ),
        par=5,
        what_happened="The first deploy stood still until its lease had expired, "
        "and the second took the lease and wrote. "
        "Then the first carried on from the same line, and wrote over the newer work.",
        code="""
            def deploy():
                token = take_lease(seconds=30)
                db.execute("UPDATE live SET token = ?", [token])
                give_back_lease(token)
        """,
        job="write its token to `live`",
        repair_hints=_FENCE,
        repair=_FENCED,
        copies=2,
        faults=(Fault.TIME,),
        props={"db": connect},
        setup=_new_site,
        inspect=_writes,
        breaks=lambda facts: facts.state != sorted(facts.state),
        works=lambda facts: facts.state == [1, 2],
    ),
    Puzzle(
        id="lease_checked",
        title="It checked, and it was true",
        story=f"{_LEASE} This deploy checks that it still holds the lease, just before it writes.",
        goal="Make an old token write after a newer token has written.",
        hints=("The check and the write are two steps.", "Let the minute pass after A's check, and before its write."),
        par=7,
        what_happened="The check was true when it was made, and then the deploy stood still for a minute. "
        "No check can help if it is a separate step from the write.",
        code="""
            def deploy():
                token = take_lease(seconds=30)
                if still_holds_lease(token):
                    db.execute("UPDATE live SET token = ?", [token])
                give_back_lease(token)
        """,
        job="write its token to `live`",
        repair_hints=_FENCE,
        repair=_FENCED,
        copies=2,
        faults=(Fault.TIME,),
        props={"db": connect},
        setup=_new_site,
        inspect=_writes,
        breaks=lambda facts: facts.state != sorted(facts.state),
        works=lambda facts: facts.state == [1, 2],
    ),
    Puzzle(
        id="ack_first",
        title="Acknowledged too soon",
        story=_QUEUE,
        actor="worker",
        goal="Let the worker finish while the message has no bill.",
        hints=(
            "The acknowledgement is a marker. Is it made before the work or after it?",
            "Kill the worker just after `ack`.",
        ),
        par=4,
        what_happened="The worker told the queue that the message was done, and was killed before it wrote the bill. "
        "The queue never gives that message out again, so the work is lost.",
        code="""
            def worker():
                message = queue.receive()
                if message:
                    queue.ack(message)
                    db.execute("INSERT INTO bills VALUES (?)", [message.key])
        """,
        job="write one bill, and acknowledge the message",
        repair_hints=_ONCE_FOR_EACH_KEY,
        repair=_BILLS_ONCE,
        kills=1,
        props={"db": connect, "queue": queue},
        setup=_one_message,
        inspect=_billing,
        breaks=_is_not_billed_once,
        works=lambda facts: facts.state == (1, 0),
    ),
    Puzzle(
        id="ack_last",
        title="Delivered twice",
        story=_QUEUE,
        actor="worker",
        goal="Get two bills for the one message.",
        hints=("What does the queue know about the bill?", "Kill the worker after the INSERT, and before `ack`."),
        par=5,
        what_happened="The worker wrote the bill, and was killed before it told the queue. "
        "The queue gave the message out again, and the next run billed it again.",
        code="""
            def worker():
                message = queue.receive()
                if message:
                    db.execute("INSERT INTO bills VALUES (?)", [message.key])
                    queue.ack(message)
        """,
        job="write one bill, and acknowledge the message",
        repair_hints=_ONCE_FOR_EACH_KEY,
        repair=_BILLS_ONCE,
        kills=1,
        props={"db": connect, "queue": queue},
        setup=_one_message,
        inspect=_billing,
        breaks=_is_not_billed_once,
        works=lambda facts: facts.state == (1, 0),
    ),
    Puzzle(
        id="outbox",
        title="Commit, then send",
        story="The deploy makes version 42 live, and then sends a message about it. `rowcount` is the number of rows "
        "that changed, so a rerun does nothing. A message may be sent twice, but never before 42 is live.",
        goal="Let the deploy finish with version 42 live, and no message in the queue.",
        hints=("The database and the queue are two separate writes.", "Kill the deploy just after the UPDATE."),
        par=3,
        what_happened="The first run made 42 live, and was killed before it sent the message. "
        "The second run found nothing to change, so it sent nothing.",
        code="""
            def deploy():
                change = db.execute("UPDATE live SET version = 42 WHERE version < 42")
                if change.rowcount:
                    queue.send("42")
        """,
        job="make 42 live, and send one message",
        repair_hints=(
            "Record that a message is owed, in the same transaction as the change. "
            "The table `outbox` is there for that.",
            "Between BEGIN and COMMIT, make the change and INSERT a row into `outbox`. "
            "Then send each row of `outbox`, and DELETE it after it is sent.",
        ),
        repair="""
            def deploy():
                db.execute("BEGIN")
                if db.execute("UPDATE live SET version = 42 WHERE version < 42").rowcount:
                    db.execute("INSERT INTO outbox VALUES ('42')")
                db.execute("COMMIT")
                for (key,) in db.execute("SELECT key FROM outbox").fetchall():
                    queue.send(key)
                    db.execute("DELETE FROM outbox WHERE key = ?", [key])
        """,
        kills=1,
        props={"db": connect, "queue": queue},
        setup=_site_with_an_outbox,
        inspect=lambda: (sql("SELECT version FROM live")[0], len(queue().waiting())),
        breaks=_is_out_of_step,
        works=lambda facts: facts.state == (42, 1),
    ),
]
