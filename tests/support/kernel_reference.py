"""Slow, obviously right signature kernels in extended precision."""

import math

import numpy as np
import reference
from reference import LONG


def lifted(paths, bandwidth):
    """Paths in a Euclidean space whose points have the Gaussian kernel as their inner product."""
    points = np.concatenate(paths)
    gram = np.exp(-((points[:, None] - points) ** 2).sum(axis=-1) / (2 * bandwidth**2))
    values, vectors = np.linalg.eigh(gram)
    features = vectors * np.sqrt(np.maximum(values, 0))
    return np.split(features, np.cumsum([len(path) for path in paths])[:-1])


def by_signatures(paths, depth):
    rows = np.array([np.concatenate(reference.levels(path, depth)) for path in paths])
    return rows @ rows.T


def by_series(paths, order=22):
    """The Gram matrix from a whole double power series in each cell, with steps under 2."""
    steps = []
    for path in paths:
        moves = np.diff(np.asarray(path, LONG), axis=0)
        pieces = (np.linalg.norm(moves.astype(float), axis=1) // 2 + 1).astype(int)
        steps.append(np.repeat(moves / pieces[:, None], pieces, axis=0))
    padded = np.zeros((len(paths), max(1, *map(len, steps)), paths[0].shape[1]), LONG)
    for own, moves in zip(padded, steps, strict=True):
        own[: len(moves)] = moves
    first, second = np.triu_indices(len(paths))
    count = padded.shape[1]
    rows, columns = np.zeros((2, order, count, len(first)), LONG)
    rows[0] = columns[0] = 1
    ranks = np.arange(1, order, dtype=LONG)[:, None, None]
    for diagonal in range(2 * count - 1):
        i = np.arange(max(0, diagonal - count + 1), min(count, diagonal + 1))
        j = diagonal - i
        rho = (padded[first][:, i] * padded[second][:, j]).sum(axis=-1).T
        # The coefficient of s^p t^q is rho / (p q) times that of s^(p-1) t^(q-1).
        line, bottom = columns[:, j], rows[:, i]
        across, top = line.copy(), [line.sum(axis=0)]
        for p in range(1, order):
            line = np.concatenate([bottom[p : p + 1], line[:-1] * rho / (p * ranks)])
            across += line
            top.append(line.sum(axis=0))
        rows[:, i], columns[:, j] = top, across
    gram = np.zeros((len(paths),) * 2, LONG)
    gram[first, second] = gram[second, first] = rows[:, -1].sum(axis=0)
    return gram


def normalized(gram):
    norms = np.sqrt(np.diag(gram))
    return gram / np.outer(norms, norms)


def error(got, want):
    """The largest error of a Gram matrix, as a share of sqrt(k(x, x) k(y, y))."""
    norms = np.sqrt(np.diag(want))
    return float((np.abs(got - want) / np.outer(norms, norms)).max())


def walks(rng, count, points, channels, size=1.0):
    return size * rng.standard_normal((count, points, channels)).cumsum(axis=1) / math.sqrt(points)
