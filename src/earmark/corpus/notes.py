"""What reading a corpus has to tell: notes, after which training goes on, and problems, which stop it."""

from collections.abc import Iterable
from typing import Self

from earmark.corpus.corpus import Corpus
from earmark.errors import InputError

_EXAMPLES = 3


class Note(str):
    """One line with a few examples. `earmark check` lists them all, and fails if they are faults."""

    headline: str
    details: tuple[str, ...]
    fault: bool

    def __new__(cls, headline: str, details: Iterable[str] = (), fault: bool = False) -> Self:
        details = tuple(details)
        examples = "; ".join(detail.rstrip(".") for detail in details[:_EXAMPLES])
        more = f"; and {len(details) - _EXAMPLES:,} more" if len(details) > _EXAMPLES else ""
        note = super().__new__(cls, f"{headline}: {examples}{more}." if details else headline)
        note.headline, note.details, note.fault = headline, details, fault
        return note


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
