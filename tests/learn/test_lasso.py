import numpy as np
import pytest
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale

from streamsig.learn._least_squares.lasso import fit_lasso


def problem(rng, rows, columns, noise):
    features = scale(rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)))
    return features, 3 + features[:, :4] @ [1, -1, 0.5, 0.2] + noise * rng.normal(size=rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("shape", [(60, 120, 1.0), (300, 20, 0.5), (80, 40, 10.0), (80, 9, 0.0)])
def test_agrees_with_lasso_cv(rng, shape):
    features, target = problem(rng, *shape)
    folds = list(KFold(5).split(features))
    ours, theirs = fit_lasso(features, target, folds), LassoCV(cv=folds).fit(features, target)
    their_errors = theirs.mse_path_.mean(axis=1)
    assert ours.errors.min() == pytest.approx(their_errors.min(), rel=0.01, abs=1e-5)
    np.testing.assert_allclose(ours.alphas, theirs.alphas_[: len(ours.alphas)])
    np.testing.assert_allclose(ours.coef, theirs.coef_, atol=0.02)
    assert ours.intercept == pytest.approx(theirs.intercept_)


def test_a_given_alpha_needs_no_folds(rng):
    features, target = problem(rng, 60, 120, 1.0)
    exact = Lasso(alpha=0.1, tol=1e-12, max_iter=100_000).fit(features, target)
    np.testing.assert_allclose(fit_lasso(features, target, alpha=0.1).coef, exact.coef_, atol=5e-3)


def test_weights_count_as_repeated_rows(rng):
    features, target = problem(rng, 60, 30, 1.0)
    counts = rng.integers(1, 4, size=60)
    rows, folds = np.repeat(np.arange(60), counts), list(KFold(3).split(features))
    repeated_folds = [[np.flatnonzero(np.isin(rows, part)) for part in fold] for fold in folds]
    weighted = fit_lasso(features, target, folds, weights=counts / 7)
    repeated = fit_lasso(features[rows], target[rows], repeated_folds)
    np.testing.assert_allclose(weighted.errors, repeated.errors, rtol=1e-6)
    np.testing.assert_allclose(weighted.coef, repeated.coef, atol=1e-6)


def test_stops_once_the_error_has_turned(rng):
    features, target = problem(rng, 60, 120, 5.0)
    assert len(fit_lasso(features, target, KFold(5).split(features)).alphas) < 50


def test_identical_columns_count_once(rng):
    features, target = problem(rng, 100, 6, 0.1)
    doubled = fit_lasso(np.hstack([features, -features, features]), target, alpha=0.01)
    assert not doubled.coef[6:].any()
    single = fit_lasso(features, target, alpha=0.01)
    np.testing.assert_allclose(doubled.coef[:6], single.coef, atol=5e-3)


@pytest.mark.parametrize("constant", ["features", "target"])
def test_nothing_to_explain_gives_the_mean(rng, constant):
    features, target = problem(rng, 20, 5, 1.0)
    {"features": features, "target": target}[constant][:] = 0
    fit = fit_lasso(features, target, KFold(5).split(features))
    assert not fit.coef.any()
    assert fit.intercept == pytest.approx(target.mean())


def test_no_folds_is_an_error(rng):
    with pytest.raises(ValueError, match="no folds"):
        fit_lasso(*problem(rng, 20, 5, 1.0))
