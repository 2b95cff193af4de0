"""Expected-signature regression: a linear map from one signature to numbers, or to another."""

from collections.abc import Callable
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from streamsig._samples.features import chunks, in_float64
from streamsig._samples.labels import check_weights
from streamsig._samples.splits import CrossValidation
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import Streams
from streamsig._streams.keyed import aligned
from streamsig._transforms.embeddings import Embed, as_chain
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.names import names_for
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import as_flag, as_integer
from streamsig._utils.memory import new_array
from streamsig._utils.typing import Channels, Floats
from streamsig.errors import InvalidType, InvalidValue, TooLarge
from streamsig.learn._base import StreamEstimator
from streamsig.learn._least_squares.covariance import SIZE_LIMIT
from streamsig.learn._least_squares.linear import check_penalty
from streamsig.learn._least_squares.size import resolve_depth
from streamsig.learn._least_squares.summary import Folds
from streamsig.learn._regression.evidence import Evidence, Method, Sample, Solution
from streamsig.learn._regression.problem import Problem, Targets, read_targets

_DEFAULT_WIDTH = 2000


class FitStatistics(NamedTuple):
    """How well a regression fits, averaged over its targets."""

    mse: float
    r2: float
    adjusted_r2: float


class ESRegressor(RegressorMixin, StreamEstimator):  # type: ignore[misc]
    """Regress numbers, or the signatures of other streams, on the signatures of streams.

    Features are computed a chunk at a time, so memory does not grow with the number of streams.

    Parameters
    ----------
    depth : int, optional
        The length of the longest words of the input. By default 4, or as much less as keeps to
        2,000 features.
    embed : embedding or sequence of them, default=("time", "basepoint")
    penalty : {"ridge", "lasso", None}, default="ridge"
        On the standardized features. None is minimum-norm least squares, by SVD.
    alpha : float, optional
        As in scikit-learn's ``Ridge`` and ``Lasso``. By default it is chosen by validation.
    extrapolate : bool, default=False
        By default, features and predictions are held to their training ranges, which widen as the
        fit nears an exact one. True gives the pure linear model.
    target_depth : int, optional
        If given, `y` holds streams, and the targets are their signatures to this depth.
    target_embed : embedding or sequence of them, optional
    cv : int, splitter or list of splits, default=5
        A number deals the streams to that many folds in turn. For overlapping windows of one
        series, pass a ``TimeSeriesSplit``. `partial_fit` and `merge` need a number.
    n_jobs : int, optional
        Threads for the signatures; all cores by default.

    Attributes
    ----------
    coef_ : array of shape (features,) or (targets, features)
        For the raw signature: the linear model is ``signature @ coef_.T + intercept_``.
    intercept_ : float or array of shape (targets,)
    named_coef_ : dict
        `coef_` by feature name.
    depth_ : int
    alpha_ : float
        The penalty used. The LASSO on several targets has an array, with one for each.
    target_names_ : list of str
        With `target_depth`, the names of the predicted columns.
    n_channels_in_ : int
    channels_in_ : tuple of str or None

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import ESRegressor
    >>> X = np.random.default_rng(0).normal(size=(200, 30, 1)).cumsum(axis=1)
    >>> y = np.trapezoid(X[:, :, 0], dx=1 / 29)  # the integral of the path over time
    >>> model = ESRegressor(2, penalty=None).fit(X[:100], y[:100])
    >>> round(model.score(X[100:], y[100:]), 9)
    1.0
    """

    _problem: Problem
    _method: Method
    _evidence: Evidence

    def __init__(
        self,
        depth: int | None = None,
        *,
        embed: Embed = ("time", "basepoint"),
        penalty: str | None = "ridge",
        alpha: float | None = None,
        extrapolate: bool = False,
        target_depth: int | None = None,
        target_embed: Embed = (),
        cv: CrossValidation = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.depth = depth
        self.embed = embed
        self.penalty = penalty
        self.alpha = alpha
        self.extrapolate = extrapolate
        self.target_depth = target_depth
        self.target_embed = target_embed
        self.cv = cv
        self.n_jobs = n_jobs

    def fit(self, X: StreamsLike, y: StreamsLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on the streams `X`. `y` holds numbers or, with `target_depth`, streams."""
        self._forget("_evidence", "target_names_")
        self._accumulate(X, y, sample_weight)
        self._solution = self._evidence.solve(self._method)
        return self

    def partial_fit(
        self, X: StreamsLike, y: StreamsLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch. Predictions are those of one `fit` on all batches so far.

        The covariance differs a little: each batch's residuals are those of the model at the time.
        """
        self._require_interleaved()
        self._accumulate(X, y, sample_weight)
        return self

    def merge(self, other: "ESRegressor") -> Self:
        """Add all the streams that another model with the same settings has seen."""
        if not isinstance(other, ESRegressor):
            raise InvalidType(f"other must be an ESRegressor, not {type(other).__name__}")
        for model in (self, other):
            check_is_fitted(model)
            model._require_interleaved()
        self._problem.require_same(other._problem, "the other model")
        if self._clock and other._clock and self._clock.timed != other._clock.timed:
            raise InvalidValue("one model was fitted on streams with times, and the other without")
        self._evidence = self._evidence.then(other._evidence)
        self._forget()
        return self

    def predict(self, X: StreamsLike) -> Floats:
        """The conditional mean of `y` or, with `target_depth`, its expected signature."""
        streams = self._check_streams(X, reset=False)
        predictions = self._map(streams, self._solution.predict, self._solution.linear.level.shape)
        return predictions[:, 0] if self._problem.y_shape == () else predictions

    @available_if(lambda self: self.target_depth is not None)  # type: ignore[untyped-decorator]
    def predict_covariance(self, X: StreamsLike) -> Floats:
        """The conditional covariance of the target's signature: (streams, features, features).

        Each matrix is positive definite.
        """
        streams = self._check_streams(X, reset=False)
        covariance = self._solution.covariance
        if covariance is None:
            raise TooLarge(
                f"the covariance is modeled only while features times pairs of target features is "
                f"at most {SIZE_LIMIT:,}; lower depth or target_depth"
            )
        return self._map(streams, covariance.predict, 2 * self._solution.linear.level.shape)

    def score(
        self, X: StreamsLike, y: StreamsLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """R² on these streams, as in `statistics`."""
        return self.statistics(X, y, sample_weight).r2

    def statistics(
        self, X: StreamsLike, y: StreamsLike, sample_weight: ArrayLike | None = None
    ) -> FitStatistics:
        """The mean squared error, R² and adjusted R² on these streams.

        Constant columns of a target signature are left out. The adjustment counts the effective
        degrees of freedom, which for least squares is the rank of the features; it is NaN if
        there are no more streams than that.
        """
        predictions = self.predict(X)
        y, sample_weight = aligned(X, y, "y"), aligned(X, sample_weight, "sample_weight")
        as_streams = self._problem.target_depth is not None
        targets, _ = read_targets(y, len(predictions), as_streams, self._problem)
        truth = self._problem.target_rows(targets, self.n_jobs)[0]
        used = ~self._solution.linear.targets.constant
        if not as_streams or not used.any():
            used = np.ones_like(used)
        pair = truth[:, used], predictions.reshape(len(truth), -1)[:, used]
        r2 = r2_score(*pair, sample_weight=sample_weight, multioutput="raw_values")
        count = len(truth) if sample_weight is None else np.count_nonzero(sample_weight)
        spare = count - 1 - self._solution.linear.freedom[used]
        adjusted = 1 - (1 - r2) * (count - 1) / np.where(spare > 0, spare, np.nan)
        mse = mean_squared_error(*pair, sample_weight=sample_weight)
        return FitStatistics(float(mse), float(r2.mean()), float(adjusted.mean()))

    @property
    def coef_(self) -> Floats:
        coef = self._solution.linear.coef.T
        return coef[0] if self._problem.y_shape == () else coef

    @property
    def intercept_(self) -> Any:
        linear = self._solution.linear
        intercept = linear.level - linear.center @ linear.coef
        return float(intercept[0]) if self._problem.y_shape == () else intercept

    @property
    def named_coef_(self) -> dict[str, Any]:
        coef = self.coef_.T
        names = names_for(self._problem.settings, self._channels)
        return dict(zip(names, coef.tolist() if coef.ndim == 1 else coef, strict=True))

    @property
    def depth_(self) -> int:
        check_is_fitted(self)
        return self._problem.depth

    @property
    def alpha_(self) -> Any:
        alphas = self._solution.linear.alpha
        return alphas if self._method.penalty == "lasso" and len(alphas) > 1 else float(alphas[0])

    @cached_property
    def _solution(self) -> Solution:
        """Batches and merges leave it to the first use, since most are followed by another."""
        check_is_fitted(self)
        return self._evidence.solve(self._method)

    def _forget(self, *names: str) -> None:
        for name in ("_solution", *names):
            self.__dict__.pop(name, None)

    def _accumulate(self, X: StreamsLike, y: StreamsLike, sample_weight: ArrayLike | None) -> None:
        """Add streams to the evidence, which changes only if all of them are accepted."""
        check_penalty(self.penalty, self.alpha)
        method = Method(self.penalty, self.alpha, as_flag(self.extrapolate, "extrapolate"))
        earlier = self._evidence if self.__sklearn_is_fitted__() else None
        streams = self._check_streams(X, reset=not earlier)
        if not len(streams):
            return
        known, target_depth = self._problem if earlier else None, self.target_depth
        if target_depth is not None:
            target_depth = as_integer(target_depth, "target_depth", 1)
        targets, shape = read_targets(aligned(X, y, "y"), len(streams), bool(target_depth), known)
        sample = self._sample(streams, targets, check_weights(streams, sample_weight))
        embed, rows = as_chain(self.embed), len(streams) + (earlier.summary.rows if earlier else 0)
        letters = len(Settings.of(1, embed=embed).letters(self._channels))
        problem = Problem(
            channels=self._channels,
            depth=resolve_depth(self.depth, letters, rows, _DEFAULT_WIDTH),
            embed=embed,
            y_shape=shape,
            target_depth=target_depth,
            target_embed=as_chain(self.target_embed),
            number_of_folds=sample.folds.roles.shape[1],
        )
        if known:
            known.require_same(problem, "this batch")
        self._evidence = Evidence.gather(earlier, sample, problem, method, self.n_jobs)
        self._problem, self._method = problem, method
        if target_depth:
            self.target_names_ = names_for(problem.target_settings, cast(Channels, shape))
        self._forget()

    def _sample(self, streams: Streams, targets: Targets, weights: Floats) -> Sample:
        """Those that have weight, in their folds."""
        folds = Folds.of(self.cv, len(streams))
        if not weights.all():
            kept = np.flatnonzero(weights)
            streams, targets, weights = streams[kept], targets[kept], weights[kept]
            folds = Folds.of(self.cv, len(kept)) if isinstance(self.cv, Integral) else folds[kept]
        if self.target_depth is None and (self.penalty is None or self.alpha is not None):
            folds = Folds.interleaved(len(streams), 1)
        return Sample(streams, targets, weights, folds)

    def _map(
        self, streams: Streams, model: Callable[[Floats], Floats], shape: tuple[int, ...]
    ) -> Floats:
        results, settings = new_array((len(streams), *shape), float), self._problem.settings
        for rows in chunks(len(streams), self._evidence.summary.width + int(np.prod(shape))):
            signatures = compute_rows(settings, in_float64(streams[rows]), self.n_jobs)
            results[rows] = model(np.asarray(signatures, float))
        return results

    def _require_interleaved(self) -> None:
        if not isinstance(self.cv, Integral):
            raise InvalidValue(
                f"to fit batch by batch, cv must be a number of folds, not {self.cv!r}"
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "_evidence" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        # A row of a table is no stream: a signature does not single out one of its columns.
        tags.regressor_tags.poor_score = True
        return tags
