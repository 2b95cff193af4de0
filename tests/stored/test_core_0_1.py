"""Streams, settings and running values pickled by release 0.1 must open and act the same."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import streamsig as ss

FOLDER = Path(__file__).parent
VALUES = (np.arange(24.0).reshape(12, 2) ** 2) % 7
STAMPS = (np.arange(12) ** 2).astype("M8[s]")


def streams():
    keys = {"id": np.array([7, 9])}
    return ss.Streams(VALUES, [0, 5, 12], channels=["a", "b"], times=STAMPS, keys=keys)


def running(times, **settings):
    signature = ss.RunningSignature(["a", "b"], 2, embed=["cumsum", "time"], **settings)
    signature.update(VALUES, times)
    return signature


def values():
    return {
        "streams": streams(),
        "plain_streams": ss.Streams(VALUES.astype("f4"), [0, 12]),
        "time": [ss.Time(normalize=False), ss.LeadLag(lag=["a"]), ss.Basepoint()],
        "time_joined": [ss.TimeJoined(), ss.Axis(), ss.Visibility(), ss.CumSum()],
        "sliding": ss.Sliding(3, 2),
        "expanding": ss.Expanding(2),
        "dyadic": ss.Dyadic(2),
        "intervals": ss.Intervals([0, 1], [2, 5]),
        "trailing": ss.Trailing("20s"),
        "running": running(None),
        "running_length": running(None, length=4),
        "running_duration": running(STAMPS, duration="50s"),
        "running_mean": ss.RunningExpectedSignature(["a", "b"], 2, embed="time").update(streams()),
    }


def results(value):
    """What a value gives when it is put to use."""
    match value:
        case ss.Streams():
            labels = [value.channels or (), () if value.keys is None else value.keys["id"]]
            return [ss.signature(value[::-1], 2, embed=ss.Time(normalize=False)), *labels]
        case list():
            return [ss.signature(streams(), 2, embed=value)]
        case ss.RunningSignature():
            value.update([1.0, 2.0], STAMPS[-1] + 9 if value.duration else None)
            return [value.value]
        case ss.RunningExpectedSignature():
            return [value.update(streams()[:1]).value, value.standard_error, value.count]
    return [ss.signature(streams(), 2, window=value)]


@pytest.mark.parametrize("name", values())
def test_old_pickles_act_as_new_values_do(name):
    releases = [pickle.loads(path.read_bytes()) for path in FOLDER.glob("core-*.pkl")]
    stored = [release[name] for release in releases if name in release]
    assert stored
    for old in stored:
        for got, want in zip(results(old), results(values()[name]), strict=True):
            assert list(np.ravel(got)) == pytest.approx(list(np.ravel(want)), rel=1e-12)
