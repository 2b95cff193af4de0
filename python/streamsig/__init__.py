"""Path signatures for data streams."""

from streamsig._native import __version__

__all__ = ["__version__"]
