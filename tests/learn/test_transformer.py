import math

import numpy as np
import pytest

import streamsig as ss
from streamsig.learn import SignatureTransformer


@pytest.fixture
def X(rng):
    return rng.normal(size=(20, 17, 2)).cumsum(axis=1)


def test_default_is_the_signature_with_time_and_basepoint(X):
    expected = ss.signature(X, 3, embed=("time", "basepoint"))
    np.testing.assert_allclose(SignatureTransformer().fit_transform(X), expected, rtol=1e-12)
    np.testing.assert_allclose(SignatureTransformer().fit(X[:1]).transform(X), expected, rtol=1e-11)


@pytest.mark.parametrize("basis", ["lyndon", "words", "tensor"])
def test_rescaled_log_signatures(X, basis):
    words = (ss.words if basis == "tensor" else ss.lyndon_words)(2, 4)
    expected = ss.logsignature(X, 4, basis=basis) * [math.factorial(len(w)) for w in words]
    transformer = SignatureTransformer(4, log=True, basis=basis, embed=(), rescale=True)
    np.testing.assert_allclose(transformer.fit_transform(X), expected, atol=1e-9)


def test_rescaling_makes_a_line_powers_of_its_increment():
    rows = SignatureTransformer(4, embed=(), rescale=True).fit_transform([[0.0, 2.0], [1.0, 4.0]])
    np.testing.assert_allclose(rows, [[2, 4, 8, 16], [3, 9, 27, 81]])


def test_windows_are_joined_and_named(X):
    transformer = SignatureTransformer(1, embed=(), window=ss.Dyadic(2)).set_output(
        transform="pandas"
    )
    table = transformer.fit_transform([X[0], X[1, :9]])
    assert list(table) == [f"w{w}:S(x{c})" for w in range(3) for c in range(2)]
    np.testing.assert_allclose(
        table["w2:S(x1)"], [X[0, 16, 1] - X[0, 8, 1], X[1, 8, 1] - X[1, 4, 1]]
    )


def test_unequal_numbers_of_windows_are_refused(X):
    transformer = SignatureTransformer(window=ss.Sliding(5))
    with pytest.raises(ValueError, match="stream 1 of X has 5 windows"):
        transformer.fit([X[0], X[1, :9]])
    with pytest.raises(ValueError, match="stream 0 of X has 5 windows"):
        transformer.fit(X).transform(X[:, :9])
    with pytest.raises(ValueError, match="too short"):
        transformer.fit(X[:, :3])


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_named_channels_name_the_columns(X, kind):
    streams = ss.Streams(X.reshape(-1, 2), np.arange(21) * 17, channels=["price", "size"])
    transformer = SignatureTransformer(2, embed=ss.LeadLag(lag=["price"]))
    table = transformer.set_output(transform=kind).fit_transform(streams)
    assert list(table.columns)[:3] == ["S(price_lead)", "S(size_lead)", "S(price_lag)"]
    np.testing.assert_allclose(transformer.transform(X), table)


def test_real_times_are_used(rng):
    streams = ss.Streams(rng.normal(size=8), [0, 4, 8], times=[0, 1, 2, 9, 0, 7, 8, 9])
    np.testing.assert_allclose(
        SignatureTransformer(embed="time").fit(streams).transform(streams),
        ss.signature(streams, 3, embed="time"),
    )


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"depth": 0}, ValueError),
        ({"depth": 60}, MemoryError),
        ({"embed": "tim"}, ValueError),
        ({"log": True, "basis": "hall"}, ValueError),
        ({"rescale": "pre"}, TypeError),
    ],
)
def test_bad_settings_fail_in_fit(X, options, error):
    with pytest.raises(error, match=list(options)[-1]):
        SignatureTransformer(**options).fit(X)
