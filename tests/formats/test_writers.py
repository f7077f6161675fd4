import csv
import json
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from earmark.errors import InputError
from earmark.events import COLUMNS
from earmark.formats.labels import read_events
from earmark.formats.names import match_names
from earmark.formats.writers import FORMATS, write_events


def table(*rows):
    return pd.DataFrame(rows, columns=[*COLUMNS, "confidence"])


ONE = table(("a.wav", 0.5, 1.25, "dog", 0.75))
labels = st.text("=+-@'\"#\\,;|\t {}01.eNAé犬", min_size=1, max_size=6).filter(
    lambda text: text == text.strip()
)
microseconds = st.integers(0, 10**11)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=60)
@given(st.lists(st.tuples(microseconds, microseconds, labels), min_size=1, max_size=3))
@example([(0, 1, "=1+1"), (0, 0, "'=1"), (5, 9, "<script>"), (1, 2, "NA")])
def test_every_format_reads_back_the_same(format, spans):
    names = ["=x/a 1.2.wav", "-b.wav", "# c.wav"]
    rows = [
        (names[i % 2], min(a, b) / 1e6, max(a, b) / 1e6, label, 0.5) for i, (a, b, label) in enumerate(spans)
    ]
    events = table(*rows, (names[2], None, None, None, None)).sort_values("filename", kind="stable")
    with tempfile.TemporaryDirectory() as folder:
        write_events(events, Path(folder, "out"), format)
        back = read_events(Path(folder, "out"))
    back["filename"] = back["filename"].map(match_names(back["filename"], names))
    expected = events[COLUMNS] if format == "audacity" else events
    back = back.sort_values("filename", kind="stable").set_axis(expected.index)
    pd.testing.assert_frame_equal(back, expected, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("format", ["desed", "audacity", "raven"])
def test_no_cell_is_a_formula(tmp_path, format):
    write_events(
        table(*(("=a.wav", 0.0, 1.0, f"{sign}1+1", 1.0) for sign in "=+-@")), tmp_path / "out", format
    )
    rows = csv.reader((tmp_path / "out").read_text().splitlines(), delimiter="\t")
    cells = [cell for row in rows for cell in row]
    assert "'=1+1" in cells
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_a_table_is_written_to_the_letter(tmp_path):
    events = table(*ONE.to_numpy(), ("b.wav", None, None, None, None), ("a.wav", 0, 1, 7, None))
    write_events(events, tmp_path / "out")
    assert (tmp_path / "out").read_text().splitlines() == [
        "filename\tonset\toffset\tevent_label\tconfidence",
        "a.wav\t0.500000\t1.250000\tdog\t0.750000",
        "a.wav\t0.000000\t1.000000\t7\t",
        "b.wav",
    ]
    write_events(ONE, tmp_path / "out.json", "json")
    assert json.loads((tmp_path / "out.json").read_text()) == ONE.to_dict("records")


def test_no_table_replaces_a_recording(tmp_path):
    (tmp_path / "a.WAV").write_text("sound")
    (tmp_path / "link.tsv").symlink_to("a.WAV")
    for name in "a.WAV", "link.tsv":
        with pytest.raises(InputError, match="is a recording"):
            write_events(ONE, tmp_path / name, overwrite=True)
    assert (tmp_path / "a.WAV").read_text() == "sound"


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_is_overwritten_unasked(tmp_path, format):
    out = tmp_path / "out"
    events = pd.concat([ONE, ONE.assign(filename="b.wav")])
    write_events(events, out, format)
    with pytest.raises(InputError, match="--overwrite"):
        write_events(events.assign(event_label="cat"), out, format)
    assert set(read_events(out)["event_label"]) == {"dog"}
    write_events(events.assign(event_label="cat"), out, format, overwrite=True)
    assert set(read_events(out)["event_label"]) == {"cat"}


def test_each_recording_gets_its_own_file_inside_the_folder(tmp_path):
    names = ["a.wav", "a.flac", "a.mp3", "../b.wav", str(tmp_path / "c.wav")]
    write_events(pd.concat([ONE.assign(filename=name) for name in names]), tmp_path / "out", "audacity")
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]
    found = {path.name for path in (tmp_path / "out").rglob("*.txt")}
    assert found == {"a.wav.txt", "a.flac.txt", "a.mp3.txt", "b.txt", "c.txt"}
