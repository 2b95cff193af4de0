"""A training step beside pysiglib, through eager PyTorch and jitted JAX, by batch size."""

import sys
from functools import partial
from statistics import geometric_mean

import jax
import numpy as np
import pysiglib.jax_api
import pysiglib.torch_api
import torch
from rivals import repeated, speedup, walks
from timing import race, row, table

import streamsig.jax
import streamsig.torch

# (points, channels, depth)
SHAPES = [(21, 3, 3), (100, 3, 4), (50, 2, 6), (64, 6, 4)]
BATCHES = [1, 2, 4, 8, 32, 128, 512, 4096]
# Short calls are repeated for about this many seconds at a time.
BURST = 0.002


def torch_step(transform, x):
    x = torch.tensor(x, requires_grad=True)
    return lambda: torch.autograd.grad(transform(x).square().sum(), x)[0].numpy()


def jax_step(transform, x):
    gradient, x = jax.jit(jax.grad(lambda x: (transform(x) ** 2).sum())), jax.device_put(x)
    return lambda: gradient(x).block_until_ready()


FRAMEWORKS = {
    "PyTorch": (torch_step, streamsig.torch.signature, pysiglib.torch_api.sig),
    "JAX": (jax_step, streamsig.jax.signature, pysiglib.jax_api.sig),
}


def ratio(framework, x, depth, jobs):
    step, *transforms = FRAMEWORKS[framework]
    calls = [step(lambda x, f=f: f(x, depth, n_jobs=jobs), x) for f in transforms]
    once = race(calls[1], rounds=2)[0]
    bursts = map(partial(repeated, count=int(BURST / once) + 1), calls)
    return speedup(*bursts, 1e-3 if x.dtype == np.float32 else 1e-8, 15 if once < 0.01 else 2)


def main(thread_counts=(1, 2)):
    jax.config.update("jax_enable_x64", True)
    for jobs in thread_counts:
        torch.set_num_threads(jobs)
        for framework in FRAMEWORKS:
            title = f"Forward plus backward in {framework}, against pysiglib, n_jobs={jobs}"
            table(title, "points, channels, depth", "dtype", *map(str, BATCHES))
            ratios = []
            for *shape, depth in SHAPES:
                for dtype in ("float32", "float64"):
                    inputs = (walks(batch, *shape).astype(dtype) for batch in BATCHES)
                    ratios.append([ratio(framework, x, depth, jobs) for x in inputs])
                    name = ", ".join(map(str, (*shape, depth)))
                    row(name, dtype, *(f"{value:.2f}x" for value in ratios[-1]))
            for name, summary in [("geometric mean", geometric_mean), ("least", min)]:
                row(name, "", *(f"{summary(column):.2f}x" for column in zip(*ratios, strict=True)))
            large = np.array(ratios)[:, BATCHES.index(32) :]
            print(f"\nFrom 32 streams on, the geometric mean is {geometric_mean(large.flat):.1f}x.")


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or (1, 2))
