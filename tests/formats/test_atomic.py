import errno

import pytest
import soundfile

from earmark.formats.atomic import atomic
from earmark.formats.audio import writing_audio


def test_two_writers_leave_one_whole_file(tmp_path):
    path = tmp_path / "new/a.npy"
    with atomic(path) as first, atomic(path) as second:
        first.write_text("first")
        second.write_text("second")
        assert not path.exists()
    assert [file.read_text() for file in path.parent.iterdir()] == ["first"]


def test_a_full_disk_is_named_and_the_earlier_file_stays(tmp_path):
    (path := tmp_path / "a.tsv").write_text("earlier")
    with pytest.raises(OSError, match=r"No space.*a\.tsv"), atomic(path) as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_audio_that_cannot_be_written_is_named_and_leaves_nothing(tmp_path):
    with (
        pytest.raises(OSError, match=r"a\.wav could not be written"),
        writing_audio(tmp_path / "a.wav", 8000),
    ):
        raise soundfile.LibsndfileError(2)  # "System error"
    assert not list(tmp_path.iterdir())
