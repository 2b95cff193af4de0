"""The errors with which streamsig refuses a call. Each is also the built-in error of its kind."""

__all__ = ["InvalidType", "InvalidValue", "StreamsigError", "TooLarge"]


class StreamsigError(Exception):
    """A refusal whose message names the cause."""


class InvalidValue(StreamsigError, ValueError):
    """A bad value or shape."""


class InvalidType(StreamsigError, TypeError):
    """The wrong kind of object."""


class TooLarge(StreamsigError, MemoryError):
    """A request past a stated limit, or past the memory that there is."""
