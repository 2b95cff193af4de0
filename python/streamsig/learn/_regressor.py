"""Expected-signature regression: a linear map from one signature to numbers, or to another."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted

from streamsig._samples.features import Band, Features, chunks, in_float64, signature_features
from streamsig._samples.inputs import read_streams
from streamsig._samples.labels import aligned, check_weights
from streamsig._samples.splits import CrossValidation
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import Streams, channels_of, match_channels
from streamsig._transforms.embeddings import Embed, as_chain
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.names import names_for
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import as_integer, checking
from streamsig._utils.typing import Floats
from streamsig.errors import InvalidType, InvalidValue, TooLarge
from streamsig.learn._base import StreamEstimator
from streamsig.learn._least_squares.blas import blas_threads_for
from streamsig.learn._least_squares.covariance import SIZE_LIMIT, CovarianceModel, products
from streamsig.learn._least_squares.linear import LinearModel, check_penalty, solve
from streamsig.learn._least_squares.summary import Folds, Moments, Summary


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
    depth : int, default=4
        The length of the longest words of the input.
    embed : embedding or sequence of them, default=("time", "basepoint")
    penalty : {"ridge", "lasso", None}, default="ridge"
        On the standardized features. None is minimum-norm least squares, by SVD.
    alpha : float, optional
        As in scikit-learn's ``Ridge`` and ``Lasso``. By default it is chosen by validation.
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
        For the raw signature: predictions are ``signature @ coef_.T + intercept_``.
    intercept_ : float or array of shape (targets,)
    named_coef_ : dict
        `coef_` by feature name.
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

    _layout: dict[str, Any]  # what batches and merged models must agree on
    _summary: Summary
    _products: Summary | None

    def __init__(
        self,
        depth: int = 4,
        *,
        embed: Embed = ("time", "basepoint"),
        penalty: str | None = "ridge",
        alpha: float | None = None,
        target_depth: int | None = None,
        target_embed: Embed = (),
        cv: CrossValidation = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.depth = depth
        self.embed = embed
        self.penalty = penalty
        self.alpha = alpha
        self.target_depth = target_depth
        self.target_embed = target_embed
        self.cv = cv
        self.n_jobs = n_jobs

    def fit(self, X: StreamsLike, y: StreamsLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on the streams `X`. `y` holds numbers or, with `target_depth`, streams."""
        self._forget("_summary", "target_names_")
        self._accumulate(X, y, sample_weight)
        _ = self._linear, self._covariance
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
        _require_same(self._layout, other._layout, "the other model")
        if self._clock and other._clock and self._clock.timed != other._clock.timed:
            raise InvalidValue("one model was fitted on streams with times, and the other without")
        with blas_threads_for(self._summary.width):
            self._summary = self._summary.then(other._summary)
            if self._products and other._products:
                self._products = self._products.then(other._products)
        self._forget()
        return self

    def predict(self, X: StreamsLike) -> Floats:
        """The conditional mean of `y` or, with `target_depth`, its expected signature."""
        streams = self._check_streams(X, reset=False)
        linear = self._linear
        predictions = self._map(streams, linear.predict, linear.level.shape)
        return predictions[:, 0] if self._layout["y shape"] == () else predictions

    @available_if(lambda self: self.target_depth is not None)  # type: ignore[untyped-decorator]
    def predict_covariance(self, X: StreamsLike) -> Floats:
        """The conditional covariance of the target's signature: (streams, features, features).

        Each matrix is positive definite.
        """
        streams = self._check_streams(X, reset=False)
        if self._covariance is None:
            raise TooLarge(
                f"the covariance is modeled only while features times pairs of target features is "
                f"at most {SIZE_LIMIT:,}; lower depth or target_depth"
            )
        return self._map(streams, self._covariance.predict, 2 * self._linear.level.shape)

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
        targets, _ = self._read_targets(y, len(predictions), self._layout["y shape"])
        truth = self._target_rows(targets)[0]
        used = ~self._linear.targets.constant
        if self.target_depth is None or not used.any():
            used = np.ones_like(used)
        pair = truth[:, used], predictions.reshape(len(truth), -1)[:, used]
        r2 = r2_score(*pair, sample_weight=sample_weight, multioutput="raw_values")
        count = len(truth) if sample_weight is None else np.count_nonzero(sample_weight)
        spare = count - 1 - self._linear.freedom[used]
        adjusted = 1 - (1 - r2) * (count - 1) / np.where(spare > 0, spare, np.nan)
        mse = mean_squared_error(*pair, sample_weight=sample_weight)
        return FitStatistics(float(mse), float(r2.mean()), float(adjusted.mean()))

    @property
    def coef_(self) -> Floats:
        coef = self._linear.coef.T
        return coef[0] if self._layout["y shape"] == () else coef

    @property
    def intercept_(self) -> Any:
        intercept = self._linear.level - self._linear.center @ self._linear.coef
        return float(intercept[0]) if self._layout["y shape"] == () else intercept

    @property
    def named_coef_(self) -> dict[str, Any]:
        coef = self.coef_.T
        names = names_for(self._settings, self._channels)
        return dict(zip(names, coef.tolist() if coef.ndim == 1 else coef, strict=True))

    @property
    def alpha_(self) -> Any:
        alphas = self._linear.alpha
        return alphas if self.penalty == "lasso" and len(alphas) > 1 else float(alphas[0])

    @cached_property
    def _linear(self) -> LinearModel:
        check_is_fitted(self)
        with blas_threads_for(min(self._summary.width, self._summary.rows)):
            return solve(self._summary, self.penalty, self.alpha, shared=True)

    @cached_property
    def _covariance(self) -> CovarianceModel | None:
        with blas_threads_for(self._summary.width):
            return CovarianceModel.fit(self._products) if self._products else None

    def _forget(self, *names: str) -> None:
        for name in ("_linear", "_covariance", *names):
            self.__dict__.pop(name, None)

    def _accumulate(self, X: StreamsLike, y: StreamsLike, sample_weight: ArrayLike | None) -> None:
        """Add streams to the summaries, which change only if all of them are accepted."""
        check_penalty(self.penalty, self.alpha)
        first = not self.__sklearn_is_fitted__()
        streams = self._check_streams(X, reset=first)
        if not len(streams):
            return
        known = None if first else self._layout["y shape"]
        targets, shape = self._read_targets(aligned(X, y, "y"), len(streams), known)
        weights = check_weights(streams, sample_weight)
        folds = Folds.of(self.cv, len(streams))
        if not weights.all():
            kept = np.flatnonzero(weights)
            streams, targets, weights = streams[kept], targets[kept], weights[kept]
            folds = Folds.of(self.cv, len(kept)) if isinstance(self.cv, Integral) else folds[kept]
        if self.target_depth is None and (self.penalty is None or self.alpha is not None):
            folds = Folds.interleaved(len(streams), 1)
        layout = {
            "channels": self._channels,
            "depth": self.depth,
            "embed": as_chain(self.embed),
            "y shape": shape,
            "target_depth": self.target_depth,
            "target_embed": as_chain(self.target_embed),
            "number of folds": folds.roles.shape[1],
        }
        if not first:
            _require_same(self._layout, layout, "this batch")
        width = self._signatures(streams[:1]).shape[1]
        with blas_threads_for(width):
            self._summary, self._products = self._summaries(streams, targets, weights, folds, width)
        self._layout = layout
        if self.target_depth is not None:
            self.target_names_ = names_for(self._target_settings, shape)
        self._forget()

    def _summaries(
        self, streams: Streams, targets: Any, weights: Floats, folds: Folds, width: int
    ) -> tuple[Summary, Summary | None]:
        first = not self.__sklearn_is_fitted__()
        outputs = self._target_rows(targets[:1])[0].size
        pairs = outputs * (outputs + 1) // 2
        with_covariance = self.target_depth is not None and width * pairs <= SIZE_LIMIT

        @lru_cache(maxsize=1)
        def chunk(start: int, stop: int) -> tuple[Features, Floats, Band]:
            features = signature_features(self._settings, streams[start:stop], self.n_jobs)
            return features, *self._target_rows(targets[start:stop])

        def summarize(convert: Callable[[Floats, Floats, Band], tuple[Floats, Band]]) -> Summary:
            def one(rows: slice) -> Summary:
                features, truth, band = chunk(rows.start, rows.stop)
                truth, band = convert(features.values, truth, band)
                band = Band.join([features.band(), band])
                return Summary.of(features.values, truth, band, weights[rows], folds[rows])

            # Folding in a chunk costs as much as `width` more rows for each fold.
            size = width + outputs + pairs * with_covariance
            return Summary.total(map(one, chunks(len(streams), size, least=10 * width)))

        summary = summarize(lambda values, truth, band: (truth, band))
        summary = summary if first else self._summary.then(summary)
        summary.scaler(Moments.pool(summary.parts))  # refuses overflow now, not when solving
        if not with_covariance:
            return summary, None
        linear = solve(summary, self.penalty, self.alpha, shared=True)
        varying = ~linear.targets.constant
        spread = summarize(
            lambda values, truth, _: (
                products(linear.errors(values, truth) * varying),
                Band.empty(pairs),
            )
        )
        return summary, spread if first or not self._products else self._products.then(spread)

    def _read_targets(self, y: Any, count: int, known: Any) -> tuple[Any, Any]:
        """`y` as streams or a 2-D array, and its channels or the shape of one entry."""
        if y is None:
            raise InvalidValue("ESRegressor requires y to be passed, but the target y is None")
        targets: Any
        if self.target_depth is not None:
            as_integer(self.target_depth, "target_depth", 1)
            targets = read_streams(y, "y")
            if known is not None:
                targets = match_channels(targets, known, "y", "the model was fitted on")
            shape = channels_of(targets)
        else:
            with checking("y"):
                if (
                    isinstance(y, Streams)
                    or np.asarray(y[:1] if isinstance(y, list) else y).ndim > 2
                ):
                    raise InvalidValue(
                        "y holds streams; to regress their signatures, set target_depth"
                    )
                numbers = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
            targets, shape = numbers.reshape(len(numbers), -1), numbers.shape[1:]
            if known is not None and targets.shape[1] != np.prod(known):
                raise InvalidValue(
                    f"y has {targets.shape[1]} targets, but the model has {np.prod(known):.0f}"
                )
        if len(targets) != count:
            raise InvalidValue(f"X has {count} streams, but y has {len(targets)}")
        return targets, shape if known is None else known

    def _target_rows(self, targets: Any) -> tuple[Floats, Band]:
        if self.target_depth is None:
            return targets, Band.of(targets)
        features = signature_features(self._target_settings, targets, self.n_jobs)
        return features.values, features.band()

    def _signatures(self, streams: Streams) -> Floats:
        return np.asarray(compute_rows(self._settings, in_float64(streams), self.n_jobs), float)

    @property
    def _settings(self) -> Settings:
        return Settings.of(self.depth, embed=self.embed)

    @property
    def _target_settings(self) -> Settings:
        return Settings.of(
            as_integer(self.target_depth, "target_depth", 1), embed=self.target_embed
        )

    def _map(
        self, streams: Streams, model: Callable[[Floats], Floats], shape: tuple[int, ...]
    ) -> Floats:
        results = np.empty((len(streams), *shape))
        for rows in chunks(len(streams), self._summary.width + int(np.prod(shape))):
            results[rows] = model(self._signatures(streams[rows]))
        return results

    def _require_interleaved(self) -> None:
        if not isinstance(self.cv, Integral):
            raise InvalidValue(
                f"to fit batch by batch, cv must be a number of folds, not {self.cv!r}"
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "_summary" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        # A row of a table is no stream: a signature does not single out one of its columns.
        tags.regressor_tags.poor_score = True
        return tags


def _require_same(layout: dict[str, Any], other: dict[str, Any], name: str) -> None:
    for key, value in layout.items():
        if other[key] != value:
            raise InvalidValue(f"the {key} of {name} is {other[key]}, but this model has {value}")
