"""The command that writes the course as a static site."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from retrylab.cli.packs import CourseOption, course_with

app = typer.Typer()


@app.command()
def site(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or one that holds an earlier build.")],
    course: CourseOption = None,
    source: Annotated[str, typer.Option(metavar="URL", help="Where a visitor can get the notebooks.")] = "",
) -> None:
    """Write the course as a static site, whose predictions and puzzles play with nothing installed."""
    from retrylab.site.folder import own_files

    own_files(folder)  # Refuse a wrong folder before the slow imports.
    from retrylab.site.build import build_site

    def tell(done: int, total: int) -> None:
        if done % 10 == 0:
            print(f"Recorded {done} of {total} games.", file=sys.stderr, flush=True)

    files = build_site(course_with(course), folder, source, tell)
    megabytes = sum(map(len, files.values())) / 1e6
    print(f"Wrote {len(files):,} files, of {megabytes:.0f} MB in all. Open {folder / 'index.html'} in a browser.")
