"""Predictions that stay sane where a polynomial has seen no data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamsig._stored.state import record
from streamsig._utils.typing import Floats
from streamsig.learn._least_squares.linear import LinearModel
from streamsig.learn._least_squares.summary import Moments, Summary

# A fit whose errors are this share of the target's deviation may go one whole range beyond what it
# has seen. A closer fit has found a law, and may go farther by the square.
_NEARLY_EXACT = 0.02
# Predictions may pass the targets seen by so many errors, as those of the training streams do.
_ERRORS = 3.0


@record("bounds")
@dataclass(frozen=True)
class Bounds:
    """The range within which each feature, and then each prediction, is held."""

    low: Floats
    high: Floats

    @classmethod
    def fit(cls, summary: Summary, extent: Floats, linear: LinearModel) -> Self:
        width = summary.width

        def misses(rows: Floats) -> Floats:
            return rows[..., width:] - rows[..., :width] @ linear.coef

        whole = Moments.pool(
            [Moments(p.weight, misses(p.mean), misses(p.factor)) for p in summary.parts]
        )
        sizes = np.sqrt(np.square(whole.factor).sum(axis=0) / whole.weight)
        # As in `LinearModel.errors`: on new streams they are larger, or nothing is known of them.
        spare, scale = linear.spare, linear.targets.scale
        shares = np.where(spare > 0, sizes / scale / np.where(spare > 0, spare, 1.0), 1.0)
        slack = (_NEARLY_EXACT / max(shares.max(), 1e-20)) ** 2
        margin = slack * (extent[1] - extent[0])
        margin[width:] += _ERRORS * sizes
        return cls(extent[0] - margin, extent[1] + margin)

    def predict(self, linear: LinearModel, values: Floats) -> Floats:
        """The predictions from `values`, which are overwritten."""
        width = values.shape[1]
        held = values.clip(self.low[:width], self.high[:width], out=values)
        predictions: Floats = linear.predict(held).clip(self.low[width:], self.high[width:])
        return predictions
