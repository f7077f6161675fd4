import pytest

from earmark.errors import InputError
from earmark.formats.names import match_names, unify_labels

SPELLINGS = [
    "a.1",
    "a.1.wav",
    "a.1.WAV",
    "audio/a.1.wav",
    "audio\\a.1.wav",
    "./audio/a.1",
    "C:\\x\\audio\\a.1.flac",
]


@pytest.mark.parametrize("known", SPELLINGS)
def test_spellings_of_one_recording(known):
    assert match_names(SPELLINGS, [known, "a.2.wav", "a.wav"]) == dict.fromkeys(SPELLINGS, known)


def test_one_base_name_in_two_folders_is_two_recordings():
    known = ["x/a.wav", "y/a.wav"]
    assert match_names(["y\\a", "z/a.wav", "b.wav"], known) == {"y\\a": "y/a.wav"}
    with pytest.raises(InputError, match=r"'a.wav' could be 'x/a.wav' or 'y/a.wav'"):
        match_names(["a.wav"], known)
    with pytest.raises(InputError, match="could be"):
        match_names(known, ["a.wav"])
    assert match_names(["a.wav", "x/a.wav"], ["a.wav"], distinct=True) == {"a.wav": "a.wav"}


def test_a_suffix_decides_between_namesakes():
    assert match_names(["x/a.FLAC"], ["a.wav", "a.flac"]) == {"x/a.FLAC": "a.flac"}
    with pytest.raises(InputError, match="could be"):
        match_names(["a"], ["a.wav", "a.flac"])


def test_accents_as_macos_stores_them():
    assert match_names(["m\xe9sange"], ["me\u0301sange.wav"]) == {"m\xe9sange": "me\u0301sange.wav"}


def test_classes_take_their_most_frequent_spelling():
    labels = ["dog", "Dog", "Dog ", "Dog", "007", "7"]
    assert unify_labels(labels) == {"dog": "Dog", "Dog": "Dog", "Dog ": "Dog", "007": "007", "7": "7"}


def test_short_labels_keep_their_case():
    labels = ["a", "A", "a ", "b1", "B1", "Owl", "owl"]
    assert set(unify_labels(labels).values()) == {"a", "A", "b1", "B1", "Owl"}
    assert len(set(unify_labels(labels, keep_case=True).values())) == 6


@pytest.mark.parametrize(
    "audio", ["Yb0RFKhbpFJA.wav", "Yb0RFKhbpFJA_30000.wav", "x/Yb0RFKhbpFJA_30.000_40.000.wav"]
)
def test_audioset_segments_match_their_downloads(audio):
    segment, other = "b0RFKhbpFJA_30000", "NQNTnl0zaqU_70000"
    assert match_names([segment, other], [audio, "Yzzzzzzzzzzz.wav"]) == {segment: audio}
    assert match_names([audio], [segment, other]) == {audio: segment}


def test_two_segments_of_one_video_stay_apart():
    assert match_names(["b0RFKhbpFJA_0"], ["Yb0RFKhbpFJA_30.000_40.000.wav"]) == {}
    with pytest.raises(InputError, match="could be"):
        match_names(["b0RFKhbpFJA_0", "b0RFKhbpFJA_30000"], ["Yb0RFKhbpFJA.wav"])
