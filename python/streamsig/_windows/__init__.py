"""Windows: their rules, their queries and the keys of their rows."""

from streamsig._windows.rules import Dyadic, Expanding, Intervals, Sliding, Trailing

__all__ = ["Dyadic", "Expanding", "Intervals", "Sliding", "Trailing"]
