"""Training curves and the PSD-ROC, one figure for each panel so that a narrow page can stack them.

Call these within `style()`.
"""

from collections.abc import Sequence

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
WIDTH, PLOT, ABOVE, BELOW, LEGEND_ROW = 3.7, 1.9, 0.3, 0.45, 0.175  # inches
LOSS, SCORES, LEARNING_RATE = "Loss", "Validation, before decoding is tuned", "Learning rate"


def training(curves: pd.DataFrame) -> dict[str, Figure]:
    """The columns of curves.tsv by title: the losses, the validation scores and the learning rate."""
    panels: dict[str, dict[str, pd.Series]] = {LOSS: {}, SCORES: {}, LEARNING_RATE: {}}
    for name, values in curves.set_index("step").dropna(axis=1, how="all").items():
        part, _, key = str(name).partition("/")
        if key == "learning_rate":
            title, label = LEARNING_RATE, ""
        elif key == "loss":
            title, label = LOSS, "training" if part == "train" else part
        else:
            title, label = (SCORES, OVERALL.get(key, key)) if part == "validation" else (LOSS, key)
        panels[title][label] = values.dropna()
    return {title: _over_steps(title, lines) for title, lines in panels.items() if lines}


def _over_steps(title: str, lines: dict[str, pd.Series]) -> Figure:
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_prop_cycle(color=COLOURS)
    for label, values in lines.items():
        axes.plot(values, lw=1.3, marker="o" if len(values) <= 30 else "", ms=2.5, label=label)
    axes.set(xlabel="step", xlim=(0, None), ylim=(min(0, *(values.min() for values in lines.values())), None))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    if title == SCORES:
        axes.set_ylim(0, min(max(axes.get_ylim()[1], 1.02), 2))  # early error rates can be huge
    return _laid_out(figure, axes, title)


def psd_roc(name: str, curve: PsdRoc, classes: Sequence[str]) -> Figure:
    """One scenario's curve. Too many classes to tell apart are grey, and only an even sample is drawn."""
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    rate = np.linspace(0, curve.rate[-1], POINTS)
    step = np.searchsorted(curve.rate, rate, "right") - 1
    axes.fill_between(rate, curve.effective[step], step="post", color=INK, alpha=0.06, lw=0)
    axes.step(rate, curve.effective[step], where="post", color=INK, lw=1.8, zorder=3, label="mean less SD")
    named = len(curve.labels) <= len(COLOURS)
    for row in range(0, len(curve.labels), -(-len(curve.labels) // MOST_CURVES)):
        label = shortened(classes[curve.labels[row]], 20) if named else "classes" * (row == 0)
        (line,) = axes.step(rate, curve.recall[row, step], where="post", lw=0.9)
        line.set(color=COLOURS[row] if named else RULE, label=label)
    axes.set(xlabel="effective false alarms an hour", ylabel="true positive ratio")
    axes.set(xlim=(0, rate[-1]), ylim=(0, 1.02))
    return _laid_out(figure, axes, f"{OVERALL[name]}: area {curve.area(curve.effective):.3f}")


def _laid_out(figure: Figure, axes: Axes, title: str) -> Figure:
    """Add the title and a legend below, at fixed places: matplotlib's own layout would double the time."""
    lines = [
        line for line in axes.lines if line.get_label() and not str(line.get_label()).startswith("_child")
    ]
    below = BELOW + LEGEND_ROW * ((len(lines) + 1) // 2 + 0.4)
    height = ABOVE + PLOT + below
    figure.set(size_inches=(WIDTH, height), dpi=220)
    axes.set_position((0.155, below / height, 0.8, PLOT / height))
    axes.set_title(title, y=1)
    if lines:
        # Given its texts afterwards, a legend also lists a class whose name starts with an underscore.
        legend = figure.legend(lines, ["-"] * len(lines), loc="lower center", ncols=2, borderaxespad=0)
        for text, line in zip(legend.get_texts(), lines, strict=True):
            text.set_text(line.get_label())
    return figure
