"""Features that are defined once."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from streamsig._feature_sets.live import LiveFeatures
from streamsig._stored.state import State, Stored
from streamsig._streams.container import from_parts, parts_of
from streamsig._streams.layout import Initial, Layout
from streamsig._transforms.columns import compute_columns
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.recipe import Recipe, Windows
from streamsig._transforms.settings import Settings, Words
from streamsig._utils.typing import Columns, Duration, SameTable, StrPath, TableLike
from streamsig._windows.queries import read_queries
from streamsig.errors import InvalidType, InvalidValue

if TYPE_CHECKING:
    from streamsig._disk.paths import Inputs
    from streamsig.files import Summary


class FeatureSet(Stored):
    """Features that are defined once, and come out the same from tables, from files and live.

    It is an immutable value, which compares, prints and pickles. Its arguments are attributes.

    Parameters
    ----------
    depth, embed, words
        As for `signature`.
    by, time, columns, every, missing, initial, time_unit
        As for `Streams.from_frame`.
    log : bool
        Give log-signatures, in `basis`.
    basis : {"lyndon", "words", "tensor"}
    windows : dict of str to window, optional
        Such as ``{"5m": Trailing("5m"), "day": Fading("6h")}``. Each name prefixes its columns.
        Several windows must give the same rows, as `Trailing` and `Fading` do. One window may also
        stand alone, without a name. By default there is a row for each whole stream.

    Examples
    --------
    >>> import pandas as pd
    >>> import streamsig as ss
    >>> ticks = pd.DataFrame({"id": ["a", "b", "a", "a"], "t": [0, 0, 10, 20], "x": [1, 5, 9, 10]})
    >>> windows = {"near": ss.Trailing(5), "far": ss.Fading(10)}
    >>> features = ss.FeatureSet(1, by="id", time="t", windows=windows)
    >>> features.table(ticks)
      id   t  last_time  near:n_points  far:n_points  near:S(x)  far:S(x)
    0  a   0          0              1             1        0.0       0.0
    1  a  10         10              2             2        8.0       8.0
    2  a  20         20              2             3        1.0       5.0
    3  b   0          0              1             1        0.0       0.0
    """

    _recipe: Recipe
    # The zone that a loaded file's buckets followed, if it was not that of its times.
    _tz: str | None = None

    def __init__(
        self,
        depth: int,
        *,
        by: Columns = None,
        time: Columns = None,
        columns: Columns = None,
        log: bool = False,
        basis: str = "lyndon",
        words: Words = None,
        embed: Embed = (),
        windows: Windows = None,
        every: Duration | None = None,
        missing: str = "raise",
        initial: Initial = None,
        time_unit: str | None = None,
    ) -> None:
        settings = Settings.of(depth, log=log, basis=basis, embed=embed, words=words)
        layout = Layout.of(by, time, columns, every, missing, initial, time_unit)
        if settings.words is not None and settings.basis is not None:
            raise InvalidValue("`words` cannot be chosen from a log-signature")
        if layout.columns:
            settings.plan(tuple(map(str, layout.columns)))  # refuses what does not fit them
        vars(self)["_recipe"] = Recipe.of(settings, layout, windows)

    def table(
        self, ticks: TableLike, at: TableLike | None = None, *, n_jobs: int | None = None
    ) -> SameTable:
        """The features of a long table in any row order, as a table of the same kind.

        Parameters
        ----------
        ticks : table
            A pandas, Polars, Arrow or Dask table, or a dict of arrays.
        at : table, optional
            Labels, with the columns `by` and `time`. Each gets a row, from strictly earlier ticks.
        n_jobs : int, optional
            As for `signature`.

        Returns
        -------
        table
            With `at`, the labels' rows, order and columns. Without, a row for each stream or
            window, sorted by key and time; `Trailing` and `Fading` have one at each tick. Then come
            ``last_time`` (of the latest tick used), each window's ``5m:n_points``, and each
            window's features, such as ``5m:S(price)``. Under `Scale` these end with
            ``5m:scale(price)``, the root that the channel was divided by. A label with no earlier
            tick gets zeros.
        """
        if hasattr(ticks, "__dask_graph__"):
            from streamsig._cluster.features import feature_frame

            if self._tz is not None:
                self._check_zone(getattr(cast(Any, ticks).dtypes.get(self.time[0]), "tz", None))
            return feature_frame(self._recipe, ticks, at)
        from streamsig._streams.from_frame import read_frame
        from streamsig._transforms import tables

        recipe, queries = self._recipe if at is None else self._recipe.asked("`at`"), None
        if at is None:
            streams, keys, tally = tables.read_keyed(recipe, ticks)
        else:
            parts, tally = read_frame(ticks, recipe.layout)
            queries = read_queries(streams := from_parts(parts), at)
            keys = tables.query_keys(queries, streams)
            keys = tables.in_library(keys, tables.library_of(streams.keys))
        channels, kind = streams.channels or (), parts_of(streams).origin.type
        self._check_zone(kind and kind[1])
        recipe.horizons()[0].judge(tally, channels)
        columns = compute_columns(recipe, streams, queries, n_jobs)
        table = tables.with_columns(keys, recipe, channels, columns, kind)
        return tables.as_arrays(table) if isinstance(ticks, Mapping) else table

    def write(
        self,
        inputs: "Inputs",
        output: StrPath,
        at: "TableLike | Inputs | None" = None,
        **options: Any,
    ) -> "Summary":
        """`table` for files of any size, in bounded memory.

        Parameters
        ----------
        inputs, output, at
            As for `streamsig.files.write_features`.
        **options
            Its others, on how files are read and the work is done: `tz`, `time_format`, `decimal`,
            `encoding`, `names`, `memory`, `overwrite`, `n_jobs`, `scheduler` and `progress`.
        """
        from streamsig.files import write_features

        arguments = self._recipe.arguments()
        if fixed := sorted(options.keys() & {*arguments, "window", "expected", "label"}):
            raise InvalidType(f"write takes no {fixed[0]!r}: the feature set defines the features")
        return write_features(inputs, output, at=at, **arguments, **{"tz": self._tz, **options})

    def live(self) -> LiveFeatures:
        """These features for ticks that are still arriving, with no keys yet."""
        return LiveFeatures(self._recipe)

    @classmethod
    def load(cls, path: StrPath) -> "FeatureSet":
        """The feature set that made a Parquet feature file, of this or an earlier release."""
        from streamsig.files import read_settings

        settings = read_settings(path)
        if settings.pop("expected"):
            raise InvalidValue(
                f"{path} holds expected signatures, which no feature set gives. Read its settings "
                "with streamsig.files.read_settings"
            )
        tz, _ = settings.pop("tz", None), settings.pop("label")
        features = cls(windows=settings.pop("window") or settings.pop("windows", None), **settings)
        vars(features)["_tz"] = tz if features.every is not None else None
        return features

    def _check_zone(self, zone: object) -> None:
        if self._tz is not None and str(zone) != self._tz:
            raise InvalidValue(
                f"the file's buckets follow the clock of {self._tz}; convert the times to that zone"
            )

    def __getattr__(self, name: str) -> Any:
        arguments = {} if name.startswith("_") else self._recipe.arguments()
        if name not in arguments:
            raise AttributeError(f"'FeatureSet' object has no attribute {name!r}")
        value = arguments[name]
        return value.copy() if isinstance(value, list | dict) else value

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a FeatureSet cannot be changed; make another")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FeatureSet):
            return NotImplemented
        return (self._recipe, self._tz) == (other._recipe, other._tz)

    def __hash__(self) -> int:
        return hash((self._recipe.settings, self._recipe.named))

    def __repr__(self) -> str:
        defaults = Recipe.of(Settings.of(self.depth), Layout.of()).arguments()
        given = (f", {k}={v!r}" for k, v in self._recipe.arguments().items() if v != defaults[k])
        return f"FeatureSet({self.depth}{''.join(given)})"

    def _stored_state(self) -> State:
        return {"arguments": self._recipe.arguments(), "tz": self._tz}

    def _restore_state(self, state: State) -> None:
        vars(self).update(_recipe=Recipe.from_arguments(**state["arguments"]), _tz=state["tz"])
