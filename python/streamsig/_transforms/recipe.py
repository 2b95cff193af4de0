"""Settings for several windows at once, with the layout of the table that they read."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from streamsig._streams.layout import Layout
from streamsig._transforms.embeddings import Scale
from streamsig._transforms.names import names_for
from streamsig._transforms.settings import Settings
from streamsig._utils.typing import Names
from streamsig._windows.rules import ClockWindow, Trailing, Window, as_window
from streamsig.errors import InvalidType, InvalidValue

# Windows by name, or one whose columns have no prefix.
Windows: TypeAlias = Mapping[str, Window] | Window | None


class Recipe(NamedTuple):
    """What a `FeatureSet` holds, and what tables, files, Dask and live features all run from."""

    settings: Settings  # its window is the one without a name, if there is one
    named: tuple[tuple[str, Window], ...]
    layout: Layout

    @staticmethod
    def of(settings: Settings, layout: Layout, windows: Windows = None) -> "Recipe":
        named = _as_named(windows) if isinstance(windows, Mapping) else ()
        if windows is not None and settings.window is not None:
            raise InvalidValue("pass `window` or `windows`, not both")
        if windows is not None and not named:
            if not isinstance(windows, Window):
                raise InvalidType(
                    f"windows must be a dict such as {{'5m': Trailing('5m')}}, not {windows!r}"
                )
            settings = settings._replace(window=as_window(windows))
        recipe = Recipe(settings, named, layout)
        if any(getattr(window, "at", None) is not None for window in recipe.windows):
            raise InvalidValue(
                "a window's `at` needs all streams in memory. Leave it out, and pass `at` to "
                "a FeatureSet's table or write"
            )
        if len(named) > 1 and not recipe.by_clock:
            raise InvalidValue(
                "several windows must give the same rows, as Trailing and Fading do. Make a "
                "feature set for each other window"
            )
        return recipe

    @staticmethod
    def from_arguments(depth: int, windows: Windows, **others: Any) -> "Recipe":
        """The inverse of `arguments`."""
        layout = Layout.of(**{name: others.pop(name) for name in Layout._fields})
        return Recipe.of(Settings.of(depth, **others), layout, windows)

    @property
    def windows(self) -> tuple[Window, ...]:
        bare = self.settings.window
        return tuple(window for _, window in self.named) if bare is None else (bare,)

    @property
    def by_clock(self) -> bool:
        """Whether there is a row at each point, or else at each query."""
        return bool(self.windows) and all(isinstance(each, ClockWindow) for each in self.windows)

    @property
    def keyed_by_ticks(self) -> bool:
        """Whether each row goes by its tick's own key and time."""
        return bool(self.named and self.layout.time) and self.by_clock

    def horizons(self) -> list[Settings]:
        """The settings of each window, or of whole streams."""
        return [self.settings._replace(window=each) for each in self.windows] or [self.settings]

    def with_window(self, window: Window) -> "Recipe":
        """Itself with another in place of its one window."""
        if self.named:
            return self._replace(named=((self.named[0][0], window),))
        return self._replace(settings=self.settings._replace(window=window))

    def asked(self, purpose: str) -> "Recipe":
        """Itself for rows at any time, where whole streams become all history so far."""
        if self.layout.every is not None:
            raise InvalidValue(f"{purpose} needs each key's whole history, so it takes no `every`")
        if not self.windows:
            return self.with_window(Trailing(None))
        if not self.by_clock:
            raise InvalidValue(f"{purpose} needs Trailing or Fading, not {self.windows[0]!r}")
        return self

    def prefixes(self) -> list[str]:
        return [f"{name}:" for name, _ in self.named] or [""]

    def feature_names(self, channels: Names) -> list[str]:
        """Window by window, the features and then the scales."""
        names = names_for(self.settings, channels)
        if Scale() in self.settings.embed:
            names += [f"scale({channel})" for channel in channels]
        return [prefix + name for prefix in self.prefixes() for name in names]

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of a `FeatureSet` that holds it."""
        settings = self.settings
        return {
            "depth": settings.depth,
            **self.layout._asdict(),
            "log": settings.basis is not None,
            "basis": settings.basis or "lyndon",
            "words": settings.words,
            "embed": settings.embed,
            "windows": dict(self.named) or settings.window,
        }


def _as_named(windows: Mapping[str, Window]) -> tuple[tuple[str, Window], ...]:
    if not windows:
        raise InvalidValue("windows is empty; pass None for whole streams")
    for name in windows:
        if not isinstance(name, str) or not name:
            raise InvalidType(f"windows must be named by text, such as '5m', not {name!r}")
    return tuple((str(name), as_window(window)) for name, window in windows.items())
