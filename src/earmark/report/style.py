"""How every picture looks, and how it becomes a file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import NamedTuple

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

INK, MUTED, RULE, WASH = "#1d2433", "#667085", "#d5d9e2", "#f3f4f7"
BLUE, ORANGE, TEAL, PURPLE, RED = "#2563c9", "#e8791a", "#0e9384", "#9b4dca", "#d92d43"
DPI = 180
# Tried in turn for each character, since matplotlib's own font lacks Chinese, Japanese and Korean.
FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")


class Picture(NamedTuple):
    caption: str
    jpeg: bytes


class Drawing(Figure):
    """A figure that a notebook shows even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        with style():
            return encoded(self, "png")


@contextmanager
def style() -> Iterator[None]:
    """Draw and save inside this. Whatever the user's matplotlibrc says, a label is never read as TeX."""
    installed = fontManager.get_font_names()
    settings = {
        "font.family": [name for name in FONTS if name in installed],
        "font.size": 8,
        "text.parse_math": False,
        "text.color": INK,
        "figure.dpi": DPI,
        "axes.edgecolor": RULE,
        "axes.labelcolor": MUTED,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 9,
        "axes.titlelocation": "left",
        "axes.grid": True,
        "grid.color": WASH,
        "xtick.color": MUTED,
        "ytick.color": MUTED,
        "xtick.major.size": 0,
        "ytick.major.size": 0,
        "legend.frameon": False,
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def shortened(text: str, length: int) -> str:
    """A user's label or file name on one line, with its middle left out if need be."""
    text = "".join(c if c.isprintable() else " " for c in text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-(length // 2) + 1 :]}"


def encoded(figure: Figure, kind: str) -> bytes:
    """The figure as png, jpeg, pdf or svg."""
    file = BytesIO()
    if kind in ("pdf", "svg"):
        figure.savefig(file, format=kind)
        return file.getvalue()
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    if kind == "png":  # a palette makes the file a third of the size
        image = image.quantize(method=Image.Quantize.MAXCOVERAGE)
    image.save(file, kind, quality=80, subsampling=0)
    return file.getvalue()
