"""The one fit of classes and of numbers: a ridge model of each family, and a blend of those."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from streamsig._utils.typing import Floats
from streamsig.learn._least_squares.held_out import Validation, choose_penalty
from streamsig.learn._pooled.draw import draw_families
from streamsig.learn._pooled.grid import Grid
from streamsig.learn._pooled.model import PooledModel
from streamsig.learn._pooled.targets import Targets
from streamsig.learn._pooled.trial import Trial, as_shares

# Features are scaled, and models validated, on a pilot sample of so many streams. It is cut into
# folds, which are held out in turn until there are enough.
PILOT_STREAMS = 2000
_FOLDS = 4
_HELD_OUT = 500
# Past so many streams, ever fewer of the views are kept, down to this share of them.
THINNED_STREAMS = 4000
_LEAST_KEPT = 0.3
# Before any evidence: the factor on a blend's scores, and the deviation of its logarithm.
_LOGIT_PRIOR = 8.0, 2.0
_NUMBER_PRIOR = 1.0, 0.25


@dataclass(frozen=True)
class Fit:
    model: PooledModel
    # The factor on the model's scores that gives logits, or the best estimates of numbers.
    factor: float
    channel_importances: Floats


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
    pilot, pilot_values = targets[rows], values[rows]
    folds = pilot.folds(_FOLDS, generator)
    folds = [fold for number, fold in enumerate(folds) if number * len(fold) < _HELD_OUT]
    held = pilot[np.concatenate([rows[:0], *folds])]
    trials = [
        Trial.run(family, family.features(pilot_values, n_jobs), pilot, folds, generator)
        for family in families
    ]

    # The views share a penalty, since each family alone would guard against noise that the blend
    # averages away. The places, which come last, may want a far smaller one.
    *views, places = models = [trial.validation for trial in trials]
    penalties = [choose_penalty(views, held.values, held.weights)] * len(views)
    penalties.append(choose_penalty([places], held.values, held.weights))
    scores = np.array(list(map(Validation.predictions, models, penalties)))
    blend = _blend(scores, held)

    kept_views = count * max(THINNED_STREAMS / len(targets), _LEAST_KEPT)
    members, channel_shares = [], []
    for whole, penalty, share in zip(trials, penalties, blend / blend.sum(), strict=True):
        trial = whole.thinned(int(np.ceil(share * kept_views)))
        members.append(trial.solve(values, targets, penalty, share, n_jobs))
        channel_shares.append(trial.channel_shares(members[-1], pilot))
    # Any family can fit the streams that it has seen, so each counts by those that it has not.
    merits = [held.covariances(each, held.weights).trace() if len(held) else 1 for each in scores]
    importances = as_shares(blend * merits) @ channel_shares
    return Fit(PooledModel(grid, members), float(blend.sum()), importances)


def _blend(scores: Floats, held: Targets) -> Floats:
    """A factor for each family's scores. They are equal, unless held-out streams say otherwise."""
    usual, doubt = _LOGIT_PRIOR if held.are_classes else _NUMBER_PRIOR
    # The logarithms of a factor for all, and of one for each, have Gaussian priors.
    doubts = np.r_[doubt, np.ones(len(scores))]

    def factors(deviates: Floats) -> Floats:
        logs = deviates * doubts
        return np.asarray(usual / len(scores) * np.exp(logs[0] + logs[1:]))

    def objective(deviates: Floats) -> tuple[float, Floats]:
        loss, slopes = held.loss(np.tensordot(factors(deviates), scores, 1))
        slopes = np.tensordot(scores, slopes) * factors(deviates)
        gradient = np.r_[slopes.sum(), slopes] * doubts + deviates
        return loss + float(deviates @ deviates) / 2, gradient

    start = np.zeros(len(doubts))
    return factors(minimize(objective, start, jac=True, bounds=[(-8, 8)] * len(start)).x)
