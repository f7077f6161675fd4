"""The picture of a scene: a spectrogram over one lane for each class.

It is a single Axes, seconds across and inches down, because matplotlib's own axes and ticks would take most
of a report's time.
"""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from earmark.report.scene import Scene, Votes
from earmark.report.style import BLUE, DPI, INK, MUTED, ORANGE, PURPLE, RED, RULE, TEAL, WASH, shortened

LEFT, RIGHT, TOP, BOTTOM = 1.05, 0.25, 0.3, 0.52  # margins, in inches like the sizes below
SPECTROGRAM, CURVE, VOTES, BAR, GAP = 1.55, 0.2, 0.36, 0.065, 0.085
RANGE_DB = 30, 70  # the least and the most that the colours span
SCORE = "#c8d0df"


def draw(scene: Scene, width: float, most_lanes: int) -> Figure:
    """`width` is in inches. Call it within `style()`."""
    ranked = scene.ranked()
    names = sorted(ranked[:most_lanes])
    bars = {BLUE: scene.in_view(scene.reference)} if scene.reference is not None else {}
    bars[ORANGE] = scene.in_view(scene.detections)
    heights = [(VOTES if name in scene.votes else CURVE) + len(bars) * (BAR + 0.015) + GAP for name in names]
    tops = SPECTROGRAM + GAP + np.cumsum([0, *heights])
    bottom, across = tops[-1], width - LEFT - RIGHT
    height = TOP + bottom + BOTTOM
    figure = Figure((width, height))
    axes = figure.add_axes((LEFT / width, BOTTOM / height, across / width, bottom / height))
    axes.set(xlim=(scene.start, scene.end), ylim=(bottom, 0))
    axes.set_axis_off()
    inch = (scene.end - scene.start) / across
    margin = scene.start - 0.08 * inch

    _spectrogram(axes, scene, margin)
    for name, top, next_top in zip(names, tops, tops[1:], strict=False):
        floor, end = top + (VOTES if name in scene.votes else CURVE), next_top - GAP
        marked = scene.mark is not None and scene.mark[0] == name
        axes.add_artist(Rectangle((scene.start, top), across * inch, end - top, color=WASH, lw=0, zorder=0))
        label = textwrap.fill(shortened(name, 24), 13)
        axes.text(margin, (top + end) / 2, label, ha="right", va="center", color=RED if marked else INK)
        if name in scene.classes:
            values = scene.scores.values[:, scene.classes.index(name)]
            level = floor - np.append(values, values[-1]) * (floor - top)
            axes.fill_between(scene.scores.edges, floor, level, step="post", color=SCORE, lw=0)
        if name in scene.votes:
            _votes(axes, scene.votes[name], top, floor)
        for row, (colour, events) in enumerate(bars.items()):
            if name in events:
                # A pixel short, so that events that abut show as two; but never too thin to see.
                lengths = np.maximum(np.diff(events[name])[:, 0] - inch / DPI, inch / DPI)
                spans = np.stack([events[name][:, 0], lengths], 1).tolist()
                axes.broken_barh(spans, (floor + 0.015 + row * (BAR + 0.015), BAR), color=colour, lw=0)
        if scene.mark and marked:
            _, onset, offset = scene.mark
            for y, size, colour in (0.015, SPECTROGRAM - 0.03, "white"), (top, end - top + 0.02, RED):
                axes.add_artist(Rectangle((onset, y), offset - onset, size, fill=False, ec=colour, zorder=3))

    ticks = np.array(
        MaxNLocator(round(1.3 * across), steps=[1, 2, 5, 10]).tick_values(scene.start, scene.end)
    )
    ticks = ticks[(ticks >= scene.start - 1e-9) & (ticks <= scene.end + 1e-9)]
    axes.vlines(ticks, SPECTROGRAM, bottom, color=RULE, lw=0.5, zorder=0.5)
    for tick in ticks:
        axes.text(tick, bottom + 0.13, f"{round(tick, 6):.10g} s", ha="center", color=MUTED, size=7)
    hidden = f"  ({len(ranked) - len(names)} more classes not shown)" * (len(ranked) > len(names))
    axes.text(scene.start, -0.09, shortened(scene.name, round(7 * across)) + hidden, size=8.5)
    key = {"reference": BLUE} if BLUE in bars else {}
    key |= {"detected": ORANGE, "score": SCORE}
    if betas := {scene.votes[name].beta for name in names if name in scene.votes}:
        key |= {"onset votes": TEAL, "offset votes": PURPLE}
        key |= {"β": MUTED} if betas - {None, np.inf} else {}
    _key(axes, key, scene.start, bottom + 0.38, inch)
    return figure


def _spectrogram(axes: Axes, scene: Scene, margin: float) -> None:
    spectrogram, power = scene.spectrogram, scene.spectrogram.power
    decibels = 10 * np.log10(power.values.T + 1e-20)
    low, high = np.percentile(decibels, [15, 99.95])
    low = max(low, high - RANGE_DB[1])
    axes.imshow(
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
    for hertz in (250 * 2**octave for octave in range(11)):
        if last + 0.16 < (up := spectrogram.height(hertz)) <= 1:
            label, last = f"{hertz / 1000:g} kHz", up
            axes.text(margin, SPECTROGRAM * (1 - up), label, ha="right", va="center", color=MUTED, size=7)


def _votes(axes: Axes, votes: Votes, top: float, floor: float) -> None:
    """Votes are 1 at their maximum on the development data, and may pass it elsewhere."""
    unit = (floor - top) / max(1.0, votes.values.max())
    centres = (votes.edges[:-1] + votes.edges[1:]) / 2
    for values, colour in zip(votes.values.T, (TEAL, PURPLE), strict=True):
        axes.plot(centres, floor - values * unit, color=colour, lw=1)
    if votes.beta == np.inf:
        axes.text(votes.edges[0], top + 0.03, " switched off", va="top", color=MUTED, size=7)
    elif votes.beta is not None:
        axes.plot(votes.edges[[0, -1]], [floor - votes.beta * unit] * 2, color=MUTED, lw=0.6, dashes=(4, 3))


def _key(axes: Axes, colours: dict[str, str], x: float, y: float, inch: float) -> None:
    for name, colour in colours.items():
        thick = BAR if colour in (BLUE, ORANGE, SCORE) else BAR / 4
        axes.add_artist(Rectangle((x, y - thick / 2), 0.16 * inch, thick, color=colour, lw=0, clip_on=False))
        axes.text(x + 0.21 * inch, y, name, va="center_baseline", color=MUTED, size=7)
        x += (0.36 + 0.055 * len(name)) * inch
