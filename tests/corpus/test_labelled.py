import numpy as np
import pytest
from data_folders import HEADER, labelled, make, names
from hypothesis import given
from hypothesis import strategies as st

from earmark.corpus.corpus import Event, Recording, Unknown
from earmark.corpus.labelled import early_stops
from earmark.corpus.layouts import read_corpus, read_layout
from earmark.corpus.preparing import prepared
from earmark.corpus.stretches import outside
from earmark.errors import InputError

HELD = labelled("validation/v")


def rows(onsets, label="dog"):
    return "".join(f"{onset}\t{onset + 0.5}\t{label}\n" for onset in onsets)


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 8))))
def test_outside_is_what_no_stretch_covers(drawn):
    stretches = [(onset, onset + length) for onset, length in drawn]
    free = [second for second in range(20) if not any(a <= second < b for a, b in stretches)]
    assert [s for a, b in outside(stretches, 20) for s in range(int(a), int(b))] == free


def test_labels_that_stop_early_need_a_word_from_the_user(tmp_path):
    make(tmp_path, HELD | {"train/a.wav": 300, "train/a.txt": rows(range(1, 60, 3))})
    with pytest.raises(
        InputError, match=r"a\.wav has 20 events in its first 58 s.*data\.labelled=to_last_label"
    ):
        read_corpus(tmp_path)
    whole = read_corpus(tmp_path, labelled="all")
    assert whole.strong[0].unknown == ()
    assert prepared(whole.mapped(lambda recording: recording)) == whole
    part = read_corpus(tmp_path, labelled="to_last_label")
    assert part.strong[0].unknown == (Unknown(58.5, 300),)
    assert "strong 1 0.08 19.5% 20" in " ".join(part.summary().split())


def stops(duration, *onsets):
    part = [
        Recording(str(n), str(n), duration, 1000, tuple(Event(t, t + 0.3, "a") for t in own))
        for n, own in enumerate(onsets)
    ]
    return early_stops(part, {})


@pytest.mark.parametrize(("duration", "events"), [(18_000, 30), (18_000, 3), (600, 1), (600, 8), (60, 4)])
@pytest.mark.parametrize("recordings", [1, 5, 200])
def test_sparse_but_complete_labels_are_believed(duration, events, recordings):
    rng = np.random.default_rng(0)
    for _ in range(400 // recordings):
        assert not stops(duration, *rng.uniform(0, duration, (recordings, events)))


def test_recordings_that_a_call_started_are_believed():
    assert not stops(60, *[[1], [1, 2]] * 50)


def test_one_bout_well_into_a_night_is_believed():
    assert not stops(18_000, 3000 + np.arange(30) * 2.0)


@pytest.mark.parametrize(("duration", "events", "recordings"), [(3600, 40, 1), (120, 8, 4), (60, 6, 12)])
def test_a_labelled_first_fifth_is_found(duration, events, recordings):
    rng = np.random.default_rng(0)
    for _ in range(50):
        assert stops(duration, *rng.uniform(0, duration / 5, (recordings, events)))


def test_one_unfinished_recording_is_found_among_finished_ones():
    (found,) = stops(600, *[np.arange(1, 600, 5)] * 30, np.arange(1, 200, 5))
    assert found.startswith("30 has 40 events")


def test_up_to_the_last_label_an_empty_file_says_nothing_and_a_point_keeps_its_sound(tmp_path):
    files = labelled("train/a", text="2\t2\tdog\n") | labelled("train/b", "test/t", text="")
    corpus = read_corpus(make(tmp_path, HELD | files), labelled="to_last_label")
    assert [r.unknown for r in corpus.strong] == [(Unknown(2.1, 10),)]
    assert (names(corpus.unlabelled), corpus.test) == (["b.wav"], ())
    assert "oint" not in corpus.summary()


def test_a_label_marks_the_labelled_stretches_and_is_no_class(tmp_path):
    files = labelled("train/a", text="1\t2\tdog\n0\t3\tDone\n6\t8\tdone\n9\t9.5\tdog") | labelled("train/b")
    corpus = read_corpus(make(tmp_path, HELD | files), labelled="done")
    assert corpus.classes == ("dog",)
    assert [r.unknown for r in corpus.strong] == [(Unknown(3, 6), Unknown(8, 10)), (Unknown(0, 10),)]
    assert corpus.strong[0].events == ((1, 2, "dog"), (9, 9.5, "dog"))
    assert corpus.validation[0].unknown == ()
    with pytest.raises(InputError, match=r"data\.labelled names 'to_last'.*to_last_label"):
        read_corpus(tmp_path, labelled="to_last")


def test_what_has_no_labelled_stretch_is_never_held_back(tmp_path):
    files = labelled(*"abcdefgh") | labelled("x", "y", text="1\t2\tdog\n0\t5\tdone")
    make(tmp_path, files)
    for seed in range(5):
        assert names(read_corpus(tmp_path, labelled="done", seed=seed).validation) in (["x.wav"], ["y.wav"])


def test_times_for_one_class_and_a_tag_for_another(tmp_path):
    files = labelled("train/a", "train/b") | {"train/tags.csv": 'file,tags\na.wav,"Dog,cat"\nb.wav,dog'}
    corpus = read_corpus(make(tmp_path, HELD | files))
    assert corpus.classes == ("cat", "dog")
    assert [(r.events, r.tags, r.unknown) for r in corpus.strong] == [
        (((1, 2, "dog"),), ("cat",), (Unknown(0, 10, "cat"),)),
        (((1, 2, "dog"),), (), ()),
    ]


def test_soft_labels_are_targets(tmp_path):
    table = HEADER.replace("\n", "\tconfidence\n") + "".join(
        f"pond.wav\t{n}\t{n + 1}\t{label}\t{target}\n"
        for n, (label, target) in enumerate([("frog", 0.05), ("frog", 0.9), ("frog", 0.1), ("owl", 0.3)])
    )
    corpus = read_corpus(
        make(tmp_path, HELD | {"train/pond.wav": 10, "train/t.tsv": table}), rename={"owl": "bird"}
    )
    (pond,) = corpus.strong
    assert pond.soft == ((0, 1, "frog", 0.05), (1, 2, "frog", 0.9), (2, 3, "frog", 0.1), (3, 4, "bird", 0.3))
    assert (pond.events, corpus.classes) == (((1, 2, "frog"),), ("bird", "frog"))


def test_few_shot_tables_say_nothing_of_unsure_stretches_and_other_classes(tmp_path):
    head = "Audiofilename,Starttime,Endtime,"
    files = {
        "train/a.csv": f"{head}dog\na.wav,1,1.5,POS\na.wav,3,3.5,UNK\na.wav,5,5.5,NEG\n",
        "train/b.csv": f"{head}dog,owl\nb.wav,1,2,NEG,POS\n",
    }
    corpus = read_corpus(make(tmp_path, HELD | files | {"train/a.wav": 10, "train/b.wav": 10}))
    assert [(r.events, r.unknown) for r in corpus.strong] == [
        (((1, 1.5, "dog"),), (Unknown(3, 3.5, "dog"), Unknown(0, 10, "owl"))),
        (((1, 2, "owl"),), ()),
    ]


@pytest.mark.parametrize("place", ["train/a.uem", "train/all.uem"])
def test_a_uem_file_marks_the_labelled_stretches(tmp_path, place):
    files = {"train/a.wav": 300, "train/a.txt": rows(range(1, 60, 3)), place: "a 1 0 100\na 1 200 250\n"}
    make(tmp_path, HELD | files)
    assert read_corpus(tmp_path).strong[0].unknown == (Unknown(100, 200), Unknown(250, 300))
    assert read_corpus(tmp_path, labelled="all").strong[0].unknown == ()


def test_no_built_corpus_stops_early(corpora):
    for name in ("finch", "yard", "office"):
        assert not any(r.unknown for r in read_layout(None, corpora / name).validation)


def test_a_part_without_marks_must_still_be_plausible(tmp_path):
    files = {"train/a.wav": 30, "train/a.txt": "0\t10\tdone\n" + rows([1])}
    make(tmp_path, files | {"validation/v.wav": 300, "validation/v.txt": rows(range(1, 60, 3))})
    with pytest.raises(InputError, match=r"v\.wav has 20 events.*with 'done' in this part too"):
        read_corpus(tmp_path, labelled="done")


def test_soft_steps_that_follow_each_other_are_one_event(tmp_path):
    steps = "".join(f"a.wav\t{n}\t{n + 1}\tdog\t{p}\n" for n, p in enumerate([0.6, 0.9, 0.5, 0.4, 0.8]))
    table = HEADER.replace("\n", "\tconfidence\n") + steps
    (recording,) = read_corpus(make(tmp_path, HELD | {"train/a.wav": 10, "train/t.tsv": table})).strong
    assert recording.events == ((0, 2, "dog"), (4, 5, "dog"))
    assert len(recording.soft) == 5


def test_a_table_of_tags_can_be_unsure_or_soft(tmp_path):
    files = {f"train/{name}.wav": 10 for name in "abc"}
    files["train/t.csv"] = "file,dog,owl\na.wav,1,UNK\nb.wav,0.1,0.9\nc.wav,0,0\n"
    corpus = read_corpus(
        make(tmp_path, files | {"validation/v.wav": 5, "validation/t.tsv": HEADER + "v.wav\t1\t2\tdog"}),
        label_format="presence",
    )
    assert [(r.tags, r.unknown) for r in corpus.weak] == [
        (("dog",), (Unknown(0, 10, "owl"),)),
        (("owl",), ()),
        ((), ()),
    ]
