"""How well a classifier of streams does, and whether that could be chance."""

from streamsig._stored.state import publish
from streamsig._utils.display import Table
from streamsig.evaluate._indicators import Indicators, indicators
from streamsig.evaluate._learning_curve import LearningCurve, learning_curve
from streamsig.evaluate._repeated_splits import RepeatedSplits, repeated_splits

__all__ = [
    "Indicators",
    "LearningCurve",
    "RepeatedSplits",
    "Table",
    "indicators",
    "learning_curve",
    "repeated_splits",
]
publish(globals())
