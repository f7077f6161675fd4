"""What is particular to each program's files."""

import json

import pytest
from label_writers import RAVEN, WRITERS

from earmark.errors import InputError
from earmark.formats.label_options import LabelOptions
from earmark.formats.labels import read_events, read_label_file, read_labels

RAVEN_HEADER = "\t".join(RAVEN)
SPEAKER = "SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n"


@pytest.fixture
def read(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        file = read_label_file(tmp_path / name, name, LabelOptions(**options))
        assert not file.problems
        return file

    return read


def events(file):
    return [row[:4] for row in file.rows if row.event_label is not None]


def silent(file):
    return [row.filename for row in file.rows if row.event_label is None]


def test_an_offset_beside_a_duration_is_the_onset(read):
    assert events(read("t.csv", "file,offset,duration,species\na.wav,7,0.5,owl\n")) == [
        ("a.wav", 7, 7.5, "owl")
    ]


def test_kaleidoscope_prefers_the_manual_id_and_keeps_folders_apart(read):
    file = read(
        "id.csv",
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,AUTO ID*,MANUAL ID\n"
        "D:\\,north,a.wav,2,5,PIPPIP,NYCNOC\nD:\\,south,a.wav,0,5,PIPPIP,\n",
    )
    assert events(file) == [("north/a.wav", 2, 7, "NYCNOC"), ("south/a.wav", 0, 5, "PIPPIP")]
    assert "automatic one (line 3)" in file.notes[0]


@pytest.mark.parametrize(
    ("titles", "cells", "label"),
    [
        ("Occupancy", "0.81", "unnamed"),
        ("Peak Freq (Hz)\tMax Amp (U)", "4000\t12", "unnamed"),
        ("Annotation\tSpp", "\trob", "rob"),
        ("Begin Date\tAnnotation", "2024/5/1\t3", "3"),
    ],
)
def test_no_measurement_of_ravens_is_a_class(read, titles, cells, label):
    file = read("a.txt", f"{RAVEN_HEADER}\t{titles}\n1\tSpectrogram 1\t1\t1\t2\t0\t9\t{cells}\n")
    assert events(file) == [("a", 1, 2, label)]


def test_a_raven_table_over_several_files_must_name_them(read):
    with pytest.raises(InputError, match=r"line 3: .*file column is missing.*Begin File"):
        read("t.txt", f"{RAVEN_HEADER}\tFile Offset (s)\n1\tS\t1\t4\t5\t0\t9\t4\n2\tS\t1\t64\t65\t0\t9\t4\n")


def test_warblers_counters_are_no_classes(read):
    header = '"sound.files","selec","start","end"'
    assert events(read("t.csv", f'{header}\n"a.wav",1,2,3\n')) == [("a.wav", 2, 3, "unnamed")]
    file = read("t.csv", f'{header},"song","elm"\n"a.wav",1,2,3,1,"b"\n"a.wav",2,4,5,1,NA\n')
    assert events(file) == [("a.wav", 2, 3, "b"), ("a.wav", 4, 5, "unnamed")]


def test_crowsetta_names_recordings_by_their_audio_or_their_annotation(read):
    text = "label,onset_s,offset_s,notated_path,annot_path\n1,0,1,x.cbin,all.mat\n1,0,1,None,y.cbin.not.mat\n"
    assert events(read("t.csv", text)) == [("x", 0, 1, "1"), ("y", 0, 1, "1")]


def test_birdnets_nocall_is_a_recording_without_detections(read):
    found = [("a.wav", 3, 6, "Tawny Owl"), ("b.wav", 0, 3, "nocall")]
    file = read("t.txt", WRITERS["birdnet table"].text(found))
    assert (events(file), silent(file)) == (found[:1], ["b.wav"])


@pytest.mark.parametrize(("writer", "suffix"), [("csv", "csv"), ("kaleidoscope", "kaleidoscope.csv")])
def test_birdnets_header_alone_is_a_recording_without_detections(read, writer, suffix):
    assert silent(read(f"a.BirdNET.results.{suffix}", WRITERS[f"birdnet {writer}"].text([]))) == ["a"]


def test_birdnets_two_names(read):
    text = "0\t3\tStrix aluco_Tawny Owl\t0.8\n0\t3\tDog, Dog\t0.7\n0\t3\tfox_bark\t0.6\n"
    for column, owl in ((None, "Tawny Owl"), ("Scientific name", "Strix aluco")):
        file = read("a.BirdNET.results.txt", text, label_column=column)
        assert [row.event_label for row in file.rows] == [owl, "Dog", "fox_bark"]
        assert not file.soft


def test_one_label_column_serves_raven_and_birdnet(read):
    text = WRITERS["birdnet table"].text([("a.wav", 3, 6, "Tawny Owl")])
    file = read("t.txt", text, label_column="Species")
    assert events(file) == [("a.wav", 3, 6, "Tawny Owl")]
    assert "has no column 'Species'" in file.notes[0]


def test_das_declares_classes(read):
    file = read("a_annotations.csv", "name,start_seconds,stop_seconds\npulse,1,1\nsine,nan,nan\nbuzz,,\n")
    assert (events(file), file.classes) == ([("a", 1, 1, "pulse")], ("pulse", "sine", "buzz"))


def test_audition_timecodes_and_numbered_markers(read):
    header = "Name\tStart\tDuration\tTime Format\tType\tDescription\n"
    file = read("a.csv", f"{header}Marker 01\t00:01:02:05\t00:00:00:10\t25 fps\tCue\t\n")
    assert events(file) == [("a", 62.2, 62.6, "unnamed")]
    assert "line 2" in file.notes[0]


def test_sonic_visualisers_values_are_no_classes_unless_asked(read):
    text = "0.500000000,3,1.250000000\n"
    file = read("a.csv", text)
    assert events(file) == [("a", 0.5, 1.75, "unnamed")]
    assert "--columns onset=1,duration=3,label=2" in file.notes[0]
    with pytest.raises(InputError, match="--label-format sonic-visualiser"):
        read("a.csv", "0.500000000,3,owl\n")


def test_rttm_with_its_uem(tmp_path):
    noscore = "NOSCORE a 1 7 1 <NA> <NA> <NA> <NA> <NA>\n"
    (tmp_path / "all.rttm").write_text(";; two speakers\n" + SPEAKER.format("a", 2, 1.5, "ann") + noscore)
    (tmp_path / "all.uem").write_text("a 1 0 10\nb 1 5 20\n")
    table = read_events(tmp_path)
    assert table.dropna().to_numpy().tolist() == [["a", 2, 3.5, "ann"]]
    assert set(table["filename"]) == {"a", "b"}
    assert table.attrs["labelled"] == (("a", 0, 10, None), ("b", 5, 20, None))
    assert table.attrs["unknown"] == (("a", 7, 8, None),)
    assert read_labels(tmp_path)["kind"].tolist()[-3:] == ["unknown", "labelled", "labelled"]


def test_few_shot_unknown_is_for_its_class_alone(read):
    file = read(
        "a.csv", "Audiofilename,Starttime,Endtime,X,Y,Remarks\na.wav,1,2,POS,UNK,faint\na.wav,3,4,NEG,NEG,\n"
    )
    assert (file.format, events(file), file.classes) == ("few-shot", [("a.wav", 1, 2, "X")], ("X", "Y"))
    assert [row[:4] for row in file.unknown] == [("a.wav", 1, 2, "Y")]
    assert not file.labelled


def test_a_presence_table_of_clips_says_which_were_labelled(read):
    file = read(
        "t.csv", "file,start_time,end_time,owl\na.wav,0,3,0\na.wav,3,6,1.0\na.wav,30,33,0\nb.wav,0,3,0\n"
    )
    assert (events(file), silent(file)) == ([("a.wav", 3, 6, "owl")], ["b.wav"])
    assert [row[:3] for row in file.labelled] == [("a.wav", 0, 6), ("a.wav", 30, 33), ("b.wav", 0, 3)]


def test_a_presence_table_without_times_gives_tags(read):
    file = read("t.csv", "file,frog,owl,observer\na.wav,1,1,Ann\nb.wav,0,0,Bob\n")
    assert [row.event_label for row in file.rows] == ["frog", "owl", None]
    assert not file.has_times


@pytest.mark.parametrize("start", ["", "filename\tonset\toffset\tevent_label\tconfidence\n"])
def test_maestros_seconds_are_soft_labels(read, start):
    rows = ["0\t1\tcar\t0.05\n", "1\t2\tcar\t1.0000001\n", "2\t2.4\tcar\t0.1\n"]
    file = read("a.txt", start + "".join("a.wav\t" * bool(start) + row for row in rows))
    assert (file.format, file.soft) == ("maestro", True)
    assert [row.confidence for row in file.rows] == [0.05, 1, 0.1]


def test_other_confidences_are_soft_labels_only_if_told(read):
    text = "0\t10\tcar\t0.9\n10\t20\tcar\t0.5\n"
    assert not read("a.txt", text).soft
    assert read("a.txt", text, label_format="maestro").soft
    assert not read("a.txt", "0\t1\tcar\t0.9\n", label_format="audacity").soft


TWO_TIERS = {
    "a.TextGrid": 'File type = "ooTextFile"\n"TextGrid"\n0 9 <exists> 2\n'
    '"IntervalTier" "birds" 0 9 1\n1 2 "owl"\n"IntervalTier" "noise" 0 9 1\n3 4 "car"\n',
    "a.txt": "birds\t\t1.0\t2.0\t1.0\towl\nnoise\t\t3.0\t4.0\t1.0\tcar\n",
    "a.csv": "Begin Time - ss.msec,End Time - ss.msec,birds,noise\n1,2,owl,\n3,4,,car\n",
    "a.jams": json.dumps(
        {
            "annotations": [
                {"namespace": "birds", "data": [{"time": 1, "duration": 1, "value": "owl"}]},
                {"namespace": "noise", "data": {"time": [3], "duration": [1], "value": ["car"]}},
            ]
        }
    ),
}


@pytest.mark.parametrize("name", TWO_TIERS)
def test_tiers_are_chosen_by_the_user(read, name):
    with pytest.raises(InputError, match=r"'birds' or 'noise' with --label-column"):
        read(name, TWO_TIERS[name])
    for choice, labels in (("Noise", ["car"]), ("all", ["owl", "car"]), ("tier", ["birds", "noise"])):
        assert [row[3] for row in events(read(name, TWO_TIERS[name], label_column=choice))] == labels


@pytest.mark.parametrize("name", ["textgrid", "textgrid short", "eaf", "jams", "label studio"])
def test_a_document_that_is_cut_off_is_refused(read, name):
    text = WRITERS[name].text([("a.wav", i, i + 0.5, "owl") for i in range(9)])
    for share in (0.3, 0.6, 0.9):
        with pytest.raises(InputError, match=r", line \d+"):
            read(WRITERS[name].file, text[: int(len(text) * share)])


def test_an_eaf_tier_takes_its_parents_times_and_its_medias_origin(read):
    child = (
        '<TIER TIER_ID="species"><ANNOTATION><REF_ANNOTATION ANNOTATION_ID="r" ANNOTATION_REF="a0">'
        "<ANNOTATION_VALUE>owl</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>"
        '<MEDIA_DESCRIPTOR MIME_TYPE="audio/x-wav" TIME_ORIGIN="10000"/></ANNOTATION_DOCUMENT>'
    )
    text = WRITERS["eaf"].text([("a", 1, 2, "hoot")]).replace("</ANNOTATION_DOCUMENT>", child)
    assert events(read("a.eaf", text, label_column="species")) == [("a", 11, 12, "owl")]


def test_label_studio_reads_one_finished_annotation_of_each_task(read):
    def annotation(label, **more):
        value = {"start": 1, "end": 2, "labels": [label]}
        return {"result": [{"from_name": "label", "value": value}] * bool(label), **more}

    tasks = {
        "/data/local-files/?d=north/a%20b.wav": [annotation("owl", ground_truth=True), annotation("frog")],
        "s3://bucket/quiet.wav": [annotation("")],
        "skipped.wav": [annotation("", was_cancelled=True)],
        "untouched.wav": [],
    }
    file = read("t.json", json.dumps([{"data": {"audio": a}, "annotations": b} for a, b in tasks.items()]))
    assert (events(file), silent(file)) == ([("north/a b.wav", 1, 2, "owl")], ["quiet.wav"])
    assert len(file.notes) == 2


def test_scapers_jams_beside_its_table_counts_once(tmp_path):
    values = [{"label": "noise", "role": "background"}, {"label": "dog", "role": "foreground"}]
    data = [{"time": 1, "duration": 1, "value": value} for value in values]
    (tmp_path / "a.jams").write_text(json.dumps({"annotations": [{"namespace": "scaper", "data": data}]}))
    assert read_events(tmp_path).to_numpy().tolist() == [["a", 1, 2, "dog"]]
    (tmp_path / "a.txt").write_text("1\t2\tdog\n")
    assert read_events(tmp_path).to_numpy().tolist() == [["a", 1, 2, "dog"]]


def test_a_file_beside_its_export_counts_once(tmp_path):
    for name in ("eaf", "elan"):
        (tmp_path / WRITERS[name].file).write_text(WRITERS[name].text([("pond", 0.5, 2, "owl")]))
    table = read_events(tmp_path)
    assert len(table) == 1
    assert "count once" in table.attrs["notes"][0]


def test_audiosets_classes_take_their_display_names(tmp_path):
    (tmp_path / "mid_to_display_name.tsv").write_text("/m/0bt9lr\tDog\n/m/09x0r\tSpeech, human\n")
    (tmp_path / "t.tsv").write_text(WRITERS["audioset"].text([("b0RFKhbpFJA_30000", 1, 2, "/m/09x0r")]))
    assert read_events(tmp_path).to_numpy().tolist() == [["b0RFKhbpFJA_30000", 1, 2, "Speech, human"]]


def test_audiosets_tags_are_for_the_segment(read):
    text = "# Segments csv\n# YTID, start_seconds, end_seconds, positive_labels\n"
    text += '--PJHxphWEs, 30.000, 40.000, "/m/a,/m/b"\n'
    file = read("t.csv", text)
    assert [(row.filename, row.event_label) for row in file.rows] == [
        ("--PJHxphWEs_30000", f"/m/{c}") for c in "ab"
    ]
    assert not file.has_times


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.TextGrid", "a.eaf", "a.jams", "a.json", "a.rttm"])
def test_an_empty_file_is_silence(read, name):
    for text in ("", "\n\n"):
        file = read(name, text)
        assert (silent(file), file.has_times, file.has_labels) == (["a"], True, True)


def test_a_manual_id_can_name_several_classes(read):
    file = read(
        "id.csv",
        'IN FILE,OFFSET,DURATION,AUTO ID*,MANUAL ID\na.wav,2,5,PIPPIP,"NYCNOC, PIPPYG"\na.wav,9,1,"Bee, wasp",\n',
    )
    assert events(file) == [
        ("a.wav", 2, 7, "NYCNOC"),
        ("a.wav", 2, 7, "PIPPYG"),
        ("a.wav", 9, 10, "Bee, wasp"),
    ]
