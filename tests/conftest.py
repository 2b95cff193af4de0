import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="package")
def data_dir():
    folder = os.environ.get("STREAMSIG_DATA")
    if not folder:
        pytest.skip("STREAMSIG_DATA does not name a folder of real data")
    return Path(folder)
