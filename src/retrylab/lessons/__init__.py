"""The lessons' predictions, and the checks of their steps. Neither earns points."""
