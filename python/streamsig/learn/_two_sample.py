"""A permutation test of whether two sets of streams have the same law."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from streamsig._samples.features import (
    Features,
    Scaler,
    chunks,
    column_levels,
    in_float64,
    signature_features,
)
from streamsig._samples.inputs import as_generator, read_streams
from streamsig._streams.batch import StreamsLike, as_batch
from streamsig._streams.container import Streams, channels_of, match_channels
from streamsig._transforms.embeddings import Embed, refuse_other_clocks
from streamsig._transforms.forward import embed as embedded
from streamsig._transforms.names import names_for
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import as_integer
from streamsig._utils.display import Table
from streamsig._utils.memory import check_memory
from streamsig._utils.runs import offsets_of
from streamsig._utils.typing import Floats, Seed
from streamsig.errors import InvalidValue
from streamsig.learn._kernel import SignatureKernel

# The kernel test compares each stream with so many of the pooled streams.
_LANDMARKS = 200
# Ties must count, whatever the order in which their sums were rounded.
_TIE = 1e-10


class _Outcome(NamedTuple):
    statistic: float
    pvalue: float


class TwoSampleResult(_Outcome):
    """The distance between the means of two samples' features, and the chance of one as large.

    It unpacks as ``statistic, pvalue``.
    """

    _words: dict[str, list[Any]] | None = None

    @property
    def words(self) -> Table | None:
        """With a depth, the words that vary, from the one that differs most. Otherwise None.

        A ``difference`` is the mean in `x` less that in `y`, in pooled standard deviations. Its
        ``pvalue`` is the chance that any word would differ as much, so it allows for their number.
        """
        return None if self._words is None else Table("Words that differ", self._words)


def two_sample_test(
    x: StreamsLike,
    y: StreamsLike,
    depth: int | None = None,
    *,
    embed: Embed = (),
    permutations: int = 999,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> TwoSampleResult:
    """Test whether two sets of independent streams have the same law.

    With no `depth`, the statistic is the maximum mean discrepancy under a `SignatureKernel` of the
    streams plus one of their steps, which see level, speed and roughness. With a `depth`, it is the
    distance between the two expected signatures, with each column standardized on the pooled
    streams and each level given the same total weight. That is weaker, but says which words differ.

    Parameters
    ----------
    x, y : Streams, list of streams, or array of shape (streams, points, channels)
        A 2-D array holds single-channel streams. Named channels are matched by name.
    depth : int, optional
        The length of the longest words.
    embed : embedding or sequence of them, optional
        Applied first. With a `depth` and without ``"time"``, the test is blind to speed, and of a
        single channel it sees only the total increment. Without ``"basepoint"``, it is blind to
        level.
    permutations : int, default=999
        Random reassignments of the streams. The least p-value is ``1 / (permutations + 1)``.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads for the signatures or kernels; all cores by default.

    Returns
    -------
    TwoSampleResult
        With ``statistic``, ``pvalue`` and ``words``.

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import two_sample_test
    >>> walks = np.random.default_rng(0).normal(size=(200, 21)).cumsum(axis=1)
    >>> leading = np.stack([walks[:, 1:], walks[:, :-1]], axis=-1)
    >>> two_sample_test(leading[:100], leading[100:, :, ::-1], random_state=0).pvalue
    0.001
    >>> two_sample_test(leading[:100], leading[100:, :, ::-1], 2).words["word"][:2]
    ['S(x1,x0)', 'S(x0,x1)']
    """
    permutations = as_integer(permutations, "permutations", 1)
    check_memory(32 * permutations, f"a test with {permutations:,} permutations", "ask for fewer")
    settings = Settings.of(1 if depth is None else depth, embed=embed)
    generator = as_generator(random_state)
    x, y = read_streams(x, "x"), read_streams(y, "y")
    if not len(x) or not len(y):
        raise InvalidValue(f"x and y each need a stream or more, but have {len(x)} and {len(y)}")
    refuse_other_clocks(embed, as_batch(x), as_batch(y))
    channels = x.channels or y.channels or x.values.shape[1]
    samples = [match_channels(x, channels, "x", "y has"), match_channels(y, channels, "y", "x has")]
    contrast = np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)])
    if depth is None:
        rows = _kernel_features(
            [embedded(in_float64(s), embed) for s in samples], generator, n_jobs
        )
        weights = np.ones(rows.shape[1])
    else:
        rows, weights = _standardized_signatures(settings, samples, n_jobs)

    differences = contrast @ rows
    statistic, distances, largest = float(np.linalg.norm(differences * weights)), [], []
    for shuffled in _shuffled(contrast, rows, permutations, generator):
        distances.append(np.linalg.norm(shuffled * weights, axis=1))
        largest.append(np.abs(shuffled).max(axis=1))
    result = TwoSampleResult(statistic, float(_chance(np.array(statistic), distances)))
    if depth is not None:
        order = np.argsort(-np.abs(differences), kind="stable")
        order = order[weights[order] > 0]
        vars(result)["_words"] = {
            "word": np.array(names_for(settings, channels_of(samples[0])))[order].tolist(),
            "difference": differences[order].tolist(),
            "pvalue": _chance(np.abs(differences[order]), largest).tolist(),
        }
    return result


def _shuffled(
    contrast: Floats, rows: Floats, permutations: int, generator: np.random.Generator
) -> Iterator[Floats]:
    """The differences of the means, for some random reassignments at a time."""
    for chunk in chunks(permutations, max(rows.shape)):
        yield generator.permuted(np.tile(contrast, (chunk.stop - chunk.start, 1)), axis=1) @ rows


def _chance(observed: Floats, parts: list[Floats]) -> Floats:
    """The p-value of each observed statistic among those of the reassignments."""
    shuffled = np.sort(np.concatenate(parts))
    as_large = len(shuffled) - np.searchsorted(shuffled, observed - _TIE)
    return np.asarray((1 + as_large) / (1 + len(shuffled)))


def _standardized_signatures(
    settings: Settings, samples: list[Streams], n_jobs: int | None
) -> tuple[Floats, Floats]:
    """The pooled rows, and weights that make each level count alike. A constant column has none."""
    first, second = (signature_features(settings, streams, n_jobs) for streams in samples)
    pooled = Features(
        np.vstack([first.values, second.values]), np.vstack([first.ranges, second.ranges]), settings
    )
    del first, second
    scaler = Scaler.fit(pooled)
    levels = column_levels(settings, pooled.ranges.shape[1])
    varying = np.maximum(np.bincount(levels, ~scaler.constant), 1)
    return scaler.transform(pooled.values), ~scaler.constant / np.sqrt(varying[levels])


def _kernel_features(
    samples: list[Streams], generator: np.random.Generator, n_jobs: int | None
) -> Floats:
    """Rows of the pooled streams. Nothing in their making knows which sample a stream is from."""
    offsets = offsets_of(np.concatenate([streams.lengths for streams in samples]))
    timed = np.vstack([embedded(streams, "time").values for streams in samples])
    times, values = timed[:, 0], timed[:, 1:]
    with np.errstate(over="ignore"):
        steps = np.diff(values, axis=0, prepend=values[:1])
    steps[offsets[:-1]] = 0
    if not np.isfinite(steps).all():
        raise InvalidValue("the steps of the streams overflow float64; scale the values down")
    # Steps that are only rounding would be standardized into a signal.
    steps[np.abs(steps) < 1e-14 * np.abs(values).max(axis=0)] = 0
    # In a random order, so that the streams that set the bandwidth are any of them.
    order, parts = generator.permutation(len(offsets) - 1), []
    # The sizes of steps outlast the averaging of long streams.
    for view in (values, np.hstack([steps, np.abs(steps)])):
        kernel = SignatureKernel(_LANDMARKS, random_state=generator, n_jobs=n_jobs)
        parts.append(kernel.fit_transform(Streams(view, offsets, times=times)[order]))
    return np.hstack(parts)[np.argsort(order)]
