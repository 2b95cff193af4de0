"""Odd arguments to every public name give a right result or a clear error.

Each case is a sound call, of which one or two arguments are replaced.
"""

import copy
import pkgutil
from importlib import import_module

import numpy as np
import odd
import pytest
import reference
from fuzz_cases import CASES, FRAMEWORKS, LABELS, MANY, OFFSETS, REPEATS, VALUES, X, write_inputs
from fuzzing import MARKS, attempt, fuzz
from hypothesis import given, settings
from hypothesis import strategies as st

import streamsig as ss
from streamsig import learn
from streamsig.errors import StreamsigError
from streamsig.files import write_features

pytestmark = MARKS

# Users get these from other calls, and never build them.
RESULTS = {"LiveFeatures", "files.Summary", "learn.FitStatistics", "learn.TwoSampleResult"}
RESULTS |= {"evaluate.Indicators", "evaluate.LearningCurve", "evaluate.RepeatedSplits"}
RESULTS |= {"evaluate.Table", "report.Comparison"}


@pytest.fixture(scope="module", autouse=True)
def _folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("fuzz"))
        write_inputs()
        yield


def test_every_public_name_has_a_case():
    # The commands have `test_fuzz_text.py`.
    left_out = {"cli", "errors", *({"torch", "jax"} - set(FRAMEWORKS))}
    found = {module.name for module in pkgutil.iter_modules(ss.__path__)} - left_out
    modules = {f"{name}.": import_module(f"streamsig.{name}") for name in found if name[0] != "_"}
    public = {
        prefix + name
        for prefix, module in {"": ss, **modules}.items()
        for name in module.__all__
        if callable(getattr(module, name))
    }
    assert public - {name.split()[0] for name in CASES} == RESULTS


@pytest.mark.parametrize("name", CASES)
def test_the_sound_call_works(name):
    function, arguments = CASES[name]
    assert attempt(function, **copy.deepcopy(arguments)) is not None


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
        (
            lambda: write_features("ticks.csv", "ticks.npy", 1, columns="a", overwrite="no"),
            "overwrite",
        ),
        (lambda: ss.Streams.from_padded(X, channel_axis=2**31), "channel_axis"),
    ],
)
def test_the_message_names_the_argument(call, message):
    with pytest.raises(StreamsigError, match=message):
        call()


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_an_integer_alpha_is_that_number(penalty):
    whole, real = (
        learn.ESRegressor(2, penalty=penalty, alpha=a).fit(MANY, LABELS * 9) for a in (1, 1.0)
    )
    np.testing.assert_array_equal(whole.predict(MANY), real.predict(MANY))


@settings(fuzz, max_examples=10 * fuzz.max_examples)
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
