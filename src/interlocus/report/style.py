"""All figures share these colours, sizes and fonts."""

import io
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure

Tables = Mapping[str, pd.DataFrame]

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes repeat what the colours say.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#8A8A8A"
SERIES = tuple(zip((BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, "black"), "os^DvPX*", strict=True))
WIDE = (9.0, 3.2)  # inches
SQUARE = (4.4, 4.2)

# A chart has one of these places on the page.
FIRST = 0  # at its top
NEXT = 1  # after the findings
LATER = 2  # with the other figures
BESIDE = 3  # beside the first, under the words of the findings

SMALL = 7  # points, of the counts and names that stand inside a figure

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name is never a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "interlocus",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
# Matplotlib's own font has no Chinese, Japanese or Korean. These are the usual ones of Linux, macOS and Windows.
_EAST_ASIAN_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Hiragino Sans",
    "PingFang SC",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
)


def _installed_fonts() -> list[str]:
    """Return the usual font, and those that this machine has for the letters which it lacks."""
    installed = font_manager.get_font_names()
    return ["sans-serif", *(name for name in _EAST_ASIAN_FONTS if name in installed)]


class Chart(NamedTuple):
    """A chart is a figure that is not yet drawn. `name` is that of its file."""

    name: str
    title: str
    caption: str
    size: tuple[float, float]
    draw: Callable[[Figure], None]
    place: int = LATER

    def figure(self, make: Callable[..., Figure] = Figure) -> Figure:
        """Draw the chart for Matplotlib to show, in this machine's fonts."""
        with mpl.rc_context({**_STYLE, "font.family": _installed_fonts()}):
            return self._drawn(make)

    def _drawn(self, make: Callable[..., Figure]) -> Figure:
        figure = make(figsize=self.size, layout="constrained")
        self.draw(figure)
        return figure

    def svg(self) -> str:
        """Draw the chart as SVG. Text stays text: the reader's browser has fonts for it, so Matplotlib need not."""
        text = io.StringIO()
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            self._drawn(Figure).savefig(
                text, format="svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
            )
        return text.getvalue()[text.getvalue().index("<svg") :]


def text_width(text: str) -> int:
    """Return the width in Latin letters. A Chinese or Japanese character is as wide as two."""
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in text)


def label(name: object, most: int = 28) -> str:
    """Return a user's text on one line, short enough for a figure."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if text_width(text) <= most:
        return text
    text = text[: most - 1]
    while text_width(text) >= most:
        text = text[:-1]
    return f"{text}…"


def nothing(figure: Figure, why: str) -> None:
    """Say in place of a figure why there is nothing to draw."""
    figure.text(0.5, 0.5, why, ha="center", va="center", color=GREY)
