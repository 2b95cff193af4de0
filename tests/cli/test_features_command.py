import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamsig as ss
from streamsig.files import read_settings

COMMAND = [sys.executable, "-m", "streamsig"]
posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


@pytest.fixture
def run(command):
    Path("in.csv").write_text("id,t,x,y\na,1,1,2\na,2,3,\na,3,4,1\nb,1,0,0\n")
    return command


FEATURES = "features in.csv -o out.parquet --by id --time t --depth 2 --missing drop "


def test_version_and_help(run):
    assert run("--version") == (0, f"streamsig {ss.__version__}\n")
    status, text = run("features --help")
    assert status == 0
    assert "Examples:" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--missing raise", "use --missing drop or --missing ffill"),
        ("--basis words", "--basis words is one of log-signatures; ask for --log too"),
        ("--memory 1MB", "--memory must be at least"),
        ("--jobs 0", "--jobs cannot be 0"),
        ("--columns `log`", "no column '`log`'"),
    ],
)
def test_messages_speak_of_options(run, options, message):
    assert message in run(FEATURES + options)[1]


def test_a_fault_of_ours_keeps_its_traceback(run, monkeypatch):
    monkeypatch.setattr("streamsig.files.write_features", lambda *_, **__: int("an accident"))
    with pytest.raises(ValueError, match="an accident"):
        run(FEATURES)


def test_what_is_left_out_is_told_even_when_quiet(run):
    assert run(FEATURES + "-q --window sliding:2") == (
        0,
        "Left out 1 row with missing values.\nLeft out 1 stream too short for the window.\n",
    )


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("--columns y,x --every 4", {"columns": ["y", "x"], "every": 4}),
        ("--columns y --columns x --log --basis words", {"columns": ["y", "x"], "basis": "words"}),
        ("--embed time:normalize=false", {"embed": (ss.Time(normalize=False),)}),
        ("--embed lead-lag:x+1,cumsum", {"embed": (ss.LeadLag(["x", 1]), ss.CumSum())}),
        ("--embed time_joined --embed axis", {"embed": (ss.TimeJoined(), ss.Axis())}),
        ("--embed basepoint,visibility", {"embed": (ss.Basepoint(), ss.Visibility())}),
        ("--window sliding:2:step=3", {"window": ss.Sliding(2, 3)}),
        ("--window sliding:99", {"window": ss.Sliding(99)}),
        ("--window expanding", {"window": ss.Expanding()}),
        ("--window blocks:2", {"window": ss.Blocks(2)}),
        ("--window dyadic:1", {"window": ss.Dyadic(1)}),
        ("--window intervals:0+0:1+1", {"window": ss.Intervals([0, 0], [1, 1])}),
        ("--window trailing:1.5", {"window": ss.Trailing(1.5)}),
        ("--window trailing:none", {"window": ss.Trailing(None)}),
        ("--expected --label id", {"expected": True, "label": "id"}),
    ],
)
def test_options_reach_the_file(run, options, settings):
    status, text = run(FEATURES + options)
    assert status == 0, text
    assert "rows/s" in text
    stored = read_settings("out.parquet")
    assert {name: stored[name] for name in settings} == settings


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--embed nope", 2, "not one of time, lead_lag"),
        ("--window sliding:2:1:1", 2, "takes length and step"),
        ("--window sliding", 2, "length"),
        ("--columns z", 1, "Its columns are 'id', 't', 'x', 'y'"),
        ("--columns x y", 1, "commas"),
        ("--missing raise", 1, "in.csv, line 3: column 'y'"),
        ("other.csv", 1, "no such file"),
    ],
)
def test_mistakes(run, options, status, message):
    code, text = run(FEATURES + options)
    assert code == status
    assert message in text
    assert os.listdir() == ["in.csv"]


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['typer'] = None; from streamsig.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("streamsig: error:")
    assert 'pip install ".[cli]"' in result.stderr


@pytest.fixture
def long_command(tmp_path, rng):
    """Sorts on disk, then writes for a while, over an earlier output."""
    rows = 3_000_000
    table = pa.table({"id": rng.integers(0, rows // 4, rows), "x": np.arange(rows, dtype=float)})
    pq.write_table(table, tmp_path / "in.parquet", use_dictionary=False)
    (tmp_path / "out.csv").write_text("earlier")
    options = ["--by", "id", "--depth", "6", "--memory", "100MB", "--overwrite"]
    return [*COMMAND, "features", tmp_path / "in.parquet", "-o", tmp_path / "out.csv", *options]


@posix
@pytest.mark.parametrize(
    ("stage", "number", "status"),
    [
        ("sorting", "SIGINT", 130),
        ("sorting", "SIGTERM", 143),
        ("sorting", "SIGHUP", 129),
        ("unfinished", "SIGINT", 130),
        ("unfinished", "SIGKILL", -9),
    ],
)
def test_a_stopped_run_leaves_the_earlier_output(tmp_path, long_command, stage, number, status):
    with subprocess.Popen(
        long_command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: [
            signal.signal(s, signal.SIG_DFL) for s in (signal.SIGINT, signal.SIGHUP)
        ],
    ) as process:
        while process.poll() is None and not any(tmp_path.glob(f".*/{stage}")):
            time.sleep(0.005)
        process.send_signal(getattr(signal, number))
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert (tmp_path / "out.csv").read_text() == "earlier"
    left = set(os.listdir(tmp_path)) - {"in.parquet", "out.csv"}
    assert [Path(name).suffix for name in left] == [".partial"] * (number == "SIGKILL")


@posix
@pytest.mark.parametrize("sorts", [True, False])
def test_a_full_disk_leaves_the_earlier_output(tmp_path, long_command, sorts):
    import resource

    result = subprocess.run(
        long_command if sorts else [*long_command, "--memory", "2GB"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert result.returncode == 1
    assert result.stderr.startswith("streamsig: error:")
    assert "File too large" in result.stderr
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(os.listdir(tmp_path)) == ["in.parquet", "out.csv"]
