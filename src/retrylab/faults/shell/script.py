"""A Bash script as a job."""

from retrylab.faults.shell.invocation import Invocation, Ran
from retrylab.faults.shell.session import Shell
from retrylab.sandbox.outcome import Outcome


class Script(Invocation):
    """A Bash script with its arguments and environment, as a job.

    `Script("retry.sh", 3, "download", BASE=2)` stands for `BASE=2 bash retry.sh 3 download`.

    It can be run, or given to `crash_points`, `races` or `lock_races` in place of a function. Its `sleep` and `date`
    use a virtual clock, and its account commands use the file `accounts` in the working directory.
    """

    can_tear = True

    def start(self) -> Shell:
        """Start the script, and return the `Shell` that controls it."""
        return Shell(self)

    def complete(self) -> Outcome:
        """Run the script to its end, and return how it ended."""
        with self.start() as shell:
            return shell.wait()

    def run(self) -> Ran:
        """Run the script to its end, in the working directory. Whatever it leaves running is then killed."""
        with self.start() as shell:
            return shell.finish()
