"""Keeping the training audio of `init_from` and of a fusion's members out of the scores."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from earmark.corpus.corpus import Corpus, Part
from earmark.corpus.layouts import corpus_from_settings
from earmark.corpus.notes import count, examples
from earmark.errors import InputError
from earmark.formats.labels import read_events
from earmark.fusion.members import VALIDATION_EVENTS, held_out_file
from earmark.runs.data_record import SCORED, DataRecord
from earmark.runs.run_folder import folder_of, stored_config

log = logging.getLogger(__name__)


def inheriting(record: DataRecord, detectors: Iterable[Path]) -> DataRecord:
    """The record with all the audio that these detectors have learned from."""
    scored = [recording for part in SCORED for recording in getattr(record.corpus, part)]
    inherited = set(record.inherited)
    for detector in detectors:
        if (source := _record_of(detector)) is None:
            continue
        inherited |= source.trained
        inherited |= {record.audio[r.path] for r in scored if source.has_trained_on(r, record.audio)}
        # It was tuned on its validation part, which therefore cannot test it.
        tuned = {source.audio[r.path] for r in source.corpus.validation}
        inherited |= tuned & {record.audio[r.path] for r in record.corpus.test}
        if held_out_file(detector):
            # It has learned from that part too. Only its earlier self is validated there.
            inherited |= tuned - {record.audio[r.path] for r in record.corpus.validation}
    return replace(record, inherited=frozenset(inherited))


def starting_point(record: DataRecord, source: Path) -> Path:
    """What fine-tuning starts from: the source before it learned from its validation part, if that is scored here."""
    earlier, folder = held_out_file(source), folder_of(source)
    if not earlier or not folder or (theirs := DataRecord.read(folder)) is None:
        return source
    learned = replace(theirs, corpus=Corpus(strong=theirs.corpus.validation), inherited=frozenset())
    scored = (recording for part in SCORED for recording in getattr(record.corpus, part))
    return earlier if any(learned.has_trained_on(r, record.audio) for r in scored) else source


def for_fine_tuning(record: DataRecord) -> Corpus:
    """The corpus without the source's training audio in its scores or, if too little is left, marked as memory."""
    corpus, who = record.corpus, "init_from's source"
    test = _left_out(record, "test", who)
    if _enough_is_left(record):
        return replace(corpus, validation=_left_out(record, "validation", who), test=test)
    log.warning(f"The validation audio was training audio of {who}, so its scores measure memory.")
    return replace(corpus, test=test, validation_repeats_training=True)


def for_fusion(record: DataRecord) -> Corpus:
    """The corpus without the members' training audio in its scores."""
    require_unseen_validation(record)
    validation, test = (_left_out(record, part, "a member") for part in SCORED)
    return replace(record.corpus, validation=validation, test=test)


def require_unseen_validation(record: DataRecord) -> None:
    if not _enough_is_left(record):
        total = len(record.corpus.validation)
        raise InputError(
            f"A member was trained on the audio of {total - len(_unseen(record, 'validation')):,} of the "
            f"{count(total, 'validation recording')}, so too few are left to choose a fusion on. "
            "Train the members and fuse them with the same data settings."
        )


def _enough_is_left(record: DataRecord) -> bool:
    """Two recordings are the fewest that can be cross-fitted."""
    return len(_unseen(record, "validation")) >= min(2, len(record.corpus.validation))


def _unseen(record: DataRecord, part: str) -> Part:
    return tuple(r for r in getattr(record.corpus, part) if record.audio[r.path] not in record.inherited)


def _left_out(record: DataRecord, part: str, who: str) -> Part:
    whole, kept = getattr(record.corpus, part), _unseen(record, part)
    if names := sorted({r.name for r in whole} - {r.name for r in kept}):
        log.warning(
            f"Left out of {part}, because {who} has learned from their audio: "
            f"{len(names):,} of {count(len(whole), 'recording')} ({examples(names)})."
        )
    return kept


def _record_of(detector: Path) -> DataRecord | None:
    """Its run's record or, for a run without one, what the run's settings give today."""
    unchecked = "so it cannot be checked that it was not trained on the audio that is scored here"
    if (folder := folder_of(detector)) is None:
        log.warning(f"{detector} lies in no run's folder, {unchecked}.")
        return None
    if record := DataRecord.read(folder):
        return record
    try:
        record = DataRecord.of(corpus_from_settings(stored_config(folder)["data"]))
    except (InputError, OSError, KeyError):
        log.warning(f"{folder} has no record of its data and that data cannot be read, {unchecked}.")
        return None
    log.warning(
        f"{folder} has no record of its data. Its split is taken from its settings, but it could not be checked "
        "that the recordings are still those that it was trained on."
    )
    if not (folder / VALIDATION_EVENTS).is_file():
        return record
    # Its cross-fitted events name the recordings that were really held back.
    held = set(read_events(folder / VALIDATION_EVENTS)["filename"])
    return replace(
        record,
        inherited=frozenset(record.audio[r.path] for r in record.corpus.validation if r.name not in held),
    )
