"""The command that JupyterHub runs for each learner."""

import importlib.util
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from retrylab.cli.learner import DEFAULT_FOLDER
from retrylab.cli.packs import CourseOption, WithLessonsOption, packs_to_keep
from retrylab.errors import UsageError
from retrylab.workspace import Workspace

app = typer.Typer()


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def hub(
    context: typer.Context,
    folder: Annotated[Path, typer.Option("--dir", help="The learner's copy, from their home folder.")] = DEFAULT_FOLDER,
    course: CourseOption = None,
    with_lessons: WithLessonsOption = False,
) -> None:
    """For JupyterHub's Spawner.cmd: make or update a learner's copy, and serve it. Other options go to Jupyter."""
    from retrylab.lab import launch, servers

    if servers.HUB_VARIABLE not in os.environ:
        raise UsageError("JupyterHub runs this command, as its Spawner.cmd. To study here, use `retrylab start`.")
    if not importlib.util.find_spec("jupyterhub"):
        raise UsageError(f"This needs your hub's version of jupyterhub: {sys.executable} -m pip install jupyterhub")
    workspace = Workspace(Path.home() / folder)
    try:
        workspace.update(packs=packs_to_keep(workspace, course or []), with_lessons=with_lessons)
        workspace.remember(workspace.originals().files)
    except (UsageError, OSError) as error:
        if not workspace.state.is_dir():
            raise
        # This server is the learner's only way in, whether to reach their work or to free some space.
        print(f"retrylab: {workspace.root} was not updated, and is served as it is: {error}", file=sys.stderr)
    launch.become_hub_server(workspace, context.args)
