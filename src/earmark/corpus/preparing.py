"""From a corpus as it was read to the corpus as it is trained on: with background, validation and no leaks."""

from dataclasses import replace

from earmark.corpus.checks import check
from earmark.corpus.composed import HELD_BACK, hold_back, with_background
from earmark.corpus.corpus import Corpus, Part
from earmark.corpus.fallback_split import fallback_split
from earmark.corpus.groups import without_groups
from earmark.corpus.hand_built import tidied
from earmark.corpus.notes import Note, count, examples
from earmark.corpus.recordings import CorpusReader
from earmark.corpus.relabelling import with_timed_tags
from earmark.corpus.split import split
from earmark.errors import InputError

VALIDATION_SHARE = 0.2


def prepared(corpus: Corpus) -> Corpus:
    """The corpus with its classes, background and validation, and without leaks. A second call changes nothing."""
    if corpus.source is not None:
        return corpus
    corpus = tidied(corpus)
    corpus = with_timed_tags(corpus) if corpus.classes else CorpusReader().finish(corpus)
    if not corpus.classes:
        raise InputError(
            "The corpus has no labelled events to train on in its strong, weak or isolated part."
        )
    corpus = with_split(corpus, VALIDATION_SHARE, seed=0, by_events=True)
    return checked(completed(corpus, held_back=0, share=VALIDATION_SHARE, seed=0))


def checked(corpus: Corpus) -> Corpus:
    corpus = check(corpus)
    if not corpus.validation and not corpus.folds:
        raise InputError(
            "The corpus has too few labelled recordings to validate on. Add some in validation/."
        )
    if corpus.validation and not any(recording.labels for recording in corpus.validation):
        note = "The validation part holds no event, so it can only count false alarms. Label more events."
        return corpus if note in corpus.notes else replace(corpus, notes=(*corpus.notes, note))
    return corpus


def with_split(corpus: Corpus, share: float, seed: int, by_events: bool) -> Corpus:
    """Hold back whole recordings with times, unless there is validation already."""
    if corpus.validation or corpus.folds:
        return corpus
    return holding_back(corpus, to_hold_back(corpus.strong, share, seed, by_events))


def to_hold_back(recordings: Part, share: float, seed: int, by_events: bool) -> Part:
    """Nothing, if only recordings without events can be spared: they cannot tell a good detector from a mute one."""
    held = split(recordings, share, seed, by_events)[1]
    return held if any(recording.events for recording in held) else ()


def holding_back(corpus: Corpus, held: Part) -> Corpus:
    """Validate on those of these recordings that the corpus has, and train on nothing from their groups."""
    places = {(recording.name, recording.path) for recording in held}
    validation = tuple(r for r in corpus.strong if (r.name, r.path) in places)
    strong = tuple(r for r in corpus.strong if (r.name, r.path) not in places)
    if validation:
        groups = sorted({recording.group for recording in validation if recording.group})
        notes = [
            f"There is no labelled validation part, so {len(validation):,} of the "
            f"{len(corpus.strong):,} recordings with timed labels are held back for validation"
            + (f", in {count(len(groups), 'group')}: {examples(groups)}." if groups else ".")
        ]
        trained, scored = ({e.label for r in part for e in r.events} for part in (strong, validation))
        if rare := sorted(trained - scored):
            notes.append(Note(f"Classes in too few recordings to be in validation too ({len(rare):,})", rare))
        corpus = replace(
            corpus,
            strong=strong,
            validation=validation,
            validation_is_held_back=True,
            notes=(*corpus.notes, *notes),
        )
    return without_groups(corpus, held)


def completed(corpus: Corpus, held_back: float, share: float, seed: int) -> Corpus:
    """Add the background and the validation that have to be made, which takes reading the audio."""
    corpus = with_background(corpus)
    if held_back or (corpus.isolated and not corpus.validation):
        return hold_back(corpus, held_back or HELD_BACK)
    return corpus if corpus.validation or corpus.folds else fallback_split(corpus, share, seed)
