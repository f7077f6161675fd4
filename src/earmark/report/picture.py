"""The picture of an excerpt: a spectrogram over one lane for each class.

It is a single Axes, seconds across and inches down, because matplotlib's own axes and ticks would take most
of a report's time.
"""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from earmark.report import key
from earmark.report.excerpt import Excerpt
from earmark.report.style import (
    BLUE,
    DPI,
    INK,
    MUTED,
    ORANGE,
    PURPLE,
    RED,
    RULE,
    TEAL,
    WASH,
    Drawing,
    shortened,
)
from earmark.report.votes import Votes

LEFT, RIGHT, TOP, TICKS = 0.92, 0.36, 0.25, 0.22  # margins, in inches like the sizes below
SPECTROGRAM, CURVE, VOTES, BAR, GAP = 1.3, 0.17, 0.34, 0.07, 0.07
THINNEST = 0.025  # an event that would be thinner is drawn as a mark
FEWEST_PIXELS = 1100  # across
RANGE_DB = 30, 70  # the least and the most that the colours span
SCORE = "#c8d0df"
FRAME = {"fill": False, "ec": RED, "lw": 0.7, "path_effects": [withStroke(linewidth=2.2, foreground="white")]}
POINT: dict[str, Any] = {"marker": "d", "ms": 4.5, "mew": 0, "lw": 0}
# The first is wider, since for brief events the second lies on top of it.
VOTE_LINES: dict[str, dict[str, Any]] = {
    "onset votes": {"color": TEAL, "lw": 1.7},
    "offset votes": {"color": PURPLE, "lw": 0.8},
}
THRESHOLD: dict[str, Any] = {"color": INK, "lw": 0.6, "dashes": (4, 3)}
UNKNOWN: dict[str, Any] = {"fc": "#98a2b359", "ec": "#98a2b3", "hatch": "////", "lw": 0}


def draw(excerpt: Excerpt, width: float, most_lanes: int) -> Figure:
    """`width` is in inches. Call it within `style()`."""
    ranked = excerpt.ranked()
    canvas = _Canvas(excerpt, width)
    canvas.spectrogram()
    for name in sorted(ranked[:most_lanes]):
        canvas.lane(name)
    canvas.ticks()
    hidden = f"  ({most_lanes} of {len(ranked)} classes)" * (len(ranked) > most_lanes)
    title = shortened(excerpt.name, round(11 * (width - LEFT)) - len(hidden)) + hidden
    canvas.axes.text(excerpt.start, -0.07, title)
    return canvas.finished()


class _Canvas:
    """Draws from the top down. `keyed` gathers what the key must explain."""

    def __init__(self, excerpt: Excerpt, width: float) -> None:
        self.excerpt, self.width, self.bottom = excerpt, width, SPECTROGRAM
        self.figure = Drawing(dpi=max(DPI, FEWEST_PIXELS / width))
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.inch = (excerpt.end - excerpt.start) / (width - LEFT - RIGHT)  # in seconds
        self.left, self.right = excerpt.start - 0.06 * self.inch, excerpt.end + 0.04 * self.inch
        self.unknown = excerpt.in_view(excerpt.unknown)
        self.bars = [("detected", ORANGE, excerpt.in_view(excerpt.detections))]
        if excerpt.reference is not None:
            self.bars.insert(0, ("reference", BLUE, excerpt.in_view(excerpt.reference)))
        self.keyed: dict[str, key.Patch | key.Line] = {
            title: key.Patch(BAR, {"color": colour, "lw": 0}) for title, colour, _ in self.bars
        }

    def spectrogram(self) -> None:
        spectrogram, power = self.excerpt.spectrogram, self.excerpt.spectrogram.power
        decibels = 10 * np.log10(power.values.T + 1e-20)
        low, high = np.percentile(decibels, [15, 99.95])
        low = max(low, high - RANGE_DB[1])
        self.axes.imshow(
            decibels,
            "magma",
            vmin=low,
            vmax=max(high, low + RANGE_DB[0]),
            aspect="auto",
            interpolation="nearest",
            origin="lower",
            extent=(power.edges[0], power.edges[-1], SPECTROGRAM, 0),
        )
        last = 0.0
        for hertz in (step * 10**decade for decade in range(6) for step in (1, 2, 5)):
            if last + 0.13 < (up := spectrogram.height(hertz)) <= 1:
                label, last = f"{hertz} Hz" if hertz < 1000 else f"{hertz // 1000} kHz", up
                self.axes.text(self.left, SPECTROGRAM * (1 - up), label, ha="right", va="center", color=MUTED)
        self._shade(self.excerpt.all_unknown, 0, SPECTROGRAM)
        if self.excerpt.highlight:
            self._frame(0.015, SPECTROGRAM - 0.03)

    def lane(self, name: str) -> None:
        excerpt = self.excerpt
        top = y = self.bottom + GAP
        if name in excerpt.votes:
            self._votes(excerpt.votes[name], y)
            y += VOTES + 0.03
        y += CURVE
        if name in excerpt.classes:
            values = excerpt.scores.values[:, excerpt.classes.index(name)]
            level = y - np.append(values, values[-1]) * CURVE
            self.axes.fill_between(excerpt.scores.edges, y, level, step="post", color=SCORE, lw=0)
            self.keyed["score, 0 to 1"] = key.Patch(BAR, {"color": SCORE, "lw": 0})
        for _, colour, events in self.bars:
            if name in events:
                self._events(events[name], y + 0.015, colour)
            y += BAR + 0.015
        self.bottom = y
        self._box(excerpt.start, excerpt.end, top, y - top, color=WASH, lw=0, zorder=0)
        self._shade(self.unknown.get(name, ()), top, y - top)
        highlighted = excerpt.highlight is not None and excerpt.highlight.name == name
        if highlighted:
            self._frame(top, y - top + 0.02)
        title = textwrap.fill(shortened(name, 24), 12)
        middle = top + VOTES / 2 if name in excerpt.votes else (top + y) / 2
        self.axes.text(self.left, middle, title, ha="right", va="center", color=RED if highlighted else INK)

    def ticks(self) -> None:
        start, end = self.excerpt.start, self.excerpt.end
        apart = 0.5 + 0.08 * max(0, math.log10(end / (end - start)))  # inches; late times have more digits
        locator = MaxNLocator(round((end - start) / self.inch / apart), steps=[1, 2, 5, 10])
        ticks = [tick for tick in locator.tick_values(start, end) if start - 1e-9 <= tick <= end + 1e-9]
        self.axes.vlines(ticks, SPECTROGRAM, self.bottom, color=RULE, lw=0.5, zorder=0.5)
        for tick in ticks:
            self.axes.text(tick, self.bottom + 0.16, f"{round(tick, 6):.10g} s", ha="center", color=MUTED)

    def finished(self) -> Figure:
        """Add the key, and give the figure the height that all this took."""
        below = TICKS + key.draw(self.figure, self.keyed, self.width)
        height, bottom = TOP + self.bottom + below + 0.03, self.bottom + 0.03
        self.figure.set_size_inches(self.width, height)
        self.axes.set_position(
            (LEFT / self.width, below / height, 1 - (LEFT + RIGHT) / self.width, bottom / height)
        )
        self.axes.set(xlim=(self.excerpt.start, self.excerpt.end), ylim=(bottom, 0))
        return self.figure

    def _events(self, times: np.ndarray, top: float, colour: str) -> None:
        lengths = times[:, 1] - times[:, 0]
        brief = lengths < THINNEST * self.inch
        # A pixel short, so that events that abut show as two.
        bars = np.stack([times[:, 0], lengths - self.inch / self.figure.dpi], 1)[~brief]
        self.axes.broken_barh(bars.tolist(), (top, BAR), color=colour, lw=0)
        if brief.any():
            middles = np.full(brief.sum(), top + BAR / 2)
            self.axes.plot(times[brief, 0], middles, color=colour, **POINT)
            self.keyed["point or brief event"] = key.Line(POINT | {"color": INK})

    def _votes(self, votes: Votes, top: float) -> None:
        """The strip reaches up to the highest vote in view, or to β if that is higher."""
        beta = None if votes.beta == np.inf else votes.beta
        highest, floor = max(float(votes.values.max()), beta or 0, 1e-3), top + VOTES
        unit, centres = (VOTES - 0.02) / highest, (votes.edges[:-1] + votes.edges[1:]) / 2
        for values, (title, look) in zip(votes.values.T, VOTE_LINES.items(), strict=True):
            self.axes.plot(centres, floor - values * unit, **look)
            self.keyed[title] = key.Line(look)
        self.axes.text(self.right, top, f"{highest:.2g}", va="top", color=MUTED)
        self.axes.text(self.right, floor, "0", color=MUTED)
        if beta is not None:
            self.axes.plot(votes.edges[[0, -1]], [floor - beta * unit] * 2, **THRESHOLD)
            self.keyed["threshold β"] = key.Line(THRESHOLD)
        if votes.beta is not None:
            words = "switched off" if beta is None else f"β = {beta:.3g}"
            self.axes.text(self.left, floor, words, ha="right", va="top", color=MUTED)

    def _shade(self, stretches: Iterable[Sequence[float]], top: float, height: float) -> None:
        cut = ((max(onset, self.excerpt.start), min(offset, self.excerpt.end)) for onset, offset in stretches)
        if bars := [(onset, offset - onset) for onset, offset in cut if onset < offset]:
            self.axes.broken_barh(bars, (top, height), **UNKNOWN)
            self.keyed["unknown: not scored"] = key.Patch(1.5 * BAR, UNKNOWN)

    def _frame(self, top: float, height: float) -> None:
        assert self.excerpt.highlight
        _, onset, offset, title = self.excerpt.highlight
        # It must not hide a brief event.
        margin = max(0.025 * self.inch, (0.16 * self.inch - offset + onset) / 2)
        self._box(onset - margin, offset + margin, top, height, zorder=3, **FRAME)
        self.keyed[title] = key.Patch(1.5 * BAR, FRAME)

    def _box(self, start: float, end: float, top: float, height: float, **look: Any) -> None:
        self.axes.add_artist(Rectangle((start, top), end - start, height, **look))
