"""The expected signature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamsig._operators.base import NUMBERS, STREAMS, Shape
from streamsig._operators.samples import Sample, SampleOperator
from streamsig._streams.container import Streams
from streamsig._transforms.forward import compute_rows, expected_signature
from streamsig._transforms.gradients import expected_signature_vjp
from streamsig._transforms.settings import Settings
from streamsig._utils.typing import Reals
from streamsig.errors import InvalidValue


@dataclass(frozen=True)
class Mean(SampleOperator):
    settings: Settings
    kind = "expected_signature"
    inputs: ClassVar = {"x": STREAMS, "weights": NUMBERS}
    axes = "i,i->"

    def features(self, shapes: Sequence[Shape | None]) -> Shape:
        *_, streams, _, channels = shapes[0] or ()
        if streams == 0:
            raise InvalidValue("x has no streams, so it has no mean")
        return (self.settings.plan(int(channels)).width,)

    def value(self, samples: Sequence[Sample], n_jobs: int | None) -> Reals:
        x, weights = _unpacked(samples)
        depth, embed = self.settings.depth, self.settings.embed
        return expected_signature(x, depth, embed=embed, weights=weights, n_jobs=n_jobs)

    def gradients(
        self, samples: Sequence[Sample], cotangent: Reals, n_jobs: int | None
    ) -> list[Reals | Streams]:
        x, weights = _unpacked(samples)
        depth, embed = self.settings.depth, self.settings.embed
        of_x = expected_signature_vjp(
            x, depth, cotangent, embed=embed, weights=weights, n_jobs=n_jobs
        )
        if weights is None:
            return [of_x]
        # A weight pulls the mean towards its own stream's signature.
        pulls = np.einsum("if,f->i", compute_rows(self.settings, x, n_jobs), cotangent, dtype=float)
        return [of_x, (pulls - np.average(pulls, weights=weights)) / weights.sum(dtype=float)]


def _unpacked(samples: Sequence[Sample]) -> tuple[Reals | Streams, Reals | None]:
    x, weights = samples
    assert x is not None
    assert not isinstance(weights, Streams)
    return x, weights
