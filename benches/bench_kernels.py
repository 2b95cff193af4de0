"""Signature kernels against pysiglib, at its fastest setting that is as accurate as ours.

`python bench_kernels.py gram gaussian mmd` runs some parts. KERNEL_SHAPES=untuned takes the second
set of shapes, and KERNEL_JOBS the threads of both sides.
"""

import os
import sys
from statistics import geometric_mean

import numpy as np
import pysiglib
import pysiglib.torch_api
import torch
from threadpoolctl import threadpool_limits
from timing import growth, race, row, run_parts, table

from streamsig import kernels

JOBS = int(os.environ.get("KERNEL_JOBS", 1))
# Streams a side, points, channels, and about how far each stream moves in all.
SHAPES = {
    "tuned": [
        (256, 10, 2, 1.0), (128, 20, 1, 1.0), (128, 20, 8, 1.5), (64, 50, 3, 1.5),
        (32, 100, 3, 1.7), (32, 100, 20, 1.5), (48, 50, 50, 2.0), (16, 300, 8, 1.4),
        (16, 400, 2, 1.0), (8, 1000, 4, 2.0),
    ],
    "untuned": [
        (200, 12, 5, 1.2), (150, 16, 30, 0.8), (100, 33, 2, 2.0), (70, 45, 6, 3.0),
        (45, 77, 12, 1.0), (27, 130, 1, 1.5), (21, 180, 40, 2.5), (18, 256, 3, 0.7),
        (11, 600, 10, 1.5), (7, 900, 2, 2.5),
    ],
}[os.environ.get("KERNEL_SHAPES", "tuned")]  # fmt: skip
rng = np.random.default_rng(0)


def walks(count, points, channels, size):
    steps = rng.standard_normal((count, points, channels))
    return size * steps.cumsum(axis=1) / np.sqrt(points * channels)


def matched(x, y, bandwidth):
    """Our error, and pysiglib's options that reach it: on a corner of the matrix, to save time."""
    corner = max(4, min(32, 1600 // x.shape[1]))
    ours = kernels.gram(x, y, bandwidth=bandwidth)[:corner, :corner]
    x, y = x[:corner].copy(), y[:corner].copy()
    common = {"static_kernel": bandwidth and pysiglib.RBFKernel(2 * bandwidth**2), "n_jobs": JOBS}
    series = common | {"method": "polynomial"}
    exact = np.asarray(pysiglib.sig_kernel_gram(x, y, **series, order=16))
    norms = [np.sqrt(kernels.paired(paths, paths, bandwidth=bandwidth)) for paths in (x, y)]

    def error(gram):
        return (np.abs(np.asarray(gram) - exact) / np.outer(*norms)).max()

    assert error(ours) < 1e-6
    # Finite differences take as long at dyadic order 3, and are a thousand times less accurate.
    for order in range(2, 17):
        if error(pysiglib.sig_kernel_gram(x, y, **series, order=order)) <= error(ours):
            return error(ours), series | {"order": order}


def compare(title, shrink, bandwidth, calls):
    table(title, "streams, points, channels", "error", "its order", "ms", "pysiglib", "ratio")
    ratios = []
    for count, *shape in SHAPES:
        x, y = walks(max(count // shrink, 4), *shape), walks(max(count // shrink, 4), *shape)
        error, options = matched(x, y, bandwidth)
        ours, theirs = race(*calls(x, y, bandwidth, options), rounds=2)
        ratios.append(theirs / ours)
        cells = f"{error:.0e}", options["order"], f"{1e3 * ours:.1f}", f"{1e3 * theirs:.0f}"
        row(f"{len(x)}, {shape[0]}, {shape[1]}", *cells, f"{ratios[-1]:.1f}x")
    row("geometric mean", "", "", "", "", f"{geometric_mean(ratios):.1f}x")


def grams(x, y, bandwidth, options):
    return (
        lambda: kernels.gram(x, y, bandwidth=bandwidth, n_jobs=JOBS),
        lambda: pysiglib.sig_kernel_gram(x, y, **options),
    )


def losses(x, y, bandwidth, options):
    def theirs():
        sample = torch.tensor(x, requires_grad=True)
        pysiglib.torch_api.sig_mmd(sample, torch.tensor(y), **options).backward()
        return sample.grad.numpy()

    def ours():
        kernels.mmd(x, y, bandwidth=bandwidth, n_jobs=JOBS)
        return kernels.mmd_vjp(x, y, bandwidth=bandwidth, n_jobs=JOBS)[0]

    return ours, theirs


def unequal():
    table("Unequal lengths, against equal ones with as many cells", "streams, points", "ratio")
    for count, least, most in [(200, 5, 35), (64, 20, 180), (24, 50, 450)]:
        sets = [[walks(1, n, 5, 1.5)[0] for n in rng.integers(least, most, count)] for _ in "xy"]
        equal = [walks(count, round(np.mean(list(map(len, paths)))), 5, 1.5) for paths in sets]
        calls = (lambda given=given: kernels.gram(*given, n_jobs=JOBS) for given in (sets, equal))
        uneven, even = race(*calls)
        row(f"{count}, {least} to {most}", f"{uneven / even:.2f}")


def memory():
    table("A 1,000 x 1,000 Gram matrix of 100-point streams", "channels", "MB beyond it", "s")
    for channels in (2, 8):
        setup = f"""
x, y = both = np.random.default_rng(0).standard_normal((2, 1000, 100, {channels}))
both /= (100 * {channels}) ** 0.5
np.cumsum(both, axis=2, out=both)
"""
        megabytes, seconds = growth(setup, "ss.kernels.gram(x, y)")
        row(channels, round(megabytes - 8), f"{seconds:.1f}")


def gram():
    compare("Gram matrices", 1, None, grams)


def gaussian():
    compare("Gram matrices with a bandwidth", 1, 1.0, grams)


def mmd():
    compare("The MMD and its gradient", 2, None, losses)


def main(names=()):
    torch.set_num_threads(JOBS)
    with threadpool_limits(JOBS):
        run_parts([gram, gaussian, mmd, unequal, memory], names)


if __name__ == "__main__":
    main(sys.argv[1:])
