"""What runs inside the process of a Python copy: it pauses, and it tells what the code has done."""
