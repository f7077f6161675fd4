"""What reading a corpus has to tell: notes, after which training goes on, and problems, which stop it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

from earmark.corpus.corpus import Corpus, taught_classes
from earmark.errors import InputError

_EXAMPLES = 3


class Note(str):
    """One line with a few examples. `earmark check` lists them all, and fails if they are faults."""

    headline: str
    details: tuple[str, ...]
    fault: bool

    def __new__(cls, headline: str, details: Iterable[str] = (), fault: bool = False) -> Self:
        details = tuple(details)
        note = super().__new__(cls, f"{headline}: {examples(details)}." if details else headline)
        note.headline, note.details, note.fault = headline, details, fault
        return note


class Remarks:
    """The problems and notes that gather while a corpus is read."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._cases: dict[str, list[str]] = defaultdict(list)

    def note(self, headline: str, detail: str) -> None:
        """Add a case to a note."""
        self._cases[headline].append(detail)

    def all_notes(self) -> list[str]:
        listed = [Note(f"{headline} ({len(cases):,})", cases) for headline, cases in self._cases.items()]
        return [*self.notes, *listed]


class CorpusError(InputError):
    """The first problem, with all the others and with what could be read in spite of them."""

    def __init__(self, problems: list[str], corpus: Corpus) -> None:
        more = f"\n({len(problems) - 1:,} more: `earmark check` lists them.)" if len(problems) > 1 else ""
        super().__init__(problems[0] + more)
        self.problems, self.corpus = problems, corpus

    def __reduce__(self) -> tuple[type, tuple[list[str], Corpus]]:
        return CorpusError, (self.problems, self.corpus)  # a sweep's jobs send their errors home


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def examples(cases: Sequence[str], most: int = _EXAMPLES) -> str:
    more = f"; and {len(cases) - most:,} more" if len(cases) > most else ""
    return "; ".join(case.rstrip(".") for case in cases[:most]) + more


def with_lost_classes(corpus: Corpus, headline: str) -> Corpus:
    """After recordings were left out: the corpus without the classes that only they taught, and a note of those."""
    lost = sorted(set(corpus.classes) - set(taught_classes(corpus)))
    if not lost:
        return corpus
    classes = tuple(label for label in corpus.classes if label not in lost)
    return replace(corpus, classes=classes, notes=(*corpus.notes, Note(headline, lost)))
