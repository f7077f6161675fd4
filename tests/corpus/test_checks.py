import shutil
from dataclasses import replace

import pytest
from data_folders import labelled, make, names

from earmark.corpus.checks import check
from earmark.corpus.layouts import read_layout
from earmark.corpus.overview import summary
from earmark.errors import InputError


def read(root):
    return read_layout("folder", root)


@pytest.fixture
def root(tmp_path):
    return make(tmp_path, labelled("train/a", "train/b", "validation/c", "validation/d", "test/e"))


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("validation/c", "train/a"),
        ("test/e", "train/a"),
        ("test/e", "validation/c"),
        ("test/e", "unlabelled/u"),
    ],
)
def test_a_copy_of_held_out_audio_is_named_and_left_out(root, original, copy):
    make(root, {"unlabelled/u.wav": 10})
    assert check(read(root)).notes == ()
    shutil.copy(root / f"{original}.wav", root / f"{copy}.wav")
    for _ in range(2):
        corpus = check(read(root))
        paths = [r.path for r in corpus.strong + corpus.unlabelled + corpus.validation + corpus.test]
        assert set(root.rglob("*.wav")) - set(paths) == {root / f"{copy}.wav"}
        assert f"{copy}.wav" in summary(corpus)
        assert f"{original}.wav" in summary(corpus)


def test_files_that_differ_in_one_sample_are_no_copies(root):
    data = (root / "test/e.wav").read_bytes()
    (root / "train/a.wav").write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    assert names(check(read(root)).strong) == ["a.wav", "b.wav"]


def test_background_may_come_from_the_validation_recordings(root):
    corpus = replace(read(root), background=read(root).validation)
    assert check(corpus) == corpus


def test_training_on_nothing_but_held_out_audio_is_refused(root):
    for name in "ab":
        shutil.copy(root / "test/e.wav", root / f"train/{name}.wav")
    with pytest.raises(InputError, match="nothing is left to train on"):
        check(read(root))
