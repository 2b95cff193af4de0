"""Estimators, their assessment and plots"""

import io
from functools import cache, partial

import numpy as np
import pysiglib as peer
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.covariance import EmpiricalCovariance
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LassoCV, RidgeClassifierCV, RidgeCV
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from streamsig import evaluate, learn, plots, report
from sweep.arrays import SERIES
from sweep.sample import DEPTH

ONE = {"n_jobs": 1}
QUIET = {"random_state": 0, "progress": False, **ONE}
LASSO = learn.SignatureLassoClassifier(DEPTH, **ONE)


def on_signatures(*steps):
    """What a user of pysiglib would build, with the same time channel and basepoint."""

    def features(x):
        return peer.sig(np.concatenate([0 * x[:, :1], x], axis=1), DEPTH, time_aug=True)

    return make_pipeline(FunctionTransformer(features), *steps)


def estimator(name, rival, ours, theirs, method, target=1, their_method=None):
    """The cases of `fit`, and of a `method` on as many streams or, when tiny, on one."""

    def fits(s):
        return [partial(model.fit, s.labeled[0], s.labeled[target]) for model in (ours, theirs)]

    def uses(s):
        own, other = (fit() for fit in fits(s))
        x = s.labeled[0][: s.count // 2]
        return partial(getattr(own, method), x), partial(getattr(other, their_method or method), x)

    return {(f"{name}.fit", rival): fits, (f"{name}.{method}", rival): uses}


def series(s):
    return s.long[: max(60, s.count), 0]


def autoregression(values):
    lags = np.lib.stride_tricks.sliding_window_view(values, 13)
    return RidgeCV().fit(lags[:, :-1], lags[:, -1]), lags[-1:, 1:]


@cache
def forecaster(s):
    return learn.ESForecaster(horizon=5, **ONE).fit(series(s))


def forecasts(s):
    model, last = autoregression(series(s))
    return partial(forecaster(s).forecast, series(s)), partial(model.predict, last)


@cache
def fitted(s):
    return learn.SignatureLassoClassifier(DEPTH, alpha=0.01, **ONE).fit(
        *s.labeled[::2]
    ), *s.labeled[::2]


def assessment(call, fits, **options):
    """Against so many plain fits."""
    return lambda s: (
        partial(call, LASSO, *s.labeled[::2], **options, **QUIET),
        lambda: [LASSO.fit(*s.labeled[::2]) for _ in range(fits)],
    )


def two_samples(depth, rival):
    return lambda s: (
        partial(learn.two_sample_test, s.left, s.right, depth, random_state=0, **ONE),
        partial(rival, s.left, s.right),
    )


def picture(draw, arguments):
    def saved(draw, *given):
        draw(*given, ax=(ax := Figure().subplots()))
        ax.figure.savefig(io.BytesIO())

    return lambda s: (
        partial(saved, draw, *arguments(s)),
        partial(saved, lambda y, ax: ax.plot(y), s.labeled[1]),
    )


class Neighbors(NearestNeighbors):
    def fit(self, X, y=None):
        self.whitening_ = np.linalg.cholesky(
            EmpiricalCovariance().fit(X).precision_ + np.eye(X.shape[1])
        )
        return super().fit(X @ self.whitening_)

    def predict(self, X):
        return self.kneighbors(X @ self.whitening_, 1)


def ridge(kind):
    return on_signatures(StandardScaler(), kind(np.logspace(-3, 3, 13)))


CASES = {
    **estimator(
        "SignatureTransformer", "pysiglib, a scaler", learn.SignatureTransformer(DEPTH, **ONE),
        on_signatures(StandardScaler()), "transform",
    ),
    **estimator(
        "ESRegressor", "pysiglib, RidgeCV", learn.ESRegressor(DEPTH, **ONE),
        ridge(RidgeCV), "predict"
    ),
    **estimator(
        "SignatureLassoClassifier", "pysiglib, LassoCV",
        learn.SignatureLassoClassifier(DEPTH, embed=("time", "basepoint"), **ONE),
        on_signatures(StandardScaler(), LassoCV(alphas=20, tol=1e-2)), "predict", 2,
    ),
    **estimator(
        "SignatureClassifier", "one signature, a ridge", learn.SignatureClassifier(**ONE),
        ridge(RidgeClassifierCV), "predict", 2,
    ),
    **estimator(
        "SignatureRegressor", "one signature, a ridge", learn.SignatureRegressor(**ONE),
        ridge(RidgeCV), "predict",
    ),
    **estimator(
        "PooledSignatures", "one signature", learn.PooledSignatures(**ONE),
        on_signatures(StandardScaler()), "transform",
    ),
    **estimator(
        "SignatureKernel", "one signature, Nystroem", learn.SignatureKernel(**ONE),
        on_signatures(Nystroem(n_components=500)), "transform",
    ),
    **estimator(
        "SignatureAnomalyDetector", "pysiglib, neighbors", learn.SignatureAnomalyDetector(**ONE),
        on_signatures(Neighbors()), "predict",
    ),
    ("ESForecaster.fit", "RidgeCV on 12 lags"): lambda s: (
        partial(learn.ESForecaster(horizon=5, **ONE).fit, series(s)),
        partial(autoregression, series(s)),
    ),
    ("ESForecaster.forecast", "RidgeCV on 12 lags"): forecasts,
    ("two_sample_test", "pysiglib's one MMD"): two_samples(None, partial(peer.sig_mmd, **SERIES)),
    ("two_sample_test, a depth", "pysiglib, distances"): two_samples(
        DEPTH, lambda *both: pdist(peer.sig(np.concatenate(both), DEPTH))
    ),
    ("evaluate.indicators", "predict"): lambda s: (
        partial(evaluate.indicators, *fitted(s)), partial(fitted(s)[0].predict, s.labeled[0])
    ),
    ("evaluate.repeated_splits", "its 12 fits"): assessment(
        evaluate.repeated_splits, 12, splits=4, shuffles=2
    ),
    ("evaluate.learning_curve", "its 6 fits"): assessment(evaluate.learning_curve, 6, repeats=1),
    ("report.compare, as a page", "80 fits"): assessment(
        lambda *given, **options: report.compare(*given, **options).to_html(),
        80, splits=4, shuffles=19,
    ),
    **{
        (f"plots.{name}", "a line plot"): picture(getattr(plots, name), arguments)
        for name, arguments in {
            "score_densities": fitted,
            "roc_curve": fitted,
            "projection": fitted,
            "coefficients": lambda s: fitted(s)[:1],
            "learning_curve": lambda s: [evaluate.learning_curve(*fitted(s), repeats=1, **QUIET)],
            "shuffled_reference": lambda s: [
                evaluate.repeated_splits(*fitted(s), splits=1, shuffles=2, **QUIET)
            ],
            "signed_area": lambda s: [s.long[: s.count + 9]],
            "forecast": lambda s: [forecaster(s), series(s)],
        }.items()
    },
}  # fmt: skip
