"""One play of a game, in a sandbox: the copies, the world that they share, and the moves."""
