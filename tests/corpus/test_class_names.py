import pytest
from data_folders import labelled, make, names

from earmark.corpus.corpus import Unknown
from earmark.corpus.layouts import read_corpus
from earmark.errors import InputError

TEXT = "1\t2\tdog\n3\t4\tPuppy\n5\t6\tUnknown\n7\t8\tcat\n"


@pytest.fixture
def root(tmp_path):
    tags = 'file,tags\nw1,"cat,Unknown"\nw2,unknown\nw3,cat'
    audio = dict.fromkeys(["train/w1.wav", "train/w2.wav", "train/w3.wav", "events/cat/1.wav"], 2)
    return make(tmp_path, labelled("train/a", "validation/v", text=TEXT) | audio | {"train/tags.csv": tags})


def test_ignored_labels_are_unknown_for_every_class(root):
    corpus = read_corpus(root, ignore="unknown")
    assert corpus.classes == ("Puppy", "cat", "dog")
    assert corpus.strong[0].unknown == corpus.validation[0].unknown == (Unknown(5, 6),)
    assert [(r.tags, r.unknown) for r in corpus.weak] == [
        (("cat",), (Unknown(0, 2, "Puppy"), Unknown(0, 2, "dog"))),
        (("cat",), ()),
    ]
    assert names(corpus.unlabelled) == ["w2.wav"]


def test_classes_are_chosen_after_renaming(root):
    corpus = read_corpus(root, rename={"puppy": "Dog"}, classes=["dog"])
    assert corpus.classes == ("Dog",)
    assert corpus.strong[0].events == corpus.validation[0].events == ((1, 2, "Dog"), (3, 4, "Dog"))
    assert [r.tags for r in corpus.weak] == [(), (), ()]
    assert corpus.isolated == ()
    assert "count as other sound (2): Unknown; cat" in corpus.summary()


def test_two_classes_can_swap_names(root):
    events = read_corpus(root, rename={"dog": "cat", "cat": "dog"}).strong[0].events
    assert [event.label for event in events] == ["cat", "Puppy", "Unknown", "dog"]


def test_dropped_classes_still_show_how_far_the_labels_go(root):
    assert read_corpus(root, classes=["dog"], labelled="to_last_label").strong[0].unknown == (Unknown(8, 10),)


def test_case_is_kept_for_short_labels_and_on_request(tmp_path):
    make(tmp_path, labelled("x", "y", text="1\t2\ta\n2\t3\tA\n3\t4\tDog\n5\t6\tdog\n7\t8\t1\n"))
    assert read_corpus(tmp_path).classes == ("1", "A", "Dog", "a")
    assert read_corpus(tmp_path, keep_case=True).classes == ("1", "A", "Dog", "a", "dog")
    assert read_corpus(tmp_path, classes=[1, "a"]).classes == ("1", "a")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (dict(ignore=["Unknwon"]), "data.ignore names 'Unknwon'.*Did you mean 'Unknown'"),
        (dict(rename={"Pupy": "dog"}), "data.rename names 'Pupy'.*Did you mean 'Puppy'"),
        (
            dict(classes=["dog", "whale"]),
            "data.classes names 'whale'.*The labels are: Puppy; Unknown; cat; dog",
        ),
        (dict(classes=[]), r"data\.classes=\[\]"),
        (dict(clases=["dog"]), r"Nothing reads data\.clases"),
        (dict(columns={"begin": "x"}), r"data\.columns"),
        (dict(channel=0), r"data\.channel=0"),
        (dict(channel=2), r"has only one channel.*data\.channel"),
        (dict(layout="urban"), "no layout 'urban'"),
    ],
)
def test_mistakes_in_the_settings(root, settings, reason):
    with pytest.raises(InputError, match=reason):
        read_corpus(root, **settings)


def test_a_list_that_serves_many_corpora_may_name_more(root):
    assert "'whale' in data.ignore" in read_corpus(root, ignore=["whale"]).summary()


def test_the_demo_takes_the_settings_too():
    assert read_corpus(layout="demo", size=0.1, classes=["bell", "x"], rename={"bird": "x"}).classes == (
        "bell",
        "x",
    )
