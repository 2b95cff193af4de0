"""A feature file of format 2 gives back the feature set that reproduces it."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import streamsig as ss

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
