"""Slow, obviously right signatures and embeddings in extended precision, and the tolerances."""

import itertools
import math
from collections import Counter, defaultdict
from functools import cache

import numpy as np

import streamsig as ss

LONG = np.longdouble


def words(channels, depth):
    return [w for k in range(1, depth + 1) for w in itertools.product(range(channels), repeat=k)]


def lyndon_words(channels, depth):
    return [w for w in words(channels, depth) if all(w < w[i:] + w[:i] for i in range(1, len(w)))]


def multiply(a, b):
    """Tensors are lists of flat levels, from level 0."""
    return [sum(np.outer(a[i], b[k - i]).ravel() for i in range(k + 1)) for k in range(len(a))]


def segment(step, depth):
    levels = [np.ones(1, LONG)]
    for k in range(1, depth + 1):
        levels.append(np.outer(levels[-1], step).ravel() / k)
    return levels


def levels(x, depth):
    x = np.asarray(x, LONG)
    total = segment(np.zeros(x.shape[1], LONG), depth)
    for step in np.diff(x, axis=0):
        total = multiply(total, segment(step, depth))
    return total


def signature(x, depth):
    return np.concatenate(levels(x, depth)[1:])


@cache
def bracketing(word):
    if len(word) == 1:
        return Counter({word: 1})
    cut = min(range(1, len(word)), key=lambda i: word[i:])
    out = Counter()
    for u, a in bracketing(word[:cut]).items():
        for v, b in bracketing(word[cut:]).items():
            out[u + v] += a * b
            out[v + u] -= a * b
    return out


def logsignature(x, depth, basis):
    base = [np.zeros(1, LONG), *levels(x, depth)[1:]]
    power, total = base, np.concatenate(base[1:])
    for k in range(2, depth + 1):
        power = multiply(power, base)
        total = total - (-1) ** k * np.concatenate(power[1:]) / k
    if basis == "tensor":
        return total
    channels = np.shape(x)[1]
    rest, out = dict(zip(words(channels, depth), total, strict=True)), []
    for word in lyndon_words(channels, depth):
        out.append(rest[word])
        if basis == "lyndon":
            for other, count in bracketing(word).items():
                rest[other] -= count * out[-1]
    return np.array(out)


def scales(x, depth):
    """For each word: the scale of its rounding errors, and the product of its channels' ranges."""
    x = np.asarray(x, LONG)
    ranges, all_words = np.ptp(x, axis=0), words(x.shape[1], depth)
    biggest = defaultdict(float)
    for word, value in zip(all_words, signature(x, depth), strict=True):
        biggest[tuple(sorted(word))] = max(biggest[tuple(sorted(word))], abs(value))
    spans = np.array([np.prod(ranges[list(word)]) for word in all_words])
    repeats = [float(math.prod(map(math.factorial, Counter(w).values()))) for w in all_words]
    anagrams = [biggest[tuple(sorted(word))] for word in all_words]
    return np.maximum(anagrams, spans / repeats), spans


def assert_signature(got, x, depth, columns=slice(None)):
    tolerance = 1e-7 if got.dtype == np.float32 else 1e-11
    error = np.abs(got - signature(x, depth)[columns])
    allowed = tolerance * scales(x, depth)[0][columns]
    assert got.shape == allowed.shape
    assert (error <= allowed).all(), f"{np.max(error / np.maximum(allowed, 1e-300))} of tolerance"


def assert_close(got, want, tolerance=1e-11):
    """Each row agrees, relative to its largest entry."""
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape
    scale = np.abs(want).max(axis=-1, keepdims=True, initial=0)
    assert (np.abs(got - want) <= tolerance * scale).all(), np.abs(got - want).max()


def embed(x, chain, times=None):
    """Each embedding by its definition, one point at a time."""
    x = [list(point) for point in np.asarray(x, float)]
    raw = len(x[0])
    for position, embedding in enumerate(chain):
        t = np.arange(len(x), dtype=float) if times is None else np.subtract(times, times[0])
        steps, width = list(itertools.pairwise(x)), len(x[0])
        match embedding:
            case ss.Time(normalize=normalize):
                t = t / t[-1] if normalize and t[-1] else t
                x = [[now, *point] for now, point in zip(t, x, strict=True)]
            case ss.LeadLag(lag=lag):
                pairs = [(x[0], x[0])] + [pair for a, b in steps for pair in ((b, a), (b, b))]
                x = [lead + [late[c] for c in lag or range(width)] for lead, late in pairs]
            case ss.TimeJoined():
                before = [[0.0] * width, *x]
                x = [[t[i], *p] for i in range(len(x)) for p in (before[i], x[i])]
            case ss.Axis():
                x = [x[0]] + [b[: c + 1] + a[c + 1 :] for a, b in steps for c in range(width)]
            case ss.Basepoint():
                x = [[0.0] * width, *x]
            case ss.Visibility():
                x = [[1.0, *point] for point in x] + [[0.0, *x[-1]], [0.0] * (width + 1)]
            case ss.CumSum():
                x = np.cumsum(x, axis=0).tolist()
            case ss.Log(channels=channels):
                chosen = channels or range(width)
                x = [[math.log(v) if c in chosen else v for c, v in enumerate(p)] for p in x]
            case ss.Scale():
                # A stream of zeros shows which channels were added.
                earlier = [each for each in chain[:position] if not isinstance(each, ss.Log)]
                added = embed(np.zeros((2, raw)), earlier).any(axis=0)
                roots = np.sqrt((np.diff(x, axis=0) ** 2).sum(axis=0))
                x = (x / np.where(added | (roots == 0), 1, roots)).tolist()
    return np.array(x)


def window_path(x, times, now, window, chain):
    """The embedded path of the row at `now`, from all the points that it may see."""
    x, times, chain = np.asarray(x, float), np.asarray(times, float), list(chain)
    if chain and isinstance(chain[0], ss.Log):
        x = embed(x, [chain.pop(0)])
    if isinstance(window, ss.Fading):
        weights = 2.0 ** ((times[1:] - now) / window.half_life)
        steps = np.diff(np.column_stack([times, x]), axis=0) * weights[:, None]
        path = np.vstack([np.zeros(steps.shape[1]), steps.cumsum(axis=0)])
        return embed(path[:, 1:], chain, path[:, 0])
    opens = now - (window.duration or np.inf)
    first = max(np.searchsorted(times, opens, side="right") - 1, 0)
    x, times = x[first:], times[first:]
    if window.exact:
        x, times = np.vstack([x, x[-1]]), np.append(np.maximum(times, opens), now)
    return embed(x, chain, times)
