"""Real HTTP clients that retry against the store, and a record of their attempts in the simulator's form."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from retrylab.errors import UsageError
from retrylab.live.store import SIZE, Download, Store
from retrylab.stampede import Ending, Policy, Run, Scenario
from retrylab.stampede.engine import arrival_times, checked_wait, random_streams
from retrylab.stampede.scenario import require_count, require_seconds

MAX_CLIENTS = 100  # Each takes two descriptors, and macOS allows a process 256.
MAX_SPEED = 100
_REQUEST = b"GET /artifact HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"


@dataclass(frozen=True, eq=False)
class LiveRun:
    """The result of a stampede on real sockets.

    `run` is in the model's seconds, ready for `plots.timelines`. `lag` and `took` are in real ones.
    """

    run: Run
    speed: float
    took: float
    lag: NDArray[np.float64] = field(repr=False)
    """How late each attempt began, because the process was not scheduled in time."""
    cut_short: bool
    """Whether the time limit ended it. If so, the clients that were left count as having given up."""

    def __str__(self) -> str:
        """Sum up the run, with its real time and how late the scheduler was."""
        lag = np.percentile(self.lag, 99) if len(self.lag) else 0
        noise = self.run.scenario.noise
        remark = " (stopped at the time limit)" if self.cut_short else ""
        lines = [
            f"{self.run}{remark}, in {self.took:.0f} s of real time.",
            f"Scheduler lag: 99% of the attempts started at most {lag * 1000:.1f} ms late. "
            f"At {self.speed:g}× speed, that counts as {lag * self.speed:.2f} s.",
        ]
        if lag * self.speed > noise:
            lines.append(f"That is more than the noise of {noise:g} s. The machine was busy, which acts like jitter.")
        return "\n".join(lines)


class _Herd:
    """Runs the clients and the server of one stampede, and records each attempt."""

    def __init__(self, policy: Policy, scenario: Scenario, speed: float, seed: int) -> None:
        self._policy, self._scenario, self._speed = policy, scenario, speed
        self._noise, self._rng = random_streams(seed, scenario.noise)
        self._arrived = arrival_times(scenario, seed)
        self._attempts: list[tuple[float, float, int, Ending]] = []
        self._lag: list[float] = []
        self._began = time.monotonic()
        self.served = 0
        self.stop = threading.Event()

    def now(self) -> float:
        """Return the time since the start, in the model's seconds."""
        return (time.monotonic() - self._began) * self._speed

    async def _download(self, port: int) -> Ending:
        """Make one attempt, and return how it ended."""
        try:
            async with asyncio.timeout(self._scenario.timeout / self._speed):
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                with closing(writer):
                    writer.write(_REQUEST)
                    if (await reader.readuntil(b"\r\n\r\n")).split()[1] != b"200":
                        return Ending.REFUSED
                    await reader.readexactly(SIZE)
        except TimeoutError:
            return Ending.TIMED_OUT
        return Ending.SUCCEEDED

    async def _client(self, name: int, port: int) -> None:
        """Run one client, until it has its download or has used all its attempts."""
        due, delay = float(self._arrived[name]), 0.0
        for attempt in range(self._scenario.max_attempts):
            if attempt:
                delay = checked_wait(self._policy(attempt - 1, delay, self._rng), attempt - 1)
            due += delay + next(self._noise)
            await asyncio.sleep((due - self.now()) / self._speed)
            start = self.now()
            self._lag.append(max(0, start - due) / self._speed)
            ending = await self._download(port)
            due = self.now()
            self._attempts.append((start, due, name, ending))
            if ending == Ending.SUCCEEDED:
                self.served += 1
                return

    async def run(self) -> LiveRun:
        """Start the server and all the clients on loopback, wait for them, and return the record of the run."""
        scenario, speed = self._scenario, self._speed
        self._began = time.monotonic()
        outage = (self._began + moment / speed for moment in (scenario.outage_start, scenario.outage_end))
        store = Store(next(outage), next(outage), scenario.work / speed)
        server = await asyncio.get_running_loop().create_server(lambda: Download(store), "127.0.0.1", backlog=512)
        pump = asyncio.create_task(store.pump())
        port = server.sockets[0].getsockname()[1]
        clients = [asyncio.create_task(self._client(name, port)) for name in range(scenario.clients)]
        try:
            pending = set(clients)
            while pending and not self.stop.is_set():
                done, pending = await asyncio.wait(pending, timeout=0.2)
                for client in done:
                    client.result()
        finally:
            for task in pump, *clients:
                task.cancel()
            await asyncio.gather(pump, *clients, return_exceptions=True)
            server.close()
            await asyncio.sleep(0.05)  # For the store to see its last clients leave.
        return LiveRun(self._record(), speed, self.now() / speed, np.array(self._lag), cut_short=bool(pending))

    def _record(self) -> Run:
        """Return the attempts so far as a `Run`."""
        start, end, client, ending = np.array(sorted(self._attempts)).reshape(-1, 4).T
        run = Run(self._scenario, client.astype(np.int32), start, end, ending.astype(np.int8), 0, self._arrived)
        return replace(run, peak_in_flight=int(run.in_flight()[1].max()))


def stampede_on_sockets(
    policy: Policy,
    scenario: Scenario | None = None,
    *,
    speed: float = 8,
    seed: int = 0,
    limit: float = 45,
    progress: bool = True,
) -> LiveRun:
    """Run a stampede on loopback, with every time divided by `speed`. It stops after `limit` real seconds."""
    scenario = scenario or Scenario()
    require_count("seed", seed, least=0)
    require_seconds("limit", limit)
    if not (isinstance(speed, int | float) and 1 <= speed <= MAX_SPEED):
        raise UsageError(f"speed must be from 1 to {MAX_SPEED}, not {speed!r}.")
    if scenario.clients > MAX_CLIENTS:
        raise UsageError(f"{scenario.clients:,} clients is too many for real sockets: the limit is {MAX_CLIENTS}.")
    herd, deadline = _Herd(policy, scenario, speed, seed), time.monotonic() + limit
    with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already has an event loop.
        running = thread.submit(asyncio.run, herd.run())
        try:
            while not running.done() and (left := deadline - time.monotonic()) > 0:
                wait([running], min(0.5, left))
                if progress:
                    print(f"\r{herd.now():4.0f} s of model time, {herd.served} of {scenario.clients} done", end="")
        finally:
            herd.stop.set()
            if progress:
                print()
    return running.result()
