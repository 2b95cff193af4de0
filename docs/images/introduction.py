"""Draws the pictures of introduction.md, beside this file."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import streamsig as ss

BLUE, ORANGE, GRAY = "#1f6fb4", "#e08214", "#777777"


def panels(count):
    return plt.subplots(1, count, figsize=(8, 2.4), layout="constrained")


def trace(ax, points, color="black", marker="o"):
    """A path, with an arrow along its first step."""
    ax.plot(*points.T, color=color, marker=marker, markersize=3)
    arrow = {"arrowstyle": "-|>", "color": color, "mutation_scale": 15}
    ax.annotate("", 0.4 * points[0] + 0.6 * points[1], points[0], arrowprops=arrow)


def levels():
    path = np.array([[1, 1], [3, 4], [5, 2], [8, 6]])
    term = dict(zip(ss.words(2, 2), ss.signature(path, 2), strict=True))
    (x0, y0), (x1, y1) = path[0], path[-1]
    figure, (increments, below, beside) = panels(3)
    increments.plot([x0, x1], [y0, y0], color=BLUE, linewidth=3)
    increments.plot([x1, x1], [y0, y1], color=ORANGE, linewidth=3)
    increments.set_title(f"S(0) = {term[(0,)]:g} across, S(1) = {term[(1,)]:g} up")
    below.fill(*np.vstack([path, [x1, y0]]).T, color=ORANGE, alpha=0.4)
    below.set_title(f"S(1,0) = {term[1, 0]:g}")
    beside.fill(*np.vstack([path, [x0, y1]]).T, color=BLUE, alpha=0.4)
    beside.set_title(f"S(0,1) = {term[0, 1]:g}")
    for ax in figure.axes:
        trace(ax, path)
        ax.set(xlabel="channel 0", ylabel="channel 1")
    return figure


def order():
    time = np.linspace(0, 1, 101)
    early, late = (np.exp(-(((time - peak) / 0.14) ** 2)) for peak in (0.43, 0.57))
    figure, axes = panels(4)
    cases = [("price first", early, late), ("volume first", late, early)]
    for (series, plane), (title, price, volume) in zip(axes.reshape(2, 2), cases, strict=True):
        series.plot(time, price, color=BLUE, label="price")
        series.plot(time, volume, color=ORANGE, label="volume")
        series.set(title=title, xlabel="time", ylim=(-0.05, 1.45), yticks=[0, 1])
        series.legend(frameon=False, loc="upper left", labelspacing=0.2)
        path = np.c_[price, volume]
        plane.fill(price, volume, facecolor=GRAY + "44", edgecolor="black")
        trace(plane, path[49:52:2], marker="")
        area = ss.logsignature(path, 2)[2]
        plane.set(title=f"signed area {area:+.2f}", xlabel="price", ylabel="volume")
    return figure


def embeddings():
    series = [2, 4, 3, 6]
    figure, axes = panels(3)
    cases = [
        ('"time"', "time", "time", "value"),
        ('["time", "basepoint"]', ["time", "basepoint"], "time", "value"),
        ('"lead_lag"', "lead_lag", "lead", "lag"),
    ]
    for ax, (title, embed, across, up) in zip(axes, cases, strict=True):
        trace(ax, ss.embed(series, embed), BLUE)
        ax.set(title=title, xlabel=across, ylabel=up, ylim=(-0.3, 6.5))
    return figure


if __name__ == "__main__":
    plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
    for draw in (levels, order, embeddings):
        draw().savefig(Path(__file__).with_name(f"{draw.__name__}.png"), dpi=100)
