"""A permutation test of whether two sets of streams have the same law."""

from typing import NamedTuple

import numpy as np

from streamsig._samples.features import Features, Scaler, chunks, column_levels, signature_features
from streamsig._samples.inputs import as_generator, read_streams
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import match_channels
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import as_integer
from streamsig._utils.typing import Seed
from streamsig.errors import InvalidValue


class TwoSampleResult(NamedTuple):
    """The distance between two expected signatures, and the chance of one as large."""

    statistic: float
    pvalue: float


def two_sample_test(
    x: StreamsLike,
    y: StreamsLike,
    depth: int,
    *,
    embed: Embed = (),
    permutations: int = 999,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> TwoSampleResult:
    """Test whether two sets of independent streams have the same law.

    The statistic is the distance between the two expected signatures. Each column is first
    standardized on the pooled streams, and each level given the same total weight.

    Parameters
    ----------
    x, y : Streams, list of streams, or array of shape (streams, points, channels)
        A 2-D array holds single-channel streams. Named channels are matched by name.
    depth : int
        The length of the longest words.
    embed : embedding or sequence of them, optional
        Without ``"time"``, the test is blind to speed, and of a single channel it sees only the
        total increment. Without ``"basepoint"``, it is blind to level.
    permutations : int, default=999
        Random reassignments of the streams. The least p-value is ``1 / (permutations + 1)``.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads for the signatures; all cores by default.

    Returns
    -------
    TwoSampleResult
        With ``statistic`` and ``pvalue``.

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import two_sample_test
    >>> walks = np.random.default_rng(0).normal(size=(200, 21)).cumsum(axis=1)
    >>> leading = np.stack([walks[:, 1:], walks[:, :-1]], axis=-1)
    >>> two_sample_test(leading[:100], leading[100:, :, ::-1], 2, random_state=0).pvalue
    0.001
    """
    permutations = as_integer(permutations, "permutations", 1)
    settings = Settings.of(depth, embed=embed)
    generator = as_generator(random_state)
    x, y = read_streams(x, "x"), read_streams(y, "y")
    if not len(x) or not len(y):
        raise InvalidValue(f"x and y each need a stream or more, but have {len(x)} and {len(y)}")
    channels = x.channels or y.channels or x.values.shape[1]
    first, second = (
        signature_features(settings, match_channels(streams, channels, name, other), n_jobs)
        for streams, name, other in [(x, "x", "y has"), (y, "y", "x has")]
    )
    pooled = Features(
        np.vstack([first.values, second.values]), np.vstack([first.ranges, second.ranges]), settings
    )
    del first, second
    scaler = Scaler.fit(pooled)
    levels = column_levels(settings, pooled.ranges.shape[1])
    varying = np.maximum(np.bincount(levels, ~scaler.constant), 1)
    scaled = scaler.transform(pooled.values)
    scaled /= np.sqrt(varying[levels])

    contrast = np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)])
    statistic = float(np.linalg.norm(contrast @ scaled))
    as_large = 0
    for rows in chunks(permutations, max(scaled.shape)):
        shuffled = generator.permuted(np.tile(contrast, (rows.stop - rows.start, 1)), axis=1)
        # Ties must count, whatever the order in which their sums were rounded.
        as_large += int((np.linalg.norm(shuffled @ scaled, axis=1) >= statistic - 1e-10).sum())
    return TwoSampleResult(statistic, (1 + as_large) / (1 + permutations))
