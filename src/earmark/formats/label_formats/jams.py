"""JAMS, in which Scaper and many music corpora keep their annotations. Each annotation is a tier."""

import math
from typing import Any

from earmark.errors import InputError
from earmark.formats.cells import to_number
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats.source import LINE, Number, Source
from earmark.formats.label_formats.tiers import Mark, read_tiers, unique
from earmark.formats.rows import UNNAMED

_FIELDS = ("time", "duration", "value")


def fits(source: Source) -> bool:
    document = source.json
    if not isinstance(document, dict) or not isinstance(annotations := document.get("annotations"), list):
        return False
    return "file_metadata" in document or any(isinstance(a, dict) and "namespace" in a for a in annotations)


def read(source: Source) -> LabelFile:
    tiers: dict[str, list[Mark]] = {}
    background, numeric = [], set()
    for annotation in source.json["annotations"]:
        observations = _observations(source, annotation)
        marks = tiers[unique(str(annotation.get("namespace")), tiers)] = []
        for observation in observations:
            time, duration, value = map(observation.get, _FIELDS)
            line = observation[LINE]
            if isinstance(value, dict):
                if value.get("role") == "background":  # Scaper's, which it leaves out of its own tables too
                    background.append(line)
                    continue
                value = value.get("label")
            if not isinstance(value, str) or isinstance(value, Number):  # a pitch, or a beat's number
                numeric |= {line} if value is not None else set()
                value = ""
            sure = observation.get("confidence")
            confidence = float(sure) if isinstance(sure, Number) else math.nan
            marks.append(Mark(str(time), _end(str(time), str(duration or 0)), value, line, confidence))
    file = read_tiers(source, tiers)
    file.note_lines("Scaper's background is no event", background)
    unnamed = sorted({row.line for row in file.rows if row.event_label == UNNAMED} & numeric)
    file.note_lines(f"values that are no text are read as {UNNAMED!r}", unnamed)
    return file


def _observations(source: Source, annotation: Any) -> list[dict[Any, Any]]:
    data = annotation.get("data", []) if isinstance(annotation, dict) else None
    if isinstance(data, dict):  # the dense form, a list for each field
        lists = [data.get(field) for field in _FIELDS]
        if all(isinstance(values, list) and len(values) == len(data["time"]) for values in lists):
            return [
                {LINE: data[LINE], **dict(zip(_FIELDS, row, strict=True))} for row in zip(*lists, strict=True)
            ]
    elif isinstance(data, list) and all(isinstance(observation, dict) for observation in data):
        return data
    raise InputError(
        f"{source.path}: an annotation's data is not a list of time, duration and value. Mend it."
    )


def _end(time: str, duration: str) -> str:
    start, length = to_number(time), to_number(duration)
    return duration if start is None or length is None else str(round(start + length, 9))
