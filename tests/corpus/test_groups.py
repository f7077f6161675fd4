import pytest
from data_folders import labelled, make, names

from earmark.corpus.layouts import read_corpus
from earmark.errors import InputError

STEMS = [f"{site}_{day}" for site in "pqrst" for day in range(4)]
SITE = "^([a-z])_"


def sites(*parts):
    return {recording.path.name[0] for part in parts for recording in part}


@pytest.mark.parametrize("seed", range(4))
def test_a_site_stays_on_one_side_with_all_its_audio(tmp_path, seed):
    others = {f"{part}/{site}_9.wav": 1 for part in ("unlabelled", "background") for site in "pqrst"}
    corpus = read_corpus(make(tmp_path, labelled(*STEMS) | others), group=r"(\w)_\d", seed=seed)
    assert (len(corpus.strong), len(corpus.validation), len(corpus.unlabelled)) == (16, 4, 4)
    assert sites(corpus.validation).isdisjoint(sites(corpus.strong, corpus.unlabelled, corpus.background))


def test_the_group_can_be_a_column(tmp_path):
    table = "filename,onset,offset,label,Site\n" + "".join(f"{s}.wav,1,2,dog,pond {s[0]}\n" for s in STEMS)
    corpus = read_corpus(make(tmp_path, {f"{s}.wav": 3 for s in STEMS} | {"t.csv": table}), group="Site")
    (site,) = sites(corpus.validation)
    assert [r.group for r in corpus.validation] == [f"pond {site}"] * 4


def test_the_largest_site_trains(tmp_path):
    make(tmp_path, labelled(*(f"p_{n}" for n in range(12)), "q_0", "q_1", "q_2"))
    for seed in range(4):
        assert sites(read_corpus(tmp_path, group=SITE, seed=seed).validation) == {"q"}


def test_isolated_events_are_held_back_by_group(tmp_path):
    make(tmp_path, {f"events/dog/{stem}.wav": 1 for stem in STEMS})
    corpus = read_corpus(tmp_path, group=r"/(\w)_")
    assert (len(corpus.isolated), len(sites(corpus.isolated))) == (16, 4)


def test_a_site_in_two_corpora_is_held_back_from_both(tmp_path):
    roots = [
        make(tmp_path / year, labelled(*(s + year for s in STEMS[first:])))
        for year, first in [("a", 0), ("b", 8)]
    ]
    for seed in range(5):
        corpus = read_corpus(roots, group=SITE, seed=seed)
        assert corpus.validation and sites(corpus.validation).isdisjoint(sites(corpus.strong))


@pytest.mark.parametrize(
    ("files", "group", "reason"),
    [
        (labelled("p_1", "p_2"), SITE, "only one"),
        (labelled("p_1") | labelled("q_1", text="1\t2\towl"), SITE, "a class that the others lack"),
        (labelled("p_1", "q_1", "odd"), SITE, r"do not match.*odd\.wav"),
        (labelled("p_1", "q_1"), "(", "no regular expression"),
    ],
)
def test_groups_are_never_split_as_a_last_resort(tmp_path, files, group, reason):
    with pytest.raises(InputError, match=reason):
        read_corpus(make(tmp_path, files), group=group)


def test_a_given_split_that_shares_a_group_is_named(tmp_path):
    corpus = read_corpus(make(tmp_path, labelled("train/p_1", "train/q_1", "val/p_2")), group=SITE)
    assert names(corpus.strong) == ["p_1.wav", "q_1.wav"]
    assert "both in training and in validation (1): p." in corpus.summary()
