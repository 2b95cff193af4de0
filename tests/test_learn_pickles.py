"""Models pickled by earlier releases must open and predict the same.

Run this file to add the pickles of the current release. Never replace those of a past one.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest

import streamsig as ss
from streamsig.learn import ESForecaster, ESRegressor, SignatureClassifier, SignatureTransformer

FOLDER = Path(__file__).parent / "fixtures"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("learn-*.pkl")), ids=lambda path: path.stem)
def test_old_pickles_give_the_same_results(path, over_the_wire):
    model, X, results = over_the_wire(pickle.loads(path.read_bytes()))
    for method, options, expected in results:
        np.testing.assert_allclose(getattr(model, method)(X, **options), expected, atol=1e-5)


def test_there_are_pickles():
    assert len(list(FOLDER.glob("learn-*.pkl"))) >= 5


def write_pickles():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 2))
    X, y = ss.Streams(values, np.arange(41) * 10, channels=["a", "b"]), values[9::10, 0]
    series = np.exp(values[:, 0].cumsum() / 10)
    transformer = SignatureTransformer(2, embed=ss.LeadLag(lag=["a"]), window=ss.Dyadic(2))
    cases = {
        "transformer": (transformer.fit(X), X[:3], {"transform": {}}),
        "regressor": (ESRegressor(2).fit(X, y), X[:3], {"predict": {}}),
        "accumulator": (
            ESRegressor(1, target_depth=2).partial_fit(X, X),
            X[:3],
            {"predict": {}, "predict_covariance": {}},
        ),
        "forecaster": (
            ESForecaster(horizon=2).fit(series),
            series[-6:],
            {"predict": {"return_std": True}},
        ),
        "classifier": (
            SignatureClassifier(2, random_state=0).fit(X, y > 0),
            X[:3],
            {"predict_proba": {}},
        ),
    }
    FOLDER.mkdir(exist_ok=True)
    for name, (model, x, calls) in cases.items():
        unused = pickle.loads(pickle.dumps(model))
        results = [(call, kw, getattr(model, call)(x, **kw)) for call, kw in calls.items()]
        with open(FOLDER / f"learn-{name}-{ss.__version__}.pkl", "xb") as file:
            pickle.dump((unused, x, results), file)


if __name__ == "__main__":
    write_pickles()
