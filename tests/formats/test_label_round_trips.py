"""Random events, written in each format and saved in many ways, read back the same."""

import csv
import math
import random
import re

import pytest
from label_writers import WRITERS, joined, through_a_spreadsheet

from earmark.errors import InputError
from earmark.formats.label_formats.registry import NAMES
from earmark.formats.label_options import LabelOptions
from earmark.formats.labels import read_label_file

ROUNDS = 4
DAMAGE = ["", "", "\n", "\t", ",", " ", '"', "-1", "1e999", "nan", "null", "[]", "{}", "7", "x", "²"]
WORDS = ["frog", "Mésange", "a", "A", "007", "12", "None", "<b>&", "dog bark", 'the "big" one', "a, b; c"]
WORDS += ["start", "song", "Species", "SPEAKER", "#1"]


def random_events(rng, writer):
    spaceless = [word for word in WORDS if " " not in word]
    classes = rng.sample(spaceless if writer.separator == " " else WORDS, rng.randint(1, 4))
    if writer.format in ("presence", "few-shot"):  # where a class is a title, these would have a role
        classes = [label for label in classes if label not in ("start", "Species")] or ["frog"]
    if writer.points and not writer.file.endswith("TextGrid"):  # after an instant, a number is its value
        classes = [label for label in classes if not label.isdecimal()] or ["frog"]
    names = ["pond.wav", "wood.flac", "2024.05.01_7.WAV"] if writer.has_names else ["pond"]
    events, end, step = [], 0, rng.choice([1, 10, 500, 1000])
    for _ in range(rng.choice([1, 2, 5, 20])):
        start = end + step * rng.randint(0, 400_000 // step)
        start += not events and start % 1000 == 0  # whole numbers alone could be milliseconds
        end = start + step * rng.randint(1, 3000 // step)
        times = start / 1000, (start if writer.points else end) / 1000
        events.append((rng.choice(names), *times, rng.choice(classes)))
    return events


def as_windows_saves(writer, events):
    text = writer.text(events)
    yield text.encode()
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        yield text.replace("\n", "\r\n").rstrip("\r\n").encode(encoding)


def as_spreadsheets_save(writer, events):
    for separator, mark in ((",", "."), ("\t", "."), (";", ","), ("\t", ","), (",", ",")):
        rows = through_a_spreadsheet(writer.write(events), mark)
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL):
            yield joined([*rows, [""] * len(rows[0])], separator, quoting=quoting).encode()


def read_back(path, content, label_format=None):
    path.write_bytes(content)
    file = read_label_file(path, path.name, LabelOptions(label_format))
    if file.problems:
        raise InputError(file.problems[0])
    return file.format, sorted(row[:4] for row in file.rows)


def is_asked_or_right(path, content, writer, events):
    """Without a header, a table may leave no sign of its program. Then a question is right too."""
    try:
        return read_back(path, content)[1] == events
    except InputError as error:
        return writer.format in ("sonic-visualiser", "elan", "audacity") and "--label-format" in str(error)


@pytest.mark.parametrize("name", WRITERS)
def test_what_a_program_writes_reads_back(tmp_path, name):
    writer, rng = WRITERS[name], random.Random(name)
    for _ in range(ROUNDS):
        events = random_events(rng, writer)
        for content in as_windows_saves(writer, events):
            for told in (None, writer.format):
                found = read_back(tmp_path / writer.file, content, told)
                assert found == (writer.format, sorted(events)), content


@pytest.mark.parametrize("name", [name for name, writer in WRITERS.items() if writer.separator])
def test_what_a_spreadsheet_saves_again_reads_back(tmp_path, name):
    writer, rng = WRITERS[name], random.Random(name)
    path = tmp_path / writer.file
    for _ in range(ROUNDS):
        events = random_events(rng, writer)
        for content in as_spreadsheets_save(writer, events):
            assert read_back(path, content, writer.format)[1] == sorted(events), content
            assert is_asked_or_right(path, content, writer, sorted(events)), content


def test_every_format_of_events_has_a_writer():
    assert {writer.format for writer in WRITERS.values()} == set(NAMES) - {"uem", "maestro"}


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_gives_events_or_a_message(tmp_path, name):
    writer, rng = WRITERS[name], random.Random(name)
    path = tmp_path / writer.file
    for _ in range(5 * ROUNDS):
        parts = re.split(r"(\W)", writer.text(random_events(rng, writer)[:3]))
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(parts))
            parts[start : start + rng.choice([0, 1, 1, 4, 30])] = [rng.choice(DAMAGE)]
        path.write_text("".join(parts), encoding="utf-8")
        told = rng.choice([None, None, writer.format, rng.choice(NAMES)])
        columns = rng.choice([None, None, None, {"label": "2"}, {"onset": "2"}, {"filename": "none"}])
        try:
            file = read_label_file(path, path.name, LabelOptions(told, columns))
        except InputError as error:
            assert str(error).startswith(str(path))
        else:
            assert all(math.isnan(row.onset) or 0 <= row.onset <= row.offset < math.inf for row in file.rows)
