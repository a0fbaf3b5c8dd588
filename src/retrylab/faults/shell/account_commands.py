"""Stand-ins for `useradd` and its relatives. They use a scratch file, and exit as the real ones do."""

import argparse
import re
import shlex
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from retrylab.faults.accounts import Accounts, AlreadyExists
from retrylab.faults.shell.stand_ins import Reply, StandIn, cannot

_NOT_OFFERED = "adduser", "addgroup", "deluser", "delgroup", "userdel", "groupdel", "groupmod", "passwd", "chpasswd"
_OFFERED = "groupadd, useradd, usermod, gpasswd, id, groups and getent"
_ALWAYS_THERE = {"root": 0, "nobody": 65534}
_NOT_RECORDED = re.compile(r"-[sdcu]|--(shell|home|home-dir|comment|uid)(=.*)?")
_FILES = re.compile(r"/etc/(passwd|group|g?shadow)\b")
_PAST_THE_STAND_INS = re.compile(
    r"^(env|exec|command|nohup|timeout|xargs|flock|sudo|sh)\b.*bin/((user|group)(add|mod|del)|(add|del)(user|group)|"
    r"(g|ch)?passwd)\b"
)


def trespass(command: str) -> str | None:
    """Return a complaint if this command would reach the machine's real accounts, and otherwise None.

    It catches accidents, not attacks.
    """
    if found := _FILES.search(command) or _PAST_THE_STAND_INS.search(command):
        what = found[0] if found.re is _FILES else f"the real {found[2]}"
        return f"was about to use {what}. The accounts here are stand-ins, reached through {_OFFERED}"
    return None


class _Refusal(Exception):
    """Raised to end a stand-in with this exit status and message."""

    def __init__(self, status: int, message: str = "") -> None:
        self.status, self.message = status, message


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises `_Refusal` in place of exiting."""

    def error(self, message: str) -> NoReturn:
        """Refuse bad arguments with status 2, without ending this process."""
        raise _Refusal(2, message)


def _parse(words: list[str], *, switches: str = "", options: str = "", name: str | None = None) -> argparse.Namespace:
    """Parse a command's arguments. Each switch or option is given as `-g,--gid`, and is then known by its letter."""
    parser = _Parser(add_help=False)
    for action, spellings in ("store_true", switches), ("store", options):
        for each in spellings.split():
            parser.add_argument(*each.split(","), action=action, dest=each.split(",")[0].lstrip("-"))
    parser.add_argument("name", nargs=name)
    return parser.parse_args(words)


def _require(kind: str, name: str, names: set[str]) -> None:
    """Refuse with status 6 unless `name` is among `names`."""
    if name not in names:
        raise _Refusal(6, f"{kind} '{name}' does not exist")


def _wanted_groups(accounts: Accounts, given: argparse.Namespace) -> set[str]:
    """Return the groups that `-g` and `-G` name. Refuse if one of them does not exist."""
    groups = {name for name in f"{given.g or ''},{given.G or ''}".split(",") if name}
    for group in sorted(groups):
        _require("group", group, accounts.groups())
    return groups


def _groupadd(accounts: Accounts, words: list[str]) -> str:
    """Act as `groupadd` on the stand-in accounts."""
    given = _parse(words, switches="-f,--force -r,--system", options="-g,--gid")
    if not (given.f and given.name in accounts.groups()):
        accounts.add_group(given.name)
    return ""


def _useradd(accounts: Accounts, words: list[str]) -> str:
    """Act as `useradd` on the stand-in accounts."""
    given = _parse(
        words,
        switches="-r,--system -m,--create-home -M,--no-create-home -N,--no-user-group -U,--user-group",
        options="-g,--gid -G,--groups -s,--shell -d,--home-dir -c,--comment -u,--uid",
    )
    groups = _wanted_groups(accounts, given)
    accounts.add_user(given.name)
    for group in sorted(groups):
        accounts.add_member(given.name, group)
    return ""


def _join(accounts: Accounts, user: str, groups: set[str]) -> None:
    """Add a user to each of these groups that it is not in yet."""
    for group in sorted(groups - accounts.groups_of(user)):
        accounts.add_member(user, group)


def _usermod(accounts: Accounts, words: list[str]) -> str:
    """Act as `usermod` on the stand-in accounts. Only changes to groups take effect."""
    given = _parse(words, switches="-a,--append", options="-g,--gid -G,--groups -s,--shell -d,--home -c,--comment")
    _require("user", given.name, accounts.users())
    _join(accounts, given.name, groups := _wanted_groups(accounts, given))
    if given.G is not None and not given.a:
        for group in sorted(accounts.groups_of(given.name) - groups):
            accounts.remove_member(given.name, group)
    return ""


def _gpasswd(accounts: Accounts, words: list[str]) -> str:
    """Act as `gpasswd -a` on the stand-in accounts, and return what it prints."""
    given = _parse(words, options="-a,--add")
    _require("user", given.a, accounts.users())
    _require("group", given.name, accounts.groups())
    _join(accounts, given.a, {given.name})
    return f"Adding user {given.a} to group {given.name}\n"


def _number(name: str, names: set[str]) -> int:
    """Return a made-up UID or GID: 1000 plus the name's place in sorted order."""
    return 1000 + sorted(names).index(name)


def _id(accounts: Accounts, words: list[str]) -> str:
    """Return what `id` would print for the stand-in accounts."""
    given = _parse(words, switches="-u,--user -g,--group -G,--groups -n,--name -r,--real", name="?")
    name = given.name or ("nobody" if accounts.read_only else "root")
    if name in _ALWAYS_THERE.keys() - accounts.users():
        user, uid = name, _ALWAYS_THERE[name]
        groups = {user: uid}
    elif name in accounts.users():
        user, uid = name, _number(name, accounts.users())
        groups = {group: _number(group, accounts.groups()) for group in sorted(accounts.groups_of(user))}
        groups = groups or {user: uid}
    else:
        raise _Refusal(1, f"'{given.name}': no such user")
    if given.u or given.g or given.G:
        if given.u:
            chosen = [(user, uid)]
        elif given.G:
            chosen = list(groups.items())
        else:
            chosen = list(groups.items())[:1]
        return " ".join(name if given.n else str(number) for name, number in chosen) + "\n"
    listed = [f"{number}({name})" for name, number in groups.items()]
    return f"uid={uid}({user}) gid={listed[0]} groups={','.join(listed)}\n"


def _groups(accounts: Accounts, words: list[str]) -> str:
    """Return what `groups` would print for the stand-in accounts."""
    prefix = f"{words[0]} : " if words else ""
    return prefix + _id(accounts, ["-nG", *words[:1]])


def _getent(accounts: Accounts, words: list[str]) -> str:
    """Return what `getent passwd` or `getent group` would print for the stand-in accounts."""
    users, groups = accounts.users(), accounts.groups()

    def members(group: str) -> str:
        return ",".join(user for user in sorted(users) if group in accounts.groups_of(user))

    tables = {
        "passwd": {user: f"{user}:x:{_number(user, users)}:100::/home/{user}:/bin/sh\n" for user in users},
        "group": {group: f"{group}:x:{_number(group, groups)}:{members(group)}\n" for group in groups},
    }
    table, *keys = [word for word in words if word != "--"] or [""]
    if table not in tables:
        raise _Refusal(127, "this is retrylab's stand-in, which cannot look up anything but passwd and group")
    if table == "passwd":
        always = {name: f"{name}:x:{uid}:{uid}::/:/bin/sh\n" for name, uid in _ALWAYS_THERE.items() if name in keys}
        tables[table] = always | tables[table]
    if set(keys) - set(tables[table]):
        raise _Refusal(2)
    return "".join(tables[table][key] for key in keys or sorted(tables[table]))


def _not_offered(accounts: Accounts, words: list[str]) -> str:
    """Refuse an account command that has no stand-in, and name those that have one."""
    raise _Refusal(127, f"not available here. There are {_OFFERED}.")


def _answer(name: str, command: Callable[[Accounts, list[str]], str], accounts: Accounts, words: list[str]) -> Reply:
    """Run an account command, and turn its output or its error into a `Reply`."""
    try:
        lost = [word for word in words if command in (_useradd, _usermod) and _NOT_RECORDED.fullmatch(word)]
        remark = f"{name}: this is retrylab's stand-in, which does not record {', '.join(lost)}\n" if lost else ""
        return Reply(stdout=command(accounts, words), stderr=remark)
    except _Refusal as refusal:
        status, message = refusal.status, refusal.message
    except AlreadyExists as error:
        status, message = 9, str(error)
    except ValueError as error:
        status, message = 3, str(error)
    except PermissionError:
        status, message = 1, "Permission denied."
    return Reply(status, stderr=f"{name}: {message}\n" if message else "")


def _sudo(words: list[str]) -> Reply:
    """Stand in for `sudo` by running the command as it is. A script already counts as root here."""
    while words and words[0].startswith("-"):
        option, *words = words
        if option == "--":
            break
        if option in ("-u", "--user") and words[:1] == ["root"]:
            words = words[1:]
        elif not re.fullmatch(
            r"-[nEHkv]+|-uroot|--user=root|--non-interactive|--preserve-env(=.*)?|--set-home", option
        ):
            return cannot("sudo", f"honour {shlex.join([option, *words[:1]])}")
    return Reply(code=shlex.join(["exec", "env", *words]) if words else "")


def account_commands(accounts: Accounts) -> dict[str, StandIn]:
    """Return the stand-ins that work on these accounts, by command name."""
    commands = {"groupadd": _groupadd, "useradd": _useradd, "usermod": _usermod, "gpasswd": _gpasswd}
    commands |= {"id": _id, "groups": _groups, "getent": _getent} | dict.fromkeys(_NOT_OFFERED, _not_offered)
    stand_ins: dict[str, StandIn] = {name: partial(_answer, name, each, accounts) for name, each in commands.items()}
    return stand_ins | {"sudo": _sudo}
