"""A comparison as one HTML page."""

import base64
import io
from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeAlias

from streamsig._native import __version__
from streamsig._streams.container import Streams
from streamsig._utils.extras import needs
from streamsig._utils.typing import Array
from streamsig.evaluate import indicators
from streamsig.learn import SignatureLassoClassifier

with needs("cli"):
    import jinja2
    from matplotlib import style
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

from streamsig import plots

# A fitted model, with some streams and their labels.
Sample: TypeAlias = tuple[SignatureLassoClassifier, Streams, Array]

_STYLE = {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}


def render(comparison: Any, whole: Sample, learning: Sample, test: Sample, **texts: object) -> str:
    model = comparison.model

    def roc_curves(ax: Axes) -> None:
        ax.set_prop_cycle(color=["tab:gray", "tab:green"])
        plots.roc_curve(*learning, name="learning", ax=ax)
        plots.roc_curve(*test, name="test", ax=ax)

    pictures = {
        "shuffled": _picture(lambda ax: plots.shuffled_reference(comparison.splits, ax=ax)),
        "curve": _picture(lambda ax: plots.learning_curve(comparison.curve, ax=ax)),
        "densities": _picture(lambda ax: plots.score_densities(*test, ax=ax)),
        "roc": _picture(roc_curves),
    }
    # Without a difference the words are noise, and showing them would invite a story.
    if comparison.differs and model.words_:
        pictures["coefficients"] = _picture(lambda ax: plots.coefficients(model, top=12, ax=ax))
    if comparison.differs and len(model.words_) > 1:
        pictures["projection"] = _picture(lambda ax: plots.projection(*whole, ax=ax))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files("streamsig.report").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        comparison=comparison,
        pictures=pictures,
        learning=indicators(*learning).table(),
        test=indicators(*test).table(),
        version=__version__,
        **texts,
    )


def _picture(draw: Callable[[Axes], object]) -> str:
    """A plot as a data URL."""
    image = io.BytesIO()
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(5.6, 3.8), dpi=160, layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="png")
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
