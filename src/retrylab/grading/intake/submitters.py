"""Who handed a file in, as far as its name says. That may be a team, and one student may go by several names."""

import html
import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum

from retrylab.grading.intake.uploads import Upload

_TEAM = re.compile(r"(project|lab)?(team|group|gruppe|grupo|equipe|equipo)")


class Site(StrEnum):
    """Where a hand-in came from, which decides how its name is read."""

    FOLDER = "folder"
    CANVAS = "canvas"
    CANVAS_ANONYMOUS = "canvas-anonymous"
    MOODLE = "moodle"
    GRADESCOPE = "gradescope"
    UNNAMED = "unnamed"
    """The file's name says nothing of its owner, as with `hand-in.zip`."""


@dataclass(frozen=True, order=True)
class Submitter:
    id: str
    name: str = ""
    site: Site = Site.FOLDER
    email: str = ""
    found_in: str = ""
    """The input, for a file whose name says nothing of its owner. Another input's is then someone else's."""

    @property
    def label(self) -> str:
        """Its name as people write it. Moodle escapes `Ana & Bo` for HTML, and a file's name loses the `&`."""
        if self.site is Site.MOODLE and self.name:
            return re.sub(r"(?:amp|lt|gt|quot|#0?39);", lambda found: html.unescape(f"&{found[0]}"), self.name)
        return self.name or self.id


@dataclass(frozen=True)
class File:
    """One upload of a submitter, with what the course site says about it."""

    upload: Upload
    name: str
    """Its path as the student had it, without what the site put before it."""
    number: int = 0
    """The site's number for the upload, which is higher for a later one, or 0."""
    late: bool = False


def letters(text: str) -> str:
    """Return the text without case, accents, spaces and punctuation, which each site treats in its own way."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def sounds_like_a_team(name: str) -> bool:
    """Return whether a name starts with a word that teams' names usually have."""
    return bool(_TEAM.match(letters(name)))
