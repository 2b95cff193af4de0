"""Path signatures for data streams."""

from streamsig._native import __version__
from streamsig._streams import Streams

__all__ = ["Streams", "__version__"]
