"""Odd arguments to every public function give a right result or a clear error.

Each case is a sound call, of which one or two arguments are replaced. To search further, set
STREAMSIG_FUZZ to the number of examples for each function.
"""

import copy
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import odd
import pytest
import reference
from fuzz_cases import CASES, LABELS, MANY, OFFSETS, REPEATS, VALUES, X
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import streamsig as ss
from streamsig import learn
from streamsig.errors import StreamsigError

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the caps need signals and /proc"),
    pytest.mark.filterwarnings("ignore"),
]
fuzz = settings(
    max_examples=int(os.environ.get("STREAMSIG_FUZZ", 99)), suppress_health_check=list(HealthCheck)
)


@contextmanager
def capped(seconds=20, gigabytes=4):
    import resource

    def give_up(*_):
        pytest.fail(f"the call took over {seconds} s of processor time")

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGPROF, give_up)
    resource.setrlimit(resource.RLIMIT_AS, (used + (gigabytes << 30), limits[1]))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def assert_finite(result):
    if isinstance(result, list | tuple):
        for part in result:
            assert_finite(part)
    elif isinstance(result, float) or (isinstance(result, np.ndarray) and result.dtype.kind == "f"):
        assert np.isfinite(result).all()


def attempt(function, *arguments, **options):
    """The result, or None if the call is refused by streamsig itself, and not by accident."""
    try:
        with capped():
            result = function(*arguments, **options)
    except StreamsigError:
        return None
    assert_finite(result)
    return result


@pytest.mark.parametrize("name", CASES)
def test_the_sound_call_works(name):
    function, arguments = CASES[name]
    assert attempt(function, **arguments) is not None


@pytest.mark.parametrize("name", CASES)
@fuzz
@given(data=st.data())
def test_odd_arguments(name, data):
    function, arguments = CASES[name]
    keys = data.draw(st.lists(st.sampled_from(list(arguments)), min_size=1, max_size=2))
    changed = {}
    for key in keys:
        values = odd.instead_of(arguments[key])
        if key in REPEATS:
            values = values.filter(lambda value: not (type(value) is int and value > 3))
        changed[key] = data.draw(values, key)
    attempt(function, **copy.deepcopy(arguments | changed))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.Trailing(10**400), "duration"),
        (lambda: learn.ESRegressor(cv=50_000).fit(MANY, LABELS), "cv"),
        (lambda: ss.Streams(VALUES, OFFSETS, keys={}), "keys"),
        (lambda: ss.Streams.from_padded(X, channel_axis=2**31), "channel_axis"),
    ],
)
def test_the_message_names_the_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_an_integer_alpha_is_that_number(penalty):
    whole, real = (
        learn.ESRegressor(2, penalty=penalty, alpha=a).fit(MANY, LABELS * 9) for a in (1, 1.0)
    )
    np.testing.assert_array_equal(whole.predict(MANY), real.predict(MANY))


@settings(fuzz, max_examples=5 * fuzz.max_examples)
@given(x=odd.instead_of(X) | odd.instead_of(X[0]), depth=st.integers(1, 3))
def test_an_odd_array_that_is_accepted_gives_the_right_rows(x, depth):
    got = attempt(ss.signature, x, depth)
    if got is None or not got.size or isinstance(x, list):
        return
    values = np.asarray(x, float)
    values = values[:, None] if values.ndim == 1 else values
    assert got.shape[:-1] == values.shape[:-2]
    for index in np.ndindex(got.shape[:-1]):
        error = np.abs(got[index] - reference.signature(values[index], depth))
        allowed = (1e-7 if got.itemsize == 4 else 1e-11) * reference.scales(values[index], depth)[0]
        # The reference has the range to hold terms that underflow in the result.
        assert (error <= allowed + np.finfo(got.dtype).tiny).all()
