import json
import sys
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pv
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

import streamsig as ss
from streamsig import market, report
from streamsig.cli import main
from streamsig.cli._buckets import paired_buckets
from streamsig.learn import SignatureLassoClassifier

QUICK = ["--depth", "2", "--splits", "2", "--shuffles", "19", "--jobs", "1"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if self.tags:
            self.text[self.tags[-1]] = self.text.get(self.tags[-1], "") + data.strip()


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in a folder that has quotes.csv, for its output or its error."""
    monkeypatch.chdir(tmp_path)
    pv.write_csv(market.simulate_quotes(dates=24), "quotes.csv")

    def run(*arguments, file="quotes.csv"):
        line = ["streamsig", "compare", file, "--time", "time", "--by", "symbol", *QUICK]
        monkeypatch.setattr(sys, "argv", [*line, *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return out if not stop.value.code else f"failed: {stop.value.code} {err}"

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


def test_names_stay_text_in_the_page(rng):
    names, y = np.array(["<b>$a^$", "{{ 7 * 7 }} & </title>"]), np.tile([0, 1], 20)
    values = rng.normal(y[:, None, None], size=(40, 10, 2)).cumsum(axis=1).reshape(-1, 2)
    streams = ss.Streams(values, 10 * np.arange(41), channels=["<i>", "$\\x$"])
    model = SignatureLassoClassifier(2, alpha=0.01)
    result = report.compare(model, streams, names[y], notes=["<u>"], splits=2, shuffles=19)
    page = Page(result.to_html())
    assert not {"b", "i", "u"} & set(page.tags)
    assert page.text["title"] == " against ".join(names)
    assert "<i>" in page.text["td"]


def test_news_that_many_symbols_share_is_not_a_difference(rng):
    """Each date's two buckets have a shock of their own, which all twenty symbols follow."""
    dates, y = np.repeat(np.arange(10), 40), np.tile([0, 1], 200)
    claims = 0
    for _ in range(12):
        X = rng.normal(rng.normal(size=(10, 2, 1, 3))[dates, y], 0.3, (400, 5, 3)).cumsum(axis=1)
        model = SignatureLassoClassifier(1, alpha=0.1)
        claims += report.compare(model, X, y, groups=dates, splits=2, shuffles=19).differs
    assert claims <= 2


def test_few_dates_are_not_called_alike(rng):
    X, y = rng.normal(size=(40, 5, 2)), np.tile([0, 1], 20)
    options = {"groups": np.arange(40) // 10, "group_name": "dates", "splits": 1, "shuffles": 19}
    result = report.compare(SignatureLassoClassifier(1, alpha=0.5), X, y, **options)
    assert result.verdict.startswith("4 dates are too few to say whether 0 and 1 differ")
    assert "In which terms" not in result.to_html()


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
