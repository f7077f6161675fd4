import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
from data_folders import labelled, make, names
from dcase2016_folders import write_task2
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from earmark.corpus.corpus import Corpus, Event, Recording, Unknown, reference
from earmark.corpus.layouts import corpus_from_settings, read_corpus
from earmark.corpus.preparing import prepared
from earmark.corpus.recordings import Survey
from earmark.errors import InputError
from earmark.formats.audio import read_audio


def test_a_corpus_knows_the_settings_that_read_it_until_it_is_changed(tmp_path):
    corpus = read_corpus(make(tmp_path, labelled(*"abcdef")), seed=3, validation_share=0.5)
    assert repr(corpus) == "<Corpus of dog: 3 strong, 3 validation recordings>"
    assert corpus_from_settings(pickle.loads(pickle.dumps(corpus)).source) == corpus
    assert replace(corpus, strong=corpus.strong[:1]).source is None


def test_settings_stored_before_the_label_settings_still_read(tmp_path):
    stored = dict(held_back=0.0, layout="folder", validation_share=0.2, seed=0, label_column=None)
    corpus = corpus_from_settings(stored | {"root": str(make(tmp_path, labelled(*"abcdefghij")))})
    assert names(corpus.validation) == ["h.wav", "i.wav"]


@pytest.mark.parametrize(
    "data",
    [
        ["data=folder", "data.root=A"],
        ["data=folder", "data.root=[A,B]"],
        ["data=several", "data.corpora=[A,{layout:folder,root:B,rename:{x:dog}}]"],
    ],
)
def test_the_settings_work_as_typed_on_the_command_line(tmp_path, monkeypatch, data):
    for folder, seconds in [("A", 8), ("B", 9)]:
        files = {f"{site}_1.wav": seconds for site in "pq"}
        files |= {f"{site}_1.csv": "von,bis,was\n1,2,1\n3,4,Unknown\n5,6,owl" for site in "pq"}
        make(tmp_path / folder, files)
    monkeypatch.chdir(tmp_path)
    typed = "rename={1:dog} columns={onset:von,offset:2,label:was} ignore=[Unknown] classes=[dog] channel=1"
    typed += ' labelled=to_last_label keep_case=true encoding=cp1250 group="^([^_]+)_"'
    with initialize_config_module("earmark.conf", version_base="1.3"):
        config = compose("train", [*data, *(f"data.{setting}" for setting in typed.split())])
    recording = corpus_from_settings(OmegaConf.to_container(config.data)).strong[0]
    assert (recording.events, recording.channel) == (((1, 2, "dog"),), 1)
    assert set(recording.unknown) == {Unknown(3, 4), Unknown(6, 8)}


def test_a_corpus_built_by_hand_is_prepared_once(tmp_path):
    make(tmp_path, {f"{n}.wav": 5 for n in range(5)})
    strong = tuple(
        Recording(f"{n}.wav", tmp_path / f"{n}.wav", 5, 1000, (Event(1, 2, "dog"),), ("cat",))
        for n in range(5)
    )
    for classes in [(), ("cat", "dog")]:
        corpus = prepared(Corpus(classes, strong))
        assert (corpus.classes, len(corpus.strong), len(corpus.validation)) == (("cat", "dog"), 4, 1)
        assert corpus.validation[0].unknown == (Unknown(0, 5, "cat"),)
        assert prepared(corpus) == corpus
    with pytest.raises(InputError, match="no labelled events"):
        prepared(Corpus(unlabelled=strong))


def test_an_own_layout_reads_through_a_survey(tmp_path):
    make(tmp_path, labelled("fit/a", "dev/b") | {"fit/w.wav": 3, "tags.csv": "file,tags\nw.wav,cat"})
    reader = Survey(rename={"cat": "pet"})
    train = reader.part(tmp_path / "fit", [tmp_path / "fit/a.txt", tmp_path / "tags.csv"])
    validation = reader.part(tmp_path / "dev", [tmp_path / "dev/b.txt"])
    corpus = reader.finish(Corpus((), train.strong, train.tagged, validation=validation.strong))
    assert corpus.classes == ("dog", "pet")
    assert prepared(corpus) == corpus


def events(*files, label="dog"):
    return pd.DataFrame({"filename": files, "onset": 1.0, "offset": 2.0, "event_label": label})


def test_a_corpus_from_tables_holds_what_they_name(tmp_path):
    make(tmp_path, {f"{name}.wav": 5 for name in "abqwuvz"} | labelled("t"))
    quiet = pd.DataFrame({"filename": ["q.wav"]})
    corpus = Corpus.from_tables(
        tmp_path,
        strong=pd.concat([events("a.wav", "b"), quiet]),
        weak=pd.DataFrame({"filename": ["w.wav", "a.wav"], "event_labels": [["cat", "dog"], ["cat"]]}),
        unlabelled=pd.DataFrame({"filename": ["u.wav"]}),
        validation=events("v.wav").set_index("filename"),
        test=tmp_path / "t.txt",
        rename={"cat": "NA"},
    )
    assert [(r.name, len(r.events), r.tags) for r in corpus.strong + corpus.weak] == [
        ("a.wav", 1, ("NA",)),
        ("b.wav", 1, ()),
        ("q.wav", 0, ()),
        ("w.wav", 0, ("NA", "dog")),
    ]
    assert names(corpus.unlabelled + corpus.validation + corpus.test) == ["u.wav", "v.wav", "t.wav"]
    assert prepared(corpus) == corpus


def test_the_reference_of_a_corpus_builds_it_again():
    demo = read_corpus(layout="demo", size=0.1)
    parts = ("strong", "weak", "validation", "test")
    folders = {part: getattr(demo, part)[0].path.parent for part in (*parts, "unlabelled")}
    again = Corpus.from_tables(folders, **{part: reference(getattr(demo, part)) for part in parts})
    assert again == replace(demo, isolated=())


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        (dict(strong=events("a.wav", "b.wav").assign(offset=[2, 0.5])), "the strong DataFrame, line 3"),
        (dict(strong=events("gone.wav")), "none of the recordings of the strong table"),
        (dict(strong=events("a.wav"), validation=events("a.wav")), "nothing is left to train on"),
        (dict(), "Give a table"),
    ],
)
def test_mistakes_in_tables(tmp_path, tables, reason):
    with pytest.raises(InputError, match=reason):
        Corpus.from_tables(make(tmp_path, {"a.wav": 5, "b.wav": 5}), **tables)


def test_validation_on_the_training_events_is_declared(tmp_path):
    root = write_task2(tmp_path)
    assert read_corpus(root).validation_repeats_training
    assert not read_corpus(root, held_back=0.3).validation_repeats_training


@pytest.mark.parametrize(
    "files", [["long.wav"], ["events/dog/1.wav", "events/dog/2.wav", "background/b.wav"]]
)
def test_made_validation_comes_from_the_chosen_channel(tmp_path, files):
    for name in files:
        seconds = 0.1 if "events" in name else 30
        noise = np.random.default_rng(len(name) + int("2" in name)).normal(0, 0.01, int(seconds * 1000))
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, np.stack([noise + 0.5, noise], 1), 1000, "FLOAT")
    make(tmp_path, {"long.txt": "".join(f"{t}\t{t + 1}\tdog\n" for t in range(1, 29, 3))})
    for channel in (1, 2):
        made = read_corpus(tmp_path, channel=channel).validation[0]
        audio = read_audio(made.path, 1000, made.channel)
        assert (audio.mean() > audio.std() / 2) == (channel == 1)


@pytest.mark.parametrize("kind", ["demo", "composed", "noise", "pieces", "lengths"])
def test_cache_entries_that_were_cut_short_are_made_again(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path / "cache"))
    long = {"a.wav": 30, "a.txt": "".join(f"{t}\t{t + 1}\tdog\n" for t in range(1, 29, 3))}
    root = make(tmp_path / "data", long if kind == "pieces" else {f"events/a/{n}.wav": 1 for n in range(3)})
    settings = dict(layout="demo", size=0.01) if kind == "demo" else dict(root=root)
    first = read_corpus(**settings)
    entries = sorted(path for path in (tmp_path / "cache" / kind).rglob("*") if path.is_file())
    for path in entries[0], entries[-1]:
        size = path.stat().st_size
        path.write_bytes(path.read_bytes()[: size // 2 if path == entries[0] else size - 4])
        assert [r.events for r in read_corpus(**settings).validation] == [r.events for r in first.validation]
        assert path.stat().st_size == size


def test_a_corpus_built_by_hand_may_use_lists_and_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, {"a.wav": 5, "b.wav": 5}))
    strong = [Recording(n, n, 5, 1000, [[3, 4, 7], (1, 2, 7)], unknown=[(4, 5)]) for n in ("a.wav", "b.wav")]
    corpus = prepared(Corpus([7], strong))
    (held,) = corpus.validation
    assert (corpus.classes, held.path) == (("7",), tmp_path / held.name)
    assert (held.events, held.unknown) == ((Event(1, 2, "7"), Event(3, 4, "7")), (Unknown(4, 5),))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"name": "a.wav"}, "share a name: a.wav"),
        ({"path": "gone.wav"}, "gone.wav: there is no such file"),
        ({"events": [(2, 1, "dog")]}, "b.wav: Event.*needs an onset"),
        ({"events": [(1, 2, "cat")]}, "classes lack .*: cat"),
        ({"soft": [(1, 2, "dog", 90)]}, "target from 0 to 1"),
    ],
)
def test_mistakes_in_a_corpus_built_by_hand(tmp_path, change, reason):
    make(tmp_path, {"a.wav": 5, "b.wav": 5})
    a, b = (Recording(n, tmp_path / n, 5, 1000, (Event(1, 2, "dog"),)) for n in ("a.wav", "b.wav"))
    with pytest.raises(InputError, match=reason):
        prepared(Corpus(("dog",), (a, replace(b, **change))))


OWN_LAYOUT = """
import pandas as pd
import earmark

def read(root, label):
    table = pd.DataFrame({"filename": list("abcde"), "onset": 1, "offset": 2, "event_label": label})
    return earmark.Corpus.from_tables(root, strong=table) if label else table
"""


def test_a_layout_of_ones_own_is_named_by_its_target(tmp_path, monkeypatch):
    make(tmp_path, {f"{name}.wav": 5 for name in "abcde"} | {"own_layout.py": OWN_LAYOUT})
    monkeypatch.syspath_prepend(tmp_path)
    data = {"_target_": "own_layout.read", "root": str(tmp_path), "label": "owl"}
    corpus = corpus_from_settings(data)
    assert (corpus.classes, len(corpus.strong), len(corpus.validation)) == (("owl",), 4, 1)
    assert corpus.source == data
    with pytest.raises(
        InputError, match=r"own_layout\.read must return an earmark\.Corpus, but gave a DataFrame"
    ):
        corpus_from_settings(data | {"label": None})
    with pytest.raises(InputError, match="takes no lable"):
        corpus_from_settings(data | {"lable": "owl"})


def test_a_dataframe_keeps_its_classes_whatever_their_type_or_the_files_encoding(tmp_path):
    make(tmp_path, {f"{name}.wav": 5 for name in "abq"})
    numbered = pd.concat([events("a", "b", label=7), pd.DataFrame({"filename": ["q"]})])
    assert Corpus.from_tables(tmp_path, strong=numbered).classes == ("7",)
    assert Corpus.from_tables(tmp_path, strong=events("a", "b", label="鳥"), encoding="cp1250").classes == (
        "鳥",
    )


@pytest.mark.parametrize("setting", ["encoding", "label_format"])
def test_a_typo_in_a_setting_is_not_blamed_on_the_files(tmp_path, setting):
    with pytest.raises(InputError, match=rf"^data\.{setting}=ravn: There is no"):
        read_corpus(make(tmp_path, labelled("a", "b")), **{setting: "ravn"})
