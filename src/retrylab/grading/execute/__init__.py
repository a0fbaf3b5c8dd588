"""Running candidates under nbval, in contained kernels, and reading the marks."""

EXERCISES = "exercises.pickle"
"""The file in which a kernel finds the checks to run. The kernel deletes it before any student's code starts."""
