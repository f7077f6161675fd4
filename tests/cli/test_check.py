import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest
import soundfile
from data_folders import HEADER, labelled, make
from dcase2016_folders import write_tut

from earmark.cli.check import main


def test_a_sound_corpus_passes_without_torch(tmp_path):
    make(tmp_path, labelled("train/a", "validation/b"))
    code = "import sys, earmark.cli.check as c; sys.exit(c.main(sys.argv[1:]) or 'torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True)
    assert "data=folder" in done.stdout
    assert done.stdout.endswith("No problems.\n")


def test_every_problem_is_listed(tmp_path, capsys):
    make(
        tmp_path,
        labelled("train/a", "validation/b") | labelled("test/c", text="1\t2\tdog\n2\t1\tdog\n1\t9000\tdog"),
    )
    make(tmp_path, {"train/empty.wav": "", "train/cut.flac": 30})
    (tmp_path / "train/cut.flac").write_bytes((tmp_path / "train/cut.flac").read_bytes()[:30_000])
    soundfile.write(
        tmp_path / "train/copy.flac", *soundfile.read(tmp_path / "validation/b.wav", dtype="int16")
    )
    assert main([str(tmp_path)]) == 1
    problems = capsys.readouterr().out.partition("5 problems:")[2]
    for named in ("c.txt, line 2", "c.txt, line 3", "empty.wav", "cut.flac", "copy.flac"):
        assert named in problems


def test_desed_is_recognised(tmp_path, capsys):
    table = HEADER + "a.wav\t1\t2\tDog\n"
    make(tmp_path, {"metadata/validation/validation.tsv": table, "metadata/train/synthetic.tsv": table})
    make(tmp_path, {"audio/validation/a.wav": 10, "audio/train/synthetic/a.wav": 10})
    assert main([str(tmp_path)]) == 0
    assert "data=desed" in capsys.readouterr().out


def test_the_terminal_gets_no_control_characters_from_labels_or_names(tmp_path, capsys):
    make(tmp_path, labelled("train/a", "validation/b", text="1\t2\tdog\x1b[2J") | {"train/\x1b[2J.wav": ""})
    assert main([str(tmp_path), "--all"]) == 1
    said = capsys.readouterr().out
    assert "\x1b" not in said and "dog\\x1b[2J" in said and said.count("\\x1b[2J.wav") == 2


def test_the_same_samples_in_another_order_are_no_copy(tmp_path):
    make(tmp_path, labelled("train/a", "validation/b"))
    samples, rate = soundfile.read(tmp_path / "validation/b.wav", dtype="int16")
    soundfile.write(tmp_path / "train/backwards.flac", samples[::-1], rate)
    assert main([str(tmp_path)]) == 0


@pytest.mark.parametrize("level", [".", "TUT-sound-events-2016-development"])
def test_tut_is_recognised_at_each_level_that_training_accepts(level, tmp_path, capsys):
    development = write_tut(tmp_path / "TUT-sound-events-2016-development")
    (development / "evaluation_setup/home_fold1_train.txt").touch()
    assert main([str(tmp_path / level)]) == 0
    assert "data=tut2016" in capsys.readouterr().out


def test_the_options_are_the_settings_of_training(tmp_path, capsys):
    text = "".join(f"{t}\t{t + 1}\tpuppy\n" for t in range(1, 60, 3)) + "0\t1\tUnknown\n2\t3\towl\n"
    make(tmp_path, labelled("validation/b") | {"train/a.wav": 300, "train/a.txt": text})
    assert main([str(tmp_path)]) == 1
    assert "data.labelled=to_last_label" in capsys.readouterr().out
    options = "--labelled to_last_label --ignore Unknown --rename puppy=dog --classes dog --channel 1"
    assert main([str(tmp_path), *options.split()]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "strong 1 0.08 19.3% 20" in said and "dog strong 1 20" in said


def test_it_says_what_each_file_was_read_as(tmp_path, capsys):
    raven = "Selection\tBegin Time (s)\tEnd Time (s)\tSpecies\n1\t1\t2\tdog\n"
    make(tmp_path, labelled(*"abcde") | labelled("r", text=raven))
    main([str(tmp_path)])
    said = capsys.readouterr().out
    assert "5 label files read as audacity: a.txt; b.txt; c.txt; and 2 more." in said
    assert "1 label file read as raven: r.txt." in said
    main([str(tmp_path), "--all"])
    assert str(tmp_path / "e.txt") in capsys.readouterr().out


def test_channels_that_cancel_are_named_unless_one_is_chosen(tmp_path, capsys):
    make(tmp_path, labelled("train/a", "validation/b"))
    left = np.random.default_rng(0).normal(0, 0.1, 40_000)
    soundfile.write(tmp_path / "train/a.wav", np.stack([left, -left], 1), 8000)
    main([str(tmp_path)])
    assert "a.wav: channel 2 cancels" in capsys.readouterr().out
    main([str(tmp_path), "--channel", "1"])
    assert "cancels" not in capsys.readouterr().out


def test_several_folders_are_checked_as_one_corpus(tmp_path, capsys):
    roots = [
        make(tmp_path / c, labelled(f"train/{c}", f"val/{c}", text=f"1\t2\t{c}")) for c in ("dog", "owl")
    ]
    assert main(list(map(str, roots))) == 0
    assert "dog: classes that it never labelled, unknown (1): owl" in capsys.readouterr().out


@pytest.mark.filterwarnings("error")
def test_links_that_loop_are_named_once_and_the_rest_is_read(tmp_path, capsys):
    make(tmp_path, labelled(*(f"site{n}/a" for n in range(9))))
    (tmp_path / "self").symlink_to("self")
    for here, there in permutations(range(9), 2):
        (tmp_path / f"site{here}/to{there}").symlink_to(f"../site{there}")
    assert main([str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert said.count("links are not followed") == 1 and str(tmp_path / "self") in said
    assert "9 label files" in said


@pytest.mark.parametrize(
    ("files", "status", "said"),
    [
        (labelled("a", text="1\t2\tdog\n5\t6\tdog\n"), 0, "pieces are held back"),
        (labelled("a"), 0, "validation part holds no event"),
        ({"events/dog/a.wav": 1}, 1, "needs two isolated events"),
        ({"a.wav": 3, "t.csv": "file,tags\na.wav,dog"}, 1, "too few labelled recordings"),
    ],
)
def test_it_says_how_training_would_validate(tmp_path, capsys, files, status, said):
    assert main([str(make(tmp_path, files))]) == status
    assert said in capsys.readouterr().out
