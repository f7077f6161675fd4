"""Scoring any kind of system output against a reference."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from earmark.corpus.label_settings import LabelSettings, data_settings
from earmark.errors import InputError
from earmark.evaluation.labels import EventLists, FilePath, Labels
from earmark.evaluation.reference import as_reference, early_stop_notes, scored_part
from earmark.evaluation.scored_run import label_notes, names_a_detector, run_of, scoring_rules
from earmark.evaluation.system_output import SystemOutput
from earmark.formats.label_options import LabelOptions
from earmark.formats.labels import read_durations
from earmark.metrics.comparison import Comparison
from earmark.metrics.score_notes import notes, overlap_notes
from earmark.metrics.scoring import Scoring
from earmark.metrics.summary import summarise
from earmark.metrics.timeline import TooManyPairsError


def evaluate(
    reference: pd.DataFrame | FilePath | EventLists,
    detections: Any,
    *,
    protocol: str | None = None,
    collar: float | None = None,
    durations: Mapping[str, float] | FilePath | None = None,
    threshold: float | None = None,
    intervals: bool = False,
    official: bool = False,
    labelled: FilePath | None = None,
    ignore: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    keep_case: bool = False,
    hop: float | None = None,
    audio: FilePath | None = None,
    channel: int | None = None,
    device: str | None = None,
    allow: Sequence[Any] = (),
    label_options: tuple[LabelOptions, LabelOptions] | None = None,
) -> dict[str, Any]:
    """The scores of `detections`, as plain values. Those that are undefined are None.

    `reference` is a label file, a folder of them, an event table, or {file name: [(onset, offset, label)]}.
    `detections` is any of these, a list of them for operating points, a folder of frame scores, {file name: frame
    scores}, or a detector or its path, which runs on `audio`. Frame scores are `FrameScores`, sed_scores_eval's
    tables, or arrays (frames, classes), whose columns `classes` names and whose frames last `hop` seconds.

    `labelled`, `ignore`, `classes`, `rename` and `keep_case` mean what they do under `data.` in training.
    `label_options` say how to read the reference's files and those of the detections. The other arguments are
    the options of `earmark evaluate`.
    """
    if official and intervals:
        raise InputError("The official tools give no intervals. Ask for one or the other.")
    for_reference, for_detections = label_options or (LabelOptions(), LabelOptions())
    uem = None
    if str(labelled).lower().endswith(".uem"):
        uem, labelled = Labels.of(str(labelled), "the UEM file", LabelOptions()), None
    labels = as_reference(Labels.of(reference, "the reference", for_reference), uem)
    if classes is not None and not isinstance(classes, str):
        classes = list(map(str, classes))
    given = {"labelled": labelled, "ignore": ignore, "classes": classes, "rename": rename}
    settings = data_settings(LabelSettings, given | {"keep_case": keep_case}, "evaluate")

    path = Path(detections).expanduser() if isinstance(detections, str | PathLike) else None
    file = path if path and names_a_detector(path) else None
    is_detector = file is not None or hasattr(detections, "detect")
    if is_detector and audio is None:
        raise InputError("A detector needs recordings to run on. Name their folder with --audio.")
    run = run_of(file) if file else None
    scoring, remarks = scoring_rules(protocol, collar, run)
    remarks += label_notes(run, given | {"keep_case": keep_case, "channel": channel}) if run else []
    if isinstance(durations, str | PathLike):
        durations = read_durations(Path(durations).expanduser(), for_reference.encoding)
    durations = {} if durations is None else dict(durations)
    if audio is not None:
        from earmark.evaluation.audio import with_audio  # tables are scored sooner without audio libraries

        labels, recordings = with_audio(labels, Path(audio).expanduser())
        durations = durations or recordings.durations
    if is_detector:
        from earmark.detector.loading import load  # and without torch
        from earmark.evaluation.detecting import detected

        detector = load(file, device, allow) if file else detections
        scored = scored_part(labels, settings, detector.classes)  # its mistakes show before the long work
        output = detected(detector, recordings, channel)
    else:
        output = SystemOutput.of(detections, for_detections, settings.classes, hop, durations)
        output = output.named_as(labels)
        scored = scored_part(labels, settings, output.labels)
    output = output.at_threshold(threshold).of_classes(settings)

    comparison = _compare(scored, output, durations, keep_case)
    if labelled is None and comparison.durations is not None:
        seconds = dict(zip(comparison.names, comparison.durations.tolist(), strict=True))
        remarks += early_stop_notes(labels, seconds)
    comparison = replace(comparison, remarks=(*remarks, *scored.notes, *output.notes))
    scores = _official(comparison, scoring) if official else _own(comparison, scoring, intervals)
    return scores if output.threshold is None else scores | {"threshold": output.threshold}


def _compare(
    labels: Labels, output: SystemOutput, durations: Mapping[str, float], keep_case: bool
) -> Comparison:
    if output.operating_points and not (output.tables and durations):
        raise InputError(
            "Several tables that report on the same recordings are operating points. Their PSDS needs at least "
            "one table, and --durations or --audio. For F1 and error rates, name one table."
        )
    events = None if output.operating_points else output.tables[0]
    return Comparison.of(
        labels.events, events, output.tables, output.frame_scores, durations, labels.unknown, keep_case
    )


def _own(comparison: Comparison, scoring: Scoring, intervals: bool) -> dict[str, Any]:
    try:
        return summarise(comparison, scoring, intervals)
    except TooManyPairsError as error:
        raise InputError("\n".join([str(error), *overlap_notes(comparison)])) from None


def _official(comparison: Comparison, scoring: Scoring) -> dict[str, Any]:
    from earmark.metrics.official import official_scores  # those tools take seconds to import

    scores, report = official_scores(comparison, scoring)
    return scores | {"report": report, "notes": notes(comparison, scoring)}
