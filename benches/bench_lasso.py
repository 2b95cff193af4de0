"""The LASSO classifier on real order books: its accuracy, and its speed against scikit-learn."""

import os
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.csv as pv
from sklearn.linear_model import LassoCV
from sklearn.model_selection import StratifiedKFold
from timing import race, row, table

import streamsig as ss
from streamsig import evaluate, market
from streamsig._samples.features import Scaler, signature_features
from streamsig._transforms.settings import Settings
from streamsig.cli._buckets import paired_buckets
from streamsig.learn import SignatureLassoClassifier

EMBED = ss.LeadLag(lag=["price"])


def main():
    if not (folder := os.environ.get("STREAMSIG_DATA")):
        print("\nThe LASSO classifier's benchmarks need STREAMSIG_DATA.")
        return
    quotes = pv.read_csv(Path(folder, "order_book_minutes.csv"))
    quotes = quotes.filter((pc.field("asset") == "equity") | (pc.field("symbol") == "ES"))
    streams = market.order_book_streams(
        quotes, time="bar_start_ny", by="symbol", hours=("09:30", "16:00")
    )
    afternoon = pc.hour(streams.keys["start"]).to_numpy() >= 13
    accuracy(streams)
    predicting(streams, afternoon)
    fitting(streams, afternoon)


def accuracy(streams):
    table("Times of day, split by date", "buckets", "AUC", "shuffled", "p", "seconds")
    for buckets in [("15:30", "09:30"), ("15:30", "11:30"), ("12:00", "12:30")]:
        pairs = paired_buckets(streams, ["symbol"], *buckets)
        model, start = SignatureLassoClassifier(4, embed=EMBED), time.perf_counter()
        result = evaluate.repeated_splits(
            model, pairs.streams, pairs.labels, groups=pairs.dates, random_state=0, progress=False
        )
        figures = (result.auc, result.shuffled_auc.mean(), result.pvalue)
        seconds = time.perf_counter() - start
        row(" against ".join(buckets), *(f"{value:.3f}" for value in figures), f"{seconds:.0f}")


def predicting(streams, y):
    model = SignatureLassoClassifier(4, embed=EMBED, cv=shuffled_folds()).fit(streams, y)
    title = f"Predicting from {len(model.words_)} words, against computing all 1,554"
    table(title, "streams", "threads", "predict, ms", "signature, ms", "speed-up")
    for count, jobs in [(1, 1), *product((len(streams), 30 * len(streams)), (1, 2))]:
        some = streams[np.arange(count) % len(streams)]
        ours, whole = race(
            partial(model.set_params(n_jobs=jobs).predict, some),
            partial(ss.signature, some, 4, embed=EMBED, n_jobs=jobs),
            rounds=min(600_000 // count, 500),
        )
        times = (f"{1e3 * seconds:.2f}" for seconds in (ours, whole))
        row(f"{count:,}", jobs, *times, f"{whole / ours:.1f}x")


def fitting(streams, y):
    title = f"Fitting {len(streams)} streams, five folds"
    table(title, "fit, s", "LassoCV, s", "speed-up", "error over LassoCV's best")
    features = signature_features(Settings.of(4, embed=EMBED), streams)
    standardized = Scaler.fit(features).transform(features.values)
    folds = list(shuffled_folds().split(standardized, y))
    model, peer = SignatureLassoClassifier(4, embed=EMBED, cv=folds), LassoCV(cv=folds, n_jobs=-1)
    (ours,) = race(lambda: model.fit(streams, y), rounds=3)
    with warnings.catch_warnings(action="ignore"):
        (theirs,) = race(lambda: peer.fit(standardized, y), rounds=1)
    errors = peer.mse_path_.mean(axis=1)
    excess = errors[np.abs(peer.alphas_ - model.alpha_).argmin()] / errors.min() - 1
    row(f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.0f}x", f"{excess:.2%}")


def shuffled_folds():
    return StratifiedKFold(5, shuffle=True, random_state=0)


if __name__ == "__main__":
    main()
