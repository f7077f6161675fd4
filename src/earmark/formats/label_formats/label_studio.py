"""Label Studio's exports: JSON, with each task's annotations, and JSON-MIN and CSV, with a row for each annotation."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from earmark.errors import InputError
from earmark.formats.cells import is_blank, to_key
from earmark.formats.columns import names_labels
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats.source import LINE, Source
from earmark.formats.label_formats.tiers import Mark, add_marks, choose_tiers
from earmark.formats.names import split_suffix
from earmark.formats.rows import Row

_REGIONS = re.compile(r'\s*\[\s*\{.*"(start|labels)"\s*:')
_UPLOAD = re.compile(r"(?:.*/)?upload/(?:\d+/)?(?:[\da-f]{8}-)?")  # it puts eight random digits before a name


@dataclass
class _Annotation:
    task: dict[Any, Any]  # the task's own fields, with the address of its audio
    line: int
    controls: dict[str, list[Any]] | None  # the values of each control, or None if the task is not done
    rank: tuple[bool, str] = (False, "")  # of a task's annotations, the highest counts


def fits(source: Source) -> bool:
    if source.json is not None:
        return any(_is_task(record) or _is_row(record) for record in _as_list(source.json))
    table = source.table
    if table.has("annotationid", "leadtime"):
        return True
    return bool(table.titles) and any(
        _REGIONS.match(cell) for _, cells in table.lines[:100] for cell in cells
    )


def read(source: Source) -> LabelFile:
    file = source.new_file(has_names=True)
    done = _choose_annotations(source, file)
    controls = {name: True for annotation in done.values() for name in annotation.controls or {}}
    chosen = choose_tiers(source, controls)
    for name, annotation in done.items():
        for control, label in chosen.items():
            marks: list[Mark] = []
            for value in (annotation.controls or {}).get(control, []):
                texts = _as_list(value.get("labels", value.get("choices")))
                line = value.get(LINE, annotation.line)
                if "start" in value:
                    marks += [
                        Mark(str(value["start"]), str(value.get("end")), str(t), line) for t in texts or [""]
                    ]
                else:
                    file.rows += [Row(name, math.nan, math.nan, str(text), math.nan, line) for text in texts]
            add_marks(file, name, marks, label)
        for key, value in annotation.task.items():
            if (
                value
                and source.options.group_column
                and to_key(str(key)) == to_key(source.options.group_column)
            ):
                file.groups[name] = str(value)
    file.has_times = not file.rows or any(not math.isnan(row.onset) for row in file.rows)
    file.list_recordings({name: annotation.line for name, annotation in done.items()})
    return file


def _choose_annotations(source: Source, file: LabelFile) -> dict[str, _Annotation]:
    """One for each recording. A task that nobody finished says nothing, unlike one without regions."""
    found, unfinished = defaultdict(list), []
    for annotation in _annotations(source):
        address = _address(annotation.task)
        if annotation.controls is None:
            unfinished.append(annotation.line)
        elif address is None:
            file.refuse(annotation.line, "the task names no audio file. Export it with its field 'audio'.")
        else:
            found[_recording(address)].append(annotation)
    done, passed_over = {}, []
    for name, annotations in found.items():
        *others, done[name] = sorted(annotations, key=lambda annotation: annotation.rank)
        passed_over += [other.line for other in others]
        if any(_address(other.task) != _address(done[name].task) for other in others):
            file.refuse(done[name].line, f"two uploads are called {name!r}. Rename one of them in this file.")
    file.note_lines("tasks without a finished annotation are left out", unfinished)
    file.note_lines(
        "of a task's annotations only the ground truth or the latest is read, and not", passed_over
    )
    return done


def _annotations(source: Source) -> Iterator[_Annotation]:
    if source.json is None:
        for line, cells in source.table.lines:
            titled = zip(source.table.titles, cells, strict=False)
            yield _from_row({title: _parse(source, cell, line) for title, cell in titled}, line)
        return
    for record in _as_list(source.json):
        if not isinstance(record, dict):
            raise InputError(f"{source.path}: expected a list of Label Studio's tasks. Export it again.")
        yield from _from_task(record) if _is_task(record) else [_from_row(record, record[LINE])]


def _from_task(task: dict[Any, Any]) -> Iterator[_Annotation]:
    finished = [a for a in _objects(task.get("annotations")) if not a.get("was_cancelled")]
    if not finished:
        yield _Annotation(task["data"], task[LINE], None)
    for annotation in finished:
        controls = defaultdict(list)
        for result in _objects(annotation.get("result")):
            for value in filter(_is_label, _objects(result.get("value"))):
                controls[str(result.get("from_name", "label"))].append(value)
        rank = bool(annotation.get("ground_truth")), str(annotation.get("updated_at") or "")
        yield _Annotation(task["data"], annotation[LINE], controls, rank)


def _from_row(record: dict[Any, Any], line: int) -> _Annotation:
    controls = {
        str(key): found for key, value in record.items() if (found := [*filter(_is_label, _objects(value))])
    }
    for key, value in record.items():  # a single choice is written as plain text
        if (
            isinstance(value, str)
            and value.strip()
            and (names_labels(key) or to_key(key) in ("choice", "topic"))
        ):
            controls[key] = [{"choices": [value.strip()]}]
    finished = controls or not is_blank(str(record.get("annotation_id", "yes")))
    return _Annotation(
        record, line, controls if finished else None, (False, str(record.get("updated_at") or ""))
    )


def _parse(source: Source, cell: str, line: int) -> Any:
    if not cell.lstrip().startswith(("[{", '{"', "[]")) and not _REGIONS.match(cell):
        return cell
    try:
        return json.loads(cell, parse_float=str, parse_int=str)
    except (json.JSONDecodeError, RecursionError):
        raise InputError(
            f"{source.path}, line {line}: a cell's regions are not valid JSON. A spreadsheet may have cut it short. "
            "Export it again."
        ) from None


def _address(task: dict[Any, Any]) -> str | None:
    texts = [value.strip() for value in (task.get("audio"), *task.values()) if isinstance(value, str)]
    audio = (text for text in texts if split_suffix(_recording(text))[1])
    return next(audio, texts[0] if task.get("audio") and texts else None)


def _recording(address: str) -> str:
    """The file's name, from an upload, from local storage or from a URL."""
    if "local-files/?d=" in address:
        return unquote(address.partition("?d=")[2])
    if upload := _UPLOAD.match(address):
        return unquote(address[upload.end() :])
    if url := re.match(r"\w+://[^/]*/([^?]*)", address):
        return unquote(url[1])
    return address


def _is_task(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("data"), dict) and "annotations" in record


def _is_row(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    lists = (value for value in record.values() if isinstance(value, list))
    return "lead_time" in record or any(
        "start" in region and "labels" in region for v in lists for region in _objects(v)
    )


def _is_label(value: dict[Any, Any]) -> bool:
    """A region or a choice, unlike the text or rating that can be attached to a region."""
    return (
        "labels" in value
        or "choices" in value
        or ("start" in value and not {"text", "rating"} & value.keys())
    )


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _objects(value: Any) -> list[dict[Any, Any]]:
    return [item for item in _as_list(value) if isinstance(item, dict)]
