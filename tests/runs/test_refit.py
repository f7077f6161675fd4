import json
from dataclasses import replace

import numpy as np
import pytest
from small_runs import RATE, command, small, without_reports, write_folder, write_recording  # noqa: F401

import earmark
from earmark.corpus.corpus import Recording
from earmark.data.crops import Crops

pytestmark = pytest.mark.usefixtures("without_reports")
REFIT = "trainer.max_steps=10", "batch.size=8"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("tones"))


@pytest.fixture(scope="module")
def runs(root, tmp_path_factory, without_reports):  # noqa: F811
    folder = tmp_path_factory.mktemp("runs")
    for name, steps in ("refitted", "auto"), ("plain", 0):
        assert command(root, folder / name, *REFIT, f"trainer.refit_steps={steps}") == 0
    return folder


def scores(detector, root):
    return earmark.load(detector).scores(root / "r0.wav", raw=True).values


def test_only_the_refit_draws_the_held_back_recordings(root, tmp_path, monkeypatch):
    drawn, draw = [], Crops.draw

    def watched(self, *args, **kwargs):
        mixtures = draw(self, *args, **kwargs)
        drawn.append(
            {self.bank.recordings[piece.excerpt.source].name for m in mixtures for piece in m.pieces}
        )
        return mixtures

    monkeypatch.setattr(Crops, "draw", watched)
    assert command(root, tmp_path, *REFIT) == 0
    held = {recording.name for recording in earmark.read_corpus(root).validation}
    assert held.isdisjoint(set.union(*drawn[:-3]))
    assert held & set.union(*drawn[-3:])


def test_the_validation_scores_are_those_of_the_network_before_it(root, runs):
    refitted, plain = (
        json.loads((runs / name / "metrics.json").read_text()) for name in ("refitted", "plain")
    )
    assert refitted == plain
    np.testing.assert_array_equal(
        scores(runs / "refitted/held_out.safetensors", root), scores(runs / "plain", root)
    )
    assert not np.allclose(scores(runs / "refitted", root), scores(runs / "plain", root))
    assert not (runs / "plain/held_out.safetensors").exists()


def test_a_validation_folder_of_the_users_is_never_trained_on(tmp_path):
    write_folder(tmp_path / "corpus/train", 4)
    write_recording(tmp_path / "corpus/validation/v.wav", 9)
    assert command(tmp_path / "corpus", tmp_path / "run", *REFIT) == 0
    assert not (tmp_path / "run/held_out.safetensors").exists()


def test_a_fusion_is_chosen_on_the_earlier_network_and_holds_the_later(root, runs, tmp_path):
    refitted, plain = (
        earmark.fuse([runs / n], tmp_path / n, ["fusion=mean", "logger=csv"]) for n in ("refitted", "plain")
    )
    assert refitted.metrics == plain.metrics
    np.testing.assert_array_equal(scores(refitted, root), scores(runs / "refitted", root))
    assert earmark.fuse([refitted], tmp_path / "again", ["logger=csv"]).metrics == (
        earmark.fuse([plain], tmp_path / "plain again", ["logger=csv"]).metrics
    )


def test_fine_tuning_starts_from_the_earlier_network_only_where_its_validation_is_scored(
    root, runs, tmp_path
):
    other = tmp_path / "other"
    for number in range(5):
        write_recording(other / f"o{number}.wav", 100 + number)

    def tuned(corpus, source):
        run = earmark.train(
            corpus, tmp_path / f"{corpus.name}-{source}", small(f'init_from="{runs / source}"')
        )
        assert "memory" not in run.metrics["validation"]["method"]
        return scores(run, root)

    np.testing.assert_array_equal(tuned(root, "refitted"), tuned(root, "plain"))
    assert not np.allclose(tuned(other, "refitted"), tuned(other, "plain"))


def test_the_refit_teaches_tags_where_the_network_has_found_them(root, tmp_path, monkeypatch):
    write_recording(tmp_path / "long.wav", 50, seconds=20)
    tagged = Recording("long.wav", tmp_path / "long.wav", 20, RATE, tags=("tone",))
    corpus, seen, draw = replace(earmark.read_corpus(root), weak=(tagged,)), [], Crops.draw

    def watched(self, *args, **kwargs):
        seen.append(list(self.tag_windows.values()))
        return draw(self, *args, **kwargs)

    monkeypatch.setattr(Crops, "draw", watched)
    monkeypatch.setattr("earmark.training.tag_windows.best_scoring", lambda *_: [12_345])
    earmark.train(corpus, tmp_path / "run", small(*REFIT))
    assert seen[0] != seen[-1] == [{0: [12_345]}]
    assert (tmp_path / "run/held_out.safetensors").exists()


def test_what_a_refit_has_learned_stays_known_after_fine_tuning_elsewhere(root, runs, tmp_path):
    for number in range(5):
        write_recording(tmp_path / f"other/o{number}.wav", 100 + number)
    moved = earmark.train(tmp_path / "other", tmp_path / "moved", small(f'init_from="{runs / "refitted"}"'))
    back = earmark.train(root, tmp_path / "back", small(f'init_from="{moved.folder}"'))
    assert "memory" in back.metrics["validation"]["method"]
