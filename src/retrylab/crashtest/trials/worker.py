"""The program at the top of each sandbox. It does what its caller asks, until the caller hangs up."""

import gc
import os
import resource
import signal
import sys
from contextlib import suppress

from retrylab.crashtest.contain.channel import Channel
from retrylab.crashtest.trace import linux
from retrylab.crashtest.trace.runner import Runner
from retrylab.crashtest.trials.faults import Trials


def main(descriptor: int) -> None:
    """Answer the jobs that come over the socket with this descriptor, and exit when the caller hangs up."""
    linux.prctl(linux.PARENT_DEATH_SIGNAL, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.set_inheritable(descriptor, False)
    gc.freeze()  # The collector would touch every object, and so copy its page after each fork.
    gc.set_threshold(50_000)
    caller = Channel(descriptor)
    with suppress(EOFError):
        layout, options, environment = caller.receive()
        services = None
        if options.services:
            from retrylab.crashtest.contain.services import Services  # Its imports would slow down every other test.

            services = Services(layout, options, environment, caller)
        trials = Trials(Runner(layout, options, environment, services))
        while True:
            name, arguments = caller.receive()
            try:
                caller.send(getattr(trials, name)(*arguments))
            except OSError as error:
                caller.send(error)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
