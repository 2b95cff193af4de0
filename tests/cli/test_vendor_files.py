"""Files as vendors and people write them give the right features, or name the cause."""

import datetime as dt
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from processes import on_linux, run
from pyarrow import feather

import streamsig as ss
from streamsig.errors import StreamsigError
from streamsig.files import read_settings, read_table
from streamsig.learn import SignatureTransformer


@pytest.fixture
def features(command):
    """The columns that the command writes for some text or a path, or its message."""

    def run(text, options, name="in.csv"):
        if text:
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text.replace("|", "\n") + "\n", encoding="utf-8")
        status, said = command(f"features {name} -o out.parquet --overwrite --depth 1 {options}")
        return said if status else pq.read_table("out.parquet").to_pydict() | {"said": said}

    return run


EPOCH = "t,x|1710149400000,0|1710150000000,1|1710150600000,2|1710151200000,3"
DAYS = "d,t,x|2024-03-11,09:30:00,1|2024-03-11,15:30:00,2|2024-03-12,09:31,3|2024-03-12,10:30,10"
EVENING = "t,x|2024-11-04 10:30:00-05:00,1|2024-11-04 19:10:00-05:00,2|2024-11-04 19:20-05:00,4"
SUMMER = EVENING + "|2024-07-01 23:30:00-04:00,0"
FINE = "t,x|1700000000.000000102,5|1700000000.000000001,1"
GERMAN = "t\tp\tx|1\t10,5\t1.200|2\t11,5\t950"
ZONED = "--time t --time-format '%Y-%m-%d %H:%M %Z' "
RIGHT = [
    (EPOCH, "--time t --time-unit ms --window trailing:30m", [0, 1, 2, 3]),
    (EPOCH, "--time t --time-unit ms --every 1h", [2, 0]),
    (EPOCH, "--time t --time-unit ms --every 1h --tz Asia/Kolkata", [3]),
    (DAYS, "--time d,t", [9]),
    (DAYS, "--time d,t --every 1d", [1, 7]),
    (DAYS.replace("2024-03-", "202403"), "--time d,t --time-format %Y%m%d", [9]),
    (DAYS, "--by d --time t", [1, 7]),
    (EVENING, "--time t --every 1d", [3]),
    (EVENING, "--time t --every 1d --tz UTC", [0, 2]),
    (SUMMER, "--time t --every 1d --tz America/New_York", [0, 3]),
    (SUMMER, "--time t", [4]),
    ("t,x|2024-07-01 10:00 GMT,4|2024-07-01 09:00 UTC,1", ZONED, [3]),
    ("t,x|2024-07-01 00:30 Asia/Tokyo,1|2024-07-01 23:00 Asia/Tokyo,3", ZONED + "--every 1d", [2]),
    (FINE, "--time t --time-unit s", [4]),
    ("t,x|1700000000.1229999065,5|1700000000.023,1".replace("065", "07"), "--time t", [4]),
    (GERMAN, "--time t --columns x", [-250]),
    (GERMAN.replace("10,5", "0.5").replace("11,5", "1"), "--time t --columns x", [948.8]),
    ("k,x|Caf\xe9,1|B,0|Cafe\u0301,3", "--by k", [0, 2]),
    ("1,7,True|2,9,False", "--names t,x,maker --time t --columns x", [2]),
    ("T,X|1,7|2,9", "--names t,x --time t", [2]),
    ("k,x,y|a,1,|a,5,", "--by k --missing ffill --initial y=0", [4]),
    ('note,x|"1 High St, Flat 2,\nLeeds",1|,3', "--columns x", [2]),
]


@pytest.mark.parametrize(("text", "options", "want"), RIGHT)
def test_the_right_value(features, text, options, want):
    assert features(text, options)["S(x)"] == pytest.approx(want)


YAHOO = "Price,Close,Open|Ticker,7203.T,7203.T|Date,,|2024-01-02,1,2|2024-01-03,3,5"
REFUSED = [
    (EPOCH, "--time t --window trailing:30m", "--time-unit"),
    (EPOCH, "--time t --every 30m", "--time-unit"),
    (EPOCH, "--time t --time-unit s", "--time-unit s is not in the years"),
    (DAYS, "--time t --columns x", "--time d,t"),
    (DAYS, "--time t,d", "put the date 'd' before"),
    (DAYS, "--time d,t --tz UTC", "no zone"),
    (SUMMER, "--time t --every 1d", "--tz"),
    ("t,x|2024-07-01 10:00 BST,1|2024-07-01 09:30 UTC,4", ZONED, "abbreviations"),
    (FINE, "--time t", "--time-unit"),
    ("t,x|1,1|9007199254740993,5", "--time t", "more digits"),
    ("t\tx|1\t1.200|2\t950", "--time t", "--decimal"),
    ("x y|1 100|2 250", "", "not spaces"),
    ('note,k,t,x|"big,A,1,1|x",A,2,3|y,A,3,9', "--by k --time t --columns x", "line 2 has a quote"),
    ('t,note,x|1,"big,1|2,x",3|3,y,9', "--time t --columns x", "line 2 has a quote"),
    *((YAHOO, options, "several lines") for options in ("", "--time Date", "--time Price")),
    (YAHOO, "--time Date --columns Close", "several lines"),
    ("A,1,7|A,2,9", "--by k --time t", "--names"),
    ("1,7|2,9", "--names t,x,y", "lists 3 columns"),
    ("id,t0,t1|a,1,2|b,2,2", "--by id", "one point"),
    ("k,x,y|a,1,|a,5,", "--by k --missing ffill", "'y' in 1"),
]


@pytest.mark.parametrize(("text", "options", "message"), REFUSED)
def test_what_is_unclear_names_the_cause(features, text, options, message):
    said = features(text, options)
    assert isinstance(said, str)
    assert message in said
    assert not Path("out.parquet").exists()


def test_the_summary_names_the_channels_and_the_zone(features):
    assert "Channels: x, label." in features("t,x,label|1,1,0|2,2,0", "--time t")["said"]
    assert "clock of -05:00" in features(EVENING, "--time t --every 1d")["said"]


def test_folders_give_no_header_and_no_clock_of_days(features):
    assert "--names" in features("1,5|2,7", "--by id", "id=A/part.csv")
    assert features("1,5|2,7", "--by id --names t,x --time t", "id=A/part.csv")["S(x)"] == [2]
    features("t,x|10:00,1", "", "d=2024-03-11/part.csv")
    features("t,x|09:00,5", "", "d=2024-03-12/part.csv")
    assert "--time d,t" in features("", "--time t", "d=*")
    assert features("", "--time d,t", "d=*")["S(x)"] == [4]


def test_new_settings_come_back_and_hold_a_transformer_to_times(features):
    embed = "--time t --time-unit s --embed time --missing ffill --initial 0 --depth 2"
    want = features("t,a|0,1|1,2|10,5", embed)["S(time,a)"]
    assert want == pytest.approx([1.7])
    assert read_settings("out.parquet").items() >= {"time_unit": "s", "initial": 0}.items()
    transformer = SignatureTransformer.from_metadata("out.parquet")
    frame = pd.DataFrame({"t": [0, 1, 10], "a": [1, 2, 5]})
    assert transformer.transform([frame])[0, 3] == pytest.approx(1.7)
    with pytest.raises(StreamsigError, match="times"):
        transformer.transform([frame[["a"]]])


def test_stamps_that_would_wrap_round_are_refused(features):
    for last, want in ((dt.datetime(2025, 1, 1), [2]), (dt.datetime(9999, 12, 31), None)):
        rows = pa.table({"t": [dt.datetime(2024, 1, 1), last], "x": [1, 3]})
        pq.write_table(rows, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
        got = features("", "--time t", "in.parquet")
        assert got["S(x)"] == want if want else "holds 9999-12-31" in got


@pytest.mark.parametrize("name", ["in.feather", "in.arrow"])
def test_arrow_files(features, name):
    feather.write_feather(pa.table({"x": [1, 4], "k": ["a", "a"], "y": [0, 0]}), name)
    assert features("", "--by k --columns x", name)["S(x)"] == [3]
    feather.write_feather(pa.table({"k": ["a", "b"], "x": [[1, 4], [0, 2]]}), name)
    assert features("", "--by k", name)["S(x)"] == [3, 2]


@pytest.mark.parametrize(
    "inputs", ["'data/*'", "'data/**/*.csv'", "data/_SUCCESS data/_temporary data/a.csv"]
)
def test_sparks_bookkeeping_is_passed_over(features, inputs):
    Path("data/_temporary/0").mkdir(parents=True)
    Path("data/_SUCCESS").touch()
    for name in ("a.csv", "_temporary/0/a.csv"):
        Path("data", name).write_text("x\n1\n4\n")
    assert features("", "", inputs)["n_points"] == [2]


def test_files_are_told_apart_where_every_inode_is_zero(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("x\n1\n")
    stat = Path.stat

    def without_inode(path, **options):
        mode, _, *rest = stat(path, **options)
        return os.stat_result([mode, 0, *rest])

    monkeypatch.setattr(Path, "stat", without_inode)
    assert len(read_table([tmp_path, tmp_path / "a.csv"])) == 2


@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.TSV", "\t"), ("a.psv.gz", "|")])
def test_text_output_keeps_plain_numbers_and_follows_its_name(command, name, mark):
    Path("in.csv").write_text("k,x\n-73.98,1\n-73.98,2\n+4420,1\n-1+1,1\n")
    assert command(f"features in.csv -o {name} --by k --depth 1")[0] == 0
    assert pd.read_csv(name, sep=mark)["k"].tolist() == ["+4420", "'-1+1", "-73.98"]


PEAK = """
    from memory import print_growth
    from streamsig.files import write_features

    with print_growth():
        print(write_features(*sys.argv[1:3], 1, by=sys.argv[3:], memory="100MB").rows_read)
"""


@on_linux
def test_one_long_array_stays_in_the_budget(tmp_path):
    np.lib.format.open_memmap(tmp_path / "in.npy", "w+", float, (20_000_000, 2))
    rows, grown = map(int, run(PEAK, tmp_path / "in.npy", tmp_path / "out.csv").split())
    assert rows == 20_000_000
    assert grown < 200


@on_linux
@pytest.mark.parametrize("run_length", [10_000, 1])
def test_gigabytes_of_long_keys_stay_in_the_budget(tmp_path, run_length):
    names = [f"{i:05}" * 2_000 for i in range(22)]
    keys = pa.DictionaryArray.from_arrays(np.arange(220_000) // run_length % 22, names)
    rows = pa.table({"k": keys, "x": np.arange(220_000.0)})
    pq.write_table(rows, tmp_path / "in.parquet", store_schema=False)
    read, grown = map(
        int, run(PEAK, tmp_path / "in.parquet", tmp_path / "out.parquet", "k").split()
    )
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {
        "k": names,
        "n_points": [10_000] * 22,
        "S(x)": [9_999 if run_length > 1 else 9_999 * 22] * 22,
    }
    assert (read, grown < 200) == (220_000, True)


def test_read_table_keeps_the_written_clock(tmp_path):
    (tmp_path / "in.csv").write_text(EVENING.replace("|", "\n"))
    assert (
        len(ss.Streams.from_frame(read_table(tmp_path / "in.csv", time="t"), time="t", every="1d"))
        == 1
    )
