"""Running a command under ptrace, so that each change to a file can be seen, held or failed."""
