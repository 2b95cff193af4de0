"""The verdict and the page of `report.compare`."""

import numpy as np
from pages import Page

import streamsig as ss
from streamsig import report
from streamsig.learn import SignatureLassoClassifier


def test_names_stay_text_in_the_page(rng):
    names, y = np.array(["<b>$a^$", "{{ 7 * 7 }} & </title>"]), np.tile([0, 1], 20)
    values = rng.normal(y[:, None, None], size=(40, 10, 2)).cumsum(axis=1).reshape(-1, 2)
    streams = ss.Streams(values, 10 * np.arange(41), channels=["<i>", "$\\x$"])
    model = SignatureLassoClassifier(2, alpha=0.01)
    result = report.compare(model, streams, names[y], notes=["<u>"], splits=2, shuffles=19)
    page = Page(result.to_html())
    assert not {"b", "i", "u"} & set(page.tags)
    assert page.text["title"] == " against ".join(names)
    assert "<i>" in page.text["td"]


def test_news_that_many_symbols_share_is_not_a_difference(rng):
    """Each date's two buckets have a shock of their own, which all twenty symbols follow."""
    dates, y = np.repeat(np.arange(10), 40), np.tile([0, 1], 200)
    claims = 0
    for _ in range(12):
        X = rng.normal(rng.normal(size=(10, 2, 1, 3))[dates, y], 0.3, (400, 5, 3)).cumsum(axis=1)
        model = SignatureLassoClassifier(1, alpha=0.1)
        claims += report.compare(model, X, y, groups=dates, splits=2, shuffles=19).differs
    assert claims <= 2


def test_few_dates_are_not_called_alike(rng):
    X, y = rng.normal(size=(40, 5, 2)), np.tile([0, 1], 20)
    options = {"groups": np.arange(40) // 10, "group_name": "dates", "splits": 1, "shuffles": 19}
    result = report.compare(SignatureLassoClassifier(1, alpha=0.5), X, y, **options)
    assert result.verdict.startswith("4 dates are too few to say whether 0 and 1 differ")
    assert "In which terms" not in result.to_html()
