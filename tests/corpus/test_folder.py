import json
import pickle

import pytest
from data_folders import HEADER, labelled, make, names

from earmark.corpus.checks import check
from earmark.corpus.folder import read_folder
from earmark.corpus.layouts import read_layout
from earmark.corpus.overview import summary
from earmark.corpus.recordings import CorpusReader
from earmark.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(files, share=0.0):
        root = make(tmp_path / "夜 [1], a=b", files)
        if share:
            return read_layout("folder", root, validation_share=share)
        reader = CorpusReader()
        return reader.finish(read_folder(root, reader))

    return read


def test_every_kind_of_part(read):
    corpus = read(
        labelled("train/x/a", "train/y/a", "validation/x/a", "Test/c")
        | labelled("train/quiet", text="")
        | dict.fromkeys(["train/bare.wav", "train/t.flac", "unlabelled/u.wav", "background/b.wav"], 10)
        | {
            "events/owl/1.wav": 2,
            "train/tags.csv": 'file,tags\nt,"cat,dog"',
            "train/._a.wav": "",
            "notes.txt": "Hi",
        }
    )
    assert corpus.classes == ("cat", "dog", "owl")
    assert {r.name: r.events for r in corpus.strong} == {
        "quiet.wav": (),
        "x/a.wav": ((1, 2, "dog"),),
        "y/a.wav": ((1, 2, "dog"),),
    }
    assert [r.tags for r in corpus.weak] == [("cat", "dog")]
    assert [r.events for r in corpus.isolated] == [((0, 2, "owl"),)]
    assert names(corpus.unlabelled) == ["bare.wav", "unlabelled/u.wav"]
    assert names(corpus.background + corpus.validation + corpus.test) == [
        "background/b.wav",
        "x/a.wav",
        "c.wav",
    ]
    assert "used as unlabelled and not as free of events (1): bare.wav" in summary(corpus)
    assert pickle.loads(pickle.dumps(corpus)) == corpus


A, B = "\t1\t2\tdog\n", "\t3\t4\tdog\n"
AUDIO = {"train/a.wav": 10, "validation/a.wav": 10}
ARRANGED = {
    "a table in each part": AUDIO
    | {"train/t.tsv": HEADER + "a" + A, "validation/t.tsv": HEADER + "audio\\a.wav" + B},
    "one table": AUDIO | {"all.csv": f"{HEADER}train/a.wav{A}D:\\birds\\validation\\a.wav{B}"},
    "tables named after parts": AUDIO
    | {"train.tsv": HEADER + "a.wav" + A, "meta/val.tsv": HEADER + "a.wav" + B},
    "raven and audacity": AUDIO
    | {
        "train/a.wav.txt": A[1:],
        "validation/a.Table.1.selections.txt": "Selection\tBegin Time (s)\tEnd Time (s)\tx\n1" + B,
    },
    "labels in folders of their own": AUDIO | {"train/labels/a.txt": A[1:], "labels/validation/a.txt": B[1:]},
    "parts below audio/": {f"audio/{name}": 10 for name in AUDIO}
    | {"labels/train/a.txt": A[1:], "labels/validation/a.txt": B[1:]},
    "tables that split one folder": {"wav/a.wav": 10, "wav/b.wav": 10}
    | {"train.csv": HEADER + "a.wav" + A, "validation.csv": HEADER + "b.wav" + B},
    "validate/": labelled("audio/train/a", text=A[1:]) | labelled("audio/validate/a", text=B[1:]),
    "dev/ beside train/": labelled("train/a", text=A[1:]) | labelled("dev/a", text=B[1:]),
    "tables with the part among their words": {"a.wav": 10, "b.wav": 10}
    | {"set_train_strong.csv": HEADER + "a.wav" + A, "set-val.v2.csv": HEADER + "b.wav" + B},
    "the same labels twice": AUDIO | {"train/a.txt": A[1:], "all.tsv": f"{HEADER}train/a{A}validation/a{B}"},
}


@pytest.mark.parametrize("way", ARRANGED)
def test_labels_find_their_audio(read, way):
    corpus = read(ARRANGED[way])
    assert [r.events for r in corpus.strong] == [((1, 2, "dog"),)]
    assert [r.events for r in corpus.validation] == [((3, 4, "dog"),)]
    assert corpus.notes == ()


def test_labels_of_missing_audio_go_to_no_namesake(read):
    files = labelled("x/b", "y/b") | {"x/a.txt": A[1:], "y/a.wav": 10, "z/x/b.txt": B[1:]}
    corpus = read(files | {"x/c.txt": A[1:], "x/c2.tsv": HEADER + "a.wav" + A})
    assert names(corpus.strong) == ["x/b.wav", "y/b.wav"]
    assert "Label files whose audio is missing (3)" in summary(corpus)


def test_label_files_beside_isolated_events_go_to_no_namesake(read):
    corpus = read(labelled("events/owl/1") | {"1.wav": 10})
    assert (corpus.strong, corpus.classes) == ((), ("owl",))


def test_a_name_alone_means_no_events_but_a_list_of_files_does_not(read):
    files = dict.fromkeys(["a.wav", "b.wav", "c.wav", "d.wav"], 10) | {"d.csv": HEADER}
    corpus = read(
        files | {"t.tsv": f"{HEADER}a.wav{A}b.wav\n", "lengths.tsv": "filename\tduration\nc.wav\t10\n"}
    )
    assert [(r.name, len(r.events)) for r in corpus.strong] == [("a.wav", 1), ("b.wav", 0), ("d.wav", 0)]
    assert names(corpus.unlabelled) == ["c.wav"]


def test_the_summary_tells_what_was_accepted(read):
    corpus = read(
        labelled("train/a", text="0\t10\tDog\n2\t3\tdog\n9\t10.1\tDog \n")
        | labelled("validation/b", text="1\t2\tDOG\n1\t2\towl\n")
        | {"train/broken.wav": "", "train/broken.txt": ""}
    )
    assert corpus.classes == ("Dog",)
    assert corpus.strong[0].events == ((0, 10, "Dog"), (2, 3, "Dog"), (9, 10.1, "Dog"))
    text = summary(corpus)
    assert "Dog strong 1 3 12.1 1.000 1.100 10.000" in " ".join(text.split())
    for said in (
        "'dog' is read as 'Dog'",
        "overlap, merged",
        "a.txt, line 3",
        "score 0 (1): owl",
        "broken.wav",
    ):
        assert said in text


def test_missing_audio_is_reported_as_coverage(read):
    table = HEADER + "".join(f"{i}.wav{A}" for i in range(10))
    corpus = read({f"{i}.wav": 3 for i in range(9)} | {"t.tsv": table})
    assert len(corpus.strong) == 9
    assert "9 of 10 listed recordings (90.0%). Missing: 9.wav" in summary(corpus)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (labelled("test/b", text="1\t2\tdog\n1500\t2500\tdog\n"), "b.txt, line 2: .*milliseconds"),
        (labelled("test/b", text="1\t2\tdog\n3\t2\tdog\n"), "b.txt, line 2: .*before"),
        (labelled("test/b", text="no idea"), "b.txt, line 1"),
        ({"test/b.wav": 10, "test/t.csv": "Datei;von;bis\nb.wav;1;2"}, "t.csv, line 1"),
        ({"train/detections.tsv": HEADER + "a.wav" + B}, "other times for 'dog'"),
        ({"test/a.wav": 10, "t.tsv": HEADER + "a.wav" + B}, "t.tsv: 'a.wav' could be"),
        ({"events/a.wav": 1}, "events/<class>"),
    ],
)
def test_problems_are_found_before_training(read, files, reason):
    with pytest.raises(InputError, match=reason) as caught:
        read(labelled("train/a") | files)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_folder_without_events_is_refused(tmp_path):
    with pytest.raises(InputError, match="no labelled events"):
        read_layout("folder", make(tmp_path, labelled("a", text="")))


def test_one_table_with_a_part_among_its_words_still_trains(read):
    assert names(read({"a.wav": 10, "field_test_2024.csv": HEADER + "a.wav" + A}).strong) == ["a.wav"]


def test_without_a_validation_folder_each_class_is_in_each_part(read):
    files = labelled(*map(str, range(18))) | labelled("p", text="1\t2\towl") | labelled("q", text="1\t2\tOwl")
    corpus = read(files | labelled("r", text="1\t2\tfox"), share=0.2)
    assert len(corpus.validation) == 4
    assert {e.label for r in corpus.strong for e in r.events} == {"dog", "owl", "fox"}
    assert {e.label for r in corpus.validation for e in r.events} == {"dog", "owl"}
    assert "too few recordings to be in validation too (1): fox" in summary(corpus)


def test_isolated_events_and_background_are_enough(read):
    corpus = read({"events/owl/1.wav": 1, "events/owl/more/2.wav": 1, "background/b.wav": 9}, share=0.2)
    assert (corpus.classes, len(corpus.isolated), corpus.validation) == (("owl",), 2, ())


def test_nothing_is_written_in_the_data_folder(tmp_path):
    root = make(tmp_path, labelled("a", "b", "c"))
    before = {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}
    check(read_layout("folder", root))
    assert {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]} == before


def test_replaced_audio_is_seen(read):
    assert read(labelled("a")).strong[0].duration == 10
    assert read({"a.wav": 7}).strong[0].duration == 7


def test_finch(corpora):
    corpus = check(read_layout("folder", corpora / "finch"))
    assert (len(corpus.strong), len(corpus.validation), corpus.classes) == (70, 25, tuple("012345678"))


def test_urban_sed_with_its_validate_folder_and_its_labels_in_two_formats(read):
    files = {}
    for part in ("train", "validate", "test"):
        event = {"time": 1.00004, "duration": 1, "value": {"label": "siren", "role": "foreground"}}
        files[f"audio/{part}/soundscape_{part}_0.wav"] = 10
        files[f"annotations/{part}/soundscape_{part}_0.txt"] = "1\t2\tsiren\n"
        files[f"annotations/{part}/soundscape_{part}_0.jams"] = json.dumps(
            {"annotations": [{"namespace": "scaper", "data": [event]}], "file_metadata": {"duration": 10}}
        )
    corpus = read(files)
    assert names(corpus.validation) == ["audio/validate/soundscape_validate_0.wav"]
    assert [r.events for r in corpus.strong + corpus.validation + corpus.test] == [((1, 2, "siren"),)] * 3


def test_audiosets_tables_find_downloads_and_class_names(read):
    header = "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\n"
    corpus = read(
        {
            "audio/Yabcdefghi-k.wav": 10,
            "audio/YY_cdefghijk.wav": 10,
            "audioset_train_strong.tsv": header + "abcdefghi-k_30000\t1\t2\t/m/0bt9lr\n",
            "audioset_eval_strong.tsv": header + "Y_cdefghijk_0\t3\t4\t/m/0bt9lr\n",
            "mid_to_display_name.tsv": "/m/0bt9lr\tDog\n",
        }
    )
    assert [r.events for r in corpus.strong + corpus.test] == [((1, 2, "Dog"),), ((3, 4, "Dog"),)]
    assert (corpus.classes, names(corpus.test)) == (("Dog",), ["audio/YY_cdefghijk.wav"])


def test_a_file_and_its_rounded_export_give_each_event_once(read):
    files = labelled("validation/v") | labelled("train/a", text="1.23456\t2\tdog\n")
    (recording,) = read(files | {"train/a.csv": "onset,offset,label\n1.235,2,dog\n"}).strong
    assert len(recording.events) == 1


def test_birdnets_results_are_labels_only_where_there_are_no_others(read):
    results = {f"{name}.BirdNET.results.txt": "3\t6\towl\t0.12\n" for name in "ab"}
    corpus = read(labelled("a") | {"b.wav": 10} | results)
    assert [r.events for r in corpus.strong] == [((1, 2, "dog"),), ((3, 6, "owl"),)]
    assert "BirdNET results are left out (1): a.wav" in summary(corpus)
    assert "all count as certain" in summary(corpus)
