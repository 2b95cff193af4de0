"""Tables, files, Dask and live features give the same rows: those of the paths that define them."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import reference

import streamsig as ss
from streamsig.files._run.budget import Budget

START = pd.Timestamp("2024-03-01 09:30", tz="America/New_York")
SECONDS = ss.Time(normalize=False)
ENDLESS = [[], [SECONDS], [ss.LeadLag([0])], [ss.Axis()], [SECONDS, ss.LeadLag([1])]]
WITH_ENDS = [[ss.Time()], [ss.Time(), ss.Basepoint()], [ss.TimeJoined()], [ss.Visibility()]]
COLUMNS = [{}, {}, {"log": True}, {"log": True, "basis": "words"}, {"words": [(1, 0, 0), (0,)]}]


def pick(rng, options):
    return options[rng.integers(len(options))]


class Case:
    """Random settings, and ticks with ties, gaps, still channels and perhaps missing values."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        self.clock = ["stamps", "floats", "counted"][seed % 3]
        chain = [*pick(rng, ENDLESS + WITH_ENDS)]
        self.windows = {
            "near": ss.Trailing(pick(rng, [0.75, 6]), exact=bool(rng.integers(2))),
            "far": ss.Trailing(pick(rng, [40, None]), exact=bool(rng.integers(2))),
        }
        if chain in ENDLESS:
            self.windows["fading"] = ss.Fading(pick(rng, [30, 90]))
        if rng.random() < 0.6:
            chain.insert(rng.integers(len(chain) + 1), ss.Scale())
        self.chain = [ss.Log([0])] * int(rng.integers(2)) + chain
        self.by, self.columns = pick(rng, [["k"], ["k"], ["k", "j"], []]), pick(rng, COLUMNS)
        self.missing = pick(rng, ["raise", "drop", "ffill"])
        self.features = ss.FeatureSet(
            3,
            by=self.by,
            time="t",
            columns=["a", "b"],
            embed=self.chain,
            windows=self.windows,
            missing=self.missing,
            time_unit="ms" if self.clock == "counted" else None,
            **self.columns,
        )
        seconds = rng.choice([0, 0.25, 1, 200], 150, p=[0.3, 0.35, 0.33, 0.02]).cumsum()
        self.ticks = self.table(seconds, list("ppppqqr"))
        self.ticks["a"] = np.exp(rng.normal(size=150).cumsum() / 9)
        self.ticks["b"] = (rng.normal(size=150) * (rng.random(150) < 0.1)).cumsum()
        if self.missing != "raise":
            self.ticks[["a", "b"]] = self.ticks[["a", "b"]].mask(rng.random((150, 2)) < 0.1)
        asked = rng.choice(seconds, 40) + rng.choice([0, 0, 0.125, 7, 500], 40)
        self.labels = self.table(asked, list("pqrs")).assign(y=rng.normal(size=40))

    def table(self, seconds, keys):
        times = {
            "stamps": START + pd.to_timedelta(seconds, unit="s"),
            "floats": seconds,
            "counted": (1.7e12 + 1000 * seconds).astype(np.int64),
        }[self.clock]
        count = len(seconds)
        columns = {"k": self.rng.choice(keys, count), "j": self.rng.integers(2, size=count)}
        return pd.DataFrame({**columns, "t": times, "seconds": seconds})

    def defined(self, label):
        """The features of one label, from the definitions alone."""
        own = self.ticks[(self.ticks[self.by] == label[self.by]).all(axis=1)]
        own = (own.ffill() if self.missing == "ffill" else own).dropna()
        own = own[own["seconds"] < label["seconds"]]
        for window in self.windows.values() if len(own) else []:
            path = reference.window_path(
                own[["a", "b"]], own["seconds"], label["seconds"], window, self.chain
            )
            if "log" in self.columns:
                yield reference.logsignature(path, 3, self.columns.get("basis", "lyndon"))
                continue
            words = reference.words(path.shape[1], 3)
            chosen = [words.index(word) for word in self.columns.get("words", words)]
            yield reference.signature(path, 3)[chosen]


def assert_agree(got, want, start="last_time"):
    """The columns from `start` on."""
    got, want = (table.loc[:, start:].reset_index(drop=True) for table in (got, want))
    assert list(got) == list(want)
    assert got["last_time"].isna().equals(want["last_time"].isna())
    assert got["last_time"].dropna().tolist() == want["last_time"].dropna().tolist()
    got, want = (table.loc[:, "near:n_points":].to_numpy(float) for table in (got, want))
    np.testing.assert_allclose(got, want, rtol=1e-8, atol=1e-11 * np.abs(want).max(initial=0))


@pytest.fixture(params=range(24))
def case(request):
    return Case(request.param)


def test_rows_are_those_of_their_paths(case):
    table = case.features.table(case.ticks, at=case.labels)
    pd.testing.assert_frame_equal(table[list(case.labels)], case.labels)
    for _, row in table[:8].iterrows():
        rows = [row.filter(regex=rf"^{name}:[SL]\(").to_numpy(float) for name in case.windows]
        defined = list(case.defined(row))
        assert bool(defined) == (row["near:n_points"] > 0) == pd.notna(row["last_time"])
        for got, want in zip(rows, defined or np.zeros_like(rows), strict=True):
            np.testing.assert_allclose(
                got, want.astype(float), 1e-8, 1e-9 * max(1, abs(want).max())
            )


def test_later_ticks_change_no_earlier_row(case):
    cut = case.ticks["seconds"][90]
    changed = case.ticks.copy()
    changed.loc[changed["seconds"] >= cut, ["a", "b"]] *= 1e6
    at = case.labels[case.labels["seconds"] <= cut]
    pd.testing.assert_frame_equal(
        case.features.table(changed, at=at), case.features.table(case.ticks, at=at), rtol=1e-11
    )


@pytest.mark.parametrize("labeled", [False, True])
def test_files_agree_in_any_chunks(case, labeled, tmp_path, monkeypatch):
    at = case.labels if labeled else None
    ticks = case.ticks.sort_values(case.by, kind="stable") if case.rng.integers(2) else case.ticks
    for number, rows in enumerate(np.array_split(np.arange(150), 6)):
        ticks.iloc[rows].to_parquet(tmp_path / f"ticks{number}.parquet")
    # Whole streams, streams with more rows than are held at once, or streams that come in parts.
    chunk, max_rows = pick(case.rng, [(10**6, 10**6), (10**6, 60), (500, 7), (500, 7)])
    monkeypatch.setattr(Budget, "rows", lambda self, width: max_rows)
    monkeypatch.setattr(Budget, "chunk", chunk)
    chunks = ss.files._run.job.chunks
    monkeypatch.setattr(
        ss.files._run.job,
        "chunks",
        lambda rows, layout, size, _, parts: chunks(rows, layout, size, size, parts),
    )
    output = tmp_path / "out" / "features.parquet"
    output.parent.mkdir()
    case.features.write(tmp_path / "ticks*.parquet", output, at=at)
    written, want = pd.read_parquet(output), case.features.table(case.ticks, at=at)
    assert list(written) == list(want)
    assert written[case.by].to_numpy().tolist() == want[case.by].to_numpy().tolist()
    assert_agree(written, want)
    assert ss.FeatureSet.load(output) == case.features


@pytest.mark.parametrize("seed", range(6))
def test_dask_agrees(seed):
    case = Case(seed)
    ticks, order = dd.from_pandas(case.ticks, npartitions=3), [*case.by, "t"]
    with dask.config.set(scheduler="sync"):
        each = case.features.table(ticks).compute().sort_values(order, kind="stable")
        labeled = case.features.table(ticks, at=case.labels).compute()
    assert_agree(each, case.features.table(case.ticks))
    assert_agree(labeled, case.features.table(case.ticks, at=case.labels))


def test_live_features_agree(case):
    live, features = case.features.live(), case.features
    for number, rows in enumerate(np.split(np.arange(150), [20, 21, 60, 61, 110])):
        batch, so_far = case.ticks.iloc[rows], case.ticks[: rows[-1] + 1]
        if len(rows) == 1:
            live.update(batch.iloc[0].to_dict())
        elif number == 2:
            live.update({name: batch[name].tolist() for name in batch})
        else:
            live.update(batch.sort_values("t", ascending=False, kind="stable"))
        live = pickle.loads(pickle.dumps(live)) if number == 3 else live
        lags = case.rng.choice([0, 0, 0.125, 7, 500], 12)
        at = case.table(so_far["seconds"].max() + lags, list("pqrs"))
        assert_agree(live.table(at), features.table(so_far, at=at))
    each = features.table(case.ticks)
    assert_agree(live.table(), each.groupby(case.by).tail(1) if case.by else each.tail(1))
    at = live.table()[case.by].assign(t=at["t"][0])
    assert_agree(live.table(at["t"][0]), features.table(case.ticks, at=at))
