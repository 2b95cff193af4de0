import numpy as np
import pytest

import streamsig as ss
from streamsig.learn import two_sample_test


def leading(rng, count):
    """Two random walks of one law, whose second repeats a part of the first's last step."""
    steps = rng.normal(size=(count, 31, 2))
    steps[:, 1:, 1] = 0.5 * steps[:, :-1, 0] + np.sqrt(1 - 0.5**2) * steps[:, 1:, 1]
    return steps.cumsum(axis=1)


def test_keeps_its_level(rng):
    def draw(count):
        return rng.standard_t(3, size=(count, 8, 2))

    pvalues = [
        two_sample_test(draw(10), draw(30), 3, permutations=99, random_state=seed).pvalue
        for seed in range(600)
    ]
    assert 0.03 <= np.mean(np.array(pvalues) <= 0.05) <= 0.07


@pytest.mark.parametrize("depth", [2, 4])
def test_tells_who_leads(rng, depth):
    for seed in range(5):
        x, y = leading(rng, 200), leading(rng, 200)[:, :, ::-1]
        assert two_sample_test(x, y, depth, random_state=seed).pvalue <= 0.01


def test_units_and_channel_order_do_not_matter(rng):
    x, y = leading(rng, 30), leading(rng, 30)
    expected = two_sample_test(x, y, 3, random_state=0)
    units, offsets = [1e-4, 1e5], np.arange(31) * 31
    x = ss.Streams((x * units).reshape(-1, 2), offsets, channels=["a", "b"])
    y = ss.Streams((y * units).reshape(-1, 2)[:, ::-1], offsets, channels=["b", "a"])
    assert two_sample_test(x, y, 3, random_state=0) == pytest.approx(expected)


def test_rounding_is_no_evidence(rng):
    x, y = np.zeros((2, 50, 4, 1))
    x[:, 1:3], y[:, 1:3] = rng.normal(size=(2, 50, 2, 1))
    y[:, -1] = 0.1 + 0.2 - 0.3
    assert two_sample_test(x, y, 3, random_state=0) == (0, 1)


def test_bad_input(rng):
    x = leading(rng, 5)
    with pytest.raises(ValueError, match="y has 1 channels"):
        two_sample_test(x, x[:, :, :1], 2)
    with pytest.raises(ValueError, match="a stream or more"):
        two_sample_test(x, x[:0], 2)
    with pytest.raises(ValueError, match="permutations"):
        two_sample_test(x, x, 2, permutations=0)


def test_the_kernel_test_keeps_its_level(rng):
    def draw(count):
        return rng.standard_t(3, size=(count, 4, 1))

    pvalues = np.array(
        [
            two_sample_test(draw(4), draw(8), permutations=99, random_state=rng)[1]
            for _ in range(300)
        ]
    )
    assert np.mean(pvalues <= 0.05) <= 0.08
    assert 0.4 <= np.mean(pvalues <= 0.5) <= 0.6


@pytest.mark.parametrize("points", [20, 250])
def test_the_kernel_sees_volatility_that_varies(rng, points):
    calm, varying = rng.normal(size=(2, 40, points))
    varying *= np.exp(0.5 * rng.normal(size=(40, 1)) - 0.25)
    result = two_sample_test(calm.cumsum(axis=1), varying.cumsum(axis=1), random_state=0)
    assert result.pvalue <= 0.02
    assert result.words is None


def test_the_kernel_takes_no_evidence_from_rounding():
    x, y = np.full((2, 30, 4, 1), 0.3)
    y[:, -1] = 0.1 + 0.2
    assert two_sample_test(x, y, random_state=0).pvalue == 1


def test_words_say_what_differs(rng):
    x, y = rng.normal(size=(2, 200, 10, 3)).cumsum(axis=2)
    x[..., 1] += np.arange(10) / 3
    named = ss.Streams(x.reshape(-1, 3), np.arange(201) * 10, channels=["a", "b", "c"])
    result = two_sample_test(named, y, 1, embed="time", random_state=0)
    statistic, pvalue = result
    assert (statistic, pvalue) == (result.statistic, 0.001)
    words = result.words
    assert words["word"][0] == "S(b)"
    assert sorted(words["word"]) == ["S(a)", "S(b)", "S(c)"]
    totals = np.concatenate([own[:, -1, 1] - own[:, 0, 1] for own in (x, y)])
    want = (totals[:200].mean() - totals[200:].mean()) / totals.std()
    assert words["difference"][0] == pytest.approx(want)
    assert words["pvalue"][0] == 0.001 < 0.05 < words["pvalue"][1]


def test_the_example_tells_simulators_apart(example, rng):
    judge = example("judge_simulator")
    market = judge.garch(160, rng).ravel()
    pvalues = judge.main(market, count=80)
    assert pvalues["gaussian"] < 0.01 < pvalues["garch"]
