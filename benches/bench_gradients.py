"""Forward plus backward beside pysiglib, through NumPy and through PyTorch."""

from functools import partial

import numpy as np
import pysiglib
import pysiglib.torch_api
import torch
from rivals import TUNED, speedup, summarize, walks
from timing import row, table

import streamsig as ss
import streamsig.torch


def ours(x, depth, cotangent, jobs):
    ss.signature(x, depth, n_jobs=jobs)
    return ss.signature_vjp(x, depth, cotangent, n_jobs=jobs)


def theirs(x, depth, cotangent, jobs):
    rows = pysiglib.sig(x, depth, n_jobs=jobs)
    return pysiglib.sig_backprop(x, rows, cotangent, depth, n_jobs=jobs)


def through_torch(transform, x, depth, cotangent, jobs):
    torch.set_num_threads(jobs)
    x = x.detach().requires_grad_()
    transform(x, depth, n_jobs=jobs).backward(cotangent)
    return x.grad.numpy()


def ratios_for(shape, depth):
    x = walks(*shape)
    cotangent = np.random.default_rng(1).standard_normal(ss.signature(x, depth).shape)
    layers = [
        partial(through_torch, f) for f in (streamsig.torch.signature, pysiglib.torch_api.sig)
    ]
    cases = [((ours, theirs), x, cotangent), (layers, torch.tensor(x), torch.tensor(cotangent))]
    ratios = [
        speedup(*(partial(call, points, depth, seeds, jobs) for call in pair), 1e-7, rounds=2)
        for pair, points, seeds in cases
        for jobs in (1, 2)
    ]
    row(", ".join(map(str, (*shape, depth))), *(f"{ratio:.1f}x" for ratio in ratios))
    return ratios


def main():
    columns = ("streams, points, channels, depth", "NumPy", "2 threads", "PyTorch", "2 threads")
    table("Forward plus backward, against pysiglib", *columns)
    summarize([ratios_for(shape, depth) for *shape, depth in TUNED])
    table("The same for one stream", *columns)
    for *shape, depth in [(1, 100, 3, 4), (1, 128, 10, 5), (1, 5, 6, 6), (1, 100_000, 3, 4)]:
        ratios_for(shape, depth)
