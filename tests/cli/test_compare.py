import json
import shlex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pv
import pyarrow.parquet as pq
import pytest
from pages import Page
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

import streamsig as ss
from streamsig import market, report
from streamsig.cli._buckets import paired_buckets
from streamsig.learn import SignatureLassoClassifier

USUAL = "--time time --by symbol --depth 2 --splits 2 --shuffles 19 --jobs 1 --quiet"


@pytest.fixture
def run(command):
    """Run the command in a folder that has quotes.csv, for its output or its error."""
    pv.write_csv(market.simulate_quotes(dates=24), "quotes.csv")

    def run(*arguments, file="quotes.csv"):
        status, said = command(f"compare {file} {USUAL} {shlex.join(arguments)}")
        return f"failed: {said}" if status else said

    return run


def test_a_difference_in_the_terminal_and_in_one_page(run, tmp_path):
    out = run("--buckets", "15:30", "9:30", "--report", "report.html")
    assert out.startswith("09:30 and 15:30 leave different traces: on unseen dates")
    assert "48 streams of 09:30 and 48 streams of 15:30, from 24 dates." in out
    assert "volume" in out.partition("Words")[2]
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert page.tags[page.tags.index("body") + 1] == "h1"
    assert page.text["h1"] == out.splitlines()[0]
    assert len(page.links) == 6
    assert all(link.startswith("data:image/png") for link in page.links)


def test_no_difference_as_json(run):
    findings = json.loads(run("--buckets", "12:00", "12:30", "--json"))
    assert "finds no difference" in findings["verdict"]
    assert findings["differs"] is False
    assert findings["words"]["word"] == []


def test_trades_apart_and_stamps_in_utc_give_the_same_findings(run):
    quotes = market.simulate_quotes(dates=24)
    utc = pc.assume_timezone(quotes["time"], "Australia/Sydney").cast(pa.timestamp("us", "UTC"))
    quotes = quotes.set_column(0, "time", utc)
    pq.write_table(quotes.drop_columns("volume"), "book.parquet")
    pq.write_table(quotes.select(["time", "symbol", "volume"]), "trades.parquet")
    buckets = ["--buckets", "09:30", "14:00", "--json"]
    options = ["--trades", "trades.parquet", "--tz", "Australia/Sydney"]
    apart, together = json.loads(run(*buckets, *options, file="book.parquet")), run(*buckets)
    assert apart["percentiles"] == json.loads(together)["percentiles"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--buckets", "noon", "12:30"], "not a time such as"),
        (["--buckets", "9:30", "09:30"], "two different times"),
        (["--buckets", "09:45", "12:30"], "no usable stream starts at 09:45 (some do at 09:30, "),
        (["--buckets", "09:30", "12:30", "--volume", "qty"], "qty"),
        (["--buckets", "09:30", "12:30", "--report", "quotes.csv", "--overwrite"], "an input"),
    ],
)
def test_mistakes_get_a_message(run, arguments, message):
    out = run(*arguments)
    assert out.startswith("failed")
    assert message in out


def test_only_instruments_with_both_buckets_count():
    quotes = market.simulate_quotes(dates=4)
    gone = pc.and_(pc.equal(quotes["symbol"], "SIM2"), pc.less(pc.hour(quotes["time"]), 12))
    streams = market.order_book_streams(quotes.filter(pc.invert(gone)), time="time", by="symbol")
    pairs = paired_buckets(streams, ["symbol"], "10:00", "13:00")
    assert pairs.streams.keys["symbol"].to_pylist() == ["SIM1"] * 8
    assert pairs.notes == [
        "Left out 4 streams whose instrument lacks the other bucket on that date."
    ]
    streams = market.order_book_streams(quotes[:780], time="time")
    with pytest.raises(ValueError, match="has them on 2"):
        paired_buckets(streams, [], "10:00", "13:00")


@pytest.fixture(scope="module")
def real_streams(data_dir):
    quotes = pv.read_csv(data_dir / "order_book_minutes.csv")
    quotes = quotes.filter((pc.field("asset") == "equity") | (pc.field("symbol") == "ES"))
    return market.order_book_streams(quotes, time="bar_start_ny", by="symbol")


@pytest.mark.parametrize("other", ["09:30", "11:30"])
def test_the_real_close_stands_out(real_streams, other):
    pairs = paired_buckets(real_streams, ["symbol"], "15:30", other)
    X, y, dates = pairs.streams, pairs.labels, pairs.dates
    areas = []
    for learning, test in GroupKFold(4).split(y, groups=dates):
        model = SignatureLassoClassifier(4, embed=ss.LeadLag(lag=["price"]))
        model.fit(X[learning], y[learning], dates[learning])
        areas.append(roc_auc_score(y[test], model.decision_function(X[test])))
    assert np.mean(areas) >= 0.97


def test_real_midday_buckets_are_alike(real_streams):
    pairs = paired_buckets(real_streams, ["symbol"], "12:00", "12:30")
    model = SignatureLassoClassifier(4, embed=ss.LeadLag(lag=["price"]))
    result = report.compare(
        model, pairs.streams, pairs.labels, groups=pairs.dates, splits=4, shuffles=19
    )
    assert "finds no difference" in result.verdict
    assert result.splits.shuffled_auc.mean() == pytest.approx(0.5, abs=0.05)


def test_the_verdict_is_about_shape_and_the_levels_stand_beside_it(run, tmp_path):
    quotes = market.simulate_quotes(dates=24).to_pandas()
    quotes.loc[quotes.time.dt.strftime("%H:%M") >= "12:30", "volume"] *= 4
    quotes.loc[quotes.time.dt.strftime("%H:%M") == "12:07", "ask_size"] = 0
    quotes.to_csv("quotes.csv", index=False)
    findings = json.loads(run("--buckets", "12:00", "12:30", "--json", "--report", "page.html"))
    assert "about shape" in findings["verdict"]
    calm, busy = findings["levels"]["volume"]
    assert busy / calm == pytest.approx(4, rel=0.2)
    assert "Skipped 48 quotes" in findings["notes"][-1]
    assert "volatility, bp" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_every_spelling_of_the_times_gives_the_same_findings(run):
    quotes = market.simulate_quotes(dates=9).to_pandas()
    times = quotes.time
    epoch = (times - np.timedelta64(1, "h")).dt.as_unit("ms").astype("int64")

    def findings(*options, header=True, **columns):
        quotes.assign(**columns).to_csv("quotes.csv", index=False, header=header)
        said = run("--buckets", "14:00", "11:30", "--json", *options)
        return said if said.startswith("failed") else json.loads(said)

    want = findings()
    for zone, got in [
        ("+01:00", findings(time=times.astype(str) + "+01:00")),
        ("Europe/Paris", findings("--time-unit", "ms", "--tz", "Europe/Paris", time=epoch)),
        ("as written", findings("--time", "date,time", date=times.dt.date, time=times.dt.time)),
        ("as written", findings("--names", ",".join(quotes), header=False)),
    ]:
        assert got["percentiles"] == want["percentiles"]
        assert zone in got["notes"][0]
    assert "--time-unit" in findings(time=epoch)
    assert "--tz" in findings(
        time=times.astype(str) + np.where(times.dt.day > 5, "+02:00", "+01:00")
    )
    bars = findings("--price", "bid")
    assert bars["levels"]["volume"] == want["levels"]["volume"]
    assert bars["levels"]["spread, bp"] == [0, 0]


def test_one_job_starts_no_thread(run, monkeypatch):
    monkeypatch.setattr(market._blocks, "_BLOCK", 300)
    monkeypatch.setattr(market._blocks, "ThreadPoolExecutor", None)
    assert "leave different traces" in run("--buckets", "15:30", "09:30", "--sample", "1m")
