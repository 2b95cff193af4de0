"""What signatory's documentation says that its functions give, on NumPy and iisignature."""

import itertools
from functools import partial, reduce
from types import SimpleNamespace

import iisignature
import numpy as np
import reference

all_words, lyndon_words = reference.words, reference.lyndon_words


def signature_channels(d, m):
    return len(all_words(d, m))


def logsignature_channels(d, m):
    return len(lyndon_words(d, m))


def _levels(a, d, m):
    return np.split(a, np.cumsum([d**k for k in range(1, m)]), axis=-1)


def _times(a, b, d, m):
    """The product of two tensors whose level 0 is zero."""
    left, right = _levels(a, d, m), _levels(b, d, m)
    levels = [np.zeros_like(level) for level in left]
    for i, j in itertools.product(range(m), repeat=2):
        if i + j + 1 < m:
            levels[i + j + 1] += (left[i][:, :, None] * right[j][:, None]).reshape(len(a), -1)
    return np.concat(levels, axis=-1)


def signature_combine(a, b, d, m, inverse=False):
    return a + b + (_times(b, a, d, m) if inverse else _times(a, b, d, m))


def multi_signature_combine(signatures, d, m):
    return reduce(partial(signature_combine, d=d, m=m), signatures)


def extract_signature_term(a, d, level):
    return a[:, signature_channels(d, level - 1) : signature_channels(d, level)]


def signature_to_logsignature(a, d, m, mode="words"):
    powers = itertools.accumulate([a] * m, partial(_times, d=d, m=m))
    log = sum(power * (-1) ** k / (k + 1) for k, power in enumerate(powers))
    if mode == "expand":
        return log
    return log[:, [all_words(d, m).index(word) for word in lyndon_words(d, m)]]


def signature(x, m, stream=False, basepoint=False, inverse=False, initial=None, scalar_term=False):
    if basepoint is not False:
        start = 0 * x[:, 0] if basepoint is True else basepoint
        x = np.concat([start[:, None], x], axis=1)
    if stream:
        stops = range(2, x.shape[1] + 1)
        return np.stack([signature(x[:, :stop], m, inverse=inverse) for stop in stops], axis=1)
    rows = np.array([reference.signature(own[::-1] if inverse else own, m) for own in x], float)
    if initial is not None:
        rows = signature_combine(initial, rows, x.shape[-1], m)
    return np.insert(rows, 0, 1, axis=1) if scalar_term else rows


def logsignature(x, m, mode="words"):
    if mode == "brackets":
        return iisignature.logsig(x, iisignature.prepare(x.shape[-1], m, "o"), "o")
    return signature_to_logsignature(signature(x, m), x.shape[-1], m, mode)


def Signature(m):
    return partial(signature, m=m)


def LogSignature(m):
    return partial(logsignature, m=m)


def Path(x, m):
    return SimpleNamespace(
        signature=lambda start, end: signature(x[:, start:end], m),
        logsignature=lambda start, end: logsignature(x[:, start:end], m),
    )
