"""What all figures share."""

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
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#8A8A8A",
)
SERIES = tuple(zip((BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, "black"), "os^DvPX*", strict=True))
WIDE, SQUARE = (9.0, 3.2), (4.4, 4.2)
FIRST, NEXT, LATER = range(3)  # a chart's place on the page: at its top, after the findings, or with the other figures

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
    """The usual font, and those that this machine has for the letters which it lacks."""
    installed = font_manager.get_font_names()
    return ["sans-serif", *(name for name in _EAST_ASIAN_FONTS if name in installed)]


class Chart(NamedTuple):
    name: str
    title: str
    caption: str
    size: tuple[float, float]
    draw: Callable[[Figure], None]
    place: int = LATER

    def figure(self, make: Callable[..., Figure] = Figure) -> Figure:
        """For Matplotlib to show, in this machine's fonts."""
        with mpl.rc_context({**_STYLE, "font.family": _installed_fonts()}):
            return self._drawn(make)

    def _drawn(self, make: Callable[..., Figure]) -> Figure:
        figure = make(figsize=self.size, layout="constrained")
        self.draw(figure)
        return figure

    def svg(self) -> str:
        """Text stays text. The reader's browser has fonts for it, so Matplotlib need not."""
        text = io.StringIO()
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            self._drawn(Figure).savefig(
                text, format="svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
            )
        return text.getvalue()[text.getvalue().index("<svg") :]


def text_width(text: str) -> int:
    """In Latin letters. A Chinese or Japanese character is as wide as two."""
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in text)


def label(name: object, most: int = 28) -> str:
    """A user's text on one line, short enough for a figure."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if text_width(text) <= most:
        return text
    text = text[: most - 1]
    while text_width(text) >= most:
        text = text[:-1]
    return f"{text}…"


def nothing(figure: Figure, why: str) -> None:
    figure.text(0.5, 0.5, why, ha="center", va="center", color=GREY)
