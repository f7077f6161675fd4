"""Training curves and the PSD-ROC. Call these within `style()`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from earmark.metrics.printing import OVERALL
from earmark.metrics.psds import PsdRoc
from earmark.report.style import BLUE, INK, ORANGE, PURPLE, RED, RULE, TEAL, shortened

COLOURS = (BLUE, ORANGE, TEAL, PURPLE, RED, "#8c6d31", "#e377c2", "#7cae00", "#17becf", "#7f7f7f")
MOST_CURVES = 40
POINTS = 400


def training(curves: pd.DataFrame) -> Figure:
    """The table of curves.tsv: the loss on the left, validation scores on the right."""
    figure, (loss, validation) = _panels("Loss", "Validation scores, before the decoding is tuned")
    for colour, (name, values) in zip(COLOURS, curves.set_index("step").items(), strict=False):
        part, _, key = str(name).partition("/")
        values, axes = values.dropna(), loss if part == "train" else validation
        marker = "o" if len(values) <= 30 else ""
        axes.plot(values, color=colour, lw=1.3, marker=marker, ms=2.5, label=OVERALL.get(key, key))
    for axes in loss, validation:
        axes.set(xlabel="step", xlim=(0, None), ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    validation.set_ylim(0, min(max(validation.get_ylim()[1], 1.02), 2))  # early error rates can be huge
    _legend(validation)
    return figure


def psd_roc(curves: Mapping[str, PsdRoc], classes: Sequence[str]) -> Figure:
    """One panel for each scenario. Too many classes to tell apart are grey, and only an even sample is drawn."""
    figure, panels = _panels(*(f"{OVERALL[k]}: area {c.area(c.effective):.3f}" for k, c in curves.items()))
    for axes, curve in zip(panels, curves.values(), strict=True):
        rate = np.linspace(0, curve.rate[-1], POINTS)
        step = np.searchsorted(curve.rate, rate, "right") - 1
        axes.fill_between(rate, curve.effective[step], step="post", color=INK, alpha=0.06, lw=0)
        axes.step(rate, curve.effective[step], where="post", color=INK, lw=1.8, zorder=3, label="mean less σ")
        named = len(curve.labels) <= len(COLOURS)
        for row in range(0, len(curve.labels), -(-len(curve.labels) // MOST_CURVES)):
            label = shortened(classes[curve.labels[row]], 20) if named else "classes" * (row == 0)
            (line,) = axes.step(rate, curve.recall[row, step], where="post", lw=0.9)
            line.set(color=COLOURS[row] if named else RULE, label=label or None)
        axes.set(xlabel="effective false alarms an hour", xlim=(0, rate[-1]), ylim=(0, 1.02))
    panels[0].set_ylabel("true positive ratio")
    _legend(panels[1])
    return figure


def _panels(*titles: str) -> tuple[Figure, list[Axes]]:
    figure = Figure((10.5, 2.8))
    panels = [figure.add_axes((left, 0.15, 0.36, 0.74)) for left in (0.055, 0.47)]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, y=1)  # with a place of its own, matplotlib need not measure the ticks
    return figure, panels


def _legend(axes: Axes) -> None:
    """Given its lines, a legend also lists a class whose name starts with an underscore."""
    if lines := [line for line in axes.lines if line.get_label()]:
        legend = axes.legend(lines, ["-"] * len(lines), loc="upper left", bbox_to_anchor=(1.02, 1.03))
        for text, line in zip(legend.get_texts(), lines, strict=True):
            text.set_text(line.get_label())
