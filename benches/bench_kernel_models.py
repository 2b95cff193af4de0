"""What kernels are used for: classifying, finding anomalies, and testing simulators.

`python bench_kernel_models.py classify` runs one part. `classify` and `anomalies` need
STREAMSIG_DATA, and `simulator` the package arch.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits
from timing import growth, race, row, run_parts, table

import streamsig as ss
from streamsig.learn import SignatureAnomalyDetector, SignatureKernel, two_sample_test

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import judge_simulator
import uea

SETS = ["BasicMotions", "Epilepsy", "Handwriting", "JapaneseVowels", "Libras", "RacketSports"]


def splits():
    for name in SETS if "STREAMSIG_DATA" in os.environ else []:
        yield name, uea.load(name, "TRAIN"), uea.load(name, "TEST")


def classify():
    models = [LinearSVC(), SVC(C=10), SVC()]
    table("Test accuracy after SignatureKernel(), %", "set", *map(repr, models), "s")
    scores = []
    for name, (X, y), (new, truth) in splits():
        start, kernel = time.process_time(), SignatureKernel(n_jobs=1)
        rows, new_rows = kernel.fit_transform(X), kernel.transform(new)
        seconds = time.process_time() - start
        scores.append([100 * model.fit(rows, y).score(new_rows, truth) for model in models])
        row(name, *np.round(scores[-1], 1), f"{seconds:.1f}")
    row("mean", *np.round(np.mean(scores, axis=0), 1) if scores else [], "")


def our_distances(normal, new, depth):
    return -SignatureAnomalyDetector(depth, n_jobs=1).fit(normal).score_samples(new)


def their_distances(normal, new, depth):
    """With our signatures, so that only its own part is timed."""
    from signature_mahalanobis_knn import SignatureMahalanobisKNN

    rows, new_rows = (ss.signature(x, depth, embed="time", n_jobs=1) for x in (normal, new))
    model = SignatureMahalanobisKNN()
    model.fit(signatures_train=rows)
    with np.errstate(invalid="ignore"):  # it divides by zero for a copy of a normal stream
        return model.conformance(signatures_test=new_rows, n_neighbors=min(20, len(rows)))


def auc(is_anomaly, distances):
    return roc_auc_score(is_anomaly, np.minimum(distances, np.finfo(float).max))


def anomalies():
    detectors = our_distances, their_distances
    table("Mean AUC with each class as the normal one, depth 2", "set", "ours", "the package")
    for name, (X, y), (new, truth) in splits():
        normals = {label: [X[i] for i in np.flatnonzero(y == label)] for label in set(y)}
        aucs = [
            [auc(truth != label, detect(normal, new, 2)) for detect in detectors]
            for label, normal in normals.items()
            if len(normal) > 1
        ]
        row(name, *np.round(np.mean(aucs, axis=0), 3))


def detector_speed():
    detectors = our_distances, their_distances
    table("Fit, and score 1,000", "streams", "AUC", "its AUC", "ms", "the package", "ratio")
    rng = np.random.default_rng(0)
    for detect in detectors:  # so that imports are not timed
        detect(*rng.standard_normal((2, 30, 5, 1)), 2)
    for count in (2000, 20_000):
        steps = rng.standard_normal((count + 1000, 50, 3))
        steps[-500:, 1:, 1] += steps[-500:, :-1, 0]  # one channel follows another
        normal, new = np.split(steps.cumsum(axis=1) / 7, [count])
        found = {}
        calls = (lambda f=f, x=(normal, new), to=found: to.update({f: f(*x, 3)}) for f in detectors)
        ours, theirs = race(*calls, rounds=1)
        aucs = (f"{auc(np.arange(1000) >= 500, found[f]):.3f}" for f in detectors)
        row(count, *aucs, f"{1e3 * ours:.0f}", f"{1e3 * theirs:.0f}", f"{theirs / ours:.0f}x")


def million():
    table("Fitting a million streams of 20 points at depth 3", "channels", "MB beyond them", "s")
    for channels in (3, 6):
        setup = f"""
from streamsig.learn import SignatureAnomalyDetector
x = np.random.default_rng(0).standard_normal((10**6, 20, {channels}), np.float32)
"""
        megabytes, seconds = growth(setup, "SignatureAnomalyDetector(3).fit(x)")
        row(channels, round(megabytes), f"{seconds:.1f}")


def simulator():
    tests = {
        "kernel": lambda x, y: two_sample_test(x, y, random_state=rng, n_jobs=1),
        "depth 4, lead-lag": lambda x, y: two_sample_test(
            x, y, 4, embed="lead_lag", random_state=rng
        ),
        "K-S of variance": lambda x, y: ks_2samp(*((np.diff(p) ** 2).sum(axis=1) for p in (x, y))),
    }
    table("Rejections at 5%, 100 months of the S&P 500 a side", "against", "trials", *tests)
    returns, rng = judge_simulator.sp500_returns(), np.random.default_rng(1)
    for rival, trials in {"Gaussian": 20, "GARCH": 20, "other months": 200}.items():
        rejected = []
        for _ in range(trials):
            real, other = np.split(judge_simulator.months(returns, 200, rng), 2)
            if rival == "Gaussian":
                other = judge_simulator.gaussian(returns, 100, rng)
            elif rival == "GARCH":
                other = judge_simulator.garch(100, rng)
            x, y = judge_simulator.as_paths(real), judge_simulator.as_paths(other)
            rejected.append([test(x, y).pvalue <= 0.05 for test in tests.values()])
        row(rival, trials, *np.sum(rejected, axis=0))


def main(names=()):
    with threadpool_limits(1):
        run_parts([classify, anomalies, detector_speed, million, simulator], names)


if __name__ == "__main__":
    main(sys.argv[1:])
