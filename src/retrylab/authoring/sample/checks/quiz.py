"""The checks for solutions/quiz.ipynb. Students get this file."""

from pathlib import Path

from retrylab.kit import Exercise, expect, expect_status, expect_survives_kills, given, run, script

ADD_HOST = Exercise(
    id="add_host",
    points=3,
    hints=(
        "What does the file hold just after you open it for writing?",
        "Write a temporary file, and then rename it.",
    ),
    debrief="The name only ever leads to a whole list. Two runs at once would still need a lock.",
)
HOSTS = Path("hosts.txt")


def two_hosts():
    HOSTS.write_text("web1\nweb3\n")


@ADD_HOST.case("adds a host once, in order")
def adds_once(add_host):
    two_hosts()
    for runs in "once", "twice":
        given(f'hosts.txt holds web1 and web3. add_host(path, "web2") is called {runs}.')
        add_host(HOSTS, "web2")
        expect("hosts.txt", HOSTS.read_text(), "web1\nweb2\nweb3\n")


@ADD_HOST.case("survives a kill")
def survives_a_kill(add_host):
    given('hosts.txt holds web1 and web3. add_host(path, "web2") is killed, and called again.')
    expect_survives_kills(lambda: add_host(HOSTS, "web2"), HOSTS.read_text, setup=two_hosts)


MAKE_KEY = Exercise(
    id="make_key_sh",
    points=2,
    hints=("A kill can leave a file that exists and is empty. What does the next run make of that?",),
)
KEY = Path("app.key")


def key():
    return KEY.read_text() if KEY.exists() else None


@MAKE_KEY.case("writes a new key")
def writes(answer):
    expect_status(run(script(answer, KEY, "secret")), 0)
    expect("app.key", key(), "secret\n")


@MAKE_KEY.case("keeps a key that is there")
def keeps(answer):
    KEY.write_text("old\n")
    expect_status(run(script(answer, KEY, "secret"), "app.key holds a key already."), 0)
    expect("app.key", key(), "old\n")


@MAKE_KEY.case("survives a kill")
def script_survives_a_kill(answer):
    given("$ make_key.sh app.key secret")
    expect_survives_kills(script(answer, KEY, "secret"), key)
