"""What the fuzz tests share. To search further, set STREAMSIG_FUZZ to a number of examples."""

import os
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from memory import cap_memory
from processes import on_linux

from streamsig.errors import StreamsigError

MARKS = [on_linux, pytest.mark.filterwarnings("ignore")]
fuzz = settings(
    max_examples=int(os.environ.get("STREAMSIG_FUZZ", 75)), suppress_health_check=list(HealthCheck)
)
# Bound now, since the tests of commands replace it.
_set_handler = signal.signal


@contextmanager
def capped(seconds=20, gigabytes=4):
    def give_up(*_):
        pytest.fail(f"the call took over {seconds} s of processor time")

    handler = _set_handler(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        with cap_memory(gigabytes):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        _set_handler(signal.SIGPROF, handler)


def _assert_finite(result):
    if isinstance(result, list | tuple):
        for part in result:
            _assert_finite(part)
    elif isinstance(result, float) or (isinstance(result, np.ndarray) and result.dtype.kind == "f"):
        assert np.isfinite(result).all()


def attempt(function, /, *arguments, **options):
    """The result, or None if the call is refused by streamsig itself, and not by accident."""
    try:
        with capped():
            result = function(*arguments, **options)
    except (StreamsigError, FileNotFoundError, FileExistsError):
        return None
    _assert_finite(result)
    return result
