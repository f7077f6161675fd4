import numpy as np
import pandas as pd
import pytest
import soundfile
from builders import bursts, recording, train
from PIL import Image

import earmark
from earmark.cli.main import run
from earmark.formats.audio import read_audio
from earmark.report import picture
from earmark.report.plotting import detected, needed_samples
from earmark.report.style import BLUE, TEAL, style
from earmark.report.traces import Trace
from earmark.report.votes import Votes, voters, votes_in
from earmark.windows import outputs_of


@pytest.fixture
def audio(folder):
    return min((folder / "test").glob("*.wav"))


@pytest.fixture(scope="module")
def long(folder, tmp_path_factory):
    """Three minutes, at a rate that no model has."""
    path = tmp_path_factory.mktemp("long") / "long.wav"
    clips = [read_audio(file, 22050) for file in sorted(folder.rglob("*.wav"))]
    soundfile.write(path, np.resize(np.concatenate(clips), 180 * 22050), 22050, "FLOAT")
    return path


def plot(*words):
    return run(["plot", *map(str, words)])


def area(picture, colour):
    wanted = np.array(Image.new("RGB", (1, 1), colour), int)
    return (np.abs(np.array(Image.open(picture).convert("RGB")) - wanted).max(-1) < 16).sum()


def test_every_label_format_gives_the_same_picture(runs, audio, folder, tmp_path):
    events = earmark.read_events(folder / "test" / "labels.tsv")
    own = events[events["filename"] == audio.name]
    rows = [f"{e.onset}\t{e.offset}\t{e.event_label.upper()}\n" for e in own.itertuples()]
    (tmp_path / "Labels 1.txt").write_text("".join(rows), "utf-8")
    sources = folder / "test" / "labels.tsv", folder, tmp_path / "Labels 1.txt"
    for number, labels in enumerate(sources):
        assert plot(runs["network"], audio, "--reference", labels, "-o", tmp_path / f"{number}.png") == 0
    assert len({(tmp_path / f"{number}.png").read_bytes() for number in range(3)}) == 1
    assert plot(runs["fusion"], audio, "-o", tmp_path / "bare.png") == 0
    assert area(tmp_path / "0.png", BLUE) > 1000 > area(tmp_path / "bare.png", BLUE)
    assert area(tmp_path / "bare.png", TEAL) > area(tmp_path / "0.png", TEAL) == 0


@pytest.mark.parametrize(("name", "magic"), [("a.pdf", b"%PDF"), ("a.SVG", b"<?xml"), ("a.jpg", b"\xff\xd8")])
def test_a_moment_of_silence_is_drawn_in_any_format(name, magic, runs, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(400), 8000)
    assert plot(runs["fusion"], tmp_path / "silence.wav", "-o", tmp_path / "new" / name) == 0
    assert (tmp_path / "new" / name).read_bytes().startswith(magic)


def test_nothing_is_overwritten_unasked(runs, audio, tmp_path, capsys):
    (out := tmp_path / "mine.png").write_text("mine")
    assert plot(runs["network"], audio, "-o", out) == 1
    assert "--overwrite" in capsys.readouterr().err and out.read_text() == "mine"
    assert plot(runs["network"], audio, "-o", out, "--overwrite") == 0
    assert Image.open(out).format == "PNG"


def test_a_recording_is_never_overwritten(runs, audio, tmp_path, capsys):
    (disguised := tmp_path / "night.png").write_bytes(audio.read_bytes())
    assert plot(runs["network"], disguised, "-o", disguised, "--overwrite") == 1
    assert "night.png" in capsys.readouterr().err and disguised.read_bytes() == audio.read_bytes()


def test_the_command_draws_what_python_draws_with_a_channel_and_label_options(runs, tmp_path):
    left, right = bursts(3, 1, 16000), bursts(3, 2, 16000)
    soundfile.write(tmp_path / "pond.wav", np.stack([left, right], 1), 16000, "FLOAT")
    (tmp_path / "mono").mkdir()
    soundfile.write(tmp_path / "mono/pond.wav", right, 16000, "FLOAT")
    (tmp_path / "marks.csv").write_text("co,od,do\nsłowik,1,2\n", "cp1250")
    options = ["--channel", 2, "--columns", "label=co,onset=od,offset=do", "--encoding", "cp1250"]
    given = tmp_path / "pond.wav", "--reference", tmp_path / "marks.csv", "-o", tmp_path / "a.png"
    assert plot(runs["network"], *given, *options) == 0
    table = pd.DataFrame({"filename": ["pond.wav"], "onset": 1, "offset": 2, "event_label": "słowik"})
    figure = earmark.plot(runs["network"], tmp_path / "mono/pond.wav", table)
    assert "słowik" in texts(figure) and figure._repr_png_() == (tmp_path / "a.png").read_bytes()


def test_a_detector_with_a_part_of_one_s_own_is_drawn_once_it_is_allowed(
    audio, tmp_path, monkeypatch, capsys
):
    source = "import torch\nclass Encoder(torch.nn.Module):\n    def forward(self, x):\n        return x[:, 0, ::2]\n"
    (tmp_path / "plotted_parts.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    train(tmp_path / "run", "model.encoder={_target_:plotted_parts.Encoder}", "trainer.epochs=1")
    assert (tmp_path / "run/report.html").is_file()
    given = tmp_path / "run", audio, "-o", tmp_path / "a.png"
    assert plot(*given) == 1 and "--allow plotted_parts" in capsys.readouterr().err
    assert plot(*given, "--allow", "plotted_parts") == 0 and Image.open(tmp_path / "a.png").format == "PNG"


def texts(figure):
    return [words.get_text() for words in [*figure.texts, *figure.axes[0].texts]]


def test_points_are_marks_and_unknown_stretches_are_hatched(runs, tmp_path):
    rows = ["Audiofilename,Starttime,Endtime,Q", "a.wav,1,1,POS", "a.wav,2,2.5,UNK"]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    figure = earmark.plot(earmark.load(runs["network"]), (bursts(3, 0, 16000), 16000), tmp_path / "a.csv")
    assert {"point or brief event", "unknown: not scored"} <= set(texts(figure))
    (marks,) = [line for line in figure.axes[0].lines if line.get_color() == BLUE]
    assert marks.get_xdata().tolist() == [1] and marks.get_markersize() > 4
    (hatched,) = [shape for shape in figure.axes[0].collections if shape.get_hatch()]
    assert hatched.get_paths()[0].get_extents().intervalx.tolist() == [2, 2.5]


def test_faint_votes_fill_their_strip_and_have_a_scale(runs, audio):
    excerpt = detected(earmark.load(runs["forest"]), audio, 0, 3)
    name = excerpt.ranked()[0]
    excerpt.votes = {name: Votes(np.arange(4.0), np.array([[0, 0], [0.02, 0], [0, 0.01]]), 0.005)}
    with style():
        figure = picture.draw(excerpt, 5, 1)
    onsets, _, beta = (line.get_ydata() for line in figure.axes[0].lines[:3])
    assert np.ptp(onsets) > 0.3 and (onsets[0] - beta[0]) / np.ptp(onsets) == pytest.approx(1 / 4)
    assert {"0.02", "β = 0.005", "onset votes", "threshold β"} <= set(texts(figure))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--start", "7"], "6 s"),
        (["--start", "-1"], "--start"),
        (["--start", "3", "--end", "2"], "later --end"),
        (["--end", "nan"], "--end"),
        (["-o", "labels.txt"], ".png"),
        (["--reference", "train/labels.tsv"], "does not list"),
    ],
)
def test_mistakes_are_named(words, said, runs, audio, folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    assert plot(runs["network"], audio, "-o", "never.png", *words) == 1
    assert said in capsys.readouterr().err and not (folder / "never.png").exists()


def test_a_stretch_has_the_scores_and_events_of_the_whole_file(runs, long):
    detector, chunks = earmark.load(runs["network"], "cpu"), []
    assert needed_samples(detector, 22050, 100.3, 112)[0] > 0
    excerpt = detected(detector, long, 100.3, 112)
    events = detector.detect(long, lambda values, _: chunks.append(values))
    whole = Trace(detector.hop, 0, 100.3, 112)
    whole.push(np.concatenate(chunks))
    assert whole.values.any()
    np.testing.assert_allclose(excerpt.scores.edges, whole.edges)
    np.testing.assert_allclose(excerpt.scores.values, whole.values, atol=1e-3)
    shown, expected = excerpt.in_view(excerpt.detections), excerpt.in_view(events)
    assert shown.keys() == expected.keys()
    for name, times in expected.items():
        np.testing.assert_allclose(shown[name].clip(100.3, 112), times.clip(100.3, 112), atol=1e-5)


@pytest.mark.parametrize("where", ["in the second window", "across two windows", "at the end"])
def test_the_votes_in_reports_and_plots_are_the_forest_s_own(where, runs, long, tmp_path):
    detector = earmark.load(runs["forest"], "cpu")
    forest = detector.model
    seam = (forest.window - forest.margin) / 100
    # A window fewer than would start in the recording: the last one is the first that reaches the end.
    seconds = (2 * forest.window - forest.overlap - 1) / 100
    start = {"in the second window": seam + 1, "across two windows": seam - 1, "at the end": seconds - 3}[
        where
    ]
    samples = np.resize(read_audio(long, forest.sample_rate), round(seconds * forest.sample_rate))
    made = recording(tmp_path / "a.wav", samples, rate=forest.sample_rate)
    (outputs,) = outputs_of(forest, [samples])
    expected = outputs[round(start * 100) :][:300]
    assert detector.hop == 0.01 and expected.max() > 0.1
    in_report = votes_in(made, voters(detector), start, start + 3)
    for votes in in_report, detected(detector, made.path, start, start + 3).votes:
        found = np.stack([votes[name].values for name in detector.classes], -1)
        np.testing.assert_allclose(found, expected, atol=1e-6)
        assert [votes[name].beta for name in detector.classes] == [
            np.inf if beta is None else beta for beta in detector.decoder.beta
        ]
