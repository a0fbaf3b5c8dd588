"""Running Bash scripts step by step: paused before each command, on a virtual clock, with stand-in commands."""

from retrylab.faults.shell.invocation import Ran
from retrylab.faults.shell.script import Script
from retrylab.faults.shell.session import Command, Shell
from retrylab.faults.shell.stand_ins import Reply, flaky
from retrylab.faults.shell.tools import MissingTool, require

__all__ = ["Command", "MissingTool", "Ran", "Reply", "Script", "Shell", "flaky", "require"]
