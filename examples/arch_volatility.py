"""Recover the conditional variance of ARCH(1) returns, without being told the model.

Run: python examples/arch_volatility.py
"""

import matplotlib.pyplot as plt
import numpy as np
import simulate

from streamsig.learn import ESForecaster


def held_out(series):
    """The last fifth of a series, with its one-step means and standard deviations."""
    split = len(series) * 4 // 5
    model = ESForecaster(lags=3).fit(series[:split])
    mean, std = model.predict(series[split - 3 : -1], return_std=True)
    return series[split:], mean[:, 0], std[:, 0]


def coverage(values, mean, std):
    """The share of values within their 95% intervals."""
    return np.mean(np.abs(values - mean) <= 1.96 * std)


def main(points=20_000, output="arch_volatility.png"):
    returns, variances = simulate.arch(points, np.random.default_rng(0))
    values, mean, std = held_out(returns)
    truth = variances[-len(values) :]
    correlation, covered = np.corrcoef(std**2, truth)[0, 1], coverage(values, mean, std)
    print(f"correlation with the true variance {correlation:.3f}, coverage {covered:.1%}")

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    low, high = (mean - 1.96 * std)[:150], (mean + 1.96 * std)[:150]
    left.fill_between(range(len(low)), low, high, step="mid", alpha=0.3, label="95% interval")
    left.plot(values[:150], ".", label="held-out return")
    left.set(title=f"Intervals cover {covered:.1%}", xlabel="step")
    previous = returns[-len(values) - 1 : -1]
    right.scatter(previous, std**2, s=5, label="predicted")
    right.plot(np.sort(previous), truth[previous.argsort()], "k", linewidth=1, label="0.2 + 0.3 r²")
    right.set(title=f"Correlation {correlation:.3f}", xlabel="last return r", ylabel="variance")
    left.legend(), right.legend()
    figure.savefig(output)
    return correlation, covered


if __name__ == "__main__":
    main()
