"""Where trials run: a sandbox for each worker, with its own copy of the folder."""
