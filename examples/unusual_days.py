"""Rank simulated trading days by how unusual they are, with no labels and no rules.

Run: python examples/unusual_days.py
"""

import matplotlib.pyplot as plt
import numpy as np

from streamsig.learn import SignatureAnomalyDetector

BARS = 78  # of five minutes


def simulate(count, rng):
    """Days of a future and a fund that tracks it, in percent, and what happened on three."""
    future = 0.1 * rng.standard_normal((count, BARS)).cumsum(axis=1)
    future[100, 35:45] -= 3 * np.bartlett(10)
    fund = future + 0.01 * rng.standard_normal((count, BARS))
    fund[200, 25:55] = fund[200, 25]
    fund[300, 2:] = fund[300, :-2].copy()
    events = {100: "a flash crash", 200: "a frozen feed", 300: "a late feed"}
    return np.stack([future, fund], axis=-1), events


def main(count=1000):
    days, events = simulate(count, np.random.default_rng(0))
    # A crash that recovers leaves little trace without lead-lag, which sees the squared steps.
    detector = SignatureAnomalyDetector(3, embed=["time", "lead_lag"])
    distances = -detector.fit(days).score_samples(days)
    ranked = np.argsort(-distances)
    figure, (ranks, *axes) = plt.subplots(1, 4, figsize=(9, 2.4), layout="constrained")
    ranks.loglog(np.arange(count) + 1, distances[ranked], ".", color="#777777")
    ranks.set(title="all days", xlabel="rank", ylabel="distance")
    for ax, day in zip(axes, ranked, strict=False):
        event = events.get(day, "nothing")
        print(f"day {day}: distance {distances[day]:.0f}, {event}")
        ax.plot(days[day, :, 0], color="#1f6fb4", linewidth=1, label="future")
        ax.plot(days[day, :, 1], color="#e08214", linewidth=1, label="fund")
        ax.set(title=f"day {day}\n{event}", xlabel="bar")
    axes[0].legend(frameon=False, loc="lower right")
    figure.savefig("unusual_days.png", dpi=110)
    return ranked


if __name__ == "__main__":
    main()
