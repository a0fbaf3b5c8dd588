"""The stampede with controls, for a notebook."""

from retrylab.explorer.explorer import Explorer, explore

__all__ = ["Explorer", "explore"]
