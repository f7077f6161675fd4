"""The key under a picture. A matplotlib legend would take as long to lay out as the picture takes to draw."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from earmark.report.style import MUTED

MARGIN, SAMPLE, LETTER, ROW = 0.15, 0.16, 0.058, 0.17  # inches


class Patch(NamedTuple):
    height: float
    look: Mapping[str, Any]


class Line(NamedTuple):
    look: Mapping[str, Any]


def draw(figure: Figure, entries: Mapping[str, Patch | Line], width: float) -> float:
    """Draw the entries at the foot of the figure, in as many rows as they need. Returns their height in inches."""
    places, x, row = [], MARGIN, 0
    for title in entries:
        length = SAMPLE + 0.05 + LETTER * len(title)
        if x + length > width:
            x, row = MARGIN, row + 1
        places.append((x, row))
        x += length + 0.14
    inches = figure.dpi_scale_trans
    for (title, sample), (x, own) in zip(entries.items(), places, strict=True):
        y = (row - own + 0.7) * ROW
        if isinstance(sample, Patch):
            corner = x, y - sample.height / 2
            figure.add_artist(Rectangle(corner, SAMPLE, sample.height, transform=inches, **sample.look))
        else:
            xs = [x, x + SAMPLE / 2, x + SAMPLE]
            figure.add_artist(Line2D(xs, [y] * 3, markevery=[1], transform=inches, **sample.look))
        figure.text(x + SAMPLE + 0.05, y, title, va="center_baseline", color=MUTED, transform=inches)
    return (row + 1.3) * ROW
