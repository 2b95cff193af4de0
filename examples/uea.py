"""Reading the .ts files of the UEA and Monash archives (timeseriesclassification.com)."""

import os
from pathlib import Path

import numpy as np


def load(name, split, folder=None):
    """The streams and labels of `NAME_SPLIT.ts`, by default in $STREAMSIG_DATA/uea."""
    folder = Path(folder or Path(os.environ["STREAMSIG_DATA"]) / "uea")
    text = (folder / f"{name}_{split}.ts").read_text(encoding="utf-8")
    cases = [line.split(":") for line in text.partition("@data")[2].split()]
    streams = [np.array([c.split(",") for c in case[:-1]], dtype=float).T for case in cases]
    return streams, np.array([case[-1] for case in cases])
