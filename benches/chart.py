"""Draw docs/images/benchmark.png from the first table of docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"


def main():
    first_table = (DOCS / "benchmarks.md").read_text().split("**geometric mean**")[0]
    rows = re.findall(r"^\| ([\d, ]+) \| ([\d.]+)x", first_table, re.MULTILINE)
    shapes, ratios = [shape for shape, _ in rows], [float(ratio) for _, ratio in rows]
    figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
    ax.bar_label(ax.barh(shapes, ratios), fmt="%.1fx", padding=3)
    ax.axvline(1, color="black", linewidth=1)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(
        title="signature: times as fast as pysiglib 4.1 (float64, one thread)",
        ylabel="streams, points, channels, depth",
    )
    figure.savefig(DOCS / "images" / "benchmark.png", dpi=100)


if __name__ == "__main__":
    main()
