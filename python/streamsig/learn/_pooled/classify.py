"""The ridge classifier on pooled features, for few streams and for many."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from streamsig._samples.features import Band, Scaler, chunks
from streamsig._stored.state import record
from streamsig._utils.typing import Array, Floats, Indices
from streamsig.learn._least_squares.ridge import solve_gram
from streamsig.learn._pooled.views import POOLS, VIEW_WIDTH, Singles, Views

# Up to this many streams, ridge is solved on their Gram matrix. Past it, on that of as many
# features, so that time is linear and memory fixed.
GRAM_SIZE = 6000
# As shares of the mean squared length of a row. Clean classes want the first, noisy ones more.
_PENALTIES = (0.02, 0.2, 2.0, 20.0)
# The pool that says when things happen hurts where classes do not depend on that.
_POOL_WEIGHTS = np.array([1, 1, 1, 0.5], dtype=np.float32)
# The most streams that are held out to choose the penalty and calibrate the probabilities.
_HELD_OUT = 1000
# Standardized features are clipped to this, so that no outlier decides a score.
_CLIP = 4
_CACHED_ROWS = 32

# The features of some rows of the training streams.
Featurizer = Callable[[Views, slice | Indices], Singles]


@record("pooled_ridge")
@dataclass(frozen=True)
class Ridge:
    """A linear model of class indicators on some standardized and clipped columns."""

    columns: Indices | slice
    scaler: Scaler
    coef: Singles
    intercept: Floats

    def scores(self, features: Singles) -> Floats:
        # Sums in float32 would depend visibly on how many streams come together.
        coef = self.coef.astype(np.float64)
        parts = np.array_split(features[:, self.columns], -(-len(features) // _CACHED_ROWS))
        scores: Floats = np.vstack([_standardized(self.scaler, part) @ coef for part in parts])
        return scores + self.intercept


def fit_pooled(
    features: Featurizer, views: Views, labels: Indices, generator: Generator
) -> tuple[Views, Ridge, float]:
    """The views used, the model, and the factor that turns its scores into logits."""
    return (_fit_many if len(labels) > GRAM_SIZE else _fit_few)(features, views, labels, generator)


def _fit_few(
    features: Featurizer, views: Views, labels: Indices, generator: Generator
) -> tuple[Views, Ridge, float]:
    values, classes = features(views, slice(None)), labels.max() + 1
    # Validation needs only a sample of the streams and words, dealt class by class to three folds.
    rows = generator.permutation(len(labels))[:_HELD_OUT]
    rows = rows[labels[rows].argsort(kind="stable")]
    sample = values.reshape(len(values), -1, POOLS)[rows, ::7].reshape(len(rows), -1)
    in_fold = [np.arange(len(rows)) % 3 == fold for fold in range(min(3, len(rows)))]
    folds = [(held, _by_rows(sample[~held], labels[rows[~held]], classes)) for held in in_fold]
    penalty, inverse_temperature = _validate(
        lambda penalty: np.vstack([fit(penalty).scores(sample[held]) for held, fit in folds]),
        np.concatenate([labels[rows[held]] for held in in_fold]),
    )
    return views, _by_rows(values, labels, classes)(penalty), inverse_temperature


def _by_rows(values: Singles, labels: Indices, classes: int) -> Callable[[float], Ridge]:
    """The model for any penalty, through the Gram matrix of the rows, which are overwritten."""
    scaler, weights = _standardize_and_weigh(values, labels)
    values *= weights
    gram = values @ values.T
    targets = _indicators(labels, classes)
    shares = targets.mean(axis=0, dtype=float)

    def fit(penalty: float) -> Ridge:
        dual = _solve(gram, penalty * gram.trace() / len(gram), targets - shares)
        return Ridge(slice(None), scaler, (dual.T @ values * weights).T, shares)

    return fit


def _fit_many(
    features: Featurizer, views: Views, labels: Indices, generator: Generator
) -> tuple[Views, Ridge, float]:
    """From the Gram matrix of some columns, summed over chunks of rows."""
    order, classes = generator.permutation(len(labels)), labels.max() + 1
    held, rest = np.split(order, [min(_HELD_OUT, len(order) // 6)])
    # The pilot takes classes in turn, so that rare ones too have a say in the weights.
    by_class = rest[labels[rest].argsort(kind="stable")]
    turns = np.arange(len(rest)) - np.searchsorted(labels[by_class], labels[by_class])
    pilot = by_class[turns.argsort(kind="stable")[: GRAM_SIZE // 2]]
    scaler, weights = _standardize_and_weigh(features(views, pilot), labels[pilot])
    # Keep the third of the views that separate the classes best.
    by_view = np.arange(len(weights)).reshape(-1, VIEW_WIDTH)
    best = np.sort((-(weights[by_view] ** 2).sum(axis=1)).argsort()[: -(-len(by_view) // 3)])
    kept = by_view[best].ravel()
    views, scaler, weights = views[best], scaler[kept], weights[kept]
    # A draw in proportion to the weights: the very best columns would be much alike.
    columns = np.sort((-weights / generator.exponential(size=len(weights))).argsort()[:GRAM_SIZE])
    scaler, weights = scaler[columns], weights[columns]
    # A last column of ones gives the sums that center the rest.
    gram, cross = np.zeros((len(columns) + 1,) * 2), np.zeros((len(columns) + 1, classes))

    def add(rows: Indices) -> Callable[[float], Ridge]:
        for some in chunks(len(rows), len(columns), least=GRAM_SIZE // 2):
            values = np.ones((some.stop - some.start, len(gram)), dtype=np.float32)
            values[:, :-1] = _standardized(
                scaler, features(views, rows[some]).take(columns, axis=1)
            )
            values[:, :-1] *= weights
            gram[:] += values.T @ values
            cross[:] += values.T @ _indicators(labels[rows[some]], classes)
        count = gram[-1, -1]
        mean, shares = gram[-1, :-1] / count, cross[-1] / count
        centered = gram[:-1, :-1] - np.outer(count * mean, mean)
        moments = cross[:-1] - np.outer(count * mean, shares)

        def fit(penalty: float) -> Ridge:
            coef = _solve(centered, penalty * centered.trace() / count, moments)
            return Ridge(columns, scaler, coef * weights[:, None], shares - mean @ coef)

        return fit

    fit, unseen = add(rest), features(views, held)
    penalty, inverse_temperature = _validate(
        lambda penalty: fit(penalty).scores(unseen), labels[held]
    )
    return views, add(held)(penalty), inverse_temperature


def _standardize_and_weigh(values: Singles, labels: Indices) -> tuple[Scaler, Singles]:
    """Standardize in place. A column's weight is the share of its variance that classes explain."""
    # Features are float32 roots of standardized streams, so their rounding has one size.
    band = Band.of(np.stack([values.min(axis=0), values.max(axis=0)]), 1e-4)
    mean = values.mean(axis=0)
    values -= mean
    scaler = Scaler.of(mean, np.sqrt(np.einsum("rc,rc->c", values, values) / len(values)), band)
    values /= scaler.scale
    values.clip(-_CLIP, _CLIP, out=values)
    members = _indicators(labels, labels.max() + 1)
    sums = (members / np.sqrt(np.maximum(members.sum(axis=0), 1))).T @ values
    weights = np.einsum("kc,kc->c", sums, sums) / (np.einsum("rc,rc->c", values, values) + 1e-9)
    return scaler, (weights.reshape(-1, POOLS) * _POOL_WEIGHTS).ravel()


def _standardized(scaler: Scaler, values: Array) -> Array:
    standardized = scaler.transform(values)
    return standardized.clip(-_CLIP, _CLIP, out=standardized)


def _indicators(labels: Indices, classes: int) -> Singles:
    indicators: Singles = (labels[:, None] == np.arange(classes)).astype(np.float32)
    return indicators


def _solve(gram: Array, penalty: float, targets: Array) -> Singles:
    # The penalty is zero if all columns are constant.
    return solve_gram(gram, penalty or 1.0, targets).astype(np.float32)


def _validate(held_out: Callable[[float], Floats], labels: Indices) -> tuple[float, float]:
    """The penalty, and the factor on scores, whose softmax fits the held-out labels best."""
    trials: list[tuple[float, float, float]] = []
    for penalty in _PENALTIES:
        loss, inverse_temperature = _calibrate(held_out(penalty), labels)
        if trials and loss >= trials[-1][0]:
            break
        trials.append((loss, penalty, inverse_temperature))
    return trials[-1][1:]


def _calibrate(scores: Floats, labels: Indices) -> tuple[float, float]:
    """The least log loss of the softmax of a multiple of the scores, and that multiple."""
    # Smoothed labels, as in Platt's scaling, keep the multiple finite when no score is wrong.
    doubt = 1 / (len(labels) + 2)
    truth = (1 - doubt) * _indicators(labels, scores.shape[1]) + doubt / scores.shape[1]
    best = minimize_scalar(
        lambda power: -np.sum(truth * log_softmax(np.exp(power) * scores, axis=1)), bounds=(-4, 6)
    )
    return float(best.fun), float(np.exp(best.x))
