"""What every figure shares: colours, axes, and text that shows what the user wrote.

A plot takes its axes from `panels`, passes users' names through `literal`, and returns
``finish(axes)``.
"""

import io
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

# Okabe and Ito's colours, which stay apart under the common colour-vision deficiencies.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, BLACK = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
    "#000000",
)
GREY = "#767676"
MARKERS = ("o", "s", "^", "D", "v", "P", "X")

type AxesLike = Axes | Sequence[Axes] | np.ndarray | None

_for_browser = ContextVar("for_browser", default=False)


def panels(
    ax: AxesLike, count: int = 1, *, size: tuple[float, float] = (6.0, 3.8), columns: int = 3
) -> list[Axes]:
    """Return `count` axes: the caller's, or those of a new figure with panels of `size` inches."""
    if ax is not None:
        axes = list(np.ravel(np.asarray(ax, dtype=object)))
        if len(axes) != count:
            raise ValueError(f"This plot has {count} panel(s), but `ax` holds {len(axes)}.")
        return axes
    columns = min(columns, count)
    rows = -(-count // columns)
    inches = (size[0] * columns, size[1] * rows)
    if _for_browser.get():
        figure = Figure(figsize=inches, layout="constrained")
    else:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=inches, layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return axes


def panels_or_one(
    ax: AxesLike, count: int, *, size: tuple[float, float], columns: int = 3
) -> list[Axes]:
    """Like `panels`, for a plot that can draw everything on the caller's single axes."""
    return [ax] * count if isinstance(ax, Axes) else panels(ax, count, size=size, columns=columns)


def look(index: int) -> tuple[str, str]:
    """A series' colour and marker. The pairs repeat only after 56."""
    return PALETTE[index % len(PALETTE)], MARKERS[index % len(MARKERS)]


def legend_above(ax: Axes, columns: int) -> None:
    """Put the legend where it can hide no data."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0.1,
    )


def literal(text: object, width: int = 32) -> str:
    r"""Return a string that matplotlib draws as `text` reads, in at most `width` characters.

    Dollar signs start no mathematics. A character that no installed font has is spelt as its code
    point instead of being drawn as a box. A long name loses its middle, since names tend to
    differ at their ends.

    Examples
    --------
    >>> print(literal("$x$ <b>"))
    \$x\$ <b>
    """
    shown = " ".join(str(text).splitlines()).replace("\t", " ")
    if len(shown) > width:
        tail = (width - 1) // 2
        shown = f"{shown[: width - 1 - tail]}…{shown[len(shown) - tail :]}"
    spelt = (letter if _drawable(letter) else f"[U+{ord(letter):04X}]" for letter in shown)
    return "".join(spelt).replace("$", r"\$")


def finish(axes: Axes | Sequence[Axes]) -> Figure:
    """Give the text on `axes` the fonts that its letters need, and return the figure."""
    axes = [axes] if isinstance(axes, Axes) else list(axes)
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    texts = [text for owner in (*axes, *figure.legends) for text in owner.findobj(Text)]
    for text in texts:
        # `literal` escapes for matplotlib's own parser, whatever the user's settings are.
        text.set(usetex=False, parse_math=True)
        if not text.get_text().isascii() and not _for_browser.get():
            needed = dict.fromkeys(filter(None, map(_family_with, text.get_text())))
            text.set_fontfamily([*text.get_fontfamily(), *needed])
    return figure


def to_svg(draw: Callable[[], Figure], salt: str) -> str:
    """Draw a figure for a web page, as an ``<svg>`` element whose text the browser typesets.

    `salt` keeps the element's references apart from those of the page's other figures.
    """
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": salt, "svg.image_inline": True}
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    buffer = io.StringIO()
    token = _for_browser.set(True)
    try:
        with mpl.rc_context(), warnings.catch_warnings():
            mpl.rcdefaults()
            mpl.rcParams.update(settings)
            # Matplotlib only measures the text here, so a glyph that it lacks does no harm.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            draw().savefig(buffer, format="svg", metadata=blank, dpi=150)
    finally:
        _for_browser.reset(token)
    document = buffer.getvalue()
    return document[document.index("<svg") :]


def _drawable(letter: str) -> bool:
    if unicodedata.category(letter) in {"Cc", "Cs", "Cn"}:  # not even XML can hold these
        return False
    return letter.isascii() or _for_browser.get() or _family_with(letter) is not None


@cache
def _family_with(letter: str) -> str | None:
    """Name an installed font family that has the letter."""
    for family in _families():
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        if font_manager.get_font(path).get_char_index(ord(letter)):
            return family
    return None


@cache
def _families() -> list[str]:
    """The families with a regular, scalable face: matplotlib's own first, then the sans serifs."""
    names = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.weight in {400, "normal"} and font.style == "normal" and font.size == "scalable"
    }
    # The last-resort font has a box for everything; the TeX fonts misplace their letters.
    usable = (name for name in names if not name.startswith(("Last Resort", "cm", "STIXNon")))
    return sorted(usable, key=lambda name: (name != "DejaVu Sans", "Sans" not in name, name))
