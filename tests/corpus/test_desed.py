import pytest
from data_folders import HEADER, make, names

from earmark.corpus.checks import check
from earmark.corpus.layouts import read_layout
from earmark.corpus.overview import summary
from earmark.errors import InputError

STRONG = HEADER + "10.wav\t1\t10\tDog\n"


def common(suffix):
    return {
        f"metadata/train/weak{suffix}": "filename\tevent_labels\nw.wav\tCat,Dog\ngone.wav\tCat\n",
        f"metadata/train/unlabel_in_domain{suffix}": "filename\nu.wav\n",
        f"metadata/validation/validation{suffix}": HEADER + "v.wav\t0\t10\tCat\nquiet.wav\t\t\t\n",
        "audio/train/weak/w.wav": 10,
        "audio/train/unlabel_in_domain/u.wav": 10,
    }


@pytest.mark.parametrize("suffix", [".tsv", ".csv"])
def test_2019(tmp_path, suffix):
    files = {f"metadata/train/synthetic{suffix}": STRONG, f"metadata/eval/public{suffix}": STRONG}
    audio = ["train/synthetic/10.wav", "eval/public/10.wav", "validation/v.wav", "validation/quiet.wav"]
    corpus = read_layout(
        "desed", make(tmp_path, common(suffix) | files | {f"audio/{name}": 6 for name in audio})
    )
    assert corpus.classes == ("Cat", "Dog")
    assert names(corpus.strong + corpus.unlabelled) == ["synthetic/10.wav", "unlabel_in_domain/u.wav"]
    assert [r.tags for r in corpus.weak] == [("Cat", "Dog")]
    assert names(corpus.validation + corpus.test) == ["quiet.wav", "v.wav", "10.wav"]
    assert "1 of 2 listed recordings (50.0%). Missing: gone.wav" in summary(corpus)


def test_2021(tmp_path):
    files = {
        "metadata/train/audioset_strong.tsv": STRONG,
        "audio/train/strong_label_real/10.wav": 10,
        "dcase_synth/metadata/train/synthetic21_train/soundscapes.tsv": STRONG,
        "dcase_synth/audio/train/synthetic21_train/soundscapes/10.wav": 10,
        "audio/validation/validation/v.wav": 10,
    }
    corpus = read_layout("desed", make(tmp_path, common(".tsv") | files))
    assert names(corpus.strong) == ["synthetic21/10.wav", "strong_label_real/10.wav"]
    assert (names(corpus.validation), corpus.test) == (["v.wav"], ())


def test_mistakes(tmp_path):
    with pytest.raises(InputError, match=r"lacks metadata/validation/validation\.tsv"):
        read_layout("desed", tmp_path)
    with pytest.raises(InputError, match="none of the validation clips"):
        read_layout("desed", make(tmp_path, common(".tsv")))
    with pytest.raises(InputError, match=r"public\.tsv, line 3"):
        read_layout("desed", make(tmp_path, {"metadata/eval/public.tsv": STRONG + "10.wav\t2\t1\tDog\n"}))


def test_yard(corpora):
    corpus = check(read_layout("desed", corpora / "yard"))
    parts = corpus.strong, corpus.weak, corpus.unlabelled, corpus.validation, corpus.test
    assert [*map(len, parts), len(corpus.classes)] == [600, 400, 1600, 400, 400, 10]
