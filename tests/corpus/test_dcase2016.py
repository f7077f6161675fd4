import pytest
from dcase2016_folders import TUT, write_task2, write_tut

from earmark.corpus.checks import check
from earmark.corpus.layouts import read_layout
from earmark.errors import InputError


def names(part):
    return [recording.name for recording in part]


def test_task2(tmp_path):
    corpus = check(read_layout("dcase2016_task2", write_task2(tmp_path)))
    assert corpus.classes == ("cough", "keys", "phone")
    assert [len(part) for part in (corpus.isolated, corpus.validation, corpus.test, corpus.strong)] == [
        9,
        3,
        2,
        0,
    ]
    assert corpus.background == corpus.validation
    assert {event.label for event in corpus.test[0].events} == set(corpus.classes)
    assert not corpus.notes
    assert not read_layout("dcase2016_task2", tmp_path / "dcase2016_task2_train_dev").test


def test_the_real_office(corpora):
    corpus = read_layout("dcase2016_task2", corpora / "office")
    assert (len(corpus.classes), len(corpus.isolated), len(corpus.validation)) == (11, 220, 18)


def test_tut_pools_its_folds_or_validates_on_one(tmp_path):
    write_tut(tmp_path)
    pooled = read_layout("tut2016", tmp_path, scene="residential_area")
    assert pooled.classes == TUT
    assert pooled.folds == ({"a000.wav", "a004.wav"}, {"a001.wav"}, {"a002.wav"}, {"a003.wav"})
    assert all(r.path.parent.name == "residential_area" and len(r.events) == 6 for r in pooled.strong)
    assert all(0.5 <= r.events[0].onset <= 0.8 for r in pooled.strong)
    assert not pooled.validation
    one = read_layout("tut2016", tmp_path, fold=1)
    assert names(one.validation) == ["a000.wav", "a004.wav"]
    assert names(one.strong) == ["a001.wav", "a002.wav", "a003.wav"]


def test_tuts_evaluation_set_is_the_test_part(tmp_path):
    write_tut(tmp_path / "TUT-sound-events-2016-development", ["home"])
    write_tut(tmp_path / "TUT-sound-events-2016-evaluation", ["home"], seed=1)
    corpus = read_layout("tut2016", tmp_path)
    assert {r.path.parts[-4] for r in corpus.test} == {"TUT-sound-events-2016-evaluation"}
    assert {r.path.parts[-4] for r in corpus.strong} == {"TUT-sound-events-2016-development"}


def test_mistakes_are_named(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        read_layout("dcase2016_task2", tmp_path / "absent")
    with pytest.raises(InputError, match="lacks dcase2016_task2_train/"):
        read_layout("dcase2016_task2", tmp_path)
    with pytest.raises(InputError, match="one of: home, residential_area"):
        read_layout("tut2016", write_tut(tmp_path), scene="street")
    fold = tmp_path / "evaluation_setup/home_fold2_test.txt"
    fold.write_text("audio/home/a000.wav\thome\n")
    with pytest.raises(InputError, match="no other fold names"):
        read_layout("tut2016", tmp_path)
    fold.unlink()
    with pytest.raises(InputError, match=r"home_fold2_test\.txt: is missing"):
        read_layout("tut2016", tmp_path)
