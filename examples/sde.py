"""Learn the solution map of an SDE from its driving paths.

Signatures describe a path however finely it is sampled; its increments only grow in number.
Run: python examples/sde.py
"""

import matplotlib.pyplot as plt
import numpy as np
import simulate
from sklearn.linear_model import RidgeCV

from streamsig.learn import ESRegressor


def compare(paths, steps, seed=0):
    """The true test values, and each model's predictions of them."""
    X, y = simulate.sde(paths, steps, np.random.default_rng(seed))
    half = paths // 2
    increments = np.diff(X[:, :, 1]) * np.sqrt(steps)
    ridge = RidgeCV(np.geomspace(1e-3, 1e3, 13)).fit(increments[:half], y[:half])
    predictions = {"increments": ridge.predict(increments[half:])}
    for depth in (2, 4, 6):
        model = ESRegressor(depth, embed=()).fit(X[:half], y[:half])  # X has its own time channel
        predictions[f"depth {depth}"] = model.predict(X[half:])
    return y[half:], predictions


def unexplained(truth, predictions):
    """1 - R² of each model."""
    return {name: np.mean((p - truth) ** 2) / truth.var() for name, p in predictions.items()}


def main(paths=1600, steps=(250, 500, 750, 1000), output="sde.png"):
    runs = [compare(paths, count) for count in steps]
    shares = [unexplained(*run) for run in runs]
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    truth, predictions = runs[0]
    for name, predicted in predictions.items():
        print(f"{name:>10}: test R2", *(f"{1 - share[name]:.6f}" for share in shares))
        left.scatter(truth, predicted - truth, s=5, label=name)
        right.semilogy(steps, [share[name] for share in shares], "o-")
    left.set(title=f"Test errors at {steps[0]} steps", xlabel="final Y", ylabel="error")
    left.legend(markerscale=2)
    right.set(title="Unexplained variance", xlabel="steps", ylabel="1 - R²", xticks=steps)
    figure.savefig(output)
    return shares


if __name__ == "__main__":
    main()
