"""Turning marks into grades, and grades into pages, sheets and the files that course sites import."""
