"""Forecast a linear, a polynomial and a switching series, against AR(3) and a Gaussian process.

Run: python examples/three_series.py (a few minutes, nearly all in the Gaussian process)
"""

import time

import matplotlib.pyplot as plt
import numpy as np
import simulate
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LinearRegression

from streamsig.learn import ESForecaster


def signature_forecasts(series, split):
    """One-step forecasts of `series[split:]`, fitted on the values before."""
    return ESForecaster(lags=3).fit(series[:split]).predict(series[split - 3 : -1])[:, 0]


def lag_forecasts(model, series, split):
    lags = sliding_window_view(series[:-1], 3)
    return model.fit(lags[: split - 3], series[3:split]).predict(lags[split - 3 :])


MODELS = {
    "AR(3)": lambda *data: lag_forecasts(LinearRegression(), *data),
    "Gaussian process": lambda *data: lag_forecasts(
        GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel()), *data
    ),
    "ESForecaster": signature_forecasts,
}


def main(points=4000, output="three_series.png"):
    figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
    split, errors = points * 4 // 5, {}
    for name, axis in zip(simulate.MEANS, axes, strict=True):
        series, means = simulate.series(name, points, np.random.default_rng(0))
        for label, model in MODELS.items():
            start = time.perf_counter()
            misses = model(series, split) - means[split:]
            seconds = time.perf_counter() - start
            errors[name, label] = mse = np.mean(misses**2)
            print(f"{name:>10}, {label:>16}: MSE {mse:.4f} in {seconds:.3f} s")
            axis.scatter(means[split:], misses, s=4, label=f"{label}: MSE {mse:.4f}")
        axis.set(title=name, xlabel="true conditional mean", ylabel="forecast less true mean")
        axis.legend(markerscale=3)
    figure.savefig(output)
    return errors


if __name__ == "__main__":
    main()
