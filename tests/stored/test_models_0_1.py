"""Models pickled by release 0.1 must open and predict the same."""

import pickle
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parent


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("learn-*.pkl")), ids=lambda path: path.stem)
def test_old_pickles_give_the_same_results(path, over_the_wire):
    model, X, results = over_the_wire(pickle.loads(path.read_bytes()))
    for method, options, expected in results:
        np.testing.assert_allclose(getattr(model, method)(X, **options), expected, atol=1e-5)


def test_there_are_pickles():
    assert len(list(FOLDER.glob("learn-*.pkl"))) >= 5


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_an_old_lasso_classifier_gives_the_same_results():
    stored = FOLDER / "lasso_classifier_0.1.pickle"
    model, X, decision, labels = pickle.loads(stored.read_bytes())
    np.testing.assert_allclose(model.decision_function(X), decision, atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), labels)
    assert model.summary()["word"] == model.words_
