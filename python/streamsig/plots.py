"""Pictures of models and paths. Each function draws on `ax`, or a new figure, and returns it.

Names from the data are drawn as they are, never as Matplotlib's math.

Examples
--------
>>> import numpy as np
>>> from matplotlib.figure import Figure
>>> from streamsig import plots
>>> from streamsig.learn import ESForecaster, SignatureLassoClassifier
>>> y = np.tile([-1, 1], 20)
>>> X = np.random.default_rng(0).normal(y[:, None], size=(40, 30)).cumsum(axis=1)
>>> model = SignatureLassoClassifier(2).fit(X, y)
>>> left, right = Figure().subplots(1, 2)
>>> plots.score_densities(model, X, y, ax=left).get_xlabel()
'score'
>>> plots.roc_curve(model, X, y, ax=right).get_legend().texts[0].get_text()
'AUC 1.000'
"""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import gaussian_kde
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from streamsig._samples.labels import check_labels
from streamsig._samples.scores import NAMES, scores_of
from streamsig._samples.series import Series, read_series
from streamsig._streams.batch import StreamsLike
from streamsig._streams.channels import channel_names
from streamsig._streams.keyed import aligned
from streamsig._transforms.forward import logsignature
from streamsig._utils.arrays import as_floats
from streamsig._utils.checks import (
    as_integer,
    as_integer_tuple,
    as_text,
    check_choice,
    check_type,
    checking,
)
from streamsig._utils.extras import needs
from streamsig._utils.typing import Array, Floats
from streamsig._utils.winding import winding_numbers
from streamsig.errors import InvalidValue
from streamsig.evaluate import LearningCurve, RepeatedSplits
from streamsig.learn import ESForecaster, SignatureLassoClassifier

with needs("plot"):
    from matplotlib import pyplot
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.colors import to_rgba
    from matplotlib.dates import ConciseDateFormatter
    from matplotlib.patches import Patch

__all__ = [
    "coefficients",
    "forecast",
    "learning_curve",
    "projection",
    "roc_curve",
    "score_densities",
    "shuffled_reference",
    "signed_area",
]

_PIXELS = 600


def score_densities(
    model: BaseEstimator,
    X: StreamsLike,
    y: ArrayLike,
    *,
    label: object = None,
    ax: Axes | None = None,
) -> Axes:
    """The density of each class's scores, and the model's threshold.

    Parameters
    ----------
    model : classifier
        Fitted, and with a `decision_function` or `predict_proba`.
    X : streams
    y : array-like of shape (streams,)
    label : optional
        Past two classes, the one to show against the rest.
    ax : Axes, optional
    """
    scores, positive, threshold = _scores(model, X, y, label)
    ax = _axes(ax)
    low, high = min(scores.min(), threshold), max(scores.max(), threshold)
    margin = 0.15 * (high - low) or 0.5
    grid = np.linspace(low - margin, high + margin, 400)
    handles: list[Artist] = []
    for color, values in (("C0", scores[~positive]), ("C1", scores[positive])):
        # Scores that are all alike have no density, and show only as ticks.
        if np.ptp(values) > 1e-9 * margin:
            density = gaussian_kde(values / margin)(grid / margin) / margin
            ax.fill_between(grid, density, facecolor=(color, 0.3), edgecolor=color)
        ticks = np.full(len(values), 0.025)
        ax.plot(values, ticks, "|", color=color, transform=ax.get_xaxis_transform())
        handles.append(Patch(facecolor=(color, 0.3), edgecolor=color))
    handles.append(ax.axvline(threshold, ymax=0.88, color="0.2", linestyle="--", linewidth=1))
    ax.set(xlabel="score", ylabel="density", xlim=grid[[0, -1]], ylim=(0, 1.2 * ax.get_ylim()[1]))
    compact = {"ncols": 3, "columnspacing": 0.8, "handlelength": 1.2, "fontsize": "small"}
    _legend(ax, handles, [*_sides(model, label), "threshold"], loc="upper center", **compact)
    if not np.ptp(scores):
        ax.set_title("every stream gets the same score", size="medium")
        ax.set_yticks([])
    return ax


def roc_curve(
    model: BaseEstimator,
    X: StreamsLike,
    y: ArrayLike,
    *,
    name: str | None = None,
    label: object = None,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve, with a dot at the threshold. Call it again on the same `ax` to add another.

    Parameters
    ----------
    model, X, y, label, ax
        As in `score_densities`.
    name : str, optional
        What the legend calls these streams.
    """
    scores, positive, threshold = _scores(model, X, y, label)
    ax = _axes(ax)
    false_rate, true_rate, _ = metrics.roc_curve(positive, scores)
    if not ax.lines:
        ax.plot([0, 1], [0, 1], ":", color="0.6")
    area = f"AUC {metrics.auc(false_rate, true_rate):.3f}"
    text = area if name is None else f"{name}, {area}"
    (line,) = ax.plot(false_rate, true_rate, label=text, gid="roc")
    called = scores > threshold
    ax.plot(called[~positive].mean(), called[positive].mean(), "o", color=line.get_color())
    other, own = _sides(model, label)
    _name_axes(ax, f"share of {other} called {own}", f"share of {own} called {own}")
    curves = [curve for curve in ax.lines if curve.get_gid() == "roc"]
    _legend(ax, curves, [curve.get_label() for curve in curves], loc="lower right")
    return ax


def projection(
    model: SignatureLassoClassifier,
    X: StreamsLike,
    y: ArrayLike,
    *,
    words: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The streams as points, placed by two terms of their signatures.

    Parameters
    ----------
    model : SignatureLassoClassifier
    X, y, ax
        As in `score_densities`.
    words : pair of str, optional
        Names of words, in the model or not. By default, the model's two weightiest.
    """
    check_type(model, "model", SignatureLassoClassifier)
    check_is_fitted(model)
    words = model.words_[:2] if words is None else _as_texts(words, "words")
    if len(words) != 2:
        raise InvalidValue(f"pass two names of words, such as those in words_; got {words!r}")
    values = model.word_values(X, words)
    labels, _ = check_labels(values, aligned(X, y, "y"))
    ax = _axes(ax)
    classes = np.unique(labels)
    handles = [
        ax.plot(*values[labels == label].T, "o^sDv"[i % 5], markersize=4, alpha=0.7)[0]
        for i, label in enumerate(classes)
    ]
    _name_axes(ax, *words, size="small")
    _legend(ax, handles, classes)
    return ax


def coefficients(
    model: SignatureLassoClassifier, *, top: int = 15, label: object = None, ax: Axes | None = None
) -> Axes:
    """The largest coefficients, as bars in the color of the class that they point to.

    Parameters
    ----------
    model : SignatureLassoClassifier
    top : int, default=15
        The most words to show.
    label, ax
        As in `score_densities`.
    """
    check_type(model, "model", SignatureLassoClassifier)
    column, top = _column(model, label), as_integer(top, "top", 0)
    coef = model.coef_[column] if model.coef_.ndim == 2 else model.coef_
    shown = np.argsort(-np.abs(coef), kind="stable")[: np.count_nonzero(coef)][:top]
    ax = _axes(ax)
    rows = -np.arange(len(shown))
    ax.barh(rows, coef[shown], color=["C1" if value > 0 else "C0" for value in coef[shown]])
    ax.set_yticks(rows, [model.words_[index] for index in shown], parse_math=False, size="small")
    if len(shown):
        ax.axvline(0, color="0.2", linewidth=1)
        keys = [Patch(color="C0"), Patch(color="C1")]
        _legend(ax, keys, _sides(model, label), fontsize="small")
    else:
        ax.text(0.5, 0.5, "the model has no words", ha="center", transform=ax.transAxes)
    ax.set_xlabel("coefficient")
    return ax


def learning_curve(curve: LearningCurve, *, indicator: str = "auc", ax: Axes | None = None) -> Axes:
    """The mean of an indicator at each learning size, in a band from its 10th to 90th percentile.

    Parameters
    ----------
    curve : LearningCurve
        From `evaluate.learning_curve`.
    indicator : {"auc", "ks", "accuracy"}, default="auc"
    ax : Axes, optional
    """
    check_type(curve, "curve", LearningCurve)
    check_choice(indicator, "indicator", tuple(NAMES))
    ax = _axes(ax)
    for name, part, color in (("learning", curve.learning, "C7"), ("test", curve.test, "C2")):
        low, high = np.percentile(part[indicator], [10, 90], axis=1)
        ax.fill_between(curve.sizes, low, high, color=color, alpha=0.2, linewidth=0)
        ax.plot(curve.sizes, part[indicator].mean(axis=1), "o-", color=color, label=name)
    ax.set_ylim(min(ax.get_ylim()[0], 0.48), 1.02)
    _name_axes(ax, "streams learned from", NAMES[indicator])
    ax.legend()
    return ax


def shuffled_reference(result: RepeatedSplits, *, ax: Axes | None = None) -> Axes:
    """The mean test AUC, against a histogram of what shuffled labels reach.

    Parameters
    ----------
    result : RepeatedSplits
        From `evaluate.repeated_splits`.
    ax : Axes, optional
    """
    check_type(result, "result", RepeatedSplits)
    ax = _axes(ax)
    edges = np.linspace(-0.01, 1.01, 52).tolist()
    ax.hist(result.shuffled_auc, edges, color="0.7", label="shuffled labels")
    ax.axvline(result.auc, color="C2", linewidth=2.5, label="true labels")
    ax.set_xlim(result.shuffled_auc.min(initial=min(result.auc, 0.3)) - 0.05, 1.02)
    ax.locator_params(axis="y", integer=True)
    _name_axes(ax, "mean test AUC", "shuffles")
    ax.legend()
    return ax


def signed_area(
    stream: ArrayLike,
    *,
    channels: Sequence[int] = (0, 1),
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Two channels of a path, with the area between the path and its chord shaded by sign.

    The area is `(S(i,j) - S(j,i)) / 2`. It is positive where the first channel leads the second.
    A region that the path winds around twice counts twice, and is darker.

    Parameters
    ----------
    stream : array-like of shape (points, channels)
    channels : pair of int, default=(0, 1)
        The channels to draw across and up.
    names : sequence of str, optional
        The names of all the stream's channels.
    ax : Axes, optional
    """
    points, channels = as_floats(stream, "stream"), as_integer_tuple(channels, "channels")
    if points.ndim != 2 or len(channels) != 2 or not set(channels) <= set(range(points.shape[1])):
        raise InvalidValue(
            f"stream must have shape (points, channels) and channels must number two of them; "
            f"got {points.shape} and {channels!r}"
        )
    names = channel_names(points.shape[1]) if names is None else _as_texts(names, "names")
    if len(names) != points.shape[1]:
        raise InvalidValue(f"names must name all {points.shape[1]} channels, not {len(names)}")
    points = points[:, list(channels)].astype(np.float64)
    area = logsignature(points, 2)[2]
    ax = _axes(ax)
    low, high = points.min(axis=0), points.max(axis=0)
    if (low < high).all():
        winding = winding_numbers((points - low) / (high - low) * _PIXELS, _PIXELS)
        image = np.where(winding[..., None] > 0, to_rgba("C1"), to_rgba("C0"))
        image[..., 3] = 1 - 0.6 ** np.abs(winding)
        extent = (low[0], high[0], low[1], high[1])
        ax.imshow(image, extent=extent, origin="lower", aspect="auto")
    ax.plot(*points.T, "o-", color="0.15", markevery=[0])
    ax.plot(*points[[0, -1]].T, "--", color="0.4", linewidth=1)
    ax.use_sticky_edges = False
    ax.autoscale()
    ax.set_title(f"signed area {area:.3g}")
    _name_axes(ax, *(names[i] for i in channels))
    _legend(ax, [Patch(color=color, alpha=0.4) for color in ("C1", "C0")], ["positive", "negative"])
    return ax


def forecast(
    model: ESForecaster,
    series: Series,
    exog: Series | None = None,
    *,
    channel: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """The end of one channel of a series, its forecast, and that forecast's 95% interval.

    `series` and `exog` are as for the model's `forecast`. A pandas index of dates labels the axis.
    """
    check_type(model, "model", ESForecaster)
    channel = channel if isinstance(channel, str) else as_integer(channel, "channel")
    mean, std = model.forecast(series, exog, return_std=True)
    seen, names = read_series(series, None, model.channels_in_), model.channels_in_ or ()
    if channel not in (*names, *range(model.n_features_in_)):
        raise InvalidValue(f"channel must name or number a channel of series, not {channel!r}")
    column, steps = names.index(channel) if isinstance(channel, str) else channel, len(mean)
    times: Any = np.arange(len(seen.points) + steps)
    if seen.dates is not None:
        times = seen.dates.append(mean.index)
        times = times.to_timestamp() if hasattr(times, "to_timestamp") else times
    past = seen.points[-max(4 * steps, 3 * np.max(model.period_), 50) :, column]
    # Both begin at the last value, so that a single step shows too.
    mean = np.r_[past[-1], np.asarray(mean).reshape(steps, -1)[:, column]]
    reach = 1.96 * np.r_[0.0, np.asarray(std).reshape(steps, -1)[:, column]]
    ax, ahead = _axes(ax), times[-steps - 1 :]
    lines = ax.plot(times[-steps - len(past) : -steps], past, "0.2", ahead, mean, "C0")
    band = ax.fill_between(ahead, mean - reach, mean + reach, facecolor=("C0", 0.25))
    if seen.dates is not None:
        labels = ConciseDateFormatter(ax.xaxis.get_major_locator(), times.tz)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(labels)
    _name_axes(ax, "step" if seen.dates is None else "", names[column] if names else "")
    _legend(ax, [*lines, band], ["series", "forecast", "95% interval"])
    return ax


def _scores(
    model: BaseEstimator, X: StreamsLike, y: ArrayLike, label: object
) -> tuple[Floats, Array, float]:
    """One class's scores, which streams are of that class, and its threshold."""
    scores = scores_of(model, X)
    labels, _ = check_labels(scores, aligned(X, y, "y"))
    column = _column(model, label)
    positive = labels == model.classes_[column]
    if not positive.any():
        raise InvalidValue(f"y has no stream of the class {model.classes_[column]}")
    threshold: Any = 0.0 if hasattr(model, "decision_function") else 0.5
    if isinstance(model, SignatureLassoClassifier):
        scores, threshold = scores + model.threshold_, model.threshold_
    if scores.ndim == 2:
        scores, threshold = scores[:, column], np.broadcast_to(threshold, scores.shape[1])[column]
    return scores, positive, float(threshold)


def _column(model: BaseEstimator, label: object) -> int:
    check_is_fitted(model)
    classes: list[Any] = list(model.classes_)
    with checking("label"):
        column = classes.index(label) if label in classes else None
    if len(classes) == 2 and label is None:
        return 1
    if len(classes) == 2 and column != 1:
        raise InvalidValue(f"with two classes, scores are those of {classes[1]}; leave out label")
    if column is None:
        raise InvalidValue(f"label must pick one of {model.classes_} to show against the rest")
    return column


def _sides(model: BaseEstimator, label: object) -> list[str]:
    """What to call the streams with low scores, and those with high ones."""
    return ["the rest", str(label)] if len(model.classes_) > 2 else list(map(str, model.classes_))


def _axes(ax: Axes | None) -> Axes:
    ax = pyplot.subplots(layout="constrained")[1] if ax is None else ax
    check_type(ax, "ax", Axes)
    return ax


def _as_texts(texts: object, name: str) -> list[str]:
    with checking(name):
        return [as_text(text, f"each of {name}") for text in cast(Iterable[object], texts)]


def _name_axes(ax: Axes, across: str, up: str, **style: Any) -> None:
    ax.set_xlabel(across, parse_math=False, **style)
    ax.set_ylabel(up, parse_math=False, **style)


def _legend(ax: Axes, handles: Sequence[Artist], labels: Iterable[object], **options: Any) -> None:
    # Set afterwards, since Matplotlib hides an entry whose label starts with an underscore.
    legend = ax.legend(handles, [" "] * len(handles), **options)
    for text, label in zip(legend.texts, labels, strict=True):
        text.set(text=str(label), parse_math=False)
