"""Gradients of a few short streams beside pysiglib, and of Expanding beside its forward pass."""

import time
from functools import partial

import numpy as np
import pysiglib
from rivals import check, repeated, summarize, walks
from timing import race, row, table

import streamsig as ss

timed = partial(race, clock=time.process_time)


def cotangent_for(rows):
    return np.random.default_rng(1).standard_normal(rows.shape)


def against_pysiglib(x, depth):
    rows = ss.signature(x, depth).copy()
    cotangent = cotangent_for(rows)
    ours = partial(ss.signature_vjp, x, depth, cotangent, n_jobs=1)
    theirs = partial(pysiglib.sig_backprop, x, rows, cotangent, depth, n_jobs=1)
    check(ours(), theirs(), 1e-7)
    own, other = timed(repeated(ours, 5), repeated(theirs, 5))
    return other / own


def few_streams():
    counts = (1, 2, 3, 5, 7)
    title = "The gradient of a few streams, against pysiglib"
    table(title, "points, channels, depth", *(f"{count} streams" for count in counts))
    shapes = [(10, 2, 4), (100, 3, 4), (5, 6, 6), (30, 10, 4), (2, 8, 4), (3, 3, 8), (30, 2, 10)]
    ratios = []
    for *shape, depth in [*shapes, (50, 100, 2), (12, 30, 3), (20, 5, 5)]:
        ratios.append([against_pysiglib(walks(count, *shape), depth) for count in counts])
        row(", ".join(map(str, (*shape, depth))), *(f"{ratio:.1f}x" for ratio in ratios[-1]))
    summarize(ratios)


def over_forward(forward, backward, x, depth, embed=()):
    settings = {"embed": embed, "window": ss.Expanding(), "n_jobs": 1}
    cotangent = cotangent_for(forward(x, depth, **settings))
    there, back = timed(
        partial(forward, x, depth, **settings), partial(backward, x, depth, cotangent, **settings)
    )
    return f"{back / there:.1f}"


def expanding():
    title = "Time for the gradient through Expanding, over that of its forward pass"
    table(title, "streams, points, channels, depth", "signature", "time and basepoint", "log")
    shapes = [(64, 100, 3, 3), (256, 50, 4, 4), (32, 500, 3, 4), (8, 200, 8, 3), (1000, 20, 2, 4)]
    for *shape, depth in [*shapes, (1, 5000, 3, 4)]:
        x, plain = walks(*shape), (ss.signature, ss.signature_vjp)
        row(
            ", ".join(map(str, (*shape, depth))),
            over_forward(*plain, x, depth),
            over_forward(*plain, x, depth, ("time", "basepoint")),
            over_forward(ss.logsignature, ss.logsignature_vjp, x, depth),
        )


def main():
    few_streams()
    expanding()
