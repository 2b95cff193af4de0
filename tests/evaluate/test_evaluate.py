from datetime import time

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, confusion_matrix, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from streamsig import evaluate, market
from streamsig._samples import features
from streamsig.evaluate import _experiment
from streamsig.evaluate._shuffles import shuffles_for
from streamsig.learn import SignatureLassoClassifier

MODEL = SignatureLassoClassifier(2, alpha=0.05)


@pytest.fixture
def data(rng):
    y = np.tile([0, 1], 40)
    return rng.normal(0.5 * y[:, None, None], size=(80, 10, 2)).cumsum(axis=1), y


@pytest.mark.parametrize("model", [SignatureLassoClassifier(2), LogisticRegression(), GaussianNB()])
def test_indicators_match_their_definitions(data, model):
    X, y = data[0][..., 0], np.array(["a", "b"])[data[1]]
    model.fit(X[:40], y[:40])
    X, y = X[40:], y[40:]
    is_bayes = isinstance(model, GaussianNB)
    scores = model.predict_proba(X)[:, 1] if is_bayes else model.decision_function(X)
    result = evaluate.indicators(model, X, y)
    assert result.ks == pytest.approx(ks_2samp(scores[y == "a"], scores[y == "b"]).statistic)
    assert result.auc == pytest.approx(roc_auc_score(y, scores))
    assert result.accuracy == accuracy_score(y, model.predict(X))
    np.testing.assert_array_equal(result.confusion, confusion_matrix(y, model.predict(X)))


def test_indicators_of_three_classes(data):
    X, y = data[0][..., 0], np.arange(80) % 3
    model = GaussianNB().fit(X, y)
    expected = roc_auc_score(y, model.predict_proba(X), multi_class="ovr")
    assert evaluate.indicators(model, X, y).auc == pytest.approx(expected)
    with pytest.raises(ValueError, match="the model's classes"):
        evaluate.indicators(model, X, y + 1)


def test_a_difference_stands_out_from_shuffled_labels(data):
    result = evaluate.repeated_splits(MODEL, *data, splits=10, shuffles=19, random_state=0)
    assert result.auc > 0.85
    assert result.shuffled_auc.mean() == pytest.approx(0.5, abs=0.06)
    assert result.pvalue == 0.05
    assert result.table()["50%"][1] == np.median(result.test["auc"])
    assert max(result.word_shares.values()) == 1
    assert "shuffled 95%" in repr(result)
    assert not hasattr(MODEL, "classes_")


def test_sharing_signatures_equals_fitting_each_split_afresh(data, monkeypatch):
    calls = []
    compute = features.compute_rows
    monkeypatch.setattr(features, "compute_rows", lambda *a: calls.append(a) or compute(*a))
    model, options = SignatureLassoClassifier(3), {"splits": 3, "shuffles": 1, "random_state": 0}
    shared = evaluate.repeated_splits(model, *data, **options)
    assert len(calls) == 1
    afresh = evaluate.repeated_splits(make_pipeline(model), *data, **options)
    for part in ("test", "learning", "shuffled"):
        for key, values in getattr(shared, part).items():
            np.testing.assert_allclose(values, getattr(afresh, part)[key])


def test_the_fit_of_a_subclass_is_called(data):
    class Contrary(SignatureLassoClassifier):
        def fit(self, X, y, groups=None):
            return super().fit(X, 1 - y, groups)

    result = evaluate.repeated_splits(Contrary(2), *data, splits=2, shuffles=0, n_jobs=1)
    assert result.auc < 0.25
    assert result.word_shares


def test_times_of_day_as_labels_and_a_generator_as_seed(data):
    X, y = data
    times = np.array([time(9, 30), time(15, 30)])[y]
    results = [
        function(MODEL, X, labels, random_state=np.random.default_rng(0), **options).table()
        for function, options in [
            (evaluate.repeated_splits, {"splits": 2, "shuffles": 1}),
            (evaluate.learning_curve, {"repeats": 1}),
        ]
        for labels in (y, times)
    ]
    assert results[0].to_dict() == results[1].to_dict()
    assert results[2].to_dict() == results[3].to_dict()


def test_groups_are_never_split(rng):
    X, y = np.tile(rng.normal(size=(60, 6, 5)), (4, 1, 1)), np.tile([0, 1], 120)
    model = SignatureLassoClassifier(3, alpha=0.005)
    options = {"splits": 10, "shuffles": 0, "random_state": 0}
    assert evaluate.repeated_splits(model, X, y, **options).auc > 0.9
    assert evaluate.repeated_splits(model, X, y, groups=np.arange(240) % 60, **options).auc < 0.7


class Wary(SignatureLassoClassifier):
    """Each stream's first value is its group."""

    def fit(self, X, y, groups=None):
        np.testing.assert_array_equal(groups, X[:, 0, 0])
        self.seen_ = set(groups)
        return super().fit(X, y)

    def score(self, X, y, sample_weight=None):
        assert self.seen_.isdisjoint(X[:, 0, 0])
        return 1.0


def search(model, cv):
    return GridSearchCV(model, {}, cv=cv, error_score="raise")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: search(model, GroupKFold(3)),
        lambda model: search(model, 3),
        lambda model: search(model, None),
        lambda model: make_pipeline(search(model, 3)),
        make_pipeline,
        lambda model: GridSearchCV(
            make_pipeline(clone(model)), {"wary": [model]}, error_score="raise"
        ),
    ],
)
def test_groups_reach_every_part_of_a_model(rng, wrap):
    X, y, groups = rng.normal(size=(48, 4, 2)), np.arange(48) // 6 % 2, np.arange(48) % 6
    X[:, 0, 0], X[:, -1, 1] = groups, 20 * y
    model = wrap(Wary(1, alpha=0.01))
    assert evaluate.repeated_splits(model, X, y, groups=groups, splits=2, shuffles=0).auc == 1


@pytest.mark.parametrize("model", [AdaBoostClassifier(n_estimators=2), LogisticRegression()])
def test_models_that_take_no_groups_get_none(model):
    y = np.arange(48) % 2
    options = {"groups": np.arange(48) // 6, "splits": 2, "shuffles": 0}
    for each in (model, make_pipeline(model), search(model, 2)):
        assert evaluate.repeated_splits(each, y[:, None] * 1.0, y, **options).auc == 1


def test_shuffles_move_the_labels_of_a_group_together():
    rng, groups = np.random.RandomState(0), np.repeat(np.arange(20), 6)
    both = np.tile([0, 0, 0, 1, 1, 1], 20)
    (rename,) = shuffles_for(both, groups)
    flipped = (rename(rng) != both).reshape(20, 6)
    assert set(flipped.sum(axis=1)) == {0, 6}
    for kept_apart in (groups % 2, (groups < 4) * 1):
        (trade,) = shuffles_for(kept_apart, groups)
        traded = trade(rng)
        assert sorted(traded) == sorted(kept_apart)
        assert not np.ptp(traded.reshape(20, 6), axis=1).any()
        assert (traded != kept_apart).any()
    rare = np.tile([0, 0, 0, 0, 0, 1], 20)
    renamed, moved = (shuffle(rng) for shuffle in shuffles_for(rare, groups))
    assert set(renamed.reshape(20, 6).sum(axis=1)) == {1, 5}
    assert set(moved.reshape(20, 6).sum(axis=1)) == {1}
    assert (moved != rare).any()


def test_a_rare_class_must_stand_out_from_both_ways_of_shuffling(rng):
    groups, y = np.repeat(np.arange(12), 25), np.tile(np.arange(25) < 5, 12) * 1
    X = rng.normal(rng.normal(size=(12, 2, 1, 1))[groups, y], 0.1, (300, 4, 1)).cumsum(axis=1)
    model = SignatureLassoClassifier(1, alpha=1e-3)
    result = evaluate.repeated_splits(
        model, X, y, groups=groups, splits=4, shuffles=10, random_state=0
    )
    renamed, permuted = result.shuffled_auc.reshape(2, 10)
    assert renamed.std() > 2 * permuted.std()
    reached = max((way >= result.auc).sum() for way in (renamed, permuted))
    assert result.pvalue == (1 + reached) / 11


def test_processes_and_progress_change_nothing(data, monkeypatch, capsys):
    options = {"splits": 3, "shuffles": 1, "random_state": 0}
    alone = evaluate.repeated_splits(MODEL, *data, n_jobs=1, progress=False, **options)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(_experiment, "_BRIEF", 0.0)
    monkeypatch.setattr("streamsig._utils.progress.BRIEF", 0.0)
    together = evaluate.repeated_splits(MODEL, *data, n_jobs=2, **options)
    assert capsys.readouterr().err.endswith("fitted 6 of 6 models\n")
    assert together.table().to_dict() == alone.table().to_dict()


def test_learning_curve(data):
    curve = evaluate.learning_curve(MODEL, *data, repeats=4, random_state=0)
    assert curve.table()["streams"] == [10, 20, 30, 40, 50, 60]
    assert curve.test["auc"].shape == (6, 4)
    assert curve.test["auc"][-1].mean() > curve.test["auc"][0].mean()
    # All the learning streams and a fixed test set leave nothing to vary.
    assert np.ptp(curve.test["auc"][-1]) == 0


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (evaluate.repeated_splits, {"splits": 0}, "splits"),
        (evaluate.repeated_splits, {"test_size": 1.5}, "test_size"),
        (evaluate.repeated_splits, {"groups": np.arange(80) % 2}, "found no split"),
        (evaluate.learning_curve, {"sizes": [70]}, "up to 60"),
        (evaluate.learning_curve, {"sizes": [0.5]}, "sizes"),
    ],
)
def test_bad_options(data, function, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(MODEL, *data, **options)


def test_a_regressor_is_refused(data):
    with pytest.raises(TypeError, match="classifier"):
        evaluate.repeated_splits(Ridge(), *data)


def test_tables_align_and_keep_text_as_text():
    table = evaluate.Table("a < b", {"word": ["<i>", "longer"], "value": np.array([1.0, -0.25])})
    assert repr(table) == "a < b\nword     value\n<i>      1.000\nlonger  -0.250"
    assert "<i>" not in table._repr_html_()
    assert "&lt;i&gt;" in table._repr_html_()


def test_copies_of_one_symbol_are_no_more_evidence_than_it_is():
    pd = pytest.importorskip("pandas")
    quotes = market.simulate_quotes(10, 1).to_pandas()
    copies = pd.concat([quotes.assign(symbol=name) for name in "ABCDEFGH"])
    X = market.order_book_streams(copies, time="time", by="symbol")
    X = X[X.keys["start"].dt.strftime("%H:%M").isin(["11:00", "11:30"]).to_numpy()]
    y, start = X.keys["start"].dt.minute, X.keys["start"]
    model, options = SignatureLassoClassifier(2, alpha=0.01), {"splits": 4, "shuffles": 9}
    plain, grouped = (
        evaluate.repeated_splits(model, X, y, groups=groups, random_state=0, **options)
        for groups in (None, start.rank(method="dense"))
    )
    assert (plain.auc, plain.pvalue) == (grouped.auc, grouped.pvalue)
    assert plain.auc < 0.9
