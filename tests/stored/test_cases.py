"""What any release stored gives what it gave then, and today's pickles hold nothing private."""

import io
import pickle
from importlib.util import find_spec

import numpy as np
import pytest
from stored_cases import CASES, FOLDER, X

import streamsig as ss
from streamsig.errors import InvalidValue

RELEASES = {path.stem: pickle.loads(path.read_bytes()) for path in FOLDER.glob("cases-*.pkl")}
STORED = [(release, name) for release, cases in RELEASES.items() for name in cases]


@pytest.fixture(autouse=True)
def _needs(request):
    pytest.importorskip("matplotlib").use("Agg")
    if "torch" in request.node.name and not find_spec("torch"):
        pytest.skip("needs torch")


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert not (module.startswith("streamsig") and "._" in f"{module}.{name}"), (module, name)
        return super().find_class(module, name)


def assert_same(results, expected):
    for got, want in zip(map(np.asarray, results), map(np.asarray, expected), strict=True):
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-6)
        else:
            assert got.tolist() == want.tolist()


@pytest.mark.parametrize(("release", "name"), STORED)
def test_it_gives_what_it_gave_and_is_stored_again_in_public_terms(release, name):
    data, expected = RELEASES[release][name]
    again = PublicOnly(io.BytesIO(pickle.dumps(pickle.loads(data)))).load()
    for value in (pickle.loads(data), again):
        assert_same(CASES[name][1](value), expected)


@pytest.mark.parametrize("name", CASES)
def test_a_new_pickle_names_only_public_classes(name):
    make, use = CASES[name]
    value = make()
    twin = PublicOnly(io.BytesIO(pickle.dumps(value))).load()
    assert_same(use(twin), use(value))


def test_core_values_are_stored_again_in_public_terms():
    values = pickle.loads((FOLDER / "core-0.1.0.pkl").read_bytes())
    assert PublicOnly(io.BytesIO(pickle.dumps(values))).load().keys() == values.keys()


def test_there_are_releases():
    assert RELEASES.keys() >= {"cases-0.1.0", "cases-0.2.0"}


def test_a_newer_format_is_refused():
    stored = X.__getstate__()
    with pytest.raises(InvalidValue, match="Upgrade streamsig"):
        ss.Streams.__new__(ss.Streams).__setstate__(stored | {"format": stored["format"] + 1})
