"""Accuracy and speed of the estimators.

python benches/bench_learn.py [PART ...] runs some of the parts. The Gaussian process takes most
of a minute.
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import race, row, run_parts, table

import streamsig as ss
from streamsig.learn import ESRegressor, SignatureTransformer, two_sample_test

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import arch_volatility
import sde
import simulate
import three_series

seeded = np.random.default_rng


def regression():
    table("SDE: test R²", "steps", "increments", "depth 2", "depth 4", "depth 6")
    for steps in (250, 500, 1000):
        shares = sde.unexplained(*sde.compare(1600, steps))
        row(steps, *(f"{1 - share:.6f}" for share in shares.values()))


def forecasting():
    table("Three series: MSE against the true mean, five seeds", "series", "AR(3)", "ESForecaster")
    for name in simulate.MEANS:
        runs = [simulate.series(name, 4000, seeded(seed)) for seed in range(5)]
        models = [three_series.MODELS[label] for label in ("AR(3)", "ESForecaster")]
        errors = [[(model(x, 3200) - mean[3200:]) ** 2 for x, mean in runs] for model in models]
        row(name, *(f"{np.mean(error):.4f}" for error in errors))

    table("Coverage of 95% intervals, ten seeds", "series", "least", "greatest", "correlation")
    laws = {
        "ARCH(1)": lambda rng: simulate.arch(20_000, rng),
        "AR(0.99)": lambda rng: (lfilter([1], [1, -0.99], rng.normal(size=20_000)), None),
        "drifting walk": lambda rng: (100 + rng.normal(0.05, 1, 20_000).cumsum(), None),
        "geometric walk": lambda rng: (np.exp(rng.normal(1e-4, 3e-3, 20_000).cumsum()), None),
    }
    for name, law in laws.items():
        covered, correlations = [], []
        for series, variances in map(law, map(seeded, range(10))):
            values, mean, std = arch_volatility.held_out(series)
            covered.append(arch_volatility.coverage(values, mean, std))
            if variances is not None:
                correlations.append(np.corrcoef(std**2, variances[-len(std) :])[0, 1])
        median = f"{np.median(correlations):.3f}" if correlations else ""
        row(name, f"{min(covered):.1%}", f"{max(covered):.1%}", median)


def gaussian_process():
    series, _ = simulate.series("mixture", 4000, seeded(0))
    ours, theirs = (
        race(partial(three_series.MODELS[name], series, 3200), rounds=n, clock=time.process_time)[0]
        for name, n in [("ESForecaster", 5), ("Gaussian process", 1)]
    )
    table("Fit plus predict, 4,000 points", "ESForecaster", "Gaussian process", "ratio")
    row(f"{ours * 1e3:.1f} ms", f"{theirs:.1f} s", f"{theirs / ours:,.0f}x")


def two_samples():
    def pairs(rng, lead):
        steps = rng.normal(size=(200, 31, 2))
        steps[:, 1:, 1] = lead * steps[:, :-1, 0] + np.sqrt(1 - lead**2) * steps[:, 1:, 1]
        return steps.cumsum(axis=1)

    table("Two-sample test at 5%, depth 3, 200 streams a side", "case", "trials", "rejected")
    rng = seeded(0)
    cases = [("same law", 0.5, 1, 4000)]
    cases += [(f"lead reversed, lagged correlation {lead}", lead, -1, 100) for lead in (0.3, 0.5)]
    for case, lead, turn, trials in cases:
        samples = ((pairs(rng, lead), pairs(rng, lead)[:, :, ::turn]) for _ in range(trials))
        pvalues = np.array([two_sample_test(x, y, 3, random_state=rng).pvalue for x, y in samples])
        row(case, trials, f"{np.mean(pvalues <= 0.05):.1%}")


def overheads():
    columns = "ss.signature", "transform", "fit_transform", "ESRegressor.fit", "with RidgeCV"
    table("Milliseconds on one thread", "streams, points, channels, depth", *columns)
    for shape in [(100, 30, 2, 3), (100_000, 20, 2, 3), (10_000, 100, 3, 4), (1000, 60, 5, 4)]:
        with threadpool_limits(1):
            times = race(*_interfaces(shape), clock=time.process_time)
        row(shape, *(f"{seconds * 1e3:,.1f}" for seconds in times))


def _interfaces(shape):
    X, depth = seeded(0).normal(size=shape[:3]).cumsum(axis=1), shape[3]
    y, fitted = np.sin(X[:, -1, 0]), SignatureTransformer(depth, n_jobs=1).fit(X)
    ridge = RidgeCV(np.geomspace(1e-3, 1e6, 10))
    return (
        lambda: ss.signature(X, depth, embed=fitted.embed, n_jobs=1),
        lambda: fitted.transform(X),
        lambda: SignatureTransformer(depth, n_jobs=1).fit_transform(X),
        lambda: ESRegressor(depth, n_jobs=1).fit(X, y),
        lambda: make_pipeline(fitted, StandardScaler(), ridge).fit(X, y),
    )


PARTS = [
    regression,
    forecasting,
    gaussian_process,
    two_samples,
    overheads,
]


def main(names=()):
    run_parts(PARTS, names)


if __name__ == "__main__":
    main(sys.argv[1:])
