"""Runs every `earmark` command and Python example of the manual, on tiny data under the names that it uses."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import soundfile
from builders import QUIET, RATE, bursts, train
from dcase2016_folders import write_task2, write_tut

import earmark
from earmark.cli.main import run
from earmark.corpus.corpus import reference
from earmark.corpus.demo import demo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NETWORK = ["trainer.max_steps=2", "trainer.epochs=1", "batch.size=2", "batch.seconds=2"]
FOREST = ["model.trees=1", "model.depth=3", "model.tests=50"]
# These need a download, a cluster or the real corpora, or have slow tests of their own.
ELSEWHERE = re.compile(r"model=pretrained|openai/|slurm|devices=|joblib|CORPORA")
BLOCK = re.compile(r'```(\w*)(?: title="(.*?)")?\n(.*?)```', re.DOTALL)  # one with a title is a file to save


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    folder, corpus = tmp_path_factory.mktemp("manual"), demo(0, 0.1)
    places = {
        "birds": (corpus.strong, "birds/labels.tsv"),
        "DESED/audio/train/synthetic": (corpus.strong, "DESED/metadata/train/synthetic.tsv"),
        "DESED/audio/validation": (corpus.validation, "DESED/metadata/validation/validation.tsv"),
        "DESED/audio/train/weak": (corpus.weak, None),
        "DESED/audio/train/unlabel_in_domain": (corpus.unlabelled, None),
    }
    for audio, (part, table) in places.items():
        shutil.copytree(part[0].path.parent, folder / audio, ignore=shutil.ignore_patterns("*.json"))
        if table:
            earmark.write_events(reference(part), folder / table)
    tags = "".join(f"{r.name}\t{','.join(r.tags)}\n" for r in corpus.weak)
    (folder / "DESED/metadata/train/weak.tsv").write_text(f"filename\tevent_labels\n{tags}")
    (folder / "DESED/metadata/train/unlabel_in_domain.tsv").write_text(
        "\n".join(["filename", *(r.name for r in corpus.unlabelled)])
    )
    write_task2(folder / "office")
    write_tut(folder / "TUT")
    train(folder / "DETECTOR")
    soundfile.write(folder / "night.flac", bursts(40), RATE)
    (folder / "labels").mkdir()
    (folder / "labels/night.txt").write_text("1\t2\tbird\n")
    (folder / "operating_points").mkdir()
    for name in "truth.tsv", "found.tsv", "operating_points/0.tsv":
        (folder / name).write_text("filename\tonset\toffset\tevent_label\nnight.flac\t1\t2\tbird\n")
    (folder / "durations.tsv").write_text("filename\tduration\nnight.flac\t40\n")
    assert run(["detect", f"{folder}/DETECTOR", f"{folder}/night.flac", "--scores", f"{folder}/scores"]) == 0
    return folder


def shrunk(words, number):
    if words[0] not in ("train", "fuse") or "--help" in words or "--cfg" in words:
        return words
    line, keys = " ".join(words), {word.partition("=")[0] for word in words}
    small = (
        []
        if words[0] == "fuse"
        else [*(FOREST if re.search("(model|experiment)=\\w*forest", line) else NETWORK), *QUIET]
    )
    small += ["model.clips=16"] * ("model=forest" in line)
    small += ["model.width=0.125"] * bool(re.search("model=(cnn9|crnn)|dcase2019", line))
    small += ["data.size=0.1"] * keys.isdisjoint({"data.root", "data.corpora"})
    small += ["logger=csv", f"hydra.run.dir=outputs/{number}", f"hydra.sweep.dir=multirun/{number}"]
    return (
        words if "resume" in keys else words + [word for word in small if word.partition("=")[0] not in keys]
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_works(page, stock, tmp_path, monkeypatch):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]

    shutil.copytree(stock, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    names = {"earmark": earmark}
    for block, (language, file, code) in enumerate(BLOCK.findall(text)):
        if file:
            Path(file).write_text(code)
            monkeypatch.syspath_prepend(Path.cwd())
            monkeypatch.delitem(sys.modules, Path(file).stem, raising=False)
        elif language == "python" and not code.startswith("def ") and "SWEEP" not in code:
            exec(code, names)
        for row, line in enumerate(code.splitlines() if language == "sh" else []):
            if line.startswith("earmark ") and not ELSEWHERE.search(line):
                try:
                    status = run(shrunk(shlex.split(line, comments=True)[1:], f"{block}_{row}"))
                except SystemExit as exit:
                    status = exit.code
                assert status == 0, line
