"""A statistic of two sets of streams, from any input to the extension and back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from streamsig._kernels.settings import KernelSettings
from streamsig._streams.batch import Batch, SameStreams, StreamsLike, as_batch
from streamsig._streams.channels import in_channel_order
from streamsig._transforms.embeddings import refuse_other_clocks
from streamsig._transforms.gradients import as_cotangent, of_the_kind, room_for
from streamsig._transforms.settings import Settings
from streamsig._utils.memory import new_array
from streamsig._utils.progress import Progress, on_terminal
from streamsig._utils.threads import as_jobs
from streamsig._utils.typing import Reals
from streamsig.errors import InvalidValue

Statistic: TypeAlias = Literal["gram", "paired", "mmd", "score"]
Shape: TypeAlias = tuple[int, ...]
# The gradients of `x` and `y`, each of the kind of its input, or None where there is none.
Gradients: TypeAlias = tuple[SameStreams, SameStreams]


class _Task(NamedTuple):
    statistic: Statistic
    x: Batch
    y: Batch | None
    progress: Callable[[int, int], None]
    n_jobs: int | None


def result_shape(statistic: Statistic, x: Shape, y: Shape | None) -> Shape:
    """From the leading axes of `x` and `y`."""
    if statistic == "gram":
        return (*x, *(x if y is None else y))
    if y is None:
        raise InvalidValue(f"y is None, but {statistic} needs two sets of streams")
    if statistic == "paired" and x != y:
        raise InvalidValue(f"x and y must hold as many streams to pair, not {x} and {y}")
    for name, shape in {"mmd": [("x", x), ("y", y)], "score": [("x", x)]}.get(statistic, []):
        if not shape:
            raise InvalidValue(
                f"{name} is one stream, but {statistic} needs a sample; pass an array "
                "(streams, points, channels), a list of 2-D streams, or Streams"
            )
    return () if statistic == "mmd" else y


class KernelCall:
    """A statistic of checked streams. The channels of `y` are matched to those of `x`.

    A `quiet` call shows no progress. Only a user's `whole` input is refused for its single points.
    """

    def __init__(
        self,
        statistic: Statistic,
        settings: KernelSettings,
        x: StreamsLike,
        y: StreamsLike | None,
        n_jobs: int | None = None,
        *,
        quiet: bool = False,
        whole: bool = True,
    ) -> None:
        self._statistic, self._n_jobs, self._quiet = statistic, as_jobs(n_jobs), quiet
        first, second = as_batch(x), None if y is None else as_batch(y, "y")
        self._given = [(x, first)] + ([] if y is None or second is None else [(y, second)])
        self._shape = result_shape(statistic, first.shape, None if second is None else second.shape)
        if whole and all(batch.has_single_points() for _, batch in self._given):
            Settings.of(1, embed=settings.embed).refuse_single_points(
                first.names or first.channels, "x"
            )
        self._dtype = np.result_type(*(batch.dtype for _, batch in self._given))
        known = first.names or first.channels
        self._plan = settings.plan(first.names or _names_for(first, second))
        self._x, self._y = _changed(first, self._dtype), None
        self._order = np.arange(first.channels)
        if second is not None:
            refuse_other_clocks(settings.embed, first, second)
            channels = np.arange(second.channels)
            self._order = in_channel_order(channels, second.names, known, "y", "x has")
            self._y = _changed(second, self._dtype, self._order.tolist())

    def values(self) -> Reals:
        out = new_array(self._shape, self._dtype)
        with self._task() as task:
            self._plan.write(task, out)
        return out

    def gradients(self, cotangent: ArrayLike) -> Gradients:
        """The gradients of ``sum(cotangent * values)``."""
        with self._task() as task:
            flat = self._plan.vjp(task, as_cotangent(cotangent, self._shape, np.float64))
        gradients: list[SameStreams] = [None, None]
        for side, ((given, batch), values) in enumerate(zip(self._given, flat, strict=False)):
            if np.abs(values).max(initial=0) > np.finfo(batch.dtype).max:
                raise InvalidValue("the gradient overflows float32; scale down, or pass float64")
            buffer, order = room_for(batch), self._order if side else slice(None)
            buffer.reshape(-1, batch.channels)[:, order] = values.reshape(-1, batch.channels)
            gradients[side] = of_the_kind(given, batch, buffer)
        return gradients[0], gradients[1]

    @contextmanager
    def _task(self) -> Iterator[_Task]:
        shown = not self._quiet and on_terminal()
        with Progress("compared {done:,} of {total:,} pairs of streams", shown) as progress:
            yield _Task(self._statistic, self._x, self._y, progress.update, self._n_jobs)


def _names_for(first: Batch, second: Batch | None) -> tuple[str, ...] | int:
    """Channels with no names take those of `y`, which an embedding may refer to."""
    is_named = second is not None and second.channels == first.channels
    return (second.names if second is not None and is_named else None) or first.channels


def _changed(batch: Batch, dtype: np.dtype[np.floating], order: list[int] | None = None) -> Batch:
    """The batch in this precision, with its channels in this order."""
    moved = order is not None and order != sorted(order)
    if batch.dtype == dtype and not moved:
        return batch

    def change(values: Reals) -> Reals:
        return np.ascontiguousarray(values[..., order] if moved else values, dtype)

    values = batch.values
    changed = tuple(map(change, values)) if isinstance(values, tuple) else change(values)
    return batch._replace(values=changed, dtype=dtype)
