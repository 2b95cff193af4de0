"""Functions of arrays"""

from functools import partial

import iisignature
import numpy as np
import pysiglib as peer

import streamsig as ss
from streamsig import algebra, kernels
from sweep.sample import CHANNELS, DEPTH

ONE = {"n_jobs": 1}
EMBEDDINGS = ["time", "lead_lag", "time_joined", "axis", "basepoint", "visibility", "cumsum"]
SPACE = (CHANNELS, DEPTH)
WORDS = [(0, 1), (2, 1, 3), (3, 3, 0), (1,)]
# The peer's fastest setting that is as accurate as our default.
SERIES = {"method": "polynomial", "order": 5}
for method in (1, 2):
    peer.prepare_log_sig(*SPACE, method)
PREPARED = iisignature.prepare(*SPACE)


def windows(window, lengths, step):
    """The peer needs each window as a stream of its own."""

    def make(s):
        x = s.long[: len(s.long) // 8 + 20]
        stack = np.lib.stride_tricks.sliding_window_view(x, lengths, axis=0)[::step].swapaxes(1, 2)
        return partial(ss.signature, x, DEPTH, window=window, **ONE), lambda: peer.sig(
            stack.copy(), DEPTH
        )

    return make


def embedded(embed):
    return lambda s: (
        partial(ss.signature, s.x, DEPTH, embed=embed, **ONE),
        partial(peer.sig, ss.embed(s.x, embed), DEPTH),
    )


def backward(s):
    return lambda: peer.sig_backprop(s.x, peer.sig(s.x, DEPTH), s.rows, DEPTH)


def ticks(s):
    def ours():
        running = ss.RunningSignature(*SPACE)
        for point in s.long[: s.count]:
            running.update(point)

    def theirs():
        row = np.zeros(s.rows.shape[1])
        for step in s.long[: s.count]:
            row = iisignature.sigjoin(row, step, DEPTH)

    return ours, theirs


def kernel(ours, theirs, *more):
    return lambda s: (
        partial(ours, s.left, s.right, *more, **ONE),
        partial(theirs, s.left, s.right, **SERIES),
    )


def kernel_backward(x, y, **options):
    return peer.sig_kernel_gram_backprop(
        np.ones((len(x), len(y))), x, y, left_deriv=True, right_deriv=True, **options
    )


def paired_backward(x, y, **options):
    return peer.sig_kernel_backprop(
        np.ones(len(x)), x, y, left_deriv=True, right_deriv=True, **options
    )


def names(ours, theirs):
    """At the depth where there are about as many words as streams."""
    return lambda s: [partial(f, 3, 1 + int(np.log(s.count) / np.log(3.2))) for f in (ours, theirs)]


CASES = {
    ("signature", "pysiglib"): lambda s: (
        partial(ss.signature, s.x, DEPTH, **ONE), partial(peer.sig, s.x, DEPTH)
    ),
    ("signature, a list", "pysiglib, stacked"): lambda s: (
        partial(ss.signature, list(s.x), DEPTH, **ONE),
        lambda x=list(s.x): peer.sig(np.stack(x), DEPTH),
    ),
    ("signature, words", "pysiglib"): lambda s: (
        partial(ss.signature, s.x, DEPTH, words=WORDS, **ONE), partial(peer.sig_coef, s.x, WORDS)
    ),
    ("logsignature", "pysiglib"): lambda s: (
        partial(ss.logsignature, s.x, DEPTH, **ONE), partial(peer.log_sig, s.x, DEPTH, method=2)
    ),
    ("expected_signature", "pysiglib, mean"): lambda s: (
        partial(ss.expected_signature, s.x, DEPTH, **ONE), lambda: peer.sig(s.x, DEPTH).mean(0)
    ),
    ("RunningExpectedSignature", "pysiglib, mean"): lambda s: (
        partial(ss.RunningExpectedSignature(*SPACE).update, s.x, **ONE),
        lambda: peer.sig(s.x, DEPTH).mean(0),
    ),
    ("RunningSignature", "iisignature"): ticks,
    ("signature_vjp", "pysiglib"): lambda s: (
        partial(ss.signature_vjp, s.x, DEPTH, s.rows, **ONE), backward(s)
    ),
    ("logsignature_vjp", "pysiglib's of a signature"): lambda s: (
        partial(ss.logsignature_vjp, s.x, DEPTH, 1.0, **ONE), backward(s)
    ),
    ("expected_signature_vjp", "pysiglib"): lambda s: (
        partial(ss.expected_signature_vjp, s.x, DEPTH, s.rows[0], **ONE), backward(s)
    ),
    ("embed", "pysiglib"): lambda s: (
        partial(ss.embed, s.x, ["lead_lag", "time"]),
        partial(peer.transform_path, s.x, time_aug=True, lead_lag=True),
    ),
    **{
        (f"signature, {embed}", "pysiglib, embedded before"): embedded(embed)
        for embed in [*EMBEDDINGS, "scale"]
    },
    ("signature, log", "NumPy, pysiglib"): lambda s: (
        partial(ss.signature, s.x + 99, DEPTH, embed="log", **ONE),
        lambda x=s.x + 99: peer.sig(np.log(x), DEPTH),
    ),
    ("signature, Sliding", "pysiglib, stacked"): windows(ss.Sliding(17), 17, 1),
    ("signature, Blocks", "pysiglib, stacked"): windows(ss.Blocks(8), 9, 8),
    ("signature, Trailing", "pysiglib, stacked"): windows(ss.Trailing(16), 17, 1),
    ("signature, Fading", "pysiglib, stacked"): windows(ss.Fading(16), 17, 1),
    ("signature, Expanding", "iisignature"): lambda s: (
        partial(ss.signature, s.x, DEPTH, window=ss.Expanding(), **ONE),
        partial(iisignature.sig, s.x, DEPTH, 2),
    ),
    ("signature, Dyadic", "pysiglib, three passes"): lambda s: (
        partial(ss.signature, s.x, DEPTH, window=ss.Dyadic(3), **ONE),
        lambda: [peer.sig(s.x, DEPTH) for _ in range(3)],
    ),
    ("signature, Intervals", "pysiglib on slices"): lambda s: (
        partial(ss.signature, s.x, DEPTH, window=ss.Intervals([0, 3], [9, 13]), **ONE),
        lambda: [peer.sig(s.x[:, a:b].copy(), DEPTH) for a, b in [(0, 9), (3, 13)]],
    ),
    ("invert_signature", "a thousand signatures"): lambda s: (
        partial(ss.invert_signature, s.rows[: 1 + s.count // 1000], CHANNELS),
        partial(peer.sig, s.x[: 1 + s.count // 1000].repeat(1000, 0), DEPTH),
    ),
    ("words", "pysiglib"): names(ss.words, peer.words),
    ("lyndon_words", "pysiglib"): names(ss.lyndon_words, peer.lyndon_words),
    ("feature_names", "pysiglib's words, joined"): names(
        ss.feature_names, lambda *space: [",".join(map(str, word)) for word in peer.words(*space)]
    ),
    ("algebra.product", "pysiglib"): lambda s: (
        partial(algebra.product, s.rows, s.rows, CHANNELS),
        partial(peer.sig_combine, s.rows, s.rows, *SPACE),
    ),
    ("algebra.inverse", "pysiglib's product"): lambda s: (
        partial(algebra.inverse, s.rows, CHANNELS),
        partial(peer.sig_combine, s.rows, s.rows, *SPACE),
    ),
    ("algebra.log", "pysiglib"): lambda s: (
        partial(algebra.log, s.rows, CHANNELS),
        partial(peer.sig_to_log_sig, s.rows, *SPACE, method=2)
    ),
    ("algebra.exp", "pysiglib"): lambda s: (
        partial(algebra.exp, s.logs, CHANNELS, "tensor"),
        partial(peer.logsig_to_sig, s.logs, *SPACE, method=0),
    ),
    ("algebra.covariance", "NumPy's outer products"): lambda s: (
        partial(algebra.covariance, s.rows, CHANNELS, 1),
        partial(np.einsum, "si,sj->sij", s.rows[:, :CHANNELS], s.rows[:, :CHANNELS]),
    ),
    ("algebra.shuffle", "listing as many words"): lambda s: (
        partial(algebra.shuffle, *[range(n, 2 * n + 1) for n in [int(np.log(s.count) / 1.3)] * 2]),
        partial(peer.words_of_length, 2, 1 + int(np.log2(s.count))),
    ),
    ("kernels.gram", "pysiglib"): kernel(kernels.gram, peer.sig_kernel_gram),
    ("kernels.paired", "pysiglib"): kernel(kernels.paired, peer.sig_kernel),
    ("kernels.mmd", "pysiglib"): kernel(kernels.mmd, peer.sig_mmd),
    ("kernels.score", "pysiglib"): kernel(kernels.score, peer.sig_score),
    ("kernels.gram_vjp", "pysiglib"): kernel(kernels.gram_vjp, kernel_backward, 1.0),
    ("kernels.paired_vjp", "pysiglib"): kernel(kernels.paired_vjp, paired_backward, 1.0),
    ("kernels.mmd_vjp", "pysiglib's of a Gram matrix"): kernel(kernels.mmd_vjp, kernel_backward),
    ("kernels.score_vjp", "pysiglib's of a Gram matrix"): kernel(
        kernels.score_vjp, kernel_backward, 1.0
    ),
}  # fmt: skip
