import pandas as pd
import pytest
import torch
from builders import train
from torch.utils._python_dispatch import TorchDispatchMode

import earmark
from earmark.data.crops import Crops
from earmark.neural.objective import Objective
from earmark.neural.optimiser import rate_factor
from earmark.training.network_module import NetworkModule


def watch(monkeypatch, owner, name, note):
    """Call `note(self, result)` after each call of a method."""
    original, notes = getattr(owner, name), []

    def watched(self, *args, **kwargs):
        result = original(self, *args, **kwargs)
        notes.append(note(self, result))
        return result

    monkeypatch.setattr(owner, name, watched)
    return notes


def test_the_detector_starts_afresh_on_the_taggers_labels(tmp_path, monkeypatch):
    sources = watch(
        monkeypatch,
        Crops,
        "draw",
        lambda crops, mixtures: {
            crops.bank.recordings[s.pieces[0].excerpt.source].name[:3] for s in mixtures
        },
    )
    states = watch(
        monkeypatch,
        NetworkModule,
        "backpropagate",
        lambda module, _: (
            len(module.trainer.optimizers[0].state) > 0,
            int(module.network.encoder.layers[1].num_batches_tracked),
        ),
    )
    train(tmp_path, "model=cnn9", "batch.labels=tags", "pseudo_labels=tagging", "pseudo_labels.threshold=0.2")
    assert states == [(False, 1), (True, 2), (True, 3), (True, 4)] * 2
    assert set.union(*sources[:-4]) == {"wea"}
    assert set.union(*sources[-4:]) == {"wea", "unl"}
    table, logged = (
        pd.read_csv(tmp_path / "pseudo_labels.tsv", sep="\t"),
        pd.read_csv(tmp_path / "logs/version_0/metrics.csv"),
    )
    assert logged["pseudo_labels/bell"].max() == (table["event_label"] == "bell").sum() > 0


def test_a_trained_tagger_gives_the_labels_that_the_runs_own_would(tmp_path, capsys):
    base, tagging = (
        ("model=cnn9", "batch.labels=tags"),
        ("pseudo_labels=tagging", "pseudo_labels.threshold=0.2"),
    )
    train(tmp_path / "own", *base, *tagging)
    train(tmp_path / "tagger", *base)
    shared = *base, *tagging, f'pseudo_labels.tagger="{tmp_path / "tagger"}"'
    train(tmp_path / "shared", *shared)
    own, theirs = (pd.read_csv(tmp_path / run / "pseudo_labels.tsv", sep="\t") for run in ("own", "shared"))
    assert len(own) and own.equals(theirs)
    assert pd.read_csv(tmp_path / "shared/curves.tsv", sep="\t")["step"].max() == 4
    train(tmp_path / "other", *shared, "features.sample_rate=30000", status=1)
    assert "must be a single network with this corpus's classes" in capsys.readouterr().err


def test_training_goes_on_when_no_tag_passes(tmp_path):
    assert train(tmp_path, "model=cnn9", "pseudo_labels=tagging", "pseudo_labels.threshold=1")
    assert pd.read_csv(tmp_path / "pseudo_labels.tsv", sep="\t").empty


def test_beta_weights_the_two_losses_and_the_rate_decays_as_in_the_paper(tmp_path, monkeypatch):
    seen = watch(monkeypatch, NetworkModule, "backpropagate", lambda module, loss: (loss.item(), module))
    for beta in 0, 1, 0.9:
        train(tmp_path / str(beta), "model=cnn9", f"model.beta={beta}", "trainer.max_steps=1")
    (bce, _), (f1, _), (mixed, module) = seen
    assert bce != pytest.approx(f1)
    assert mixed == pytest.approx(0.9 * f1 + 0.1 * bce)
    factors = [rate_factor(module.recipe, step, 1000) for step in (0, 199, 200, 450)]
    assert factors == pytest.approx([1, 1, 0.9, 0.81])


def test_the_teacher_is_an_average_that_teaches_and_detects(tmp_path, monkeypatch):
    seen = watch(monkeypatch, NetworkModule, "backpropagate", lambda module, loss: (loss.item(), module))
    for weight in 1e-9, 1:
        train(
            tmp_path / str(weight),
            f"teacher.weight={weight}",
            "teacher.memory=1",
            "trainer.max_steps=12",
            "trainer.epochs=1",
        )
    assert seen[0][0] == seen[12][0]
    assert seen[11][0] < seen[23][0]
    module = seen[-1][1]
    stored = earmark.load(tmp_path / "1").model.head.weight
    assert torch.equal(stored, module.teacher.head.weight)
    assert 0 < (stored - module.network.head.weight).abs().max() < 0.01


@pytest.mark.parametrize("model", ["default", "cnn9"])
def test_a_step_never_reads_a_value_back_from_the_device(tmp_path, monkeypatch, model):
    operations, loss = set(), Objective.loss

    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            masks = function is torch.ops.aten.index.Tensor and any(
                i is not None and i.dtype == torch.bool for i in args[1]
            )
            operations.add("masked_select" if masks else function.overloadpacket.__name__)
            return function(*args, **kwargs or {})

    def spied(objective, batch):
        with Spy():
            return loss(objective, batch)

    monkeypatch.setattr(Objective, "loss", spied)
    train(tmp_path, f"model={model}", "teacher=averaged", "model.beta=0.5", "trainer.max_steps=1")
    assert "convolution" in operations
    assert not operations & {
        "_local_scalar_dense",
        "nonzero",
        "masked_select",
        "unique",
        "equal",
        "lift_fresh",
    }


def test_only_the_training_step_is_compiled_and_only_once(tmp_path, monkeypatch):
    graphs, compile = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda *args, **kwargs: compile(*args, **kwargs, backend=backend))
    assert train(tmp_path, "model=cnn9", "trainer.compile=true")
    assert len(graphs) == 1


def test_gradients_outlive_validation_since_a_replayed_step_reuses_them(tmp_path, monkeypatch):
    kept = watch(
        monkeypatch,
        NetworkModule,
        "validation_step",
        lambda module, _: module.network.head.bias.grad is not None,
    )
    train(tmp_path, "model=cnn9")
    assert kept == [True, True]
