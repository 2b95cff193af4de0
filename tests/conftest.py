import importlib
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded():
    """So that a test which leaves `random_state` at None cannot fail by chance."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def over_the_wire():
    """Pickles as Dask does, which gives arrays back unaligned and read-only."""

    def send(value):
        buffers = []
        data = pickle.dumps(value, 5, buffer_callback=buffers.append)
        return pickle.loads(data, buffers=[memoryview(b"\0" + bytes(b.raw()))[1:] for b in buffers])

    return send


@pytest.fixture(scope="package")
def data_dir():
    folder = os.environ.get("STREAMSIG_DATA")
    if not folder:
        pytest.skip("STREAMSIG_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture
def example(monkeypatch, tmp_path):
    """Imports a script of examples/ by name. What it writes goes to a temporary folder."""
    pytest.importorskip("matplotlib").use("Agg")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    monkeypatch.chdir(tmp_path)
    return importlib.import_module
