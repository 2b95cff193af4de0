import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import streamsig as ss
from streamsig._samples import features as sample_features
from streamsig.learn import ESForecaster
from streamsig.learn._least_squares.summary import Folds


def autoregression(rng, points, *coefficients):
    return lfilter([1], [1, *-np.array(coefficients)], rng.normal(size=points))


SERIES = {
    "persistent": lambda rng: autoregression(rng, 10_000, 0.99),
    "drifting": lambda rng: 100 + rng.normal(0.2, 1, 10_000).cumsum(),
    "geometric": lambda rng: np.exp(rng.normal(3e-4, 5e-3, 10_000).cumsum()),
}


@pytest.mark.parametrize("penalty", ["ridge", "lasso", None])
@pytest.mark.parametrize("name", SERIES)
def test_intervals_cover_held_out_values(rng, name, penalty):
    series = SERIES[name](rng)
    model = ESForecaster(horizon=3, penalty=penalty).fit(series[:8000])
    mean, std = model.predict(series[7997:-3], return_std=True)
    truth = np.lib.stride_tricks.sliding_window_view(series[8000:], 3)
    coverage = (np.abs(mean - truth) < 1.96 * std).mean(axis=0)
    assert ((coverage >= 0.92) & (coverage <= 0.98)).all()


def test_several_steps_of_an_autoregression(rng):
    model = ESForecaster(horizon=3).fit(autoregression(rng, 30_000, 0.8))
    mean, std = model.forecast([0.0, 1.0, 2.0], return_std=True)
    np.testing.assert_allclose(mean, 2 * 0.8 ** np.arange(1, 4), atol=0.06)
    np.testing.assert_allclose(std**2, np.cumsum(0.64 ** np.arange(3)), rtol=0.06)


@pytest.mark.parametrize(
    "law", [lambda t: 0.1 * t, lambda t: np.sin(t / 3), lambda t: 0 * t + 0.3, lambda t: 0 * t]
)
def test_exact_series_are_continued(law):
    series = law(np.arange(504.0))
    mean, std = ESForecaster(horizon=4).fit(series[:500]).forecast(return_std=True)
    np.testing.assert_allclose(mean, series[500:], atol=1e-6)
    assert ((std > 0) & (std < 1e-5)).all()


def test_later_values_change_no_earlier_forecast(rng):
    series, exog = rng.normal(size=(2, 600, 2)).cumsum(axis=1)
    model = ESForecaster(horizon=2, depth=2).fit(series[:400], exog[:400])
    before = np.array(model.predict(series, exog, return_std=True))
    series[500:], exog[500:] = 1e3, -1e3
    after = np.array(model.predict(series, exog, return_std=True))
    assert before.shape == (2, 598, 2, 2)
    np.testing.assert_array_equal(after[:, :498], before[:, :498])  # row 497 forecasts point 500
    assert (after[0, 498] != before[0, 498]).all()


@pytest.mark.parametrize(("rows", "gap"), [(2, 0), (100, 0), (103, 4), (50, 25)])
def test_validation_trains_only_on_the_past(rows, gap):
    folds = Folds.forward(rows, 5, gap)
    for roles in folds.roles[:, folds.parts]:
        train, test = np.flatnonzero(roles == 1), np.flatnonzero(roles == 2)
        if len(test):
            np.testing.assert_array_equal(train, np.arange(test[0] - gap))


@pytest.mark.parametrize("penalty", ["ridge", "lasso", None])
@pytest.mark.parametrize("name", SERIES)
@pytest.mark.parametrize(("unit", "level"), [(1e-9, 0), (1e7, -3e11)])
def test_units_and_level_do_not_matter(rng, name, penalty, unit, level):
    series = SERIES[name](rng)[:1000]
    model = ESForecaster(horizon=2, penalty=penalty)
    mean, std = model.fit(series[:700]).predict(series, return_std=True)
    moved = unit * series + level
    moved_mean, moved_std = model.fit(moved[:700]).predict(moved, return_std=True)
    np.testing.assert_allclose((moved_mean - level) / unit, mean, atol=1e-4 * std.min())
    np.testing.assert_allclose(moved_std / unit, std, rtol=1e-4)


def test_exogenous_inputs_and_named_channels(rng):
    exog = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["u", "v"])
    series = pd.DataFrame(rng.normal(0, 0.1, size=(3000, 2)), columns=["a", "b"])
    series["a"] += (exog.u * exog.v).shift(fill_value=0)
    series["b"] += 2 * series.a.shift(2, fill_value=0)
    model = ESForecaster(lags=2, depth=2).fit(series, exog)
    expected = [[exog.u.iloc[-1] * exog.v.iloc[-1], 2 * series.a.iloc[-2]]]
    np.testing.assert_allclose(model.forecast(), expected, atol=0.05)
    swapped = ss.Streams(series[["b", "a"]], [0, 3000], channels=["b", "a"])
    np.testing.assert_allclose(model.predict(swapped, exog[["v", "u"]])[-1], model.forecast())
    with pytest.raises(ValueError, match="fitted with exog"):
        model.predict(series)
    with pytest.raises(ValueError, match="exog has 2999 rows"):
        model.predict(series, exog[1:])


def test_variance_follows_one_of_many_inputs(rng):
    exog = rng.normal(size=(4000, 3))
    truth = np.sqrt(0.5 + exog[:, 1] ** 2)
    series = np.roll(truth, 1) * rng.normal(size=4000)
    model = ESForecaster(lags=1).fit(series[:3000], exog[:3000])
    std = model.predict(series[3000:], exog[3000:], return_std=True)[1]
    assert np.corrcoef(std[:, 0], truth[3000:])[0, 1] > 0.95


def test_chunks_change_nothing(rng, monkeypatch):
    series = autoregression(rng, 3000, 0.5)
    expected = ESForecaster(horizon=2).fit(series).predict(series, return_std=True)
    monkeypatch.setattr(sample_features, "_CHUNK_VALUES", 1000)
    actual = ESForecaster(horizon=2).fit(series).predict(series, return_std=True)
    np.testing.assert_allclose(actual, expected, atol=1e-8)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", None])
@pytest.mark.parametrize("points", [5, 8, 20])
def test_short_series_do_not_claim_certainty(rng, points, penalty):
    model = ESForecaster(penalty=penalty).fit(rng.normal(size=points))
    assert model.predict(rng.normal(size=50), return_std=True)[1].min() > 0.05


def test_grid_search_finds_the_lags(rng):
    search = GridSearchCV(ESForecaster(depth=2), {"lags": [1, 3]}, cv=TimeSeriesSplit(3))
    assert search.fit(autoregression(rng, 1000, 0, 0, 0.8)).best_params_ == {"lags": 3}


def test_bad_input(rng):
    series = rng.normal(size=50)
    with pytest.raises(ValueError, match="need at least 5"):
        ESForecaster().fit(series[:4])
    with pytest.raises(ValueError, match="NaN"):
        ESForecaster().fit(np.r_[series, np.nan])
    with pytest.raises(TypeError, match="lags"):
        ESForecaster(2.5).fit(series)
    with pytest.raises(MemoryError):
        ESForecaster(depth=60).fit(series)
    with pytest.raises(ValueError, match="lags is 3"):
        ESForecaster().fit(series).predict(series[:2])
