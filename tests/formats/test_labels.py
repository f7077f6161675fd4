import pandas as pd
import pytest

from earmark.errors import InputError
from earmark.formats import limits
from earmark.formats.labels import read_durations, read_events, read_labels

CLEAN = "filename,onset,offset,event_label\na.wav,0.5,1.25,Mésange\na.wav,62,63.5,dog bark\nb.wav\n"
EVENTS = [("a.wav", 0.5, 1.25, "Mésange"), ("a.wav", 62, 63.5, "dog bark"), ("b.wav", None, None, None)]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"


def rows(events):
    return [tuple(None if pd.isna(cell) else cell for cell in row) for row in events.to_numpy(object)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="labels.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return rows(read_events(tmp_path / name, **options))

    return read


SAVED = {
    "clean": CLEAN,
    "tabs in a csv": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
    "quoted decimal commas": CLEAN.replace("0.5,1.25", '"0,5","1,25"').replace("63.5", '"63,5"'),
    "spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Survey of the north wood, 2024,,\nStart and end of each file\n\n" + CLEAN,
    "excel's hint": "sep=,\n" + CLEAN,
    "comments": CLEAN.replace("\n", "\n# checked, twice\n"),
    "totals": CLEAN + "Total,62.5,64.75,\n",
    "header repeated": CLEAN.replace("b.wav", "filename,onset,offset,event_label\nb.wav"),
    "other headers": CLEAN.replace("filename,onset,offset,event_label", "File Name,START (s),End time,Class"),
    "other order, index": ",event_label,offset,onset,filename\n0,Mésange,1.25,0.5,a.wav\n1,dog bark,63.5,62,a.wav\n"
    "2,,,,b.wav",
    "more columns": 'file,site,start,end,species,notes\na.wav,N,.5,1.25,Mésange,"far,\nfaint"\n'
    "a.wav,S,62,63.5,dog bark\nb.wav,S",
    "missing values from R": CLEAN.replace("b.wav", "b.wav,NA,NA,NA"),
    "clock times": CLEAN.replace("62,63.5", "1:02,00:01:03.500"),
    "durations": "file,start,duration,label\na.wav,0.5,0.75,Mésange\na.wav,62,1.5,dog bark\nb.wav",
    "milliseconds": "file,start_ms,end (ms),label\na.wav,500,1250,Mésange\na.wav,62000,63500,dog bark\nb.wav",
    "audioset": CLEAN.replace(
        "filename,onset,offset,event_", "segment_id,start_time_seconds,end_time_seconds,"
    ),
    "unknown name column": CLEAN.replace("filename", "Aufnahme"),
    "untitled names last": "start,end,label,\n0.5,1.25,Mésange,a.wav\n62,63.5,dog bark,a.wav\n,,,b.wav",
    "the clip's times too": "name,start,end,onset,offset,label\na.wav,30,99,0.5,1.25,Mésange\n"
    "a.wav,30,99,62,63.5,dog bark\nb.wav,0,10",
    "samples too": "file,start_sample,end_sample,start (mm:ss),end (mm:ss),label\n"
    "a.wav,50,125,0:00.5,0:01.25,Mésange\na.wav,6200,6350,1:02,1:03.5,dog bark\nb.wav",
    "details above": "Start time,06:30\nRecording,north wood\n" + CLEAN,
    "pasted from a page": f"```csv\n{CLEAN}```\n".replace(" ", "\xa0"),
    "no header": CLEAN.partition("\n")[2],
    "tut": "a.wav\tpark\t0,5\t1,25\tMésange\na.wav\tpark\t62\t63,5\tdog bark\nb.wav\tpark\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, way):
    assert read(SAVED[way]) == EVENTS


@pytest.mark.parametrize(
    "label", ["0", "007", "1.50", "NA", "None", "nan", "(object) rustling", "Ä", "犬", "a, b"]
)
@pytest.mark.parametrize("start", ["filename\tonset\toffset\tevent_label\na.wav\t", "a.wav\t", ""])
def test_labels_stay_text(read, label, start):
    assert read(f"{start}1\t2\t{label}\n")[0][1:] == (1, 2, label)


def test_overlaps_and_repeats_of_one_class_are_kept(read):
    assert [row[1:3] for row in read("0\t10\tdog\n2\t3\tdog\n2\t3\tdog\n")] == [(0, 10), (2, 3), (2, 3)]


def test_tags_and_lists_of_names(read):
    assert read("filename\tevent_labels\na.wav\tDog,Cat\nb.wav\t\n") == [
        ("a.wav", None, None, "Dog"),
        ("a.wav", None, None, "Cat"),
        ("b.wav", None, None, None),
    ]
    for text in ("filename\nx/a.wav\n", "x/a.wav\n", "x/a.wav\tx\n"):
        assert read(text) == [("x/a.wav", None, None, None)]


def test_events_after_many_recordings_without_any(read):
    assert read("".join(f"{i}.wav\n" for i in range(99)) + "z.wav\t1\t2\tdog\n")[-1] == ("z.wav", 1, 2, "dog")


def test_audacity(read):
    text = '0.5\t1.5\t"odd\n\\\t200.0\t4000.0\n2.0\t2.0\tclick\n3\t4\t\n'
    assert read(text, "x.1.txt") == [
        ("x.1", 0.5, 1.5, '"odd'),
        ("x.1", 2, 2, "click"),
        ("x.1", 3, 4, "unnamed"),
    ]
    assert read("", "x.txt") == read("\ufeff", "x.txt") == [("x", None, None, None)]


def test_raven_gives_each_selection_once(read):
    text = f"{RAVEN}\tPeak Power (dB)\tVogel\tNotes\t\n" + "".join(
        f"{number}\t{view} 1\t1\t1.5\t2\t100\t900\t-3.5\towl{rest}\n"
        for number, rest in [(1, ""), (2, "\tfaint\t\t")]
        for view in ("Waveform", "Spectrogram")
    )
    assert read(text, "x.Table.1.selections.txt") == [("x", 1.5, 2, "owl")] * 2
    for header in (RAVEN, f"{RAVEN}\tBegin File\tSpecies\t"):
        assert read(header, "x.Table.1.selections.txt") == [("x", None, None, None)]


def test_raven_over_several_files(read):
    body = "1\tS\t1\t5\t6\t0\t9\towl\ta.wav\t5\n2\tS\t1\t67.5\t69\t0\t9\towl\tb.wav\t7.5\n"
    header = f"{RAVEN}\tSpecies\tBegin File\t"
    assert read(f"{header}File Offset (s)\n{body}") == [("a.wav", 5, 6, "owl"), ("b.wav", 7.5, 9, "owl")]
    with pytest.raises(InputError, match="File Offset"):
        read(f"{header}Delta Power (dB)\n{body}")


@pytest.mark.parametrize("titles", [("Species", "Call type"), ("Art", "Ruf"), ("Species", "Annotation")])
def test_several_possible_label_columns(read, titles):
    text = f"{RAVEN}\t{titles[0]}\t{titles[1]}\n1\tS\t1\t5\t6\t0\t9\towl\thoot\n"
    with pytest.raises(InputError, match=f"'{titles[0]}' or '{titles[1]}'.*--label-column"):
        read(text)
    assert read(text, label_column=titles[1].lower())[0][3] == "hoot"
    with pytest.raises(InputError, match=f"no column 'typo'.*{titles[0]}"):
        read(text, label_column="typo")
    assert read(CLEAN, label_column=titles[1]) == EVENTS


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("a.wav,3,2,dog", "before the onset"),
        ("a.wav,-1,2,dog", "outside 0 to"),
        ("a.wav,1,inf,dog", "outside 0 to"),
        ("a.wav,1,16000000,dog", "Write seconds"),
        ("a.wav,1,soon,dog", "'soon' is not a time"),
        ("a.wav,1,,dog", "not a time"),
        ("a.wav,,,dog", "no onset"),
        ("a.wav,1,2,", "no label"),
        (",1,2,dog", "no file name"),
        ("a.wav,1,5,2,5,dog", "more than the 4 cells"),
        ('a.wav,1,2,"dog\nb.wav,1,2,cat', "quotes"),
        ('a.wav,1,2,"dog\nb.wav,1,2,cat"', "several lines"),
        ('a.wav,"1,234",2000,dog', "1,234"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(read, row, reason):
    with pytest.raises(InputError, match=f"labels.csv, line 7: .*{reason}"):
        read(f"Title\n\n{CLEAN}{row}\n")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("von;bis;was\n1;2;x\n", "line 1: cannot tell the columns"),
        ("1\tx\tdog\n1\t2\tdog\n", "line 1"),
        ("0,5,1,5,dog\n", "line 1"),
        ("file,start,label\na.wav,1,dog\n", "no offsets"),
        ("start_sample,end_sample,label\n1,2,dog\n", "samples"),
        ("file,t0,t1,label\na.wav,1.5,2.5,dog\n", "onset"),
        (b"PK\3\4\0\0", "Save it as CSV"),
        ('[{"filename": "a",\n}]', "line 2: not valid JSON"),
    ],
)
def test_what_cannot_be_understood_is_refused(read, content, reason):
    with pytest.raises(InputError, match=f"labels.csv.*{reason}"):
        read(content)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.tsv").open("wb") as file:
        file.truncate(limits.LABEL_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit"):
        read_events(tmp_path / "huge.tsv")


def test_a_folder_of_mixed_formats(tmp_path):
    files = {
        "north/a.txt": "\n1\t2\towl\n",
        "north/t.csv": "file,start,end,label\nb.wav,1,2,owl\n",
        "south/a.Table.2.selections.txt": RAVEN,
        "south/t.csv": "file,start,end,label\nb.wav,3,4,owl\n",
        "README.txt": "Our labels",
        "._x.txt": "\0",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    labels = read_labels(tmp_path)
    assert labels["filename"].tolist() == ["north/a", "north/b.wav", "south/a", "south/b.wav"]
    assert labels.loc[0, ["source", "line"]].tolist() == [str(tmp_path / "north/a.txt"), 2]


def test_durations(tmp_path):
    path = tmp_path / "d.csv"
    path.write_text("Duration;Filename\n9,5;a.wav\n10;007\n")
    assert read_durations(path) == {"a.wav": 9.5, "007": 10}
    path.write_text("filename,duration\na.wav,1\na.wav,2\n")
    with pytest.raises(InputError, match="line 3"):
        read_durations(path)


def test_real_tables_read_as_pandas_reads_them(corpora):
    for path in (corpora / "scored").rglob("*.?sv"):
        plain = pd.read_csv(path, sep="," if path.suffix == ".csv" else "\t", dtype=str)
        plain = plain.astype({column: float for column in ("onset", "offset") if column in plain})
        events = read_events(path)
        if "event_labels" in plain:
            plain = plain.assign(event_label=plain["event_labels"].str.split(",")).explode("event_label")
        assert rows(events) == rows(plain.reindex(columns=events.columns)), path


def test_real_files_of_other_programs(corpora):
    counts = read_events(corpora / "scored/formats").groupby("filename")["onset"].count()
    assert counts.tolist() == [0, 10, 6, 18, 1]
    assert len(read_events(corpora / "scored/tut_street")) == 142 + 218
