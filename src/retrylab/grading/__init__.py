"""Turning hand-ins into grades: collect, rebuild, run under nbval, and report. docs/grading.md has the rules."""
