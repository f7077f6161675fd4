"""Events as other programs write them, by their documentation and source, for the readers to read back."""

import csv
import io
import json
import re
from collections.abc import Callable
from typing import NamedTuple
from xml.sax.saxutils import escape

RAVEN = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"]


class Writer(NamedTuple):
    format: str  # the name that it should be read as
    file: str
    write: Callable  # from (recording, onset, offset, label) to a document's text, or to a table's rows
    separator: str | None = None  # None for a document
    has_names: bool = False
    points: bool = False

    def text(self, events):
        written = self.write(events)
        return written if self.separator is None else joined(written, self.separator)


def joined(rows, separator, **options):
    """Programs that separate with tabs or spaces don't quote. Spreadsheets, which give `options`, do."""
    if separator in "\t " and not options:
        return "".join(separator.join(map(str, row)) + "\n" for row in rows)
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def through_a_spreadsheet(rows, decimal_mark):
    """Rows of one length, in which numbers have lost their trailing zeros."""

    def shown(cell):
        if re.fullmatch(r"-?\d+\.\d+", str(cell)):
            return str(cell).rstrip("0").rstrip(".").replace(".", decimal_mark)
        return cell

    width = max(map(len, rows))
    return [[*map(shown, row), *[""] * (width - len(row))] for row in rows]


def table(header, row):
    """`row` takes an event's number, recording, onset, offset and label."""
    titles = header.split(",") if isinstance(header, str) else header
    return lambda events: [titles] * bool(titles) + [row(i, *event) for i, event in enumerate(events, 1)]


def length(onset, offset):
    return round(offset - onset, 3)


def ms(seconds):
    return round(seconds * 1000)


def clock(seconds):
    return (
        f"{ms(seconds) // 3_600_000:02}:{ms(seconds) // 60_000 % 60:02}:{ms(seconds) % 60_000 / 1000:06.3f}"
    )


def audition_clock(seconds):
    return re.sub(r"^(00:)?0", "", clock(seconds))


def raven(events):
    rows = [[*RAVEN, "Delta Time (s)", "Occupancy", "Annotation"]]
    for i, (_, on, off, label) in enumerate(events, 1):
        for view, occupancy in (("Waveform 1", ""), ("Spectrogram 1", i % 100 / 100)):
            rows.append(
                [i, view, 1, f"{on:.9f}", f"{off:.9f}", "0.0", "8000.0", length(on, off), occupancy, label]
            )
    return rows


def presence(titles, present, absent):
    def write(events):
        classes = sorted({label for *_, label in events} | {"other"})
        rows = [[*event[:3], *(present if c == event[3] else absent for c in classes)] for event in events]
        return [[*titles.split(","), *classes], *rows]

    return write


def textgrid(long, points=False):
    def line(name, value):
        return f"        {name} = {value} \n" if long else f"{value}\n"

    def write(events):
        marks, end = [], 0
        for _, on, off, label in events:
            marks += [(end, on, "")] * (not points and on > end) + [(on, off, label)]
            end = off
        text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + line("xmin", 0) + line("xmax", end)
        text += "tiers? <exists> \nsize = 1 \nitem []: \n    item [1]:\n" if long else "<exists>\n1\n"
        text += line("class", '"TextTier"' if points else '"IntervalTier"') + line("name", '"calls"')
        kind = "points" if points else "intervals"
        parts = [text, line("xmin", 0), line("xmax", end), line(f"{kind}: size", len(marks))]
        for i, (on, off, label) in enumerate(marks, 1):
            parts += [f"        {kind} [{i}]:\n" * long]
            parts += [line("number", on)] if points else [line("xmin", on), line("xmax", off)]
            parts += [line("mark" if points else "text", '"' + label.replace('"', '""') + '"')]
        return "".join(parts)

    return write


def eaf(events):
    slots = [
        f'<TIME_SLOT TIME_SLOT_ID="{side}{i}" TIME_VALUE="{ms(time)}"/>\n'
        for i, (_, on, off, _) in enumerate(events)
        for side, time in (("b", on), ("e", off))
    ]
    annotations = [
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{i}" TIME_SLOT_REF1="b{i}" TIME_SLOT_REF2="e{i}">\n'
        f"<ANNOTATION_VALUE>{escape(label)}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>\n"
        for i, (*_, label) in enumerate(events)
    ]
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT FORMAT="3.0" VERSION="3.0">\n'
        f'<HEADER TIME_UNITS="milliseconds"/>\n<TIME_ORDER>\n{"".join(slots)}</TIME_ORDER>\n'
        f'<TIER TIER_ID="default"/>\n<TIER TIER_ID="calls">\n{"".join(annotations)}</TIER>\n</ANNOTATION_DOCUMENT>\n'
    )


def jams(events):
    data = [
        {"time": on, "duration": length(on, off), "value": v, "confidence": None} for _, on, off, v in events
    ]
    return json.dumps(
        {"annotations": [{"namespace": "tag_open", "data": data}], "file_metadata": {}}, indent=2
    )


def label_studio_tasks(events):
    """Each uploaded recording's regions."""
    tasks = {}
    for name, on, off, label in events:
        region = {"start": on, "end": off, "channel": 0, "labels": [label]}
        tasks.setdefault(f"/data/upload/3/0a1b2c3d-{name}", []).append(region)
    return tasks.items()


def label_studio(events):
    def annotation(regions):
        return {"result": [{"value": value, "from_name": "label", "type": "labels"} for value in regions]}

    tasks = [
        {"annotations": [annotation(r)], "data": {"audio": audio}} for audio, r in label_studio_tasks(events)
    ]
    return json.dumps(tasks)


def label_studio_min(events):
    return json.dumps(
        [{"audio": a, "label": r, "lead_time": 9.5} for a, r in label_studio_tasks(events)], indent=2
    )


def label_studio_csv(events):
    rows = [[i, 1, audio, i, json.dumps(r), 9.5] for i, (audio, r) in enumerate(label_studio_tasks(events))]
    return [["annotation_id", "annotator", "audio", "id", "label", "lead_time"], *rows]


def records(events):
    keys = ("filename", "onset", "offset", "event_label")
    return json.dumps([dict(zip(keys, event, strict=True)) for event in events], indent=1, ensure_ascii=False)


def named(format, file, separator, header, row):
    """A table with a column for the recording."""
    return Writer(format, file, table(header, row), separator, has_names=True)


def single(format, file, separator, header, row, **options):
    """A table about the recording of its own name."""
    return Writer(format, file, table(header, lambda i, _, *event: row(i, *event)), separator, **options)


# fmt: off
WRITERS = {
    "desed": named("desed", "t.tsv", "\t", "filename,onset,offset,event_label", lambda i, *event: event),
    "spreadsheet": named("spreadsheet", "t.csv", ",", "No.,Species,File,Start (s),Duration",
        lambda i, name, on, off, label: [i, label, name, on, length(on, off)]),
    "json": Writer("json", "t.json", records, has_names=True),
    "dcase": named("dcase", "t.txt", "\t", [], lambda i, name, on, off, label: [name, "park", on, off, label]),
    "audioset": named("audioset", "t.tsv", "\t", "segment_id,start_time_seconds,end_time_seconds,label",
        lambda i, *event: event),
    "audacity": single("audacity", "pond.txt", "\t", [], lambda i, on, off, label: [f"{on:.6f}", f"{off:.6f}", label]),
    "raven": Writer("raven", "pond.Table.1.selections.txt", raven, "\t"),
    "raven over files": named("raven", "t.txt", "\t", [*RAVEN, "Begin File", "File Offset (s)", "Species"],
        lambda i, name, on, off, label: [i, "Spectrogram 1", 1, f"{on + 900:.3f}", f"{off + 900:.3f}", 0, 9, name, on,
                                         label]),
    "kaleidoscope": named("kaleidoscope", "cluster.csv", ",",
        "INDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,Fmin,DATE,TIME,TOP1MATCH*,TOP1DIST,VOCALIZATIONS,MANUAL ID",
        lambda i, name, on, off, label: ["D:\\in", "", name, 0, on, length(on, off), 812.5, "2024-05-01", "05:10:00",
                                         "cluster000", 0.41, 1, label]),
    "birdnet table": named("birdnet", "BirdNET_SelectionTable.txt", "\t",
        [*RAVEN, "Common Name", "Species Code", "Confidence", "Begin Path", "File Offset (s)"],
        lambda i, name, on, off, label: [i, "Spectrogram 1", 1, on, off, 0, 15000, label, "code", "0.8100", name, on]),
    "birdnet csv": named("birdnet", "pond.BirdNET.results.csv", ",",
        "Start (s),End (s),Scientific name,Common name,Confidence,File",
        lambda i, name, on, off, label: [on, off, "Strix aluco", label, "0.8100", name]),
    "birdnet audacity": single("birdnet", "pond.BirdNET.results.txt", "\t", [],
        lambda i, on, off, label: [on, off, f"Strix aluco, {label}", "0.8100"]),
    "birdnet kaleidoscope": named("kaleidoscope", "BirdNET_Kaleidoscope.csv", ",",
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,scientific_name,common_name,confidence,lat,lon,week,overlap,sensitivity",
        lambda i, name, on, off, label: ["/in", "", name, on, length(on, off), "Strix aluco", label, "0.8100",
                                         "-1.0000", "-1.0000", -1, "0.0", "1.0"]),
    "sonic visualiser regions": single("sonic-visualiser", "pond.csv", ",", [],
        lambda i, on, off, label: [f"{on:.9f}", i % 3, f"{off - on:.9f}", label]),
    "sonic visualiser header": single("sonic-visualiser", "pond.csv", ",", "TIME,VALUE,DURATION,LABEL",
        lambda i, on, off, label: [f"{on:.9f}", i % 3, f"{off - on:.9f}", label]),
    "sonic visualiser instants": single("sonic-visualiser", "pond.txt", "\t", [],
        lambda i, on, off, label: [f"{on:.9f}", label], points=True),
    "textgrid": Writer("textgrid", "pond.TextGrid", textgrid(long=True)),
    "textgrid short": Writer("textgrid", "pond.TextGrid", textgrid(long=False)),
    "textgrid points": Writer("textgrid", "pond.TextGrid", textgrid(long=True, points=True), points=True),
    "eaf": Writer("elan", "pond.eaf", eaf),
    "elan": single("elan", "pond.txt", "\t", [],
        lambda i, on, off, label: ["calls", "", on, off, length(on, off), label]),
    "elan in two notations": single("elan", "pond.txt", "\t", [],
        lambda i, on, off, label: ["calls", "Ann", clock(on), on, clock(off), off, clock(off - on), length(on, off),
                                   label]),
    "elan by tier": single("elan", "pond.txt", "\t", "Begin Time - msec,End Time - msec,Duration - msec,calls",
        lambda i, on, off, label: [ms(on), ms(off), ms(off - on), label]),
    "rttm": named("rttm", "t.rttm", " ", [],
        lambda i, name, on, off, label: ["SPEAKER", name, 1, f"{on:.3f}", f"{off - on:.3f}", "<NA>", "<NA>", label,
                                         "<NA>", "<NA>"]),
    "jams": Writer("jams", "pond.jams", jams),
    "label studio": Writer("label-studio", "export.json", label_studio, has_names=True),
    "label studio min": Writer("label-studio", "export.json", label_studio_min, has_names=True),
    "label studio csv": Writer("label-studio", "export.csv", label_studio_csv, ",", has_names=True),
    "das": single("das", "pond_annotations.csv", ",", "name,start_seconds,stop_seconds,channel",
        lambda i, on, off, label: [label, on, off, -1]),
    "warbler": named("warbler", "t.csv", ",", ",sound.files,channel,selec,start,end,bottom.freq,top.freq,label",
        lambda i, name, on, off, label: [i, name, 1, i, on, off, 2.1, 7.5, label]),
    "crowsetta": named("crowsetta", "t.csv", ",", "label,onset_s,offset_s,notated_path,annot_path,sequence,annotation",
        lambda i, name, on, off, label: [label, on, off, name, f"{name}.not.mat", 0, i]),
    "audition": single("audition", "pond.csv", "\t", "Name,Start,Duration,Time Format,Type,Description",
        lambda i, on, off, label: [label, audition_clock(on), audition_clock(off - on), "decimal", "Cue", ""]),
    "audition in samples": single("audition", "pond.csv", "\t", "Name,Start,Duration,Time Format,Type,Description",
        lambda i, on, off, label: [label, 48 * ms(on), 48 * ms(off - on), "48000 Hz", "Cue", ""]),
    "few-shot": Writer("few-shot", "t.csv", presence("Audiofilename,Starttime,Endtime", "POS", "NEG"), ",", True),
    "presence": Writer("presence", "t.csv", presence("file,start_time,end_time", "1.0", "0.0"), ",", True),
}
# fmt: on
