"""Makes the clean runs, and then tries each fault at each point."""
