import functools

import numpy as np
import onnxruntime
import own_parts as own
import pandas as pd
import pytest
import torch
from builders import QUIET, TINY, bursts, interrupted_at, train
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from small_runs import small, write_folder

import earmark
from earmark.cli.main import run
from earmark.neural.encoders import time_pooling_of
from earmark.parts import Part
from earmark.runs import own_choices
from earmark.runs.composing import compose

AUDIO = bursts(5, rate=16_000), 16_000
ALL_KINDS = (
    "model.encoder={_target_:own_parts.Encoder,size:9}",
    "model.embedding={_target_:own_parts.Embedding}",
    "model.loss={_target_:own_parts.squared_error,_partial_:true}",
    "model.optimiser={_target_:torch.optim.SGD,momentum:0.9}",
    "features={_target_:torchaudio.transforms.MelSpectrogram,n_mels:20,n_fft:512}",
)


def python(folder, *overrides, **parts):
    keys = {override.partition("=")[0] for override in overrides}
    tiny = [override for override in TINY + QUIET if override.partition("=")[0] not in keys]
    return earmark.train(out=folder, overrides=[*tiny, "logger=csv", *overrides], **parts)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    train(folder := tmp_path_factory.mktemp("own") / "run", *ALL_KINDS)
    return folder


def test_loading_imports_only_what_is_allowed_and_names_the_rest(trained):
    with pytest.raises(earmark.InputError, match=r"--allow torchaudio"):
        earmark.load(trained)
    with pytest.raises(earmark.InputError, match=r"own_parts\.Encoder.*--allow own_parts"):
        earmark.load(trained, allow=["torchaudio"])
    by_name = earmark.load(trained, allow=["own_parts", "torchaudio"])
    by_class = earmark.load(trained, allow=[own.Encoder, own.Embedding, "torchaudio"])
    assert by_name.model.encoder.size == 9 and by_name.hop == 3 * 256 / 16_000
    np.testing.assert_array_equal(by_name.scores(AUDIO).values, by_class.scores(AUDIO).values)


def test_a_detector_with_own_parts_streams_fuses_exports_and_fine_tunes(trained, tmp_path):
    allow = ["own_parts", "torchaudio"]
    detector = earmark.load(trained, allow=allow)
    stream = detector.stream(16_000, "audio")
    found = pd.concat([*map(stream.push, np.array_split(AUDIO[0], 7)), stream.finish()], ignore_index=True)
    pd.testing.assert_frame_equal(
        found.sort_values(["onset", "event_label"], ignore_index=True),
        detector.detect(AUDIO),
        check_dtype=False,
    )
    assert detector.embeddings(AUDIO).values.shape == (len(detector.scores(AUDIO).values), 10)

    permission = "allow=[own_parts,torchaudio]"
    fused = earmark.fuse([trained], tmp_path / "fused", ["fusion=mean", "logger=csv", permission])
    raw = detector.scores(AUDIO, raw=True).values
    np.testing.assert_allclose(
        earmark.load(fused, allow=allow).scores(AUDIO, raw=True).values, raw, atol=1e-6
    )

    tuned = python(tmp_path / "tuned", f"init_from={trained}", permission, "model.learning_rate=1e-9")
    torch.testing.assert_close(tuned.detector.model.encoder.layer.weight, detector.model.encoder.layer.weight)

    assert (
        run(
            [
                "export",
                str(trained),
                "-o",
                f"{tmp_path}/m.onnx",
                "--allow",
                "own_parts",
                "--allow",
                "torchaudio",
            ]
        )
        == 0
    )
    for samples in 9000, 20_001:
        sound = AUDIO[0][None, :samples]
        exported = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"waveforms": sound})[0]
        np.testing.assert_allclose(
            exported, detector.model(torch.from_numpy(sound))[:, :, 0].detach(), atol=2e-3
        )


def test_a_run_with_own_parts_resumes_to_the_same_bytes(trained, tmp_path):
    with interrupted_at(3):
        train(tmp_path, *ALL_KINDS, status=130)
    assert run(["train", f"resume={tmp_path}"]) == 0
    assert (tmp_path / "detector.safetensors").read_bytes() == (trained / "detector.safetensors").read_bytes()


@pytest.mark.parametrize("frozen", [True, False])
def test_an_embedding_learns_only_if_it_is_not_frozen(tmp_path, frozen):
    embedding = own.Embedding()
    stored = python(
        tmp_path, f"model.embedding_frozen={frozen}", embedding=embedding
    ).detector.model.embedding.model
    assert torch.equal(stored.layer.weight, embedding.layer.weight) == frozen
    assert torch.equal(stored.norm.running_mean, embedding.norm.running_mean) == frozen


def test_objects_are_stored_by_their_arguments_or_asked_for_again(tmp_path, caplog):
    encoder = own.Encoder(2, 64, size=5)
    before = encoder.layer.weight.clone()
    optimiser = functools.partial(torch.optim.AdamW, betas=(0.8, 0.9))
    done = python(tmp_path / "open", encoder=encoder, loss=own.squared_error, optimiser=optimiser)
    assert earmark.load(done, allow=["own_parts"]).model.encoder.size == 5
    assert torch.equal(encoder.layer.weight, before) and "cannot be read" not in caplog.text

    done = python(tmp_path / "secret", encoder=own.Secretive(3))
    assert "functools.partial(Secretive" in caplog.text
    with pytest.raises(earmark.InputError, match=r"allow=\[Secretive\(\.\.\.\)\]"):
        earmark.load(done, allow=["own_parts", own.Secretive])
    with pytest.raises(earmark.InputError, match="has changed since"):
        earmark.load(done, allow=[own.Secretive(4)])
    again = earmark.load(done, allow=[own.Secretive(3)])
    np.testing.assert_array_equal(again.scores(AUDIO).values, done.detector.scores(AUDIO).values)
    with pytest.raises(earmark.InputError, match="holds another run"):
        python(tmp_path / "secret", encoder=own.Secretive(4))


def test_a_class_that_cannot_be_imported_is_handed_to_load(tmp_path):
    class InNotebook(own.Encoder):
        __module__, __qualname__ = "__main__", "InNotebook"

    done = python(tmp_path, encoder=InNotebook)
    with pytest.raises(earmark.InputError, match=r"allow=\[InNotebook\]"):
        earmark.load(tmp_path)
    assert isinstance(earmark.load(tmp_path, allow=[InNotebook]).model.encoder, InNotebook)
    assert isinstance(done.detector.model.encoder, InNotebook)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.encoder={_target_:own_parts.Encoder,sise:3}", "takes no sise. Did you mean size?"),
        ("model.encoder={_target_:own_parts.Encodr}", "own_parts.Encodr cannot be imported"),
        ("model.encoder={_target_:own_parts.ChannelsFirst}", "where it should return (1, 1, any)"),
        ("model.encoder={_target_:own_parts.FixedLength}", "(batch, frames // k, features)"),
        (
            "model.loss={_target_:own_parts.unreduced,_partial_:true}",
            "returned (2, 5, 6), where it should return ()",
        ),
        ("model.encoder={_target_:own_parts.Encoder,size:-1}", "Encoder cannot be made: Trying to create"),
        ("model.loss={_target_:own_parts.squared_error}", "add _partial_:true"),
        ("+augmentation.own={_target_:own_parts.halved,_partial_:true}", "where it should return (2, 32000)"),
        ("features={_target_:torch.nn.Identity}", "(batch, samples) -> (batch, bands, frames)"),
        ("model.embedding={_target_:torch.nn.Identity}", "attribute sample_rate"),
        ("+callbacks.own={_target_:torch.nn.Identity}", "is no pytorch_lightning.Callback"),
        ("+trainer.gradient_clip_vall=1", "Did you mean trainer.gradient_clip_val?"),
        ("model.encoder=own_parts.Encoder", "written as {_target_:package.Name}"),
        ("+trainer.overfit_batches=1", "batches never repeat"),
        (
            "+callbacks.swa={_target_:pytorch_lightning.callbacks.StochasticWeightAveraging,swa_lrs:0.1}",
            "use teacher=averaged",
        ),
        ("model.lerning_rate=1", "Did you mean model.learning_rate?"),
        (
            "+callbacks.stop={_target_:pytorch_lightning.callbacks.EarlyStopping,monitor:validation/psds1}",
            "would choose the worst validation/psds1",
        ),
        (
            "+callbacks.stop={_target_:pytorch_lightning.callbacks.EarlyStopping,monitor:val_loss}",
            "Did you mean validation/loss?",
        ),
    ],
)
def test_a_wrong_part_is_named_before_training(tmp_path, capsys, override, message):
    train(tmp_path, override, status=1)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "checkpoints").exists()


def test_gradients_are_accumulated_and_clipped(tmp_path):
    steps = own.Steps()
    python(
        tmp_path, "+trainer.accumulate_grad_batches=3", "+trainer.gradient_clip_val=0.001", callbacks=[steps]
    )
    assert steps.batches == 12 and torch.load(tmp_path / "checkpoints/last.ckpt")["global_step"] == 4
    assert steps.norms[2::3] == pytest.approx([0.001] * 4, rel=0.01) and min(steps.norms[::3]) > 0.002


def test_a_trial_leaves_no_detector_and_a_time_limit_does(tmp_path):
    assert not python(tmp_path / "trial", "+trainer.fast_dev_run=true").finished
    limited = python(tmp_path / "limited", "+trainer.max_time={seconds:2}", "trainer.max_steps=100000")
    assert torch.load(limited.folder / "checkpoints/last.ckpt")["global_step"] < 50_000
    assert not limited.metrics["validation"]["method"].startswith("chosen")


def test_the_best_checkpoint_detects_and_its_figures_are_not_called_held_out(tmp_path):
    steps = own.Steps()
    callbacks = [
        EarlyStopping("validation/loss", 100, patience=2),
        ModelCheckpoint(monitor="validation/loss"),
        steps,
    ]
    overrides = (
        "trainer.max_steps=10",
        "trainer.epochs=10",
        "model.learning_rate=1",
        "teacher=none",
        "model.schedule=steps",
    )
    done = python(tmp_path, *overrides, callbacks=callbacks)
    losses, heads = zip(*steps.heads, strict=True)
    assert len(losses) == 3 and np.argmin(losses) < 2
    assert torch.equal(done.detector.model.head.weight, heads[np.argmin(losses)])
    assert done.metrics["validation"]["method"] == "chosen on these recordings by validation/loss"
    assert done.metrics["test"]["method"] == "held out"
    curves = pd.read_csv(tmp_path / "curves.tsv", sep="\t")
    assert curves["validation/loss"].tolist() == pytest.approx(losses)
    assert curves["train/learning_rate"].eq(1).all() and curves["validation/psds1"].notna().all()


@pytest.mark.parametrize("features", ["cqt", "learned_mel"])
def test_the_shipped_front_ends_train_and_load_without_permission(tmp_path, features):
    train(tmp_path, f"features={features}")
    network = earmark.load(tmp_path).model
    time = torch.arange(32_000) / 16_000
    low, high = (
        network.frontend(torch.sin(2 * torch.pi * hertz * time)[None])[0, 30].argmax()
        for hertz in (500, 4000)
    )
    if features == "cqt":
        assert high - low == 3 * 12
    else:
        untrained = network.settings.features.part.build().mel_basis
        assert (
            high > low
            and 0 < (network.front_end.module.mel_basis - untrained).norm() < 0.1 * untrained.norm()
        )


@pytest.mark.parametrize(
    ("rate", "low", "high", "given"),
    [(250_000, 4000, 110_000, {}), (2000, 10, 300, {}), (16_000, 25, 7000, {"fmin": 200, "fmax": 3000})],
)
def test_constant_q_bins_end_at_the_top_of_the_band(rate, low, high, given):
    part = Part.model_validate(dict(compose("train", ["features=cqt"]).features) | given)
    usual = {"sample_rate": rate, "low": low, "high": high, "hop": 256 / rate, "window": 512 / rate}
    centres = part.changed(**own_choices._arguments(part, usual)).build().frequencies
    assert centres[0] == given.get("fmin", low)
    assert 2 ** (-1 / 12) < centres[-1] / given.get("fmax", high) <= 1


def test_a_lazy_object_trains_as_a_copy_beside_a_checkpoint_of_every_epoch(tmp_path):
    encoder = own.Lazy()
    done = python(tmp_path, encoder=encoder, callbacks=[functools.partial(ModelCheckpoint, save_top_k=-1)])
    assert encoder.norm.has_uninitialized_params()
    assert done.detector.model.encoder.norm.running_mean.abs().max() > 0
    assert len(list(tmp_path.glob("checkpoints/*.ckpt"))) == 2 + 1


@pytest.mark.parametrize("part", [{"logger": False}, {"features": "cqt"}])
def test_a_plain_value_is_no_part(tmp_path, part):
    with pytest.raises(earmark.InputError, match="built-in part in the overrides"):
        python(tmp_path, **part)


def test_a_part_that_other_processes_cannot_import_is_named(tmp_path):
    with pytest.raises(earmark.InputError, match=r"<lambda>.*top level of a module"):
        python(tmp_path, "trainer.devices=2", loss=lambda *given: own.squared_error(*given))


def test_a_class_as_an_argument_is_stored_by_its_name(tmp_path):
    python(tmp_path, encoder=functools.partial(own.Activated, activation=torch.nn.Tanh))
    encoder = earmark.load(tmp_path, allow=["own_parts", "torch"]).model.encoder
    assert isinstance(encoder.activation, torch.nn.Tanh)


def test_an_optimiser_that_is_made_already_is_refused(tmp_path):
    with pytest.raises(earmark.InputError, match=r"partial\(SGD"):
        python(tmp_path, optimiser=torch.optim.SGD(own.Embedding().parameters()))


@pytest.mark.parametrize(
    ("optimiser", "message"),
    [(torch.optim.LBFGS, "L-BFGS"), (functools.partial(torch.optim.SGD, momentum=-1), "Invalid momentum")],
)
def test_an_optimiser_that_cannot_work_is_named(tmp_path, optimiser, message):
    with pytest.raises(earmark.InputError, match=message):
        earmark.train(write_folder(tmp_path / "data"), tmp_path / "run", small(), optimiser=optimiser)


def test_a_forest_on_an_allowed_network_gives_its_detector(tmp_path):
    root = write_folder(tmp_path / "data")
    source = earmark.train(root, tmp_path / "network", small(), encoder=own.Encoder)
    forest = ["model=forest", "model.trees=2", "model.depth=4", "model.clips=16", "model.refit=false"]
    given = [*forest, *QUIET, "logger=csv", f"init_from={source.folder}", "allow=[own_parts]"]
    grown = earmark.train(root, tmp_path / "forest", given)
    assert isinstance(grown.detector.model.network.encoder, own.Encoder)


@pytest.mark.parametrize("rounded_up", [False, True])
def test_every_pooling_is_found(rounded_up):
    for k in range(1, 65):
        pool = torch.nn.AvgPool2d((k, 1), ceil_mode=rounded_up)
        assert time_pooling_of(torch.nn.Sequential(torch.nn.Flatten(0, 1), pool), 1, 2) == k


@pytest.mark.parametrize(
    ("method", "wrong"),
    [
        ("process", lambda _, waveforms, rate: waveforms[:, ::2]),
        ("warp", lambda _, view, strong: view._replace(bands=view.bands[:, ::2])),
        ("corrupt", lambda _, bands: None),
    ],
)
def test_a_subclass_of_augmentation_must_keep_the_shapes(tmp_path, method, wrong):
    augmentation = type("Wrong", (earmark.Augmentation,), {method: wrong, "__module__": __name__})
    with pytest.raises(earmark.InputError, match=rf"Wrong\.{method} returned .* should return \(4, "):
        python(tmp_path, augmentations=[augmentation])
