"""Differentiable signatures for PyTorch.

They are custom operators, so they work under `torch.compile`, `torch.export`, `torch.func` and
autocast. A tensor may be on any device, but the work is done on the CPU. Second derivatives are
refused.
"""

from streamsig._stored.state import publish
from streamsig._utils.extras import needs

with needs("torch"):
    from streamsig.torch._functions import (
        exp,
        expected_signature,
        inverse,
        log,
        logsignature,
        product,
        signature,
    )
    from streamsig.torch._kernels import gram, mmd, paired, score
    from streamsig.torch._layers import LogSignature, Signature

__all__ = [
    "LogSignature",
    "Signature",
    "exp",
    "expected_signature",
    "gram",
    "inverse",
    "log",
    "logsignature",
    "mmd",
    "paired",
    "product",
    "score",
    "signature",
]

publish(globals())
