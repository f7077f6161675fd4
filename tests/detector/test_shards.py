from pathlib import Path

import pandas as pd
import pytest
from builders import bursts, detector, recording
from hypothesis import given
from hypothesis import strategies as st

import earmark
from earmark.cli.main import run
from earmark.detector.file import save
from earmark.detector.shards import names_in

SECONDS = {"a.wav": 1, "b.wav": 1, "deep/c.wav": 2, "d.wav": 4}


@pytest.fixture
def made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (name, seconds) in enumerate(SECONDS.items()):
        recording(Path("audio", name), bursts(seconds, seed))
    save(made := detector(), Path("detector.safetensors"))
    return made


def detect(shard, *arguments):
    return run(["detect", ".", "audio", "--shard", shard, *arguments])


@given(st.lists(st.integers(0, 3600), min_size=1, max_size=40), st.integers(1, 9))
def test_shards_hold_each_recording_once_and_about_equally_much_audio(lengths, count):
    durations = {f"{number}.wav": length for number, length in enumerate(lengths)}
    shards = [names_in((number, count), durations) for number in range(1, count + 1)]
    assert sorted(name for shard in shards for name in shard) == sorted(durations)
    totals = [sum(durations[name] for name in shard) for shard in shards]
    assert max(totals) - min(totals) <= max(lengths)
    assert names_in((1, count), dict(reversed(durations.items()))) == shards[0]


@pytest.mark.parametrize("count", [2, 5])
def test_the_shards_tables_add_up_to_the_whole(made, count):
    assert [detect(f"{k}/{count}", "-o", f"parts/{k}.tsv") for k in range(1, count + 1)] == [0] * count
    assert len(list(Path("parts").glob("*.tsv"))) == count
    assert set(earmark.read_events("parts/1.tsv")["filename"]) == {"d.wav"}
    tables = earmark.read_events("parts"), made.detect("audio")
    found, expected = (
        table.sort_values(["filename", "onset", "event_label"], ignore_index=True) for table in tables
    )
    pd.testing.assert_frame_equal(found, expected, atol=1e-4, check_dtype=False)


def test_a_shard_resumes_by_itself_and_one_names_an_unreadable_file(made):
    Path("audio/broken.wav").write_text("no audio")

    def jobs():
        return [earmark.detect_files(made, "audio", f"{k}.tsv", shard=(k, 2)) for k in (1, 2)]

    first, again = jobs(), jobs()
    assert (
        [job.detected for job in first]
        == [job.reused for job in again]
        == [["d.wav"], ["a.wav", "b.wav", "deep/c.wav"]]
    )
    assert [name for job in again for name in job.failed] == ["broken.wav"]


def test_a_shard_of_one_file_still_writes_a_folder(made):
    assert detect("1/2", "--format", "raven", "-o", "raven") == 0
    assert Path("raven/d.Table.1.selections.txt").is_file()


def test_a_shard_keeps_off_anothers_table(made, capsys):
    assert detect("1/2", "-o", "events.tsv") == 0
    before = Path("events.tsv").read_text()
    assert detect("2/2", "-o", "events.tsv") == 1
    assert "not among this audio" in capsys.readouterr().err
    assert Path("events.tsv").read_text() == before


def test_a_shard_that_does_not_exist_is_refused(made, capsys):
    for shard in (0, 4), (5, 4), (1.5, 4), "1/4", 3:
        with pytest.raises(earmark.InputError, match="counted from 1"):
            earmark.detect_files(made, "audio", shard=shard)
    with pytest.raises(SystemExit):
        detect("/4")
    assert "such as 3/16" in capsys.readouterr().err
