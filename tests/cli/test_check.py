import subprocess
import sys

import soundfile
from data_folders import HEADER, labelled, make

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
