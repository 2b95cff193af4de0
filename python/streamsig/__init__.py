"""Path signatures for data streams.

A signature turns a stream of any length into a fixed list of features that capture the order of
its events. Estimators are in `streamsig.learn`.
"""

from streamsig import algebra, errors, kernels
from streamsig._feature_sets.feature_set import FeatureSet
from streamsig._feature_sets.live import LiveFeatures
from streamsig._native import __version__
from streamsig._stored.state import publish
from streamsig._streams.container import Streams
from streamsig._transforms.embeddings import (
    Axis,
    Basepoint,
    CumSum,
    LeadLag,
    Log,
    Scale,
    Time,
    TimeJoined,
    Visibility,
)
from streamsig._transforms.forward import embed, expected_signature, logsignature, signature
from streamsig._transforms.gradients import expected_signature_vjp, logsignature_vjp, signature_vjp
from streamsig._transforms.inversion import invert_signature
from streamsig._transforms.names import feature_names, lyndon_words, words
from streamsig._transforms.running import RunningExpectedSignature, RunningSignature
from streamsig._windows.keys import window_keys
from streamsig._windows.rules import Blocks, Dyadic, Expanding, Fading, Intervals, Sliding, Trailing

__all__ = [
    "Axis",
    "Basepoint",
    "Blocks",
    "CumSum",
    "Dyadic",
    "Expanding",
    "Fading",
    "FeatureSet",
    "Intervals",
    "LeadLag",
    "LiveFeatures",
    "Log",
    "RunningExpectedSignature",
    "RunningSignature",
    "Scale",
    "Sliding",
    "Streams",
    "Time",
    "TimeJoined",
    "Trailing",
    "Visibility",
    "__version__",
    "algebra",
    "embed",
    "errors",
    "expected_signature",
    "expected_signature_vjp",
    "feature_names",
    "invert_signature",
    "kernels",
    "logsignature",
    "logsignature_vjp",
    "lyndon_words",
    "signature",
    "signature_vjp",
    "window_keys",
    "words",
]
publish(globals())
