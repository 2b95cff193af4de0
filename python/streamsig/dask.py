"""Signatures of Dask arrays and dataframes, computed lazily and one partition at a time."""

import copy
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from streamsig._kernels.settings import TOLERANCE, KernelSettings
from streamsig._streams.container import Streams
from streamsig._streams.layout import Layout
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.recipe import Recipe
from streamsig._transforms.running import running_mean
from streamsig._transforms.settings import Settings
from streamsig._utils.arrays import as_array
from streamsig._utils.checks import check_type, checking
from streamsig._utils.extras import needs
from streamsig._windows.rules import Window
from streamsig.errors import InvalidType, InvalidValue

with needs("dask"):
    import dask.array as da
    import dask.dataframe as dd
    from dask.base import is_dask_collection
    from dask.delayed import Delayed, delayed

    from streamsig._cluster.features import feature_frame
    from streamsig._cluster.gram import blocked_gram
    from streamsig._cluster.tables import LongTable, read_partition, read_with_targets

if TYPE_CHECKING:
    from streamsig.learn import ESRegressor

__all__ = ["expected_signature", "fit", "gram", "logsignature", "signature"]

_MERGED_AT_ONCE = 8

Collection: TypeAlias = da.Array | dd.DataFrame


def signature(
    x: Collection, depth: int, *, embed: Embed = (), window: Window | None = None, **layout: Any
) -> Collection:
    """The signatures of a Dask array or of a long Dask dataframe.

    Parameters
    ----------
    x : dask.array.Array or dask.dataframe.DataFrame
        An array ``(..., points, channels)`` in any chunks, or a table with rows in any order.
    depth, embed, window
        As in `streamsig.signature`.
    **layout
        For a dataframe: `by`, `time`, `columns`, `every`, `missing`, `initial` and `time_unit`,
        as in `streamsig.Streams.from_frame`. One key's rows must fit in a worker's memory.

    Returns
    -------
    dask.array.Array or dask.dataframe.DataFrame
        An array shaped as by `streamsig.signature`, or a table of keys and named features.
        Its rows are sorted by key within each partition only.

    Examples
    --------
    >>> import dask.array as da
    >>> import streamsig.dask
    >>> x = da.from_array([[[1, 1], [3, 4], [5, 2], [8, 6]]], chunks=2)
    >>> streamsig.dask.signature(x, 2).compute()
    array([[ 7. ,  5. , 24.5, 19. , 16. , 12.5]])
    """
    return _features(x, Settings.of(depth, embed=embed, window=window), layout)


def logsignature(
    x: Collection,
    depth: int,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    **layout: Any,
) -> Collection:
    """The log-signatures of a Dask array or dataframe, in `basis`. See `signature`.

    Examples
    --------
    >>> import dask.array as da
    >>> import streamsig.dask
    >>> x = da.from_array([[[1, 1], [3, 4], [5, 2], [8, 6]]], chunks=2)
    >>> streamsig.dask.logsignature(x, 2).compute()
    array([[7. , 5. , 1.5]])
    """
    settings = Settings.of(depth, log=True, basis=basis, embed=embed, window=window)
    return _features(x, settings, layout)


def expected_signature(x: Collection, depth: int, *, embed: Embed = (), **layout: Any) -> da.Array:
    """The mean of the signatures of all streams, as a lazy array ``(features,)``.

    The arguments are those of `signature`.

    Examples
    --------
    >>> import dask.array as da
    >>> import streamsig.dask
    >>> x = da.from_array([[[0], [1]], [[0], [3]]], chunks=1)
    >>> streamsig.dask.expected_signature(x, 2).compute()
    array([2. , 2.5])
    """
    settings = Settings.of(depth, embed=embed)
    if _is_frame(x, layout):
        table = LongTable(x, _as_layout(layout))
        parts, sample = (
            table.map(read_partition, settings),
            compute_rows(settings, table.no_streams),
        )
    else:
        if x.ndim < 3:
            raise InvalidValue(f"x must be (streams, points, channels), but has shape {x.shape}")
        parts = list(_whole_streams(x, settings).to_delayed().ravel())
        sample = compute_rows(settings, np.zeros((0, *x.shape[-2:]), x.dtype))
    mean = _merged(
        [delayed(_unless_empty)(partial(running_mean, settings), part) for part in parts]
    )
    return da.from_delayed(mean.value.astype(sample.dtype), sample.shape[-1:], sample.dtype)


def gram(
    x: da.Array,
    y: da.Array | None = None,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
) -> da.Array:
    """`streamsig.kernels.gram` of arrays ``(streams, points, channels)``, as a lazy matrix.

    A block has at most 512 streams a side. With no `y`, half of the blocks are computed.

    Examples
    --------
    >>> import dask.array as da
    >>> import streamsig.dask
    >>> x = da.from_array([[[0], [1]], [[0], [3]]], chunks=1)
    >>> streamsig.dask.gram(x, depth=1).compute()
    array([[ 2.,  4.],
           [ 4., 10.]])
    """
    return blocked_gram(KernelSettings.of(embed, bandwidth, depth, normalize, tolerance), x, y)


def fit(model: "ESRegressor", X: Any, y: Any, **layout: Any) -> Delayed:
    """Fit a copy of an `ESRegressor` by merging what each partition accumulates.

    Parameters
    ----------
    model : streamsig.learn.ESRegressor
    X : dask.array.Array or dask.dataframe.DataFrame
        An array ``(streams, points, channels)``, or a long table.
    y : array or str
        For an array, a Dask or NumPy array with each stream's target. For a table, the column
        whose value at a stream's last point, or else in its last row, is its target.
    **layout
        As in `signature`.

    Returns
    -------
    dask.delayed.Delayed
        Computes to the model that ``model.fit`` gives on all the streams.

    Examples
    --------
    >>> import dask.array as da
    >>> import streamsig.dask
    >>> from streamsig.learn import ESRegressor
    >>> X = da.random.default_rng(0).normal(size=(200, 10, 1), chunks=50)
    >>> y = (X[:, -1, 0] - X[:, 0, 0]) ** 2
    >>> model = streamsig.dask.fit(ESRegressor(2, embed=(), penalty=None), X, y).compute()
    >>> model.predict([[[0.0], [3.0]]]).round(6)
    array([9.])
    """
    from sklearn.base import clone

    from streamsig.learn import ESRegressor

    check_type(model, "model", ESRegressor)
    accumulate = partial(_accumulate, clone(model))
    settings = Settings.of(1, embed=model.embed)
    if _is_frame(X, layout):
        if not isinstance(y, str):
            raise InvalidType("with a dataframe, y must be the name of the column of targets")
        if y not in X.columns:
            raise InvalidValue(f"X has no column {y!r}; its columns are {list(X.columns)}")
        pairs = LongTable(X, _as_layout(layout), y).map(partial(read_with_targets, y), settings)
        parts = [(pair[0], pair[1]) for pair in pairs]
    else:
        X = _whole_streams(X if X.ndim != 2 else X[..., None], settings)
        with checking("y"):
            y = da.asarray(y if is_dask_collection(y) else as_array(y, "y"))
        if X.ndim != 3 or y.shape[:1] != X.shape[:1]:
            raise InvalidValue(
                "X must be (streams, points, channels) and y have a target for each stream, but "
                f"their shapes are {X.shape} and {y.shape}"
            )
        y = y.rechunk((X.chunks[0], *[-1] * (y.ndim - 1)))
        parts = list(zip(X.to_delayed().ravel(), y.to_delayed().ravel(), strict=True))
    return _merged([delayed(_unless_empty)(accumulate, *part) for part in parts])


def _is_frame(x: Any, layout: dict[str, Any]) -> bool:
    if not isinstance(x, da.Array | dd.DataFrame):
        raise InvalidType(f"x must be a Dask array or dataframe, not {type(x).__name__}")
    if isinstance(x, da.Array) and layout:
        raise InvalidType(f"an array takes no argument {next(iter(layout))!r}")
    return isinstance(x, dd.DataFrame)


def _features(x: Any, settings: Settings, layout: dict[str, Any]) -> Any:
    is_frame = _is_frame(x, layout)
    recipe = Recipe.of(settings, _as_layout(layout))
    if is_frame:
        return feature_frame(recipe, x)
    x = _whole_streams(x, settings)
    sample = compute_rows(settings, np.zeros((0, *x.shape[-2:]), x.dtype))
    row, lead = sample.shape[1:], x.ndim - 2
    if lead and not np.isnan(x.shape[0]):
        # Features can be far larger than their streams, so chunks are sized for them.
        limits = da.core.normalize_chunks(
            ("auto", *x.chunks[1:lead], *row), (*x.shape[:lead], *row), dtype=sample.dtype
        )
        if max(limits[0]) < max(x.chunks[0]):
            x = x.rechunk({0: limits[0]})
    return x.map_blocks(
        partial(compute_rows, settings),
        drop_axis=[lead, lead + 1],
        new_axis=range(lead, lead + len(row)),
        chunks=(*x.chunks[:lead], *row),
        meta=np.empty((0,) * (lead + len(row)), sample.dtype),
    )


def _whole_streams(x: Any, settings: Settings) -> Any:
    """`x` in chunks that split no stream."""
    if not x.ndim:
        raise InvalidValue("x is one number, but must have shape (..., points, channels)")
    x = x[:, None] if x.ndim == 1 else x
    if np.isnan(x.shape[-2:]).any():
        raise InvalidValue("x has unknown points or channels; call x.compute_chunk_sizes() first")
    if x.ndim > 2 and x.shape[-2] == 1:
        settings.refuse_single_points(x.shape[-1], "x")
    if x.numblocks[-2:] == (1, 1):
        return x
    leading = {0: "auto"} if x.ndim > 2 and not np.isnan(x.shape[0]) else {}
    return x.rechunk({**leading, x.ndim - 2: -1, x.ndim - 1: -1})


def _as_layout(layout: dict[str, Any]) -> Layout:
    with checking("an argument"):
        return Layout.of(**layout)


def _accumulate(model: Any, X: Any, y: Any) -> Any:
    return copy.deepcopy(model).partial_fit(X, y)


def _unless_empty(accumulate: Callable[..., Any], x: Any, *targets: Any) -> Any:
    is_empty = 0 in (x.shape if isinstance(x, Streams) else x.shape[:-2])
    return None if is_empty else accumulate(x, *targets)


def _merged(parts: list[Any]) -> Any:
    """Lazy accumulators merged as a tree, in their order."""
    while len(parts) > _MERGED_AT_ONCE:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [delayed(_merge)(parts[start : start + _MERGED_AT_ONCE]) for start in starts]
    return delayed(_merge)(parts, last=True)


def _merge(parts: list[Any], last: bool = False) -> Any:
    merged = None
    for part in map(copy.deepcopy, parts):  # Dask may use a part again if a worker dies
        if merged is None:
            merged = part
        elif part is not None:
            merged.merge(part)
    if last and merged is None:
        raise InvalidValue("x has no streams")
    return merged
