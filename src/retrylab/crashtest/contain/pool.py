"""Starts the workers, each with a copy of the folder, gives them jobs, and cleans up after them."""

import os
import select
import shutil
import socket
import stat
import subprocess
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from retrylab.crashtest.contain import layers, sandbox
from retrylab.crashtest.contain.channel import Channel
from retrylab.crashtest.contain.states import walk
from retrylab.crashtest.options import Options
from retrylab.errors import PlainError, UsageError
from retrylab.sandbox.families import family, kill_all
from retrylab.sandbox.scratch import remove_tree, spare_folder

MOST_FILES, MOST_BYTES = 200_000, 5 * 2**30
Job = tuple[str, tuple[Any, ...]]
"""A method of `Trials`, and its arguments."""


class WorkerFailed(PlainError):
    """A worker could not go on. This is the machine's fault or ours, and not the command's."""


class Worker:
    """The caller's handle on one worker process."""

    def __init__(self, options: Options, scratch: str, own: str, system: layers.Layers) -> None:
        """Start a worker process in its own sandbox, and send it the options."""
        layout = sandbox.layout_of(options, scratch, own, system)
        self._errors = f"{scratch}/{own}/errors"
        ours, theirs = socket.socketpair()
        with theirs, open(self._errors, "wb") as errors:
            self._process = sandbox.start_worker(layout, scratch, theirs.fileno(), errors)
        self.channel = Channel(ours.detach())
        self.is_busy = False
        self._send((layout, options, sandbox.environment_of(options, layout)))

    def ask(self, job: Job) -> None:
        """Send the worker a job, without waiting for its answer."""
        self.is_busy = True
        self._send(job)

    def _send(self, message: object) -> None:
        """Send a message to the worker, and ignore it if the worker has died."""
        with suppress(ConnectionError):  # Its death is reported when its answer is due.
            self.channel.send(message)

    def answer(self) -> Any:
        """Wait for the worker's answer, and return it. Raise `WorkerFailed` if it has died or met an `OSError`."""
        try:
            answer = self.channel.receive()
        except (EOFError, ConnectionError):
            with open(self._errors, errors="replace") as errors:
                raise WorkerFailed(errors.read()[-2000:].strip() or "it was killed") from None
        self.is_busy = False
        if isinstance(answer, OSError):
            raise WorkerFailed(str(answer) if answer.filename else answer.strerror or str(answer))
        return answer

    def stop(self) -> None:
        """End the worker, and everything that it traces."""
        if self.is_busy:
            kill_all(lambda: family(self._process.pid, fresh=True))
        self.channel.close()
        self._process.wait()


class Pool:
    def __init__(self, workers: list[Worker]) -> None:
        self._workers = workers

    def first(self, name: str, *arguments: object) -> Any:
        """Call a method of `Trials` in the first worker, and return its answer."""
        self._workers[0].ask((name, arguments))
        return self._workers[0].answer()

    def each(self, name: str, *arguments: object) -> list[Any]:
        """Call a method of `Trials` in every worker, and return their answers."""
        for worker in self._workers:
            worker.ask((name, arguments))
        return [worker.answer() for worker in self._workers]

    def share(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        """Share the jobs among the workers, and yield each job's index and answer as soon as it is ready."""
        waiting = deque(enumerate(jobs))
        doing: dict[Channel, tuple[Worker, int]] = {}
        while waiting or doing:
            for worker in self._workers:
                if waiting and not worker.is_busy:
                    place, job = waiting.popleft()
                    worker.ask(job)
                    doing[worker.channel] = worker, place
            for channel in select.select(list(doing), [], [])[0]:
                worker, place = doing.pop(channel)
                yield place, worker.answer()


@contextmanager
def pool_for(options: Options, system_paths: Collection[str]) -> Iterator[Pool]:
    """Copy the folder and start the workers, and remove them all when the `with` block ends.

    `system_paths` are the paths outside the folder that the command is known to change.
    """
    with ExitStack() as stack:
        scratch = str(spare_folder())
        stack.callback(remove_tree, scratch)
        if sandbox.cannot_be_copied(options.folder, scratch):
            raise UsageError(f"{options.folder} holds system or temporary folders. Give --dir the script's own folder.")
        copies = shutil.disk_usage(scratch).free // (2 * _size_of(options.folder) + 1)
        if not copies:
            raise UsageError("There is no room for two copies of the folder. Set TMPDIR to a disk with more space.")
        names = [f"worker-{number}" for number in range(min(options.jobs, copies))]
        os.mkdir(f"{scratch}/contents")
        for name in names:
            for part in "short_lived", "run/lock", *sandbox.TEMPS.values():
                os.makedirs(f"{scratch}/{name}/{part}", exist_ok=True)
        owners = sandbox.is_root() or not options.contained  # Anyone else's sandbox has only one user and one group.
        _copy(options.folder, [f"{scratch}/base"], owners=owners)
        _copy(f"{scratch}/base", [f"{scratch}/{name}/folder" for name in names], owners=owners)
        system = layers.copy_system_paths(
            system_paths, f"{scratch}/system", [options.folder, *sandbox.TEMPS], owners=owners
        )
        if system.roots:
            sandbox.set_home(f"{scratch}/system", options.folder)
            _copy(f"{scratch}/system", [f"{scratch}/{name}/system" for name in names], owners=owners)
        workers = []
        for name in names:
            workers.append(worker := Worker(options, scratch, name, system))
            stack.callback(worker.stop)
        yield Pool(workers)


def _size_of(folder: str) -> int:
    """Return a folder's size in bytes. Raise `UsageError` if it is too large or cannot be copied."""
    size, advice = 0, "Give --dir a smaller folder, with a sample of the data."
    try:
        for count, (path, found) in enumerate(walk(folder), 1):
            size += found.st_size
            if count > MOST_FILES:
                raise UsageError(f"{folder} holds more than {MOST_FILES:,} files, which is the limit. {advice}")
            if size > MOST_BYTES:
                raise UsageError(f"{folder} holds more than {MOST_BYTES // 2**30} GB, which is the limit. {advice}")
            if stat.S_ISCHR(found.st_mode) or stat.S_ISBLK(found.st_mode):
                raise UsageError(f"{path} is a device, and cannot be copied.")
    except OSError as error:
        raise UsageError(
            f"{error.filename} cannot be read ({error.strerror}), so the folder cannot be copied."
        ) from None
    return size


def _copy(folder: str, targets: list[str], *, owners: bool) -> None:
    """Copy a folder to all the targets at the same time. With `owners`, each file keeps its owner."""
    command = [
        "cp",
        "-RP",
        f"--preserve=mode,timestamps,links{',ownership' if owners else ''}",
        "--reflink=auto",
        "--",
        folder,
    ]
    with ExitStack() as stack:
        copiers = []
        for target in targets:
            copiers.append(stack.enter_context(subprocess.Popen([*command, target], stderr=subprocess.PIPE, text=True)))
            stack.callback(copiers[-1].kill)
        for copier in copiers:
            complaints = copier.communicate()[1].splitlines()
            if copier.returncode:
                raise UsageError(f"The folder cannot be copied. {''.join(complaints[:1])}")
