"""Is this command safe to run again? See docs/crashtest.md."""

from typing import TYPE_CHECKING

from retrylab.lazy import loader

if TYPE_CHECKING:
    from retrylab.crashtest.contain.sandbox import unavailable
    from retrylab.crashtest.experiment import crashtest
    from retrylab.crashtest.options import Fault
    from retrylab.crashtest.report.parts import Finding
    from retrylab.crashtest.report.result import Result, Verdict

__all__ = ["Fault", "Finding", "Result", "Verdict", "crashtest", "unavailable"]
__getattr__, __dir__ = loader(
    globals(),
    {
        "crashtest.contain.sandbox": "unavailable",
        "crashtest.experiment": "crashtest",
        "crashtest.options": "Fault",
        "crashtest.report.parts": "Finding",
        "crashtest.report.result": "Result Verdict",
    },
)
