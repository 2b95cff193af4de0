"""The one fit of classes and of numbers: a blend of ridge models, and for numbers a forest."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from streamsig._utils.typing import Floats, Indices
from streamsig.learn._pooled.draw import draw_families
from streamsig.learn._pooled.forest import Forest, Quantiles
from streamsig.learn._pooled.grid import Grid
from streamsig.learn._pooled.linear import PENALTIES, best_penalty
from streamsig.learn._pooled.model import Member, PooledModel
from streamsig.learn._pooled.targets import Targets
from streamsig.learn._pooled.trial import Trial, as_shares
from streamsig.learn._pooled.views import Family

# Features are scaled, and models validated, on a pilot sample of so many streams. It is cut into
# folds, which are held out in turn until there are enough for each family, or for all together.
PILOT_STREAMS = 2000
_FOLDS = 4
_HELD_OUT, _HELD_OUT_IN_ALL = 500, 3000
# Past so many streams, ever fewer of the views are kept, down to this share of them.
THINNED_STREAMS = 4000
_LEAST_KEPT = 0.3
# Before any evidence: the factor on a blend's scores, the deviation of its logarithm, and that of
# the logarithm of each part's share.
_LOGIT_PRIOR = 8.0, 2.0, 1.0
_NUMBER_PRIOR = 1.0, 0.25, 0.6
# A forest's trees, those of each fold's, and the most streams and channels that it sees.
_TREES, _TRIAL_TREES = 128, 32
_FOREST_STREAMS, _CHANNELS = 10_000, 6


@dataclass(frozen=True)
class Fit:
    model: PooledModel
    # The factor on the model's scores that gives logits, or the best estimates of numbers.
    factor: float
    channel_importances: Floats


@dataclass(frozen=True)
class _Task:
    """The streams to fit, and the pilot sample of them."""

    values: Floats
    targets: Targets
    pilot_values: Floats
    pilot: Targets
    folds: list[Indices]
    generator: Generator
    n_jobs: int | None

    @cached_property
    def held(self) -> Targets:
        return self.pilot[np.concatenate([np.empty(0, int), *self.folds])]


def fit_pooled(
    grid: Grid,
    values: Floats,
    targets: Targets,
    count: int,
    generator: Generator,
    n_jobs: int | None,
) -> Fit:
    """A model of `count` views. The targets' weights are positive, and 1 on average."""
    families = draw_families(grid, values, targets, count, generator, n_jobs)
    rows = targets.sample(PILOT_STREAMS, generator)
    folds = targets[rows].folds(_FOLDS)
    enough = min(_HELD_OUT, _HELD_OUT_IN_ALL // len(families))
    folds = [fold for number, fold in enumerate(folds) if number * len(fold) < enough]
    task = _Task(values, targets, values[rows], targets[rows], folds, generator, n_jobs)
    members, scores, channel_shares, blend = _fit_families(task, families, count)
    forest = None
    if folds and not targets.are_classes:
        ranked = np.argsort(-_importances(blend, scores, task.held, channel_shares), kind="stable")
        forest, held_out, amounts = _fit_forest(task, Quantiles(grid.points, ranked[:_CHANNELS]))
        scores.append(held_out)
        channel_shares.append(np.zeros(len(ranked)))
        channel_shares[-1][ranked[:_CHANNELS]] = as_shares(amounts)
        # Beforehand, it counts as much as all the families.
        blend = _blend(scores, task.held, np.r_[np.ones(len(members)), len(members)])
    shares = blend / blend.sum()
    members = list(map(Member.times, members, shares))
    model = PooledModel(grid, members, forest and forest.times(shares[-1]))
    return Fit(model, float(blend.sum()), _importances(blend, scores, task.held, channel_shares))


def _fit_families(
    task: _Task, families: list[Family], count: int
) -> tuple[list[Member], list[Floats], list[Floats], Floats]:
    """Each family's model, its held-out scores, its channels' shares and its factor in a blend."""
    trials, held = [], task.held
    for family in families:
        features = family.features(task.pilot_values, task.n_jobs)
        trials.append(Trial.run(family, features, task.pilot, task.folds, task.generator))
    # The views share a penalty, since each family alone would guard against noise that the blend
    # averages away. The places, which come last, may want a far smaller one.
    *views, places = (trial.scores for trial in trials)
    chosen = [best_penalty(np.mean(views, axis=0), held.values, held.weights)] * len(views)
    chosen.append(best_penalty(places, held.values, held.weights))
    scores = [trial.scores[best] for trial, best in zip(trials, chosen, strict=True)]
    blend = _blend(scores, held, np.ones(len(scores)))

    kept_views = count * max(THINNED_STREAMS / len(task.targets), _LEAST_KEPT)
    members, channel_shares = [], []
    for whole, penalty, share in zip(trials, PENALTIES[chosen], blend / blend.sum(), strict=True):
        trial = whole.thinned(int(np.ceil(share * kept_views)))
        members.append(trial.solve(task.values, task.targets, penalty, task.n_jobs))
        channel_shares.append(trial.channel_shares(members[-1], task.pilot))
    return members, scores, channel_shares, blend


def _fit_forest(task: _Task, quantiles: Quantiles) -> tuple[Forest, Floats, Floats]:
    """The forest, the held-out scores of smaller ones, and what each of its channels explains."""
    grow = partial(Forest.grow, quantiles, generator=task.generator, n_jobs=task.n_jobs)
    features, scores = quantiles.features(task.pilot_values), []
    for held in task.folds:
        rows = np.delete(np.arange(len(features)), held)
        forest, _ = grow(features[rows], task.pilot[rows], _TRIAL_TREES)
        scores.append(forest.scores(task.pilot_values[held], task.n_jobs))
    rows = task.targets.sample(_FOREST_STREAMS, task.generator)
    if len(rows) > len(features):
        features = quantiles.features(task.values[rows])
    forest, amounts = grow(features, task.targets[rows], _TREES)
    return forest, np.vstack(scores), amounts


def _importances(
    blend: Floats, scores: list[Floats], held: Targets, channel_shares: list[Floats]
) -> Floats:
    # Any part can fit the streams that it has seen, so each counts by those that it has not.
    merits = [held.covariances(each, held.weights).trace() if len(held) else 1 for each in scores]
    importances: Floats = as_shares(blend * merits) @ channel_shares
    return importances


def _blend(parts: list[Floats], held: Targets, prior: Floats) -> Floats:
    """A factor for each part's scores: in these proportions, unless held-out streams disagree."""
    usual, doubt, doubt_of_each = _LOGIT_PRIOR if held.are_classes else _NUMBER_PRIOR
    # The logarithms of a factor for all, and of one for each, have Gaussian priors.
    doubts = np.r_[doubt, np.full(len(parts), doubt_of_each)]
    scores, expected = np.stack(parts, axis=2), usual * prior / prior.sum()

    def factors(deviates: Floats) -> Floats:
        logs = deviates * doubts
        return np.asarray(expected * np.exp(logs[0] + logs[1:]))

    def objective(deviates: Floats) -> tuple[float, Floats]:
        loss, slopes = held.loss(scores @ factors(deviates))
        slopes = np.einsum("st,stp->p", slopes, scores) * factors(deviates)
        gradient = np.append(slopes.sum(), slopes) * doubts + deviates
        return loss + float(deviates @ deviates) / 2, gradient

    start = np.zeros(len(doubts))
    bounds = [(-8 / doubt_of_each, 8 / doubt_of_each)] * len(start)
    return factors(minimize(objective, start, jac=True, bounds=bounds, tol=1e-6).x)
