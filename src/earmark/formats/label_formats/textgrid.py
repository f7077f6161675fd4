"""Praat's TextGrids. The long and the short form hold the same numbers and strings, in the same order."""

import re
from collections.abc import Iterator

from earmark.errors import InputError
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats.source import Source
from earmark.formats.label_formats.tiers import Mark, read_tiers, unique

# Skip the long form's `name =` and `[index]`, and comments, up to a string or a number.
_TOKEN = re.compile(r'(?:[^"\[!\d.+-]++|\[[^\]]*+\]|![^\n]*+)*+("(?:[^"]++|"")*+"|[\d.+-][^\s"]*+)')


def fits(source: Source) -> bool:
    return source.suffix == ".textgrid" or "ooTextFile" in source.text[:40]


def read(source: Source) -> LabelFile:
    return read_tiers(source, _Parser(source).tiers())


class _Parser:
    def __init__(self, source: Source) -> None:
        self.path, self.text = source.path, source.text
        self.position = self.counted = 0
        self.lines = 1

    def tiers(self) -> dict[str, list[Mark]]:
        if not re.match(r'[^"]*"ooTextFile[^"]*"[^"]*"TextGrid"', self.text):
            raise InputError(
                f"{self.path}: not a TextGrid. In Praat, save the TextGrid with 'Save as text file'."
            )
        self.string(), self.string(), self.number(), self.number()
        tiers: dict[str, list[Mark]] = {}
        absent = "<absent>" in self.text[self.position : self.position + 40]
        for _ in range(0 if absent else self.count()):
            kind, name = self.string(), self.string()
            self.number(), self.number()
            if kind not in ("IntervalTier", "TextTier"):
                raise self.error("IntervalTier or TextTier")
            tiers[unique(name, tiers)] = list(self.marks(points=kind == "TextTier"))
        if _TOKEN.match(self.text, self.position):
            self.token()
            raise self.error("the end of the file, by the sizes given above")
        return tiers

    def marks(self, points: bool) -> Iterator[Mark]:
        for _ in range(self.count()):
            start = self.number()
            end = start if points else self.number()
            text = self.string()
            if points or text.strip():  # an interval without text is the gap between two events
                yield Mark(start, end, text, self.line())

    def token(self) -> str:
        found = _TOKEN.match(self.text, self.position)
        if found is None:
            raise self.error("more, so the file is cut off")
        self.position = found.end()
        return found[1]

    def string(self) -> str:
        if (token := self.token())[0] != '"':
            raise self.error("text in quotation marks")
        return token[1:-1].replace('""', '"')

    def number(self) -> str:
        if (token := self.token())[0] == '"':
            raise self.error("a number")
        return token

    def count(self) -> int:
        if not re.fullmatch(r"\d{1,9}", token := self.token()):
            raise self.error("a size")
        return int(token)

    def line(self) -> int:
        self.lines += self.text.count("\n", self.counted, self.position)
        self.counted = self.position
        return self.lines

    def error(self, expected: str) -> InputError:
        return InputError(f"{self.path}, line {self.line()}: expected {expected}. Save it from Praat again.")
