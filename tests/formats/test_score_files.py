import numpy as np
import pandas as pd
import pytest

from earmark.errors import InputError
from earmark.formats.scores import is_score_folder, read_scores, score_writer

CLASSES = ("=1+1", "007", "Mésange")
VALUES = np.random.default_rng(0).random((700, 3), np.float32) ** 9


@pytest.mark.parametrize("hop", [0.015625, 512 / 22050])
def test_chunks_read_back_exactly(tmp_path, hop):
    duration = round(699.3 * hop, 6)
    with score_writer(tmp_path, "x/a.1.wav", CLASSES, hop, overwrite=False) as write:
        write(VALUES[:300], 300 * hop)
        write(VALUES[:0], 300 * hop)
        write(VALUES[300:], duration)
    plain = pd.read_csv(tmp_path / "x/a.1.tsv", sep="\t")
    assert plain["onset"][1:].tolist() == plain["offset"][:-1].tolist()
    assert is_score_folder(tmp_path)
    scores = read_scores(tmp_path)["x/a.1"]
    assert (scores.classes, scores.duration) == (CLASSES, duration)
    np.testing.assert_array_equal(scores.values.astype(np.float32), VALUES)
    np.testing.assert_allclose(scores.edges[:-1], np.arange(700) * hop, atol=1.1e-6)


def test_a_failure_leaves_the_earlier_table(tmp_path):
    (tmp_path / "a.tsv").write_text("earlier")
    with (
        pytest.raises(InputError, match="--overwrite"),
        score_writer(tmp_path, "a.wav", CLASSES, 1, overwrite=False),
    ):
        pass
    with pytest.raises(KeyError), score_writer(tmp_path, "a.wav", CLASSES, 1, overwrite=True) as write:
        write(VALUES, 700)
        raise KeyError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    "text", ["onset\toffset\tevent_label\n0\t1\t7\n", "onset\toffset\tbird\n0\t1\towl\n", ""]
)
def test_label_files_are_no_scores(tmp_path, text):
    (tmp_path / "a.tsv").write_text(text)
    assert not is_score_folder(tmp_path)


@pytest.mark.parametrize(
    "rows", ["", "0\t1\n", "0\t1\tnan\n", "0\t1\t0\n1\t2\tx\n", "0\t1\t0\n2\t3\t0\n3\t4\t0\n"]
)
def test_a_bad_table_is_named(tmp_path, rows):
    (tmp_path / "a.tsv").write_text("onset\toffset\tdog\n" + rows)
    with pytest.raises(InputError, match=r"a\.tsv"):
        read_scores(tmp_path)
