"""The clean runs, and then each fault at each point."""
