"""Which channels bear on the targets, from a sketch of each that costs far less than a view."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.fft import rfft

from streamsig._samples.features import chunks
from streamsig._utils.typing import Floats
from streamsig.learn._pooled.targets import Targets, standardize
from streamsig.learn._pooled.views import Singles, Views

_SHUFFLES = 8
_PLACES, _BANDS = 8, 16


def screen(values: Floats, targets: Targets, generator: Generator) -> Floats:
    """For each channel alone, how far the targets explain it better than chance; at most 1."""
    streams, points, channels = values.shape
    orders = [generator.permutation(len(targets)) for _ in range(_SHUFFLES)]
    labelings = [targets, *(replace(targets[order], weights=targets.weights) for order in orders)]
    scores = np.empty((len(labelings), channels))
    for some in chunks(channels, 4 * streams * points):
        sketch = _sketch(values[:, :, some].astype(np.float32))
        features = sketch.reshape(streams, -1)
        variances = standardize(features, Views.reach, targets.weights)[1]
        shares = [each.explained(features, each.weights) / variances for each in labelings]
        scores[:, some] = np.square(shares).reshape(-1, *sketch.shape[1:]).mean(axis=1)
    chance, spread = scores[1:].mean(axis=0), scores[1:].std(axis=0).mean()
    # Where no channel stands out from chance, all are equal.
    excess = np.maximum(scores[0] - chance - 3 * spread, 0) + spread + 1e-6
    relevance: Floats = excess / excess.max()
    return relevance


def _sketch(values: Singles) -> Singles:
    """Levels by place, the spectrum by band, and extremes and moves at each resolution."""
    spectrum = np.abs(rfft(values, axis=1))
    edges = np.unique(np.geomspace(1, spectrum.shape[1] - 1, _BANDS).astype(int))
    parts = [*np.array_split(values, _PLACES, axis=1), *np.split(spectrum, edges, axis=1)]
    columns = [part.mean(axis=1) for part in parts]
    while values.shape[1] >= 6:
        moves = np.diff(values, axis=1)
        squares = moves**2
        columns += [
            extreme(each, axis=1) for each in (values, moves) for extreme in (np.min, np.max)
        ]
        columns += [np.sqrt(squares.mean(axis=1)), np.cbrt((squares * moves).mean(axis=1))]
        values = (values[:, :-1:2] + values[:, 1::2]) / np.float32(2)
    return np.stack(columns, axis=1)
