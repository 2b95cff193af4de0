"""The examples run, and their experiments come out as the documentation says."""

from pathlib import Path

import numpy as np
import pytest


def test_sde(example):
    coarse, fine = example("sde").main(steps=(250, 1000))
    assert Path("sde.png").stat().st_size
    for unexplained in (coarse, fine):
        assert unexplained["depth 4"] <= 1e-3
        assert unexplained["depth 6"] <= 1e-4
    assert fine["increments"] > 2 * coarse["increments"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_three_series(example):
    errors = example("three_series").main(points=400)
    assert Path("three_series.png").stat().st_size
    assert errors["mixture", "ESForecaster"] < errors["mixture", "AR(3)"]


@pytest.mark.parametrize(
    ("name", "limit"), [("AR", 0.005), ("polynomial", 0.005), ("mixture", 0.012)]
)
def test_three_series_at_full_size(example, name, limit):
    forecasts = example("three_series").signature_forecasts
    runs = [example("simulate").series(name, 4000, np.random.default_rng(s)) for s in range(5)]
    assert np.mean([(forecasts(x, 3200) - means[3200:]) ** 2 for x, means in runs]) <= limit


def test_arch_volatility(example):
    correlation, covered = example("arch_volatility").main()
    assert Path("arch_volatility.png").stat().st_size
    assert correlation >= 0.95
    assert 0.92 <= covered <= 0.98


def test_classify_streams(example, data_dir):
    assert example("classify_streams").main(views=24) >= 0.9
    assert Path("classify_streams.png").stat().st_size
