import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import streamsig as ss
from streamsig._samples import features as sample_features
from streamsig.learn import ESForecaster
from streamsig.learn._forecasting import arima, memory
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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_horizon_that_leaves_no_rows_to_validate_on(rng, penalty):
    model = ESForecaster(horizon=12, penalty=penalty).fit(rng.normal(size=20))
    assert np.isinf(model.alpha_).all()
    assert np.isfinite(model.forecast(return_std=True)).all()


def test_an_input_is_used_beside_a_season(rng):
    truth, series = seasonal(rng, 12, 1200)
    exog = rng.normal(size=1200)
    effect = 0.5 * np.roll(exog, 1)
    model = ESForecaster().fit((series + effect)[:600], exog[:600])
    mean, std = model.predict((series + effect)[:-1], exog[:-1], return_std=True)
    assert model.period_ == 12
    assert np.sqrt(np.mean((mean[-600:, 0] - (truth + effect)[600:]) ** 2)) < 0.25
    assert np.mean(np.abs(mean[-600:, 0] - (series + effect)[600:]) < 1.96 * std[-600:, 0]) > 0.88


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


def garch(rng, points):
    """Returns whose variance has a long memory and rises after falls, and that variance."""
    returns, variances = rng.normal(size=points), np.ones(points)
    for t in range(1, points):
        shock = (0.03 + 0.12 * (returns[t - 1] < 0)) * returns[t - 1] ** 2
        variances[t] = 0.02 + shock + 0.89 * variances[t - 1]
        returns[t] *= np.sqrt(variances[t])
    return returns, variances


def test_the_variance_has_a_long_memory(rng):
    returns, variances = garch(rng, 6000)
    model = ESForecaster().fit(returns[:4000])
    mean, std = (each[-2000:, 0] for each in model.predict(returns[:-1], return_std=True))
    best = norm.logpdf(returns[4000:], 0, np.sqrt(variances[4000:])).mean()
    assert norm.logpdf(returns[4000:], mean, std).mean() > best - 0.01
    assert model.lags_ == 3
    falls, rises = (
        sum(weight for name, weight in model.variance_coef_.items() if name.startswith(side))
        for side in ("falls", "rises")
    )
    assert falls > 2 * rises


def test_the_terms_of_the_variance_are_those_of_fading_signatures(rng):
    surprises, fade = rng.normal(size=400), 0.5 ** (1 / 8)
    terms = dict(zip(memory.TERMS, memory._terms(surprises)[-1], strict=True))

    def level_two(steps, half_life):
        path = np.r_[0, steps.cumsum()]
        return ss.signature(path, 2, embed="lead_lag", window=ss.Fading(half_life))[-1, 2:]

    # Squares fade twice as fast as the steps.
    _, lead_lag, lag_lead, _ = level_two(np.minimum(surprises, 0), 16)
    variation = lead_lag - lag_lead
    assert terms["falls squared, half-life 8"] == pytest.approx(2 * (1 - fade) * variation)
    net = terms["net fall squared, half-life 8"] + terms["net rise squared, half-life 8"]
    assert net == pytest.approx(4 * (1 - fade**2) * level_two(surprises, 8)[0])


def test_the_variance_of_returns_goes_back_to_its_mean(rng):
    returns = garch(rng, 4000)[0]
    model = ESForecaster(horizon=50).fit(returns)
    stormy, calm = (model.forecast(size * returns[:200], return_std=True)[1] for size in (5, 0.1))
    assert stormy[0] > stormy[-1] > calm[-1] > calm[0]


def test_a_forecast_is_the_last_row_of_the_predictions(rng):
    series = garch(rng, 6000)[0].cumsum()
    model = ESForecaster(horizon=3).fit(series)
    last = np.array(model.predict(series, return_std=True))[:, -1]
    np.testing.assert_allclose(model.forecast(return_std=True), last, rtol=1e-8)
    np.testing.assert_allclose(model.forecast(series[-model.lags_ :]), last[0], rtol=1e-8)


def test_short_prices_get_a_random_walk_and_honest_intervals(rng):
    ours, walk, covered = [], [], []
    for _ in range(100):
        prices = 50 * np.exp(0.01 * garch(rng, 270)[0].cumsum())
        mean, std = ESForecaster(horizon=20).fit(prices[:250]).forecast(return_std=True)
        assert (np.diff(std) >= 0).all()
        ours.append((mean - prices[250:]) ** 2)
        walk.append((prices[249] - prices[250:]) ** 2)
        covered.append(np.abs(mean - prices[250:]) < 1.96 * std)
    assert np.mean(ours) < 1.05 * np.mean(walk)
    assert 0.92 < np.mean(covered) < 0.98


def test_intervals_include_the_error_of_the_fit(rng):
    walks = rng.normal(size=(20, 41)).cumsum(axis=1)
    stds = [ESForecaster(1, 20).fit(walk).forecast(return_std=True)[1] for walk in walks]
    # Knowing the drift, the ratio of the variances would be 20.
    assert np.median([std[-1] / std[0] for std in stds]) ** 2 > 25


def seasonal(rng, period, points, noise=0.1):
    """A trend and a season, without noise and with it."""
    truth = 10 + 0.02 * np.arange(points) + np.resize(rng.normal(size=period), points)
    return truth, truth + rng.normal(0, noise, points)


@pytest.mark.parametrize(("period", "seasons"), [(4, 20), (7, 20), (12, 6), (17, 10), (168, 8)])
def test_seasons_are_found(rng, period, seasons):
    truth, series = seasonal(rng, period, period * seasons + 12)
    model = ESForecaster(horizon=12).fit(series[:-12])
    assert model.period_ == period < model.lags_
    assert np.sqrt(np.mean((model.forecast() - truth[-12:]) ** 2)) < 0.12
    np.testing.assert_allclose(model.forecast(series[-12 - model.lags_ : -12]), model.forecast())


def test_explicit_lags_bound_the_past_that_is_used(rng):
    series = seasonal(rng, 12, 200)[1]
    short, long = (ESForecaster(lags).fit(series) for lags in (5, 25))
    assert (short.lags_, short.period_, long.lags_, long.period_) == (5, 0, 25, 12)


def test_a_season_that_grows_with_the_level_is_modeled_on_a_log_scale(rng):
    truth, series = np.exp(np.array(seasonal(rng, 12, 156, noise=0.05)) / 2)
    model = ESForecaster(horizon=12).fit(series[:-12])
    mean, std = model.forecast(return_std=True)
    assert model.log_scale_
    assert not ESForecaster().fit(np.log(series)).log_scale_
    np.testing.assert_allclose(mean, truth[-12:], rtol=0.1)
    assert np.corrcoef(mean, std)[0, 1] > 0.5
    moved = ESForecaster(horizon=12).fit(3 * series[:-12] - 1e5).forecast(return_std=True)
    np.testing.assert_allclose(moved, [3 * mean - 1e5, 3 * std], rtol=1e-6)
    assert np.isfinite(model.predict(-series, return_std=True)).all()


def test_the_likelihood_of_a_fading_mean_is_exact(rng):
    values, fade, period = rng.normal(size=23), 0.85, 4
    covariance = (1 + fade**2) * np.eye(23) - fade * (np.eye(23, k=period) + np.eye(23, k=-period))
    lower = np.linalg.cholesky(covariance)
    white, spreads = arima._whiten(values, [fade], period)
    np.testing.assert_allclose(white[0], np.linalg.solve(lower, values))
    np.testing.assert_allclose(spreads[0], 2 * np.log(lower.diagonal()))


def test_coefficients_are_named_and_in_the_units_of_the_data(rng):
    exog = pd.DataFrame({"rain": rng.normal(50, 10, 3000), "idle": rng.normal(size=3000)})
    drive = 0.3 * exog.rain.shift(5, fill_value=50) + rng.normal(0, 0.2, 3000)
    series = pd.DataFrame({"flow": lfilter([1], [1, -0.5], drive)})[100:]
    model = ESForecaster(horizon=2, depth=1).fit(series, exog[100:])
    assert (model.lags_, model.depth_, model.channels_in_) == (5, 1, ("flow",))
    assert model.named_coef_["flow[t]"][:, 0] == pytest.approx([0.5, 0.25], abs=0.02)
    assert model.named_coef_["rain[t-4]"][:, 0] == pytest.approx([0.3, 0.15], abs=0.01)
    lags = np.c_[series, exog[100:]][::-1][:5].ravel()
    linear = model.coef_[..., :15] @ lags + model.intercept_
    np.testing.assert_allclose(linear, model.forecast(), atol=0.02)


def test_steps_share_a_penalty_as_far_as_the_signature_helps(rng):
    exog = rng.normal(size=2000)
    series = np.roll(exog, 2) + rng.normal(0, 0.5, 2000)
    alpha = ESForecaster(horizon=6).fit(series, exog).alpha_
    assert alpha[0] == alpha[1] < np.inf
    assert np.isinf(alpha[2:]).all()


def test_depth_adapts_to_the_channels_and_too_much_is_refused(rng):
    exog = rng.normal(size=(1000, 20))
    series = np.roll(exog[:, 7], 1) + rng.normal(0, 0.1, 1000)
    model = ESForecaster().fit(series, exog)
    assert model.depth_ == 2
    assert model.forecast() == pytest.approx(exog[-1, 7], abs=0.1)
    with pytest.raises(MemoryError, match=r"depth=4.*245,410 features"):
        ESForecaster(depth=4).fit(series, exog)


def test_many_channels_keep_their_own_variances_and_act_on_each_other(rng):
    series = rng.normal(size=(1200, 101))
    series[-100:, 0] *= 5
    series[:, 1] = np.roll(series[:, 2], 1) + rng.normal(0, 0.1, 1200)
    mean, std = ESForecaster().fit(series).forecast(return_std=True)
    assert mean[0, 1] == pytest.approx(series[-1, 2], abs=0.3)
    assert std[0, 0] > 3
    assert std[0, 1] < 0.3
    assert std[0, 2:] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2020-01-31", periods=63, freq="ME", name="month"),
        pd.date_range("2020-01-01", periods=64, freq="QS").delete(9),
        pd.period_range("2020-01", periods=63, freq="M"),
        pd.date_range("2024-03-28 12:00", periods=63, freq="h", tz="Europe/Paris"),
        pd.date_range("2024-02-01", periods=63, freq="D", tz="Europe/Paris"),
        pd.bdate_range("2024-01-05", periods=65).delete([3, 58]),
        pd.date_range("2024-01-01", periods=64, freq="5min").delete(9),
    ],
)
def test_a_dated_series_gets_dated_forecasts(rng, dates):
    frame = pd.DataFrame(rng.normal(size=(60, 2)), pd.Index(list(dates[:60]), name=dates.name))
    frame.columns = ["a", "b"]
    model = pickle.loads(pickle.dumps(ESForecaster(horizon=3, depth=1).fit(frame)))
    for result in (*model.forecast(return_std=True), model.forecast(frame[["b", "a"]])):
        assert list(result.index) == list(dates[60:])
        assert (result.index.name, list(result.columns)) == (dates.name, ["a", "b"])
    np.testing.assert_array_equal(model.forecast(), model.forecast(frame.to_numpy()))
    assert list(model.fit(frame.a).forecast().index) == list(dates[60:])
    assert isinstance(model.fit(frame.a.to_numpy()).forecast(), np.ndarray)


def test_dates_that_would_mislead_are_refused(rng):
    series = pd.Series(rng.normal(size=50), pd.date_range("2024-01-01", periods=50), name="x")
    with pytest.raises(ValueError, match="sort_index"):
        ESForecaster().fit(series[::-1])
    with pytest.raises(ValueError, match="sort_index"):
        ESForecaster().fit(series.set_axis(series.index.astype(str))[::-1])
    with pytest.raises(ValueError, match="repeat"):
        ESForecaster().fit(pd.concat([series, series + 9]).sort_index())
    labeled = series.set_axis([f"row {50 - n}" for n in range(50)])
    assert (
        ESForecaster().fit(labeled).forecast() == ESForecaster().fit(series.to_numpy()).forecast()
    )
    with pytest.raises(ValueError, match="exog has other dates"):
        ESForecaster().fit(series, series.shift(1, freq="D"))
    table = series.rename_axis("day").reset_index()
    for brand in (table, pl.from_pandas(table), pa.table(table)):
        with pytest.raises(ValueError, match="'day' of series holds dates"):
            ESForecaster().fit(brand)


def test_a_crash_is_no_season(rng):
    sizes = np.r_[np.full(235, 0.01), np.full(15, 0.07)]
    for _ in range(25):
        prices = 100 * np.exp(rng.normal(0, sizes).cumsum())
        assert ESForecaster(horizon=20).fit(prices).period_ == 0


@pytest.mark.parametrize("periods", [False, True])
def test_a_missing_month_may_not_shift_a_season(rng, periods):
    pd = pytest.importorskip("pandas")
    months = pd.date_range("2000-01-01", periods=180, freq="MS", tz="Europe/Paris")
    noise = pd.Series(
        rng.normal(size=180), months.tz_localize(None).to_period() if periods else months
    )
    series = noise / 9 + np.resize(rng.normal(size=12), 180)
    model, gapped = ESForecaster().fit(series), series.drop(series.index[170])
    assert model.period_ == 12
    for use in (model.forecast, model.fit):
        with pytest.raises(ValueError, match="a gap after 2014-02"):
            use(gapped)
    assert len(ESForecaster().fit(noise.drop(noise.index[170])).forecast()) == 1
