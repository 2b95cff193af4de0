"""Windows: their rules, their queries and the keys of their rows."""

from streamsig._windows.rules import Blocks, Dyadic, Expanding, Intervals, Sliding, Trailing

__all__ = ["Blocks", "Dyadic", "Expanding", "Intervals", "Sliding", "Trailing"]
