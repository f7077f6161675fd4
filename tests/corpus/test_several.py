import shutil

import pytest
from data_folders import HEADER, labelled, make, names

from earmark.corpus.corpus import PARTS, Unknown
from earmark.corpus.layouts import corpus_from_settings, read_corpus
from earmark.errors import InputError


@pytest.fixture
def home(tmp_path):
    table = HEADER + "a.wav\t1\t2\tDog\na.wav\t3\t4\tSpeech\n"
    files = dict.fromkeys(["metadata/validation/validation.tsv", "metadata/train/synthetic.tsv"], table)
    files["metadata/train/weak.tsv"] = "filename\tevent_labels\nw.wav\tDog\n"
    audio = ["validation/a", "train/synthetic/a", "train/weak/w", "train/unlabel_in_domain/u"]
    return make(tmp_path / "home", files | {f"audio/{name}.wav": 10 for name in audio})


@pytest.fixture
def street(tmp_path):
    files = labelled(*"abcde", "test/t", text="1\t2\tcar\n3\t4\tpeople talking\n")
    return make(tmp_path / "street", files | {"background/b.wav": 10, "events/car/1.wav": 10})


def test_a_class_that_a_corpus_never_labelled_is_unknown_in_all_its_parts(home, street):
    corpus = read_corpus([home, {"root": street, "rename": {"people talking": "speech"}}])
    assert corpus.classes == ("Dog", "car", "speech")
    for part in set(PARTS) - {"unlabelled"}:
        assert len(set(names(getattr(corpus, part)))) == len(getattr(corpus, part)) > 0
        for recording in getattr(corpus, part):
            assert recording.unknown == (Unknown(0, 10, "car" if recording.name[0] == "h" else "Dog"),)
    assert [name.split("/")[0] for name in names(corpus.validation)] == ["home", "street"]
    assert "car strong 4 80.0% 4" in " ".join(corpus.summary().split())
    assert corpus_from_settings(corpus.source) == corpus


def test_a_list_of_roots_is_the_same(home, street):
    given = read_corpus(street).source | {"root": [str(home), str(street)]}
    assert corpus_from_settings(given) == read_corpus([home, street])


def test_shared_settings_may_name_the_labels_of_any_corpus(home, street):
    corpus = read_corpus([home, street], classes=["dog", "car"], ignore=["Speech"])
    assert corpus.classes == ("Dog", "car")
    assert corpus.strong[0].unknown == (Unknown(3, 4), Unknown(0, 10, "car"))
    with pytest.raises(InputError, match=r"data\.classes names 'whale'"):
        read_corpus([home, street], classes=["dog", "whale"])
    with pytest.raises(InputError, match=r"Nothing reads data\.corpora\.1\.fold"):
        read_corpus([home, {"root": street, "fold": 1}])


def test_a_corpus_can_be_labelled_for_a_class_that_never_occurs_in_it(home, street):
    corpus = read_corpus([home, {"root": street, "classes": ["car", "Dog"]}])
    assert corpus.test[0].unknown == (Unknown(0, 10, "Speech"),)


def test_corpora_without_the_classes_add_unlabelled_audio_or_background(home, street, tmp_path):
    archive = make(tmp_path / "archive", {"night.wav": 3, "background/wind.wav": 3})
    corpus = read_corpus([home, street, archive], classes=["Dog"])
    assert {name.split("/")[0] for name in names(corpus.unlabelled)} == {"home", "street", "archive"}
    assert [(r.name, r.unknown) for r in corpus.background] == [("archive/background/wind.wav", ())]
    assert names(corpus.strong + corpus.validation) == ["home/synthetic/a.wav", "home/a.wav"]


def test_one_corpus_cannot_train_on_what_another_holds_out(home, street):
    shutil.copy(street / "test/t.wav", home / "audio/train/weak/w.wav")
    assert read_corpus([home, street]).weak == ()


def test_folders_of_one_name_keep_their_recordings_apart(tmp_path):
    roots = [
        make(tmp_path / top / "data", labelled("train/a", "val/v") | {"train/a.wav": n, "val/v.wav": n})
        for top, n in [("x", 4), ("y", 5)]
    ]
    assert names(read_corpus(roots).strong) == ["1-data/a.wav", "2-data/a.wav"]


def test_the_problems_of_all_corpora_come_at_once(home, street):
    make(home, {"metadata/eval/public.tsv": HEADER + "a.wav\t2\t1\tDog\n"})
    make(street, {"a.txt": "2\t1\tcar\n"})
    with pytest.raises(InputError) as caught:
        read_corpus([home, street])
    assert len(caught.value.problems) == 2
