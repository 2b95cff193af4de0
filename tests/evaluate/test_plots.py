import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import streamsig as ss
from streamsig import evaluate, plots
from streamsig.learn import ESForecaster, SignatureLassoClassifier

# Matplotlib would hide the first from a legend, and fail to typeset the second.
LABELS = np.array(["_low", r"a $\nope$"])


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="svg")


@pytest.fixture
def fitted(rng):
    y = np.tile([0, 1], 30)
    X = rng.normal(0.5 * y[:, None, None], size=(60, 10, 2)).cumsum(axis=1)
    return SignatureLassoClassifier(2, alpha=0.02).fit(X, LABELS[y]), X, LABELS[y]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_score_densities(fitted, ax):
    assert plots.score_densities(*fitted, ax=ax) is ax
    assert legend(ax) == [*LABELS, "threshold"]
    assert ax.lines[-1].get_xdata()[0] == fitted[0].threshold_


def test_roc_curves_share_their_axes(fitted, ax):
    model, X, y = fitted
    plots.roc_curve(model, X[:20], y[:20], name="few", ax=ax)
    plots.roc_curve(*fitted, name="all", ax=ax)
    result = evaluate.indicators(*fitted)
    assert legend(ax)[1:] == [f"all, AUC {result.auc:.3f}"]
    np.testing.assert_allclose(ax.lines[-1].get_xydata()[0], result.confusion[:, 1] / 30)


def test_projection(fitted, ax):
    _, X, y = fitted
    plots.projection(*fitted, words=["S(x1)", "S(x0,x1)"], ax=ax)
    expected = ss.signature(X[y == LABELS[1]], 2)[:, [1, 3]]
    np.testing.assert_allclose(ax.lines[1].get_xydata(), expected)
    with pytest.raises(ValueError, match="not a name like"):
        plots.projection(*fitted, words=["S(x1)", "S(x9)"])
    with pytest.raises(ValueError, match="two names of words"):
        plots.projection(*fitted, words=["S(x1)"])


def test_projection_reads_times_as_the_model_does(ax, rng):
    x, y = rng.normal(size=(20, 3)), np.arange(20) % 2
    timed = ss.Streams(x.ravel(), np.arange(0, 61, 3), times=np.tile([0, 1, 10], 20))
    model, words = SignatureLassoClassifier(2, embed="time").fit(timed, y), ["S(x0)", "S(time,x0)"]
    plots.projection(model, timed, y, words=words, ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.diff(x[::2]) @ [0.05, 0.55])
    with pytest.raises(ValueError, match="X has none"):
        plots.projection(model, x[..., None], y, words=words, ax=ax)


def test_coefficients(fitted, ax):
    model = fitted[0]
    plots.coefficients(model, top=2, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == list(model.coef_[:2])
    assert [label.get_text() for label in ax.get_yticklabels()] == model.words_[:2]


def test_a_model_with_no_words(fitted, ax):
    model, X, y = fitted
    model.set_params(alpha=9.0).fit(X, y)
    assert not plots.coefficients(model, ax=ax).patches
    assert not plots.score_densities(model, X, y, ax=ax).collections
    assert legend(plots.roc_curve(model, X, y, ax=ax)) == ["AUC 0.500"]


def test_one_class_of_three(fitted, ax):
    model, X, _ = fitted
    y = np.arange(60) % 3
    model.fit(X, y)
    plots.score_densities(model, X, y, label=2, ax=ax)
    assert ax.lines[-1].get_xdata()[0] == model.threshold_[2]
    with pytest.raises(ValueError, match="label must pick"):
        plots.coefficients(model)


def test_results_of_evaluate(fitted, ax):
    curve = evaluate.learning_curve(*fitted, repeats=2)
    plots.learning_curve(curve, indicator="ks", ax=ax)
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), curve.table()["test K-S"])
    result = evaluate.repeated_splits(*fitted, splits=2, shuffles=3)
    plots.shuffled_reference(result, ax=ax)
    assert sum(bar.get_height() for bar in ax.patches) == 3


def test_the_shading_adds_up_to_the_signed_area(rng, ax):
    path = rng.normal(size=(30, 3))
    plots.signed_area(path, channels=(2, 0), names="abc", ax=ax)
    red, _, blue, opacity = np.moveaxis(ax.images[0].get_array(), -1, 0)
    winding = np.sign(red - blue) * np.log(1 - opacity) / np.log(0.6)
    area = ss.logsignature(path[:, [2, 0]], 2)[2]
    assert winding.mean() * np.ptp(path[:, [2, 0]], axis=0).prod() == pytest.approx(area, abs=0.02)
    assert (ax.get_title(), ax.get_xlabel()) == (f"signed area {area:.3g}", "c")


def test_a_flat_path_has_no_area(ax):
    assert plots.signed_area([[0, 1], [1, 1]], ax=ax).get_title() == "signed area 0"


@pytest.mark.parametrize(
    "index",
    [
        None,
        pd.period_range("2020-01", periods=80, freq="M"),
        pd.date_range("2020-01-01", periods=80, tz="Asia/Tokyo"),
    ],
)
def test_forecast(ax, rng, index):
    series = pd.DataFrame(rng.normal(size=(80, 2)).cumsum(axis=0), index, LABELS.tolist())
    model = ESForecaster(horizon=3, depth=1).fit(series)
    mean, std = (np.asarray(each)[:, 1] for each in model.forecast(return_std=True))
    past, ahead = plots.forecast(model, series.iloc[:, ::-1], channel=LABELS[1], ax=ax).lines
    assert past.get_xydata()[-1].tolist() == ahead.get_xydata()[0].tolist()
    np.testing.assert_allclose(ahead.get_ydata(), [series.iloc[-1, 1], *mean])
    band = ax.collections[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx((mean + 1.96 * std).max())
    with pytest.raises(ValueError, match="channel"):
        plots.forecast(model, series, channel=2, ax=ax)
