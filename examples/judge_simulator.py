"""Ask whether simulated months of the S&P 500 could pass for real ones, and if not, why.

Run: python examples/judge_simulator.py (needs the package arch, for its prices)
"""

import matplotlib.pyplot as plt
import numpy as np

from streamsig.learn import two_sample_test

DAYS = 20


def sp500_returns():
    """Daily log returns in percent, from 1999 to 2018."""
    from arch.data import sp500

    return 100 * np.diff(np.log(sp500.load()["Adj Close"].to_numpy()))


def as_paths(returns):
    """A path from zero for each row of returns."""
    return np.pad(returns.cumsum(axis=1), [(0, 0), (1, 0)])


def months(returns, count, rng):
    """Some runs of days that do not overlap."""
    return rng.permutation(returns[: len(returns) // DAYS * DAYS].reshape(-1, DAYS))[:count]


def gaussian(returns, count, rng):
    return rng.normal(returns.mean(), returns.std(), (count, DAYS))


def garch(count, rng):
    """Variance that persists, and rises after a fall (GJR-GARCH, fitted to the S&P 500)."""
    variance, days = np.ones(count), []
    for shock in rng.standard_t(7.5, (300, count)) * np.sqrt(5.5 / 7.5):
        move = shock * np.sqrt(variance)
        days.append(0.037 + move)
        variance = 0.013 + 0.181 * (move < 0) * move**2 + 0.899 * variance
    return np.transpose(days[-DAYS:])


def main(returns=None, count=125):
    returns, rng = sp500_returns() if returns is None else returns, np.random.default_rng(0)
    real, others = np.split(months(returns, 2 * count, rng), 2)
    rivals = {
        "gaussian": gaussian(returns, count, rng),
        "garch": garch(count, rng),
        "other months": others,
    }
    real = as_paths(real)
    figure, axes = plt.subplots(1, 4, figsize=(9, 2.4), sharey=True, layout="constrained")
    axes[0].plot(real[:60].T, color="black", linewidth=0.5, alpha=0.6)
    axes[0].set(title="the market", xlabel="day", ylabel="return, %")
    pvalues = {}
    for ax, name in zip(axes[1:], rivals, strict=True):
        simulated = as_paths(rivals[name])
        pvalues[name] = two_sample_test(real, simulated, random_state=0).pvalue
        words = two_sample_test(real, simulated, 2, embed="lead_lag", random_state=0).words
        print(f"{name}: p = {pvalues[name]:.3f}", *repr(words).splitlines()[1:5], sep="\n  ")
        ax.plot(simulated[:60].T, color="#1f6fb4", linewidth=0.5, alpha=0.6)
        ax.set(title=f"{name}\np = {pvalues[name]:.3f}", xlabel="day")
    figure.savefig("judge_simulator.png", dpi=110)
    return pvalues


if __name__ == "__main__":
    main()
