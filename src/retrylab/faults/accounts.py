"""A stand-in for a machine's users and groups, kept in a scratch file. No real account is touched."""

from dataclasses import dataclass
from pathlib import Path

from retrylab.faults.stepping import unobserved


class AlreadyExists(Exception):
    """The user, group or membership is there already."""


@dataclass(frozen=True)
class Accounts:
    """Users, groups and memberships, stored in the file at `path`.

    It is as strict as `useradd` and `groupadd`: adding what exists is an error. Each change is all or nothing.
    """

    path: Path
    read_only: bool = False
    """Whether every change is refused with `PermissionError`, as for a user who is not root."""

    def users(self) -> set[str]:
        """Return the names of all users."""
        return {row[1] for row in self._rows() if row[0] == "user"}

    def groups(self) -> set[str]:
        """Return the names of all groups."""
        return {row[1] for row in self._rows() if row[0] == "group"}

    def groups_of(self, user: str) -> set[str]:
        """Return the names of the groups that a user belongs to."""
        self._require("user", user)
        return {row[2] for row in self._rows() if row[:2] == ["member", user]}

    def add_user(self, user: str) -> None:
        """Create a user."""
        self._add("user", user)

    def add_group(self, group: str) -> None:
        """Create a group."""
        self._add("group", group)

    def add_member(self, user: str, group: str) -> None:
        """Add a user to a group. Both must exist."""
        self._require("user", user)
        self._require("group", group)
        self._add("member", user, group)

    def remove_member(self, user: str, group: str) -> None:
        """Take a user out of a group."""
        self._require_root()
        rows = [row for row in self._rows() if row != ["member", user, group]]
        with unobserved():
            self.path.write_text("".join(":".join(row) + "\n" for row in rows), encoding="utf-8")

    def __str__(self) -> str:
        """List the groups, and each user with their groups."""
        users = [f"{user} (in {', '.join(sorted(self.groups_of(user))) or 'no group'})" for user in self.users()]
        return f"groups: {', '.join(sorted(self.groups())) or 'none'}; users: {', '.join(sorted(users)) or 'none'}"

    def _rows(self) -> list[list[str]]:
        """Return the file's lines, each split into its kind and its names."""
        with unobserved():
            lines = self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else []
        return [line.split(":") for line in lines]

    def _require(self, kind: str, name: str) -> None:
        """Raise `LookupError` unless this user or group exists."""
        if [kind, name] not in self._rows():
            raise LookupError(f"{kind} {name!r} does not exist")

    def _require_root(self) -> None:
        """Raise `PermissionError` if the accounts are read-only."""
        if self.read_only:
            raise PermissionError("only root may change accounts")

    def _add(self, kind: str, *names: str) -> None:
        """Append a row for a new user, group or membership. Only the write itself is a place to pause."""
        for name in names:
            if not (isinstance(name, str) and name and name.isprintable() and ":" not in name):
                raise ValueError(f"{name!r} is not a valid name")
        if [kind, *names] in self._rows():
            raise AlreadyExists(f"{kind} {' of '.join(map(repr, names))} already exists")
        self._require_root()
        with unobserved():
            file = self.path.open("ab", buffering=0)
        file.write((":".join([kind, *names]) + "\n").encode())
        with unobserved():
            file.close()
