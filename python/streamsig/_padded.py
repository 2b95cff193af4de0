"""What the PyTorch and JAX layers share: transforms of padded arrays, with shapes known ahead."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamsig._arrays import offsets_of
from streamsig._embeddings import Embed
from streamsig._gradients import logsignature_vjp, signature_vjp
from streamsig._inputs import as_batch
from streamsig._plans import Words, transform_for
from streamsig._streams import Streams
from streamsig._transforms import logsignature, signature
from streamsig._windows import Window, plan_rows, window_bounds


class PaddedTransform(NamedTuple):
    """A signature or, with a basis, a log-signature, of arrays ``(..., points, channels)``."""

    depth: int
    embed: Embed
    window: Window | None
    words: Words
    basis: str | None
    n_jobs: int | None

    def shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of the result. Axes may be symbolic, so only those that matter are read."""
        points = 1 if self.window is None else int(shape[-2])
        nothing = np.empty((0, points, int(shape[-1])))
        batch = as_batch(nothing)
        width = transform_for(batch, self.depth, self.embed, self.basis, self.words).width
        windows = () if self.window is None else plan_rows(nothing, batch, self.window)[1][1:]
        return (*shape[:-2], *windows, width)

    def forward(self, x: NDArray[Any], lengths: NDArray[Any] | None) -> NDArray[Any]:
        transform = signature if self.basis is None else logsignature
        if lengths is None:
            return transform(x, self.depth, **self._options())
        streams, _, filled = self._pack(x, lengths)
        rows = np.zeros(self.shape(x.shape), x.dtype)
        rows[filled] = transform(streams, self.depth, **self._options())
        return rows

    def backward(
        self, x: NDArray[Any], lengths: NDArray[Any] | None, cotangent: NDArray[Any]
    ) -> NDArray[Any]:
        vjp = signature_vjp if self.basis is None else logsignature_vjp
        if lengths is None:
            return np.asarray(vjp(x, self.depth, cotangent, **self._options()))
        streams, present, filled = self._pack(x, lengths)
        gradient = np.zeros(x.shape, x.dtype)
        gradient[present] = vjp(streams, self.depth, cotangent[filled], **self._options()).values
        return gradient

    def _options(self) -> dict[str, Any]:
        own = {"words": self.words} if self.basis is None else {"basis": self.basis}
        return {"embed": self.embed, "window": self.window, "n_jobs": self.n_jobs, **own}

    def _pack(
        self, x: NDArray[Any], lengths: NDArray[Any]
    ) -> tuple[Streams, NDArray[np.bool_], NDArray[np.bool_]]:
        """The streams without padding, and masks of the points and rows that they have."""
        if lengths.dtype.kind not in "iu":
            raise TypeError(f"lengths must hold integers, not {lengths.dtype}")
        if lengths.shape != x.shape[:-2]:
            raise ValueError(f"lengths must have shape {x.shape[:-2]}, not {lengths.shape}")
        if (bad := (lengths < 1) | (lengths > x.shape[-2])).any():
            raise ValueError(
                f"lengths must be from 1 to {x.shape[-2]}, but is {lengths.flat[bad.argmax()]} "
                f"at stream {bad.argmax()}"
            )
        present = np.arange(x.shape[-2]) < lengths[..., None]
        streams = Streams(x[present], offsets_of(lengths.ravel()))
        if self.window is None:
            return streams, present, np.ones(lengths.shape, bool)
        counts = np.bincount(window_bounds(streams, self.window)[0], minlength=lengths.size)
        filled = np.arange(self.shape(x.shape)[-2]) < counts.reshape(*lengths.shape, 1)
        return streams, present, filled
