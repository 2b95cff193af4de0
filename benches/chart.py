"""Draw docs/images/benchmark.png from the table of the first set in docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parent.parent / "docs"


def main():
    pattern = r"^\| (\d+, \d+, \d+, \d+) \| ([\d.]+)x \| [\d.]+x \| ([\d.]+)x"
    rows = re.findall(pattern, (DOCS / "benchmarks.md").read_text(), re.MULTILINE)[:12]
    shapes, *ratios = zip(*rows, strict=True)
    places = np.arange(len(shapes))
    figure, ax = plt.subplots(figsize=(7, 5), layout="constrained")
    for level, shift, own in zip(["AVX-512", "AVX2"], [-0.2, 0.2], ratios, strict=True):
        bars = ax.barh(places + shift, list(map(float, own)), height=0.4, label=level)
        ax.bar_label(bars, fmt="%.1fx", padding=3, fontsize=8)
    ax.axvline(1, color="black", linewidth=1)
    ax.invert_yaxis()
    ax.legend(title="streamsig with")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_yticks(places, shapes)
    ax.set_ylabel("streams, points, channels, depth")
    figure.suptitle("signature: times as fast as pysiglib 4.1 with AVX-512 (float64, one thread)")
    figure.savefig(DOCS / "images" / "benchmark.png", dpi=100)


if __name__ == "__main__":
    main()
