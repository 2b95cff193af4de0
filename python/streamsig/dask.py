"""Signatures of Dask arrays and dataframes, computed lazily and one partition at a time."""

import copy
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from streamsig._streams.container import Streams, replaced
from streamsig._streams.layout import as_columns
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.running import running_mean
from streamsig._transforms.settings import Settings
from streamsig._utils.extras import needs
from streamsig._utils.typing import Column, Reals
from streamsig._windows.rules import Window
from streamsig.errors import InvalidType, InvalidValue

with needs("dask"):
    import dask
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd
    from dask.dataframe.dispatch import make_meta
    from dask.delayed import Delayed

    from streamsig._transforms.tables import check_in_parts, feature_table, row_keys

if TYPE_CHECKING:
    from streamsig.learn import ESRegressor

__all__ = ["expected_signature", "fit", "logsignature", "signature"]

_PARTITION, _ROW = "__streamsig_partition", "__streamsig_row"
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
        For a dataframe: `by`, `time`, `columns`, `every` and `missing`, as in
        `streamsig.Streams.from_frame`. All rows of one key must fit in a worker's memory.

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
        parts = [_later(_streams)(part, layout) for part in _whole_keys(x, layout).to_delayed()]
        sample = compute_rows(settings, _streams(_no_rows(x, layout), layout))
    else:
        if x.ndim < 3:
            raise InvalidValue(f"x must be (streams, points, channels), but has shape {x.shape}")
        parts = list(_whole_streams(x).to_delayed().ravel())
        sample = compute_rows(settings, np.zeros((0, *x.shape[-2:]), x.dtype))
    mean = _merged([_later(_unless_empty)(partial(running_mean, settings), part) for part in parts])
    return da.from_delayed(mean.value.astype(sample.dtype), sample.shape[-1:], sample.dtype)


def fit(model: "ESRegressor", X: Any, y: Any, **layout: Any) -> Delayed:
    """Fit a copy of an `ESRegressor` by merging what each partition accumulates.

    Parameters
    ----------
    model : streamsig.learn.ESRegressor
    X : dask.array.Array or dask.dataframe.DataFrame
        An array ``(streams, points, channels)``, or a long table.
    y : array or str
        For an array, a Dask or NumPy array with each stream's target. For a table, the column
        whose value at a stream's last point is its target.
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

    if not hasattr(model, "merge"):
        raise InvalidType(f"model must be an ESRegressor, not {type(model).__name__}")
    accumulate = partial(_accumulate, clone(model))
    if _is_frame(X, layout):
        if not isinstance(y, str):
            raise InvalidType("with a dataframe, y must be the name of the column of targets")
        channels = _streams(_no_rows(X, layout), layout).channels or ()
        layout["columns"] = [*(name for name in channels if name != y), y]
        frames = _whole_keys(X, layout).to_delayed()
        parts = [_later(_with_targets, nout=2)(frame, layout) for frame in frames]
    else:
        X, y = _whole_streams(X if X.ndim != 2 else X[..., None]), da.asarray(y)
        if X.ndim != 3 or y.shape[:1] != X.shape[:1]:
            raise InvalidValue(
                "X must be (streams, points, channels) and y have a target for each stream, but "
                f"their shapes are {X.shape} and {y.shape}"
            )
        y = y.rechunk((X.chunks[0], *[-1] * (y.ndim - 1)))
        parts = list(zip(X.to_delayed().ravel(), y.to_delayed().ravel(), strict=True))
    return _merged([_later(_unless_empty)(accumulate, *part) for part in parts])


def _later(function: Callable[..., Any], **options: Any) -> Any:
    return dask.delayed(function, **options)  # type: ignore[attr-defined]


def _is_frame(x: Any, layout: dict[str, Any]) -> bool:
    if not isinstance(x, da.Array | dd.DataFrame):
        raise InvalidType(f"x must be a Dask array or dataframe, not {type(x).__name__}")
    if isinstance(x, da.Array) and layout:
        raise InvalidType(f"an array takes no argument {next(iter(layout))!r}")
    return isinstance(x, dd.DataFrame)


def _features(x: Any, settings: Settings, layout: dict[str, Any]) -> Any:
    check_in_parts(settings)
    if _is_frame(x, layout):
        compute = partial(_feature_frame, settings=settings, layout=layout)
        meta = compute(_no_rows(x, layout))
        return _whole_keys(x, layout).map_partitions(compute, meta=meta).clear_divisions()
    x = _whole_streams(x)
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


def _whole_streams(x: Any) -> Any:
    """`x` in chunks that split no stream."""
    x = x[:, None] if x.ndim == 1 else x
    if np.isnan(x.shape[-2:]).any():
        raise InvalidValue("x has unknown points or channels; call x.compute_chunk_sizes() first")
    if x.numblocks[-2:] == (1, 1):
        return x
    leading = {0: "auto"} if x.ndim > 2 and not np.isnan(x.shape[0]) else {}
    return x.rechunk({**leading, x.ndim - 2: -1, x.ndim - 1: -1})


def _names(layout: dict[str, Any], argument: str) -> list[Column]:
    return as_columns(layout.get(argument), argument)


def _with_index(frame: Any, layout: dict[str, Any]) -> Any:
    """`frame` with its index as a column, if `layout` names it."""
    named = _names(layout, "by") + _names(layout, "time")
    is_needed = frame.index.name in named and frame.index.name not in frame.columns
    return frame.reset_index() if is_needed else frame


def _no_rows(frame: Any, layout: dict[str, Any]) -> Any:
    return _with_index(make_meta(frame), layout)


def _whole_keys(frame: Any, layout: dict[str, Any]) -> Any:
    """The columns that `layout` uses, with all rows of a key in one partition, in their order."""
    by = _names(layout, "by")
    channels = _streams(_no_rows(frame, layout), layout).channels or ()
    is_partitioned = frame.known_divisions and frame.index.name in set(by) - set(frame.columns)
    used = {*by, *_names(layout, "time"), *channels}
    frame = _with_index(frame, layout)
    frame = frame[[name for name in frame.columns if name in used or str(name) in used]]
    if is_partitioned or frame.npartitions == 1:
        return frame
    if not by:
        return frame.repartition(npartitions=1)
    numbered = frame.map_partitions(
        _number_rows, meta=_number_rows(make_meta(frame), {"number": 0})
    )
    return numbered.shuffle(on=by, ignore_index=True).map_partitions(
        _in_order, meta=make_meta(frame)
    )


def _number_rows(frame: pd.DataFrame, partition_info: Any = None) -> Any:
    """A shuffle mixes the rows, whose order breaks ties in time."""
    return frame.assign(**{_PARTITION: partition_info["number"], _ROW: np.arange(len(frame))})


def _in_order(frame: pd.DataFrame) -> Any:
    return frame.sort_values([_PARTITION, _ROW]).drop(columns=[_PARTITION, _ROW])


def _streams(frame: pd.DataFrame, layout: dict[str, Any]) -> Streams:
    return Streams.from_frame(frame, **layout)


def _feature_frame(frame: pd.DataFrame, settings: Settings, layout: dict[str, Any]) -> Any:
    streams = _streams(frame, layout)
    keys = row_keys(settings, streams)
    if "stream" in keys and "stream" not in streams.keys:
        keys = keys.drop(columns="stream")  # it counts within this partition only
    return feature_table(settings, streams, keys)


def _with_targets(frame: pd.DataFrame, layout: dict[str, Any]) -> tuple[Streams, Reals]:
    both = _streams(frame, layout)
    values = np.ascontiguousarray(both.values[:, :-1])
    streams = replaced(both, values=values, channels=tuple(layout["columns"][:-1]))
    return streams, both.values[both.offsets[1:] - 1, -1]


def _accumulate(model: Any, X: Any, y: Any) -> Any:
    return copy.deepcopy(model).partial_fit(X, y)


def _unless_empty(accumulate: Callable[..., Any], x: Any, *targets: Any) -> Any:
    is_empty = 0 in (x.shape if isinstance(x, Streams) else x.shape[:-2])
    return None if is_empty else accumulate(x, *targets)


def _merged(parts: list[Any]) -> Any:
    """Lazy accumulators merged as a tree, in their order."""
    while len(parts) > _MERGED_AT_ONCE:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [_later(_merge)(parts[start : start + _MERGED_AT_ONCE]) for start in starts]
    return _later(_merge)(parts, last=True)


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
