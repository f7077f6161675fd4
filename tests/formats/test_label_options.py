"""Tables that fit no format are asked about, and the answer that the question offers reads them."""

import re

import pandas as pd
import pytest

from earmark.errors import InputError
from earmark.formats.label_options import LabelOptions, parse_columns
from earmark.formats.labels import read_events, read_label_file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.txt"


def first_row(path, **options):
    return tuple(None if pd.isna(cell) else cell for cell in read_events(path, **options).to_numpy(object)[0])


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("1,0.5,1.5,frog\n2,2,3,owl\n", ("t", 0.5, 1.5, "frog")),
        ("0,0.5,1.5\n1,2,3\n", ("t", 0.5, 1.5, "unnamed")),
        ("0.5\t1.5\t440.5\n2\t3\t220.25\n", ("t", 0.5, 1.5, "unnamed")),
        ("frog\t0.5\t1.5\n", ("t", 0.5, 1.5, "frog")),
        ("frog\t0.5\t1.5\t7\nowl\t2\t3\t8\n", ("t", 0.5, 1.5, "frog")),
        ("frog\t0.5\t1.5\ta.wav\n", ("a.wav", 0.5, 1.5, "frog")),
        ("0.5\t1.5\ta.wav\n", ("a.wav", 0.5, 1.5, "unnamed")),
        ("a.wav\t1.5\tfrog\n", ("a.wav", 1.5, 1.5, "frog")),
        ("a.wav\t10\nb.wav\t9\n", ("a.wav", None, None, "10")),
        ("My labels\n0.5\t1.5\tfrog\n", ("t", 0.5, 1.5, "frog")),
        ("Datei;Beginn;Ende;Art\na.wav;0,5;1,5;frog\n", ("a.wav", 0.5, 1.5, "frog")),
        ("file,t0,t1,label\na.wav,0.5,1.5,frog\n", ("a.wav", 0.5, 1.5, "frog")),
        ("file,time,label\na.wav,0.5,frog\n", ("a.wav", 0.5, 0.5, "frog")),
        ("file,start,label\na.wav,0.5,frog\n", ("a.wav", 0.5, 0.5, "frog")),
    ],
)
def test_the_columns_that_a_question_offers_read_the_table(path, text, row):
    path.write_text(text)
    with pytest.raises(InputError, match=r"t\.txt") as error:
        read_events(path)
    offered = re.search(r"--columns (\S+) \(in training, 'data\.columns=\{(\S+)\}'\)", str(error.value))
    assert first_row(path, columns=offered[1]) == row
    assert first_row(path, columns=dict(pair.split(":") for pair in offered[2].split(","))) == row


def test_a_question_shows_the_first_row_and_the_formats_that_could_read_it(path):
    path.write_text("calls\tAnn\t0.5\t1.5\tfrog\n")
    with pytest.raises(
        InputError, match=r"line 1: .*'calls \| Ann \| 0.5 \| 1.5 \| frog'.*label-format elan"
    ):
        read_events(path)
    assert first_row(path, label_format="ELAN") == ("t", 0.5, 1.5, "frog")
    assert first_row(path, label_format="dcase") == ("calls", 0.5, 1.5, "frog")


def test_a_first_cell_that_may_be_a_tier_is_remarked_on(path):
    path.write_text("calls\t0.5\t1.5\tfrog\n")
    assert "--label-format elan" in read_events(path).attrs["notes"][0]


def test_whole_numbers_under_an_unknown_title_are_asked_about(path):
    path.write_text("file,start,end,cluster\na.wav,1,2,7\n")
    with pytest.raises(InputError, match=r"'cluster'.*--label-column 4.*--label-column none"):
        read_events(path)
    assert [first_row(path, label_column=c)[3] for c in ("4", "cluster", "none")] == ["7", "7", "unnamed"]


@pytest.mark.parametrize("cells", ["0.2,0.9", "-3.2,1.5"])
def test_scores_for_each_class_are_asked_about(path, cells):
    path.write_text(f"file,start_time,end_time,frog,owl\na.wav,0,3,{cells}\n")
    with pytest.raises(InputError, match=r"'frog', 'owl'.*--label-format presence"):
        read_events(path)


def test_columns_by_title_keep_their_units(path):
    path.write_text("Wer;Von (ms);Dauer (ms);Tier\nAnn;500;1000;frog\n")
    assert first_row(path, columns="onset=Von (ms),duration=dauer (ms),label=Tier") == ("t", 0.5, 1.5, "frog")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"label_format": "ravn"}, "Did you mean raven"),
        ({"label_format": "rttm"}, "not in the format rttm, but in spreadsheet"),
        ({"columns": "label=9"}, "no column '9'.*file, start"),
        ({"columns": "begin=1"}, "cannot read 'begin'"),
        ({"columns": "onset=1,start=2"}, "onset twice"),
        ({"encoding": "polish"}, "no encoding 'polish'"),
    ],
)
def test_wrong_options_are_refused(path, options, reason):
    path.write_text("file,start,end,species\na.wav,1,2,frog\n")
    with pytest.raises(InputError, match=reason):
        read_events(path, **options)


@pytest.mark.parametrize(
    ("label", "encoding"), [("słowik", "cp1250"), ("соловей", "cp1251"), ("ウグイス", "shift_jis")]
)
def test_a_named_encoding_is_for_files_that_are_not_unicode(path, label, encoding):
    for saved_as in (encoding, "utf-8", "utf-16"):
        path.write_text(f"1\t2\t{label}\n", encoding=saved_as)
        assert first_row(path, encoding=encoding)[3] == label


def test_windows_1252_is_remarked_on(path):
    path.write_text("1\t2\tsłowik\n", encoding="cp1250")
    assert re.search("'s³owik'.*--encoding", read_events(path).attrs["notes"][0])


def test_advice_names_the_option_of_its_own_side(path):
    path.write_text("frog\t1\t2\n")
    with pytest.raises(InputError, match="--reference-columns onset=2"):
        read_label_file(path, path.name, LabelOptions(prefix="reference-"))


def test_a_group_column_is_no_label(path):
    path.write_text("file,start,end,bird\na.wav,1,2,red\nb.wav,1,2,blue\n")
    file = read_label_file(path, path.name, LabelOptions(group_column="bird"))
    assert file.groups == {"a.wav": "red", "b.wav": "blue"}
    assert {row.event_label for row in file.rows} == {"unnamed"}


def test_roles_have_synonyms():
    assert parse_columns("Start=Von, end=3") == parse_columns({"onset": "Von", "offset": 3})
