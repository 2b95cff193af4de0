import os
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_allclose

import streamsig as ss
import streamsig.dask
from streamsig.errors import StreamsigError
from streamsig.files import write_features
from streamsig.files._read import source
from streamsig.files._run import workers
from streamsig.files._run.budget import Budget
from streamsig.learn import ESRegressor

LAYOUT = {"by": "id", "time": "t", "columns": ["x", "y"]}
CLOSE = {"rtol": 1e-9, "atol": 1e-9}


@pytest.fixture(scope="module")
def client():
    with (
        # The cluster drops for good a worker that is down again this long after it first died.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def frame(rng):
    """Shuffled rows with many ties in time, whose order must survive Dask's shuffle."""
    ids = rng.integers(0, 60, 900)
    return pd.DataFrame(
        {
            "id": [f"k{i}" for i in ids],
            "t": rng.integers(0, 8, 900),
            "x": rng.normal(size=900),
            "y": rng.normal(size=900),
            "target": np.sin(ids),
        }
    )


@pytest.fixture
def kill_a_worker(client, tmp_path):
    """Has one worker die without warning once it has finished a few tasks."""
    marker = tmp_path / "killed"

    class Die(WorkerPlugin):
        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += start == "executing"
            if self.finished == 4 and not marker.exists():
                marker.touch()
                os._exit(1)

    client.wait_for_workers(2)
    client.register_plugin(Die(), name="die")
    yield
    client.wait_for_workers(2)
    client.unregister_worker_plugin("die")
    assert marker.exists()


def assert_same_rows(result, frame, window=None, **layout):
    streams = ss.Streams.from_frame(frame, **layout)
    keys = (
        streams.keys if window is None else ss.window_keys(streams, window).drop(columns="stream")
    )
    if "by" in layout:
        result = result.sort_values("id", kind="stable")
    assert result[keys.columns].to_numpy().tolist() == keys.to_numpy().tolist()
    features = result[list(ss.feature_names(["x", "y"], 3))]
    assert_allclose(features, ss.signature(streams, 3, window=window), **CLOSE)


@pytest.mark.parametrize("shape", [(9,), (9, 2), (7, 9, 2), (3, 4, 9, 2)])
@pytest.mark.parametrize("window", [None, ss.Sliding(4, 2)])
def test_arrays_in_any_chunks(rng, shape, window):
    x = rng.normal(size=shape).astype(np.float32)
    lazy = streamsig.dask.logsignature(da.from_array(x, chunks=2), 3, embed="time", window=window)
    expected = ss.logsignature(x, 3, embed="time", window=window)
    assert (lazy.shape, lazy.dtype) == (expected.shape, np.float32)
    assert_allclose(lazy.compute(), expected, atol=1e-5)


def test_chunks_are_sized_for_the_features():
    lazy = streamsig.dask.signature(da.zeros((100_000, 5, 4), chunks=-1), 6)
    assert lazy.blocks[0].nbytes <= 128 << 20


def test_nothing_runs_until_asked(frame):
    def refuse(*_, **__):
        raise AssertionError

    table, array = dd.from_pandas(frame, 4), da.ones((8, 5, 2), chunks=3)
    with dask.config.set(scheduler=refuse):
        assert streamsig.dask.signature(table, 2, **LAYOUT).columns[-1] == "S(y,y)"
        assert streamsig.dask.expected_signature(table, 2, **LAYOUT).shape == (6,)
        assert streamsig.dask.expected_signature(array, 2).shape == (6,)
        streamsig.dask.fit(ESRegressor(2), table, "target", **LAYOUT)


@pytest.mark.parametrize(
    "options",
    [{}, {"every": 3}, {"window": ss.Sliding(10, 3)}, {"missing": "ffill", "every": 2}],
    ids=str,
)
def test_streams_that_straddle_partitions(client, frame, options):
    if "missing" in options:
        frame.loc[::3, "x"] = np.nan
    lazy = streamsig.dask.signature(dd.from_pandas(frame, 7), 3, **LAYOUT, **options)
    assert_same_rows(client.compute(lazy).result(), frame, **LAYOUT, **options)


def test_few_keys_no_key_and_a_key_in_the_index(frame):
    few = frame[frame["id"] < "k10"]
    lazy = streamsig.dask.signature(dd.from_pandas(few, 9), 3, **LAYOUT)
    assert_same_rows(lazy.compute(), few, **LAYOUT)
    assert lazy["S(x)"].count().compute() == 2
    layout = {"time": "t", "columns": ["x", "y"], "every": 2}
    lazy = streamsig.dask.signature(dd.from_pandas(frame, 3), 3, **layout)
    assert_same_rows(lazy.compute(), frame, **layout)
    indexed = frame.set_index("id").sort_index(kind="stable")
    lazy = streamsig.dask.signature(dd.from_pandas(indexed, 5), 3, **LAYOUT)
    assert_same_rows(lazy.compute(), frame, **LAYOUT)


def test_expected_signatures(client, frame, rng):
    x = rng.normal(size=(41, 6, 2))
    lazy = streamsig.dask.expected_signature(da.from_array(x, chunks=((0, 1, *[4] * 10), 6, 2)), 3)
    assert_allclose(client.compute(lazy).result(), ss.expected_signature(x, 3), **CLOSE)
    lazy = streamsig.dask.expected_signature(dd.from_pandas(frame, 11), 2, embed="time", **LAYOUT)
    expected = ss.expected_signature(ss.Streams.from_frame(frame, **LAYOUT), 2, embed="time")
    assert_allclose(client.compute(lazy).result(), expected, **CLOSE)


@pytest.mark.parametrize("target_depth", [None, 2])
def test_regression_on_arrays(client, rng, target_depth):
    X = rng.normal(size=(300, 6, 2))
    y = X[:, 3:] + rng.normal(size=(300, 3, 2)) if target_depth else X[:, -1, 0] + X[:, 2, 1] ** 2
    model = ESRegressor(2, target_depth=target_depth)
    lazy = streamsig.dask.fit(model, da.from_array(X, chunks=(29, 6, 2)), da.from_array(y, 100))
    assert_allclose(client.compute(lazy).result().predict(X), model.fit(X, y).predict(X), atol=1e-7)


def test_regression_on_a_dataframe(client, frame):
    model = ESRegressor(2, alpha=0.1)
    lazy = streamsig.dask.fit(model, dd.from_pandas(frame, 5), "target", by="id", time="t")
    streams = ss.Streams.from_frame(frame, **LAYOUT)
    model.fit(streams, frame.groupby("id")["target"].last())
    assert_allclose(
        client.compute(lazy).result().predict(streams), model.predict(streams), atol=1e-7
    )


def test_bad_arguments(frame):
    with pytest.raises(TypeError, match="Dask array or dataframe"):
        streamsig.dask.signature(frame, 2)
    with pytest.raises(TypeError, match="'by'"):
        streamsig.dask.signature(da.ones((3, 2)), 2, by="id")
    with pytest.raises(ValueError, match="no column 'key'"):
        streamsig.dask.signature(dd.from_pandas(frame, 2), 2, by="key")
    with pytest.raises(ValueError, match="no streams"):
        streamsig.dask.expected_signature(da.ones((0, 3, 2)), 2).compute()


def test_the_command_on_a_cluster(client, frame, tmp_path):
    frame.to_parquet(tmp_path / "in.parquet")
    write_features(tmp_path / "in.parquet", tmp_path / "here.parquet", 3, **LAYOUT)
    arguments = "features in.parquet -o there.parquet --by id --time t --columns x,y --depth 3"
    command = [sys.executable, "-m", "streamsig", *arguments.split()]
    subprocess.run([*command, "--scheduler", client.scheduler.address], cwd=tmp_path, check=True)
    assert pq.read_table(tmp_path / "there.parquet") == pq.read_table(tmp_path / "here.parquet")


@pytest.mark.usefixtures("kill_a_worker")
def test_dataframes_when_a_worker_dies(client, frame):
    lazy = streamsig.dask.signature(dd.from_pandas(frame, 12), 3, **LAYOUT)
    assert_same_rows(client.compute(lazy).result(), frame, **LAYOUT)


@pytest.mark.usefixtures("kill_a_worker")
def test_means_when_a_worker_dies(client, frame):
    lazy = streamsig.dask.expected_signature(dd.from_pandas(frame, 12), 3, **LAYOUT)
    mean = client.compute(lazy).result()
    assert_allclose(mean, ss.expected_signature(ss.Streams.from_frame(frame, **LAYOUT), 3), **CLOSE)


@pytest.mark.usefixtures("kill_a_worker")
@pytest.mark.parametrize("expected", [False, True])
def test_files_when_a_worker_dies(client, frame, tmp_path, monkeypatch, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source, "BATCH_BYTES", 1_000)
    monkeypatch.setattr(Budget, "chunk", 1_000)
    frame.sort_values("id").to_parquet("in.parquet")
    write_features("in.parquet", "here.npy", 3, expected=expected, **LAYOUT)
    write_features("in.parquet", "there.npy", 3, expected=expected, scheduler=client, **LAYOUT)
    assert Path("there.npy").read_bytes() == Path("here.npy").read_bytes()


def test_a_key_on_both_sides_of_a_division_is_one_stream(tmp_path):
    for part, ids in enumerate([[1, 1, 2], [2, 3, 3]]):
        rows = pd.DataFrame({"t": np.arange(3) + 3 * part, "x": np.arange(3.0) + 3 * part}, ids)
        rows.rename_axis("id").to_parquet(tmp_path / f"{part}.parquet")
    table = dd.read_parquet(tmp_path, calculate_divisions=True)
    assert table.known_divisions
    result = streamsig.dask.signature(table, 1, by="id", time="t").compute().sort_values("id")
    assert result.to_numpy().tolist() == [[1, 2, 1], [2, 2, 1], [3, 2, 1]]


@pytest.mark.parametrize("distributed", [False, True])
@pytest.mark.parametrize(
    "forms",
    [
        [np.arange(9).astype("M8[D]").astype(unit) for unit in ("M8[ns]", "M8[us]")],
        [[f"{letter}{i}" for i in range(9)] for letter in ("\xe9", "e\u0301")],
    ],
)
def test_a_key_that_two_files_store_differently_is_one_stream(client, tmp_path, forms, distributed):
    for part, keys in enumerate(forms):
        pq.write_table(
            pa.table({"id": keys, "t": [part] * 9, "x": [part] * 9}), tmp_path / f"{part}.parquet"
        )
    table = dd.read_parquet(tmp_path).repartition(npartitions=4)
    lazy = streamsig.dask.signature(table, 1, by="id", time="t")
    result = client.compute(lazy).result() if distributed else lazy.compute()
    assert result["S(x)"].tolist() == [1] * 9


@pytest.mark.parametrize("missing", ["raise", "drop", "ffill"])
def test_a_target_on_the_last_row_alone(rng, missing):
    x = rng.normal(size=(40, 5))
    y = np.where(np.arange(5) == 4, x[:, -1:] - x[:, :1], np.nan)
    rows = pd.DataFrame({"id": np.arange(200) // 5, "x": x.ravel(), "y": y.ravel()})
    model = ESRegressor(1, embed=(), penalty=None)
    fitted = streamsig.dask.fit(model, dd.from_pandas(rows, 3), "y", by="id", missing=missing)
    assert_allclose(fitted.compute().coef_, [1])
    with pytest.raises(StreamsigError, match="'y'"):
        streamsig.dask.fit(
            model, dd.from_pandas(rows.assign(y=np.nan), 3), "y", by="id", missing=missing
        ).compute()


@pytest.mark.parametrize("every", ["1w", "36h"])
@pytest.mark.parametrize("kind", ["date32", "timestamp[s]"])
def test_buckets_of_dates_go_to_parquet(tmp_path, every, kind):
    days = pa.array(np.arange(20).astype("M8[D]")).cast(kind)
    rows = pa.table({"id": [0, 1] * 10, "t": days, "x": np.arange(20.0)})
    pq.write_table(rows, tmp_path / "in.parquet")
    layout = {"by": "id", "time": "t", "every": every}
    table = dd.read_parquet(tmp_path / "in.parquet").repartition(npartitions=5)
    streamsig.dask.signature(table, 1, embed="basepoint", **layout).to_parquet(tmp_path / "out")
    got = pq.read_table(tmp_path / "out").sort_by([("id", "ascending"), ("start", "ascending")])
    assert got["end"].to_pylist() == ss.Streams.from_frame(rows, **layout).keys["end"].to_pylist()


def test_the_input_is_judged_whole_and_not_by_partitions():
    rows = pd.DataFrame({"id": [*range(8), 0], "a": 1.0, "b": [np.nan] * 3 + [2.0] * 6})

    def features(rows, **layout):
        return streamsig.dask.signature(dd.from_pandas(rows, 8), 1, by="id", **layout).compute()

    assert len(features(rows.assign(b=0))) == 8
    assert len(features(rows, missing="ffill", embed="basepoint")) == 6
    with pytest.raises(StreamsigError, match="one point"):
        features(rows[3:])
    with pytest.raises(StreamsigError, match="'b' in 2"):
        features(rows[1:4], missing="drop")
    with pytest.raises(StreamsigError, match="one point"):
        streamsig.dask.signature(da.ones((4, 1, 9)), 2)


def test_a_cluster_whose_workers_have_left_ends_the_run(monkeypatch, caplog):
    monkeypatch.setattr(workers, "_WAIT_SECONDS", 0.2)
    monkeypatch.setattr(workers, "_POLL_SECONDS", 0.1)
    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
        workers.workers(client, 2) as run,
    ):
        cluster.scale(0)
        cluster.sync(lambda: cluster)
        with pytest.raises(OSError, match="no workers"):
            list(run([int]))
    assert "no workers" in caplog.text
