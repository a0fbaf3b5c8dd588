"""The answer bank: a module for each exercise, with model-written right answers and typical mistakes."""

import importlib

from retrylab.checks.common.bank import Bash, advised, answers_in, right, wrong

__all__ = ["Bash", "advised", "bank", "right", "wrong"]


def bank(exercise_id):
    return answers_in(importlib.import_module(f"tests.answers.{exercise_id}"))
