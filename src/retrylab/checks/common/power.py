"""What the cases about power cuts share."""

from collections.abc import Iterator

from retrylab.checks.exercise import Failure, Picture, brief
from retrylab.faults.power import Content, Cut, Cuts


def shown(content: Content) -> str:
    """Describe a file's content for a verdict."""
    if content is None:
        return "no such file"
    return brief(content) + (f" ({len(content):,} bytes)" if len(content) > 60 else "")


def _failure(cuts: Cuts, *lines: str) -> Failure:
    """Return a `Failure` with these lines, a picture of the cuts, and a remark if no sync was seen."""
    unseen = [] if cuts.syncs else ["The check saw no sync. It cannot see one that another program makes."]
    return Failure(*lines, *unseen, picture=Picture("power_strip", (cuts, "What a power cut could leave")))


def _why_damaged(cut: Cut) -> Iterator[str]:
    """Yield lines that explain why a file's data may be incomplete after this cut."""
    for file in cut.files:
        if len(file.versions) > 1 and file.was_synced:
            yield f"The file was synced while it held {len(file.versions[0]):,} bytes. The rest of its data came later:"
            yield "it was written after the sync, or it was still in Python's buffer."
        elif len(file.versions) > 1:
            yield "The name leads to a file whose new data has not been synced."


def expect_whole(cuts: Cuts) -> None:
    """Fail if some power cut could leave anything but the old content or the new."""
    for cut in cuts.broken:
        if damaged := [content for content in cuts.unexpected(cut) if content != cuts.old]:
            raise _failure(
                cuts,
                f"The power fails {cut.point or 'just after the call ends.'}",
                f"The disk may then have:  {shown(damaged[0])}",
                f"Expected {'no file' if cuts.old is None else 'the whole old data'} or the whole new data.",
                *_why_damaged(cut),
            )


def expect_lasting(cuts: Cuts) -> None:
    """Fail if a power cut could bring back the old content, after the job has reported success."""
    if cuts.outcome.ok and cuts.old in (last := cuts.all[-1]).possible:
        unsynced = (
            f"A name in the folder {last.unsynced_folder} has changed, and that folder has not been synced since."
        )
        raise _failure(
            cuts,
            "The call returns, and then the power fails.",
            f"The disk may then have:  {shown(cuts.old)}",
            "Expected the new data, since the call had reported success.",
            *([unsynced] if last.unsynced_folder else _why_damaged(last)),
        )
