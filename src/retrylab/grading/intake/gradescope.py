"""A Gradescope export: a `submission_<number>` folder for each hand-in, and one file that says whose they are."""

import re

from retrylab.errors import UsageError
from retrylab.grading.intake.submitters import Site, Submitter
from retrylab.grading.intake.uploads import Upload

METADATA = "submission_metadata.yml"


def read_metadata(upload: Upload) -> dict[str, list[Submitter]]:
    """Return the students of each folder. A folder's number changes with every attempt, so it is no student's id."""
    import yaml

    try:
        # This loader makes only text, lists and tables, so an id keeps its zeros.
        folders = yaml.load(upload.read(), yaml.CBaseLoader)
        return {name: [_submitter(each, name) for each in about[":submitters"]] for name, about in folders.items()}
    except (yaml.YAMLError, LookupError, TypeError, AttributeError):
        raise UsageError(f"{METADATA} is damaged, or is not Gradescope's. Export the submissions again.") from None


def number_of(folder: str) -> int:
    """Return the number in the name of a `submission_<number>` folder, or 0."""
    return int(match[1]) if (match := re.fullmatch(r"submission_(\d+)", folder)) else 0


def _submitter(person: dict[str, str], folder: str) -> Submitter:
    """Return the `Submitter` for one person in Gradescope's metadata."""
    name, sid, email = (person.get(key, "").strip() for key in (":name", ":sid", ":email"))
    return Submitter(sid or email or folder, name, Site.GRADESCOPE, email)
