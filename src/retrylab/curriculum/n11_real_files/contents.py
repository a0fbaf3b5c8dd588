"""The file contents that both Python exercises use."""

OLD, NEW = b"timeout=30\nretries=5\n", b"timeout=60\n"
LARGE = (b"b" * 999 + b"\n") * 140  # Larger than Python's write buffer.
