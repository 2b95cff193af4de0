import bz2
import gzip
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamsig.files import read_table

CLEAN = "id,time,bid_size\na,2024-01-13 09:30:00,1.5\nb,2024-02-01 15:00:05,-1234.25\n"
TABLE = {
    "id": ["a", "b"],
    "time": [datetime(2024, 1, 13, 9, 30), datetime(2024, 2, 1, 15, 0, 5)],
    "bid_size": [1.5, -1234.25],
}
NAMES = {"by": "id", "time": "time", "columns": "bid_size"}


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **(NAMES | options))

    return read


def with_times(first, second):
    return CLEAN.replace("2024-01-13 09:30:00", first).replace("2024-02-01 15:00:05", second)


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-1234.25", '"-1.234,25"'),
    "thousands": CLEAN.replace("-1234.25", '"-1,234.25"'),
    "minus sign": CLEAN.replace("-1234", "\u22121234"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN[:-1],
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": 'Sizes, by id\n5" disks,,\n\n' + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "names": CLEAN.replace("id,time,bid_size", ' ID ,"Time",Bid Size'),
    "padding": CLEAN.replace(",", " , "),
    "nul padding": CLEAN.replace("a,", "a\0\0,"),
    "quotes after spaces": CLEAN.replace("a,", ' "a",').replace("1.5", ' "1.5"'),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "notes": CLEAN.replace("\n", ',"two\nlines"\n'),
    "iso": with_times("2024-01-13T09:30", "2024-02-01T15:00:05.000"),
    "slashes": with_times("2024/01/13 09:30", "2024/2/1 15:00:05"),
    "day first": with_times("13.01.2024 09:30", "01.02.2024 15:00:05"),
    "month first": with_times("1/13/2024 9:30 AM", "2/1/2024 3:00:05 PM"),
    "month names": with_times("13-Jan-2024 09:30", "01-Feb-2024 15:00:05"),
}


@pytest.mark.parametrize("name", SAME)
def test_csv_as_people_save_it(read, name):
    assert read(SAME[name]).to_pydict() == TABLE


REFUSED = {
    "day or the month comes first": with_times("01/02/2024 09:30", "02/02/2024 09:30"),
    "line 3.*not a time spelled like": with_times("13/01/2024", "01/13/2024"),
    "line 3.*'2024-02-01 15:00Z'": with_times("2024-01-13 09:30", "2024-02-01 15:00Z"),
    "line 2.*`time_format": with_times("13/01/24", "14/01/24"),
    "a date or a number": with_times("20240131", "20240201"),
    "`decimal": "id;time;bid_size\na;1;1.234\n",
    "'1,234'.*`decimal": 'id,time,bid_size\na,1,"1,234"\n',
    "line 3.*not a number with a decimal comma": "id;time;bid_size\na;1;1,5\na;2;1.5\n",
    "line 6.*'12 kg', which is not a number": CLEAN + "\n \nc,2024-01-01,12 kg\n",
    "not a finite number": CLEAN.replace("1.5", "1e999"),
    "line 4 has 2 fields": CLEAN + "c,2024-01-01\n",
    "line 4 has 4 fields": CLEAN + "c,2024-01-01,1,5\n",
    "line 2 has a quote": 'id,time,bid_size,note\na,1,1,"oops\na,2,2,\n',
    "no column 'bid_size'. Its columns are 'id', 'time', 'size'": "T\nid,time,size\na,1,2\n",
    "could mean": "id,time,bid_size,bid_size\na,1,2,3\n",
    "is empty": "",
    "not utf-8 text.*`encoding": CLEAN.replace("a,", "é,").encode("cp1252"),
    "not utf-8 text": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_unclear_csv_names_the_cause(read, message):
    with pytest.raises(ValueError, match=message):
        read(REFUSED[message])


def test_options_settle_what_is_unclear(read):
    table = read("id;time;bid_size\na;01/02/24;1.234\n", time_format="%d/%m/%y", decimal=",")
    assert table.to_pylist() == [{"id": "a", "time": datetime(2024, 2, 1), "bid_size": 1234}]
    assert read(CLEAN.encode("utf-16"), encoding="utf-16").to_pydict() == TABLE
    assert read(with_times("20240131", "5"), time_format="number")["time"][0].as_py() == 20240131


@pytest.mark.parametrize("text", ["id,time,bid_size", "id,time,bid_size\n", "id,time,bid_size\n\n"])
def test_a_header_alone_has_no_rows(read, text):
    assert read(text).shape == (0, 3)


def test_late_values_are_not_bent_to_fit_early_ones(read):
    early = "id;time;bid_size\n" + "7;01/02/2024;1\n" * 300_000
    assert read(early + "8;13/02/2024;2\n")["id"].type == pa.int64()
    table = read(early + "007;13/02/2024;1,6\n")
    assert table.take([0, 300_000]).to_pydict() == {
        "id": ["7", "007"],
        "time": [datetime(2024, 2, 1), datetime(2024, 2, 13)],
        "bid_size": [1, 1.6],
    }


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-01-13 09:30:00.000000001",
        "13/01/2024 09:30:00.000000001",
        "2024/01/13 10:30:00.000000001 +0100",
        "1705138200000000001",
    ],
)
def test_nanoseconds_are_kept(read, stamp):
    times = read(with_times(stamp, "NA"))["time"]
    assert times.cast(pa.int64()).to_pylist() == [1705138200000000001, None]


def test_times_with_several_offsets_keep_their_instants(read):
    times = read(with_times("2024-01-13T09:30:00-05:00", "2024-01-13T14:30:00Z"))["time"]
    assert times.to_pylist() == [datetime(2024, 1, 13, 14, 30, tzinfo=UTC)] * 2


def test_missing_numbers_are_null_but_keys_are_text(read):
    table = read("id,time,bid_size\nNA,1,NA\nnull,2,\n")
    assert table.to_pydict() == {"id": ["NA", "null"], "time": [1, 2], "bid_size": [None, None]}


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_csv_whole_and_cut_short(read, suffix, compress):
    assert read(compress(CLEAN.encode()), f"in.csv.{suffix}").to_pydict() == TABLE
    long = compress(b"id,time,bid_size\n" + b"".join(b"a,%d,1\n" % i for i in range(200_000)))
    with pytest.raises(ValueError, match="cannot be read"):
        read(long[:-20], f"in.csv.{suffix}")


def test_folders_globs_and_mixed_formats(tmp_path):
    for key, part, value in [("007", 10, 2.0), ("007", 2, 1.0), ("a%2Fb", 1, 3.0)]:
        folder = tmp_path / "data[1]" / f"id={key}"
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"x": [value]}), folder / f"part.{part}.parquet")
    (folder / "_SUCCESS").touch()
    (folder / "rest.csv").write_text("X\n4\n")
    expected = {"id": ["007", "007", "a/b", "a/b"], "x": [1, 2, 3, 4]}
    assert read_table(tmp_path / "data[1]", by="id").to_pydict() == expected
    twice = [tmp_path / "**" / "*.parquet", folder]
    assert read_table(twice, by="id").to_pydict() == expected
    (folder / "more.csv").write_text("x,y\n4,5\n")
    with pytest.raises(ValueError, match="Choose among them"):
        read_table(folder)
    (folder / "more.xlsx").touch()
    with pytest.raises(ValueError, match=r"more\.xlsx is not named like"):
        read_table(folder)
    with pytest.raises(FileNotFoundError, match="no such file"):
        read_table(tmp_path / "*.csv")


def test_list_columns(tmp_path):
    path = tmp_path / "in.parquet"
    pq.write_table(pa.table({"n": [5, 6], "x": [[1, 2], [3]], "y": [[4.0, 5.0], [6.0]]}), path)
    assert read_table(path).to_pydict() == {"stream": [0, 0, 1], "x": [1, 2, 3], "y": [4, 5, 6]}
    assert read_table(path, by="n", time="x")["n"].to_pylist() == [5, 5, 6]
    pq.write_table(pa.table({"x": [[1], [2, 3]], "y": [[4], [6]]}), path)
    with pytest.raises(ValueError, match=r"row 2.*'x' has 2, 'y' has 1"):
        read_table(path)


@pytest.mark.parametrize("array", [np.array([{}]), np.zeros((2, 0, 3)), np.zeros(3, complex)])
def test_npy_that_holds_no_streams(tmp_path, array):
    np.save(tmp_path / "in.npy", array)
    with pytest.raises(ValueError, match=r"in\.npy"):
        read_table(tmp_path / "in.npy")
