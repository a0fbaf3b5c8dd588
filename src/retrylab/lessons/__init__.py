"""What the lessons ask of a learner: their predictions, and the checks of their steps. None of it earns points."""
