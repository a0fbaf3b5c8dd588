"""Cases and helpers that several exercises share."""
