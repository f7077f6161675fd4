"""The result of comparing runs, and its forms for a terminal, a spreadsheet and a paper."""

import re
import textwrap
from dataclasses import dataclass
from typing import Any

import pandas as pd

from earmark.errors import InputError
from earmark.formats.cells import protect
from earmark.formats.terminal import aligned, printable
from earmark.metrics.printing import OVERALL

COLUMNS = ["metric", "group", "method", "runs", "mean", "sd", "difference", "low", "high", "p"]
FORMATS = ("text", "tsv", "markdown", "latex")
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # these two would be read as arguments of the \\ that ends the row before
    "*": "{*}",
}


@dataclass(frozen=True, repr=False)
class Compared:
    """`table` has a row for each metric and group, the baseline first. What could not be had is NaN."""

    table: pd.DataFrame
    part: str
    notes: list[str]

    def format(self, kind: str = "text") -> str:
        """As text, tsv, markdown or latex. TSV is the table alone, with all its digits."""
        if kind not in FORMATS:
            raise InputError(f"There is no format {kind!r}. Choose from {', '.join(FORMATS)}.")
        writers = {"text": self._text, "tsv": self._tsv, "markdown": self._markdown, "latex": self._latex}
        return writers[kind]()

    def __repr__(self) -> str:
        return self._text()

    def _repr_markdown_(self) -> str:
        return self._markdown()

    def _text(self) -> str:
        rows, texts = self._cells()
        remarks = (
            textwrap.fill(printable(line), 110, break_long_words=False, break_on_hyphens=False)
            for line in self._remarks()
        )
        return "\n".join([aligned(rows, texts), "", *remarks])

    def _tsv(self) -> str:
        safe = self.table.map(lambda cell: protect(printable(cell)) if isinstance(cell, str) else cell)
        return safe.to_csv(sep="\t", index=False, lineterminator="\n").rstrip("\n")

    def _markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"[\\`*_\[\]<>|&~$#@]", r"\\\g<0>", printable(text))

        rows, texts = self._cells()
        lines = [" | ".join(map(escaped, row)) for row in rows]
        lines.insert(1, " | ".join(["---"] * texts + ["---:"] * (len(rows[0]) - texts)))
        return "\n".join([*(f"| {line} |" for line in lines), "", escaped(" ".join(self._remarks()))])

    def _latex(self) -> str:
        def words(text: str) -> str:
            return (
                "".join(_LATEX.get(c, c) for c in printable(text))
                .replace("--", "-{}-")
                .replace("±", r"$\pm$")
            )

        def numbers(text: str) -> str:
            return re.sub(r"[-+<]?[\d.]+(?: ± [\d.]+)?", r"$\g<0>$", text).replace("±", r"\pm")

        (header, *body), texts = self._cells()
        rows = [map(words, header), *([*map(words, row[:texts]), *map(numbers, row[texts:])] for row in body)]
        lines = [" & ".join(row) + r" \\" for row in rows]
        start = rf"\begin{{tabular}}{{{'l' * texts}{'r' * (len(header) - texts)}}}"
        comments = [f"% {printable(line)}" for line in self._remarks()]
        return "\n".join(
            [*comments, start, r"\hline", lines[0], r"\hline", *lines[1:], r"\hline", r"\end{tabular}"]
        )

    def _cells(self) -> tuple[list[list[str]], int]:
        """The header and rows without empty columns, and how many columns hold text. Those come first."""
        table = self.table
        titles = [OVERALL.get(metric, metric) for metric in table["metric"]]
        several = table["metric"].nunique() > 1
        rows: list[Any] = list(table.itertuples())
        texts = {
            "Metric": titles * several,
            "Group": table["group"].tolist(),
            "Method": table["method"].tolist() * (table["method"].nunique() > 1),
        }
        numbers = {
            "Runs": [str(row.runs) for row in rows],
            "Mean ± SD" if several else titles[0]: [mean_and_sd(row.mean, row.sd) or "-" for row in rows],
            "Difference": [_signed(row.difference) for row in rows],
            "95 % interval": [
                _signed(row.low) and f"{_signed(row.low)} to {_signed(row.high)}" for row in rows
            ],
            "p": ["" if pd.isna(row.p) else "<0.001" if row.p < 0.001 else f"{row.p:.3f}" for row in rows],
        }
        columns = [[title, *cells] for title, cells in (texts | numbers).items() if any(cells)]
        return [list(row) for row in zip(*columns, strict=True)], sum(map(any, texts.values()))

    def _remarks(self) -> list[str]:
        table = self.table
        method = f", {table['method'].iloc[0]}" if table["method"].nunique() == 1 else ""
        said = [f"{self.part.capitalize()} part{method}."]
        if table["sd"].notna().any():
            said.append("Scores are the mean ± SD over a group's seeds.")
        if table["difference"].notna().any():
            said.append("Differences are from the first group.")
        if table["p"].notna().any():
            seeds = " and seeds" if (table["runs"] > 1).any() else ""
            said.append(
                f"Their intervals and two-sided p are from a paired bootstrap over recordings{seeds}."
            )
            if (table["runs"] == 1).any():
                said.append("A group of one run shows nothing of how much its seeds differ.")
        return [" ".join(said), *self.notes]


def mean_and_sd(mean: float, sd: float) -> str:
    return "" if pd.isna(mean) else f"{mean:.3f}" if pd.isna(sd) else f"{mean:.3f} ± {sd:.3f}"


def _signed(value: float) -> str:
    return "" if pd.isna(value) else f"{value:+z.3f}"
