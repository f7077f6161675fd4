"""From a corpus as it was read to the corpus as it is trained on: with background, validation and no leaks."""

from dataclasses import replace

from earmark.corpus.checks import check
from earmark.corpus.composed import HELD_BACK, hold_back, with_background
from earmark.corpus.corpus import Corpus
from earmark.corpus.fallback_split import fallback_split
from earmark.corpus.notes import Note
from earmark.corpus.recordings import CorpusReader
from earmark.corpus.split import split
from earmark.errors import InputError

VALIDATION_SHARE = 0.2


def prepared(corpus: Corpus) -> Corpus:
    """The corpus with its classes, background and validation, and without leaks. A second call changes nothing."""
    if corpus.source is not None:
        return corpus
    if not corpus.classes:
        corpus = CorpusReader().finish(corpus)
    corpus = check(completed(with_split(corpus, VALIDATION_SHARE, 0), 0))
    if not corpus.validation and not corpus.folds:
        raise InputError(
            "The corpus has too few labelled recordings to validate on. Add some in validation/."
        )
    return corpus


def with_split(corpus: Corpus, share: float, seed: int) -> Corpus:
    """Hold back whole recordings with times, unless there is validation already."""
    if corpus.validation or corpus.folds:
        return corpus
    strong, validation = split(corpus.strong, share, seed)
    if not validation:
        return corpus
    notes = [
        f"There is no labelled validation/ folder, so {len(validation):,} of the "
        f"{len(corpus.strong):,} recordings with timed labels are held back for validation."
    ]
    trained, checked = ({e.label for r in part for e in r.events} for part in (strong, validation))
    if rare := sorted(trained - checked):
        notes.append(Note(f"Classes in too few recordings to be in validation too ({len(rare):,})", rare))
    return replace(corpus, strong=strong, validation=validation, notes=(*corpus.notes, *notes))


def completed(corpus: Corpus, held_back: float, share: float = VALIDATION_SHARE, seed: int = 0) -> Corpus:
    """Add the background and the validation that have to be made, which takes reading the audio."""
    corpus = with_background(corpus)
    if held_back or (corpus.isolated and not corpus.validation):
        return hold_back(corpus, held_back or HELD_BACK)
    return corpus if corpus.validation or corpus.folds else fallback_split(corpus, share, seed)
