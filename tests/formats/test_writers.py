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
from earmark.formats.writers import FORMATS, event_writer, rows_of, write_events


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


def test_standard_output(capsys):
    with event_writer(None, "desed", several=True, overwrite=False) as write:
        write("a.wav", rows_of(ONE))
        write("b.wav", [])
    header = "filename\tonset\toffset\tevent_label\tconfidence\n"
    assert capsys.readouterr().out == header + "a.wav\t0.500000\t1.250000\tdog\t0.750000\nb.wav\n"
    with pytest.raises(InputError, match="-o"), event_writer(None, "raven", several=True, overwrite=False):
        pass


def test_finished_recordings_outlive_an_interruption(tmp_path):
    out = tmp_path / "out.json"
    with pytest.raises(KeyboardInterrupt), event_writer(out, "json", several=True, overwrite=False) as write:
        write("a.wav", rows_of(ONE))
        assert "dog" in out.read_text()
        raise KeyboardInterrupt
    assert json.loads(out.read_text()) == ONE.to_dict("records")


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_is_overwritten_unasked(tmp_path, format):
    out = tmp_path / "out"
    events = pd.concat([ONE, ONE.assign(filename="b.wav")])
    write_events(events, out, format)
    with (
        pytest.raises(InputError, match="--overwrite"),
        event_writer(out, format, several=True, overwrite=False),
    ):
        pytest.fail("the refusal comes before any work")
    assert set(read_events(out)["event_label"]) == {"dog"}
    write_events(events.assign(event_label="cat"), out, format, overwrite=True)
    assert set(read_events(out)["event_label"]) == {"cat"}


def test_each_recording_gets_its_own_file_inside_the_folder(tmp_path):
    names = ["a.wav", "a.flac", "a.mp3", "../b.wav", str(tmp_path / "c.wav")]
    write_events(pd.concat([ONE.assign(filename=name) for name in names]), tmp_path / "out", "audacity")
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]
    found = {path.name for path in (tmp_path / "out").rglob("*.txt")}
    assert found == {"a.wav.txt", "a.flac.txt", "a.mp3.txt", "b.txt", "c.txt"}
