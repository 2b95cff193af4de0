"""The whole comparison of two classes of streams, and its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from streamsig._disk.paths import as_path
from streamsig._samples.inputs import as_random_state, read_streams
from streamsig._samples.splits import Split, Splits
from streamsig._stored.state import Stored
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import Streams, parts_of
from streamsig._utils.checks import as_integer, as_text, check_type, is_several
from streamsig._utils.display import Table
from streamsig._utils.threads import thread_count
from streamsig._utils.typing import Seed, StrPath
from streamsig.errors import InvalidValue
from streamsig.evaluate import LearningCurve, RepeatedSplits, learning_curve, repeated_splits
from streamsig.learn import SignatureLassoClassifier

LEVEL = 0.05
# With fewer groups than this, shuffles give back the true labels too often for any to stand out.
_ENOUGH_GROUPS = 8
_TOP_WORDS = 12
# Each level's title, its column among the keys, and the factor that it is shown with.
_LEVELS = {
    "volatility, bp": ("realized_volatility", 1e4),
    "spread, bp": ("mean_spread", 1e4),
    "volume": ("traded_volume", 1.0),
}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Stored):
    """What `compare` found. It prints as a summary.

    Attributes
    ----------
    splits : RepeatedSplits
        The evidence for the verdict.
    model : SignatureLassoClassifier
        Fitted on all the streams.
    curve : LearningCurve
    """

    splits: RepeatedSplits
    model: SignatureLassoClassifier
    curve: LearningCurve
    _streams: Streams
    _example: Split
    _example_model: SignatureLassoClassifier
    _group_count: int | None
    _group_name: str
    _notes: tuple[str, ...]

    @property
    def differs(self) -> bool:
        """Whether the classes are told apart better than by chance, at the 5% level."""
        return self.splits.auc > 0.5 and self.splits.pvalue <= LEVEL

    @property
    def verdict(self) -> str:
        """The answer, in a sentence."""
        first, second = self.model.classes_
        evidence = (
            f"on unseen {self._unit} the mean AUC is {self.splits.auc:.2f}, against "
            f"{self.splits.shuffled_auc.mean():.2f} for shuffled labels "
            f"(p = {self.splits.pvalue:.2g})"
        )
        levels = self.levels()
        shape = "" if levels is None else " This is about shape alone; the levels are listed apart."
        if self.differs:
            return f"{first} and {second} leave different traces: {evidence}.{shape}"
        if self._group_count is not None and self._group_count < _ENOUGH_GROUPS:
            return (
                f"{self._group_count} {self._unit} are too few to say whether {first} and "
                f"{second} differ: {evidence}."
            )
        between = f"{'in shape ' * bool(shape)}between {first} and {second}"
        return f"The comparison finds no difference {between}: {evidence}.{shape}"

    def levels(self) -> Table | None:
        """For order books: each class's volatility, spread and volume, which normalizing hides."""
        if not parts_of(self._streams).origin.normalized:
            return None
        from streamsig._tables.frame import Frame

        keys, classes = Frame(self._streams.keys, "keys"), self.model.classes_
        medians = {
            title: [np.median(keys.floats(name)[self._example.y == c]) * factor for c in classes]
            for title, (name, factor) in _LEVELS.items()
            if name in keys.names
        }
        return Table("Levels (medians over streams)", {"class": map(str, classes), **medians})

    def words(self, top: int | None = _TOP_WORDS) -> Table:
        """The weightiest words, and the share of the splits that chose each."""
        table, top = self.model.summary(), None if top is None else as_integer(top, "top", 0)
        columns = {name: cells[:top] for name, cells in table.to_dict().items()}
        shares = [self.splits.word_shares.get(word, 0.0) for word in columns["word"]]
        return Table(table.title, {**columns, "share of splits": shares})

    def to_dict(self) -> dict[str, Any]:
        """The findings, as values that JSON can hold."""
        return {
            "verdict": self.verdict,
            "differs": self.differs,
            "auc": self.splits.auc,
            "shuffled_auc": float(self.splits.shuffled_auc.mean()),
            "pvalue": self.splits.pvalue,
            "streams": self._counts,
            "groups": self._group_count,
            "percentiles": self.splits.table().to_dict(),
            "words": self.words(None if self.differs else 0).to_dict(),
            "learning_curve": self.curve.table().to_dict(),
            "notes": list(self._notes),
            **({"levels": levels.to_dict()} if (levels := self.levels()) else {}),
        }

    def to_html(self) -> str:
        """One page with its pictures inside it. This needs the `cli` extra."""
        from streamsig.report._page import render

        example = self._example
        learning, test = (
            (self._example_model, self._streams[rows], example.y[rows])
            for rows in (example.learning, example.test)
        )
        whole = self.model, self._streams, example.y
        return render(self, whole, learning, test, about=self._about, unit=self._unit)

    def save(self, path: StrPath) -> None:
        """Write the page to a file."""
        Path(as_path(path, "path")).write_text(self.to_html(), encoding="utf-8")

    def __repr__(self) -> str:
        parts = [
            self.verdict,
            "\n".join(self._about),
            *map(repr, filter(None, [self.levels(), self.splits])),
        ]
        if self.differs and self.model.words_:
            parts.append(repr(self.words()))
        return "\n\n".join(parts)

    @property
    def _unit(self) -> str:
        return "streams" if self._group_count is None else self._group_name

    @property
    def _counts(self) -> dict[str, int]:
        return {str(label): int((self._example.y == label).sum()) for label in self.model.classes_}

    @property
    def _about(self) -> list[str]:
        counts = " and ".join(f"{n:,} streams of {label}" for label, n in self._counts.items())
        groups = f", from {self._group_count:,} {self._unit}" if self._group_count else ""
        return [f"{counts}{groups}.", *self._notes]


def compare(
    model: SignatureLassoClassifier,
    X: StreamsLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    group_name: str = "groups",
    notes: Sequence[str] = (),
    splits: int = 50,
    shuffles: int = 50,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Find out whether two classes of streams differ, and in which terms.

    Parameters
    ----------
    model : SignatureLassoClassifier
        It is cloned, and stays as it is.
    X, y, groups, splits, shuffles, random_state, n_jobs, progress
        As in `evaluate.repeated_splits`. A verdict needs 19 shuffles or more.
    group_name : str, default="groups"
        What the text calls the groups, such as `"dates"`.
    notes : sequence of str
        Sentences on the data, which are shown under the verdict.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig import report
    >>> from streamsig.learn import SignatureLassoClassifier
    >>> drift = np.tile([-1, 1], 20)
    >>> X = np.random.default_rng(0).normal(drift[:, None], size=(40, 30)).cumsum(axis=1)
    >>> y = np.where(drift > 0, "up", "down")
    >>> model = SignatureLassoClassifier(2, alpha=0.1)
    >>> report.compare(model, X, y, splits=5, shuffles=19).verdict
    'down and up leave different traces: on unseen streams the mean AUC is 1.00, ...'
    """
    check_type(model, "model", SignatureLassoClassifier)
    notes = [as_text(note, "each of notes") for note in (notes if is_several(notes) else [notes])]
    group_name = as_text(group_name, "group_name")
    as_integer(shuffles, "shuffles", round(1 / LEVEL) - 1)
    model = clone(model).set_params(n_jobs=n_jobs if model.n_jobs is None else model.n_jobs)
    streams = read_streams(X, "X")
    labeled = Splits(streams, y, groups)
    if len(labeled.classes) != 2:
        raise InvalidValue(f"y must hold two classes, not {len(labeled.classes)}")
    y, groups, rng = labeled.y, labeled.groups, as_random_state(random_state)
    options: dict[str, Any] = {
        "groups": groups,
        "random_state": rng,
        "n_jobs": n_jobs,
        "progress": progress,
    }
    result = repeated_splits(model, streams, y, splits=splits, shuffles=shuffles, **options)
    curve = learning_curve(model, streams, y, repeats=min(splits, 5), **options)
    example = labeled.split(0.25, rng)
    rows = example.learning
    with threadpool_limits(thread_count(n_jobs), user_api="blas"):
        example_model = clone(model).fit(
            streams[rows], y[rows], None if groups is None else groups[rows]
        )
        model.fit(streams, y, groups)
    return Comparison(
        splits=result,
        model=model,
        curve=curve,
        _streams=streams,
        _example=example,
        _example_model=example_model,
        _group_count=None if groups is None else len(np.unique(groups)),
        _group_name=group_name,
        _notes=tuple(notes),
    )
