"""A feature file of each format gives back the feature set that reproduces it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamsig as ss
from streamsig.files import read_settings
from streamsig.learn import SignatureTransformer

FORMAT_1 = Path(__file__).with_name("features-format-1.parquet")
FORMAT_2 = Path(__file__).with_name("features-format-2.parquet")
TICKS = pa.table(
    {"id": ["a", "b"] * 6, "t": np.arange(12) ** 2 * 1000, "x": np.arange(12.0) % 5 + 1}
)
FEATURES = ss.FeatureSet(
    2,
    by="id",
    time="t",
    columns=["x"],
    time_unit="ms",
    embed=[ss.Log(), ss.Scale(), ss.Time(normalize=False)],
    windows={"near": ss.Trailing("30s", exact=True), "far": ss.Fading("1m")},
)


def test_format_2():
    stored = pq.read_table(FORMAT_2)
    assert json.loads(stored.schema.metadata[b"streamsig"])["format"] == 2
    assert ss.FeatureSet.load(FORMAT_2) == FEATURES
    again = FEATURES.table(TICKS)
    assert again.column_names == stored.column_names
    for name in stored.column_names[3:]:
        np.testing.assert_allclose(again[name], stored[name], atol=1e-12)


def test_format_1():
    assert read_settings(FORMAT_1) == {
        "depth": 2,
        "log": True,
        "basis": "words",
        "embed": (ss.Time(normalize=False), ss.LeadLag(lag=["price"])),
        "window": ss.Dyadic(1),
        "by": ["id"],
        "time": ["t"],
        "columns": ["price", "size"],
        "every": None,
        "missing": "raise",
        "expected": False,
        "label": None,
    }
    stored = pd.read_parquet(FORMAT_1)
    ticks = pd.DataFrame(
        {"id": stored["id"][0], "t": [0, 1, 4], "price": [1, 2, 6], "size": [5, 3, 4]}
    )
    pd.testing.assert_frame_equal(
        ss.FeatureSet.load(FORMAT_1).table(ticks), stored, check_dtype=False
    )
    with pytest.raises(ValueError, match=r"FeatureSet\.load"):
        SignatureTransformer.from_metadata(FORMAT_1)
