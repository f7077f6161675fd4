import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
import transformers as hf
from builders import QUIET, bursts, threshold_decoder, train
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from small_runs import without_reports, write_folder  # noqa: F401

import earmark
from earmark.cli.main import run
from earmark.detector.detector import Single
from earmark.detector.file import save
from earmark.errors import InputError
from earmark.neural.pretrained import PretrainedArchitecture, PretrainedNetwork

SMALL = dict(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32)
WHISPER = dict(
    d_model=16, encoder_layers=2, decoder_layers=1, encoder_attention_heads=2, decoder_attention_heads=2
)
WAV2VEC2 = dict(SMALL, conv_dim=(8,) * 7, num_conv_pos_embedding_groups=2)
MODELS = {
    "ast": lambda: hf.ASTForAudioClassification(hf.ASTConfig(**SMALL, max_length=206)),
    "whisper": lambda: hf.WhisperModel(
        hf.WhisperConfig(**WHISPER, encoder_ffn_dim=32, decoder_ffn_dim=32, max_source_positions=100)
    ),
    "wav2vec2": lambda: hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(**WAV2VEC2)),
    "wav2vec2-large": lambda: hf.Wav2Vec2Model(
        hf.Wav2Vec2Config(**WAV2VEC2, do_stable_layer_norm=True, feat_extract_norm="layer", conv_bias=True)
    ),
}
SOUND = bursts(2, rate=16000)


def saved(family, folder):
    torch.manual_seed(0)
    model = MODELS[family]().eval()
    for weight in model.parameters():  # many start as zeros or ones, which would hide a swap
        weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return model.base_model


def adopted(folder, seconds=2):
    head = dict(
        time_pooling=4, recurrent="lstm", recurrent_layers=1, residual=True, dropout=0, clip_pooling="max"
    )
    shape = PretrainedArchitecture(kind="pretrained", name=str(folder), frozen=True, size=8, **head)
    return PretrainedNetwork.downloaded(shape, seconds, 3).eval()


def assert_same_layers(network, sound, expected, atol):
    """In training and in detection, which multiply by different means."""
    for mode in torch.enable_grad, torch.inference_mode:
        with mode():
            ours = network.encoder(network.frontend(torch.from_numpy(sound)[None]))
        torch.testing.assert_close(ours, expected, atol=atol, rtol=0)


def layers(model, inputs):
    output = model(inputs, output_hidden_states=True)
    return [*output.hidden_states[:-1], output.last_hidden_state]


@pytest.mark.filterwarnings("ignore:At least one mel filter")
def test_ast_computes_what_transformers_does(tmp_path):
    model = saved("ast", tmp_path)
    inputs = hf.ASTFeatureExtractor(max_length=200)(
        np.pad(SOUND, 120), 16000, return_tensors="pt"
    ).input_values
    patches = layers(model, torch.nn.functional.pad(inputs, (0, 0, 3, 3)))
    expected = [layer[:, 2:].view(1, 12, 20, 16).mean(1) for layer in patches]
    assert_same_layers(adopted(tmp_path), SOUND, expected, 1e-4)
    positions = adopted(tmp_path, 1).encoder.positions.view(12, 10, 16)
    assert torch.equal(positions, model.embeddings.position_embeddings[0, 2:].view(12, 20, 16)[:, :10])


@pytest.mark.filterwarnings("ignore:At least one mel filter")
@pytest.mark.parametrize("own", [dict(mean=-7.5, std=2.5), dict(do_normalize=False)])
def test_ast_is_normalised_as_its_checkpoint_says(tmp_path, own):
    model, extractor = saved("ast", tmp_path), hf.ASTFeatureExtractor(max_length=200, **own)
    extractor.save_pretrained(tmp_path)
    inputs = extractor(np.pad(SOUND, 120), 16000, return_tensors="pt").input_values
    patches = layers(model, torch.nn.functional.pad(inputs, (0, 0, 3, 3)))
    expected = [layer[:, 2:].view(1, 12, 20, 16).mean(1) for layer in patches]
    assert_same_layers(adopted(tmp_path), SOUND, expected, 1e-3)


def test_whisper_computes_what_transformers_does(tmp_path):
    model = saved("whisper", tmp_path)
    sound = SOUND * np.hanning(len(SOUND)).astype(np.float32)  # the two pad the ends differently
    sound[:400] = sound[-400:] = 0
    inputs = hf.WhisperFeatureExtractor(chunk_length=2)(sound[80:], sampling_rate=16000, return_tensors="pt")
    assert_same_layers(adopted(tmp_path), sound, layers(model.encoder, inputs.input_features), 2e-3)


@pytest.mark.parametrize("family", ["wav2vec2", "wav2vec2-large"])
def test_wav2vec2_computes_what_transformers_does(tmp_path, family):
    model = saved(family, tmp_path)
    inputs = hf.Wav2Vec2FeatureExtractor()(SOUND, sampling_rate=16000, return_tensors="pt").input_values
    expected = layers(model, torch.nn.functional.pad(inputs, (40, 40)))
    assert_same_layers(adopted(tmp_path), SOUND, expected, 1e-3)


@pytest.mark.parametrize(("family", "frozen"), [("ast", True), ("whisper", False), ("wav2vec2", False)])
def test_trains_and_runs_without_the_encoders_files(tmp_path, family, frozen):
    saved(family, tmp_path / "encoder")
    before = adopted(tmp_path / "encoder").encoder.state_dict()
    settings = [
        "model=pretrained",
        f"model.name={tmp_path / 'encoder'}",
        f"model.frozen={frozen}",
        "model.size=8",
    ]
    small = ["data.size=0.1", "batch.size=3", "batch.seconds=2", "trainer.max_steps=2", "trainer.epochs=1"]
    assert run(["train", *settings, *small, "logger=csv", f"hydra.run.dir={tmp_path / 'run'}"]) == 0
    shutil.rmtree(tmp_path / "encoder")
    detector = earmark.load(tmp_path / "run", "cpu")
    after = detector.model.encoder.state_dict()
    assert all(torch.equal(before[key], after[key]) for key in before) == frozen
    for seconds in 0.05, 3.1:
        assert detector.scores((bursts(seconds), 8000)).values.shape == (np.ceil(seconds / 0.04), 6)


@pytest.mark.parametrize("family", ["ast", "whisper", "wav2vec2"])
def test_a_named_embedding_keeps_its_weights_and_needs_no_files(tmp_path, family):
    saved(family, tmp_path / "encoder")
    before = adopted(tmp_path / "encoder").encoder.transformer.state_dict()
    train(tmp_path / "run", f"model.embedding={tmp_path / 'encoder'}", "batch.seconds=1.5")
    shutil.rmtree(tmp_path / "encoder")
    network = earmark.load(tmp_path / "run", "cpu").model
    torch.testing.assert_close(
        network.embedding.model.encoder.transformer.state_dict(), before, atol=0, rtol=0
    )
    assert network.embedding.model.layer_weights.abs().min() > 0
    if family == "whisper":
        assert run(["export", f"{tmp_path}/run", "-o", f"{tmp_path}/model.onnx"]) == 0
        exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
            None, {"waveforms": SOUND[None, :9000]}
        )
        np.testing.assert_allclose(
            exported[0], network(torch.tensor(SOUND[None, :9000]))[:, :, 0].detach(), atol=1e-3
        )


@pytest.mark.skipif(not os.environ.get("EARMARK_HUB"), reason="EARMARK_HUB is not set")
def test_whisper_tiny_as_an_embedding_follows_the_sound(tmp_path):
    train(tmp_path, "model.embedding=openai/whisper-tiny")
    network = earmark.load(tmp_path, "cpu").model
    theirs = hf.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    assert torch.equal(network.embedding.model.encoder.first.weight, theirs.conv1.weight)
    time = torch.arange(20 * network.hop) / network.sample_rate
    quiet = 0.01 * torch.randn(1, len(time), generator=torch.Generator().manual_seed(0))
    tone = quiet + 0.1 * torch.sin(2 * torch.pi * 900 * time) * (
        torch.arange(len(time)) // network.hop // 5 == 2
    )
    change = (network.embedded(tone) - network.embedded(quiet)).norm(dim=2)[0]
    assert network.embedded(tone).shape == (1, 20, 384) and sorted(change.topk(5).indices) == [
        10,
        11,
        12,
        13,
        14,
    ]


@pytest.fixture
def stored(tmp_path):
    saved("wav2vec2", tmp_path)
    save(Single(adopted(tmp_path), threshold_decoder(), "abc"), tmp_path / "detector.safetensors")
    return tmp_path / "detector.safetensors"


@pytest.mark.usefixtures("without_reports")
@pytest.mark.parametrize("family", ["ast", "wav2vec2"])
def test_a_forest_grows_on_a_pretrained_network(tmp_path, family):
    saved(family, tmp_path / "encoder")
    classes, source = ("a", "b", "c"), tmp_path / "source.safetensors"
    save(Single(adopted(tmp_path / "encoder"), threshold_decoder(3), classes), source)
    forest = ["model=forest", "model.trees=2", "model.depth=4", "model.clips=16", "model.refit=false"]
    given = [*forest, *QUIET, "logger=csv", "augmentation=none", "features=detector", f"init_from={source}"]
    grown = earmark.train(write_folder(tmp_path / "data"), tmp_path / "run", given)
    assert isinstance(grown.detector.model.network, PretrainedNetwork)


def test_a_stored_detector_runs_without_transformers(stored):
    program = (
        "import sys; sys.modules['transformers'] = None; import earmark, numpy;"
        "print(earmark.load(sys.argv[1]).scores((numpy.zeros(8000), 8000)).values.shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, stored], text=True) == "(25, 3)\n"


@pytest.mark.parametrize(
    "sizes", [dict(inner=10**9), dict(heads=3), dict(size=4096, position_kernel=4096, position_groups=1)]
)
def test_absurd_sizes_in_a_file_are_refused(stored, sizes):
    with safe_open(stored, "pt") as file:
        header = json.loads(file.metadata()["earmark"])
    header["detector"]["model"]["encoder"] |= sizes
    save_file(load_file(stored), other := stored.with_name("other"), {"earmark": json.dumps(header)})
    with pytest.raises(InputError, match="damaged"):
        earmark.load(other)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (hf.BertConfig(), "of type bert"),
        (hf.ASTConfig(hidden_act="relu"), "activation is relu"),
        (hf.Wav2Vec2Config(adapter_attn_dim=16), "adapters"),
    ],
)
def test_a_model_that_we_would_compute_wrongly_is_refused(tmp_path, capsys, config, cause):
    config.save_pretrained(tmp_path / "other")
    arguments = ["model=pretrained", f"model.name={tmp_path / 'other'}", "data.size=0.1", "logger=csv"]
    assert run(["train", *arguments, f"hydra.run.dir={tmp_path / 'run'}"]) == 1
    assert cause in capsys.readouterr().err
