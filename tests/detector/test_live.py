import json

import numpy as np
import pytest
from builders import RATE, bursts, detector

import earmark
from earmark.detector.live import detect_live
from earmark.errors import InputError

SOUND = bursts(8)


def ending_with(error):
    yield from np.split(SOUND, 16)
    raise error


@pytest.mark.parametrize("format", ["desed", "json", "raven", "audacity"])
def test_ctrl_c_ends_live_audio_with_all_its_events(tmp_path, format):
    made, out = detector(), tmp_path / "events.txt"
    out.write_text("older")
    detect_live(made, RATE, ending_with(KeyboardInterrupt), out, format=format, overwrite=True)
    rows = json.loads(out.read_text()) if format == "json" else earmark.read_events(out).to_dict("records")
    assert sorted(row["offset"] for row in rows) == sorted(made.detect((SOUND, RATE))["offset"])
    assert list(tmp_path.iterdir()) == [out]


def test_a_broken_pipe_keeps_both_the_older_table_and_the_new_events(tmp_path):
    made, out = detector(), tmp_path / "events.tsv"
    out.write_text("older")
    with pytest.raises(InputError, match="damaged"):
        detect_live(made, RATE, ending_with(InputError("damaged")), out, overwrite=True)
    assert out.read_text() == "older"
    assert (tmp_path / "events.tsv.partial").read_text().count("stdin") == len(made.detect((SOUND, RATE)))
