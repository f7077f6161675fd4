import json
import shutil

import numpy as np
import pytest
import torch
import transformers as hf
from builders import bursts

import earmark
from earmark.cli.main import run
from earmark.neural.pretrained import PretrainedArchitecture, PretrainedNetwork
from earmark.neural.pretrained_families import Wav2Vec2

SMALL = dict(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32)
WHISPER = dict(
    d_model=16, encoder_layers=2, decoder_layers=1, encoder_attention_heads=2, decoder_attention_heads=2
)
MODELS = {
    "ast": lambda: hf.ASTForAudioClassification(hf.ASTConfig(**SMALL, max_length=206)),
    "whisper": lambda: hf.WhisperModel(
        hf.WhisperConfig(**WHISPER, encoder_ffn_dim=32, decoder_ffn_dim=32, max_source_positions=100)
    ),
    "wav2vec2": lambda: hf.Wav2Vec2ForCTC(
        hf.Wav2Vec2Config(**SMALL, conv_dim=(8,) * 7, num_conv_pos_embedding_groups=2)
    ),
}
SOUND = bursts(2, rate=16000)


def saved(family, folder):
    torch.manual_seed(0)
    model = MODELS[family]().eval()
    if family == "ast":  # these start as zeros, which would hide any mistake in cutting them
        torch.nn.init.normal_(model.base_model.embeddings.position_embeddings)
    model.save_pretrained(folder)
    return model.base_model


def adopted(folder, seconds=2):
    head = dict(
        time_pooling=4, recurrent="lstm", recurrent_layers=1, residual=True, dropout=0, clip_pooling="max"
    )
    shape = PretrainedArchitecture(kind="pretrained", name=str(folder), frozen=True, size=8, **head)
    return PretrainedNetwork.downloaded(shape, seconds, 3).eval()


def last_layer(network, sound):
    return network.encoder(network.front(torch.from_numpy(sound)[None]))[-1]


@pytest.mark.filterwarnings("ignore:At least one mel filter")
def test_ast_hears_what_its_own_extractor_gives(tmp_path):
    model = saved("ast", tmp_path)
    inputs = hf.ASTFeatureExtractor(max_length=200)(
        np.pad(SOUND, 120), 16000, return_tensors="pt"
    ).input_values
    patches = model(torch.nn.functional.pad(inputs, (0, 0, 3, 3))).last_hidden_state[:, 2:]
    torch.testing.assert_close(
        last_layer(adopted(tmp_path), SOUND), patches.view(1, 12, 20, 16).mean(1), atol=1e-4, rtol=0
    )
    positions = adopted(tmp_path, 1).encoder.model.embeddings.position_embeddings[0, 2:].view(12, 10, 16)
    assert torch.equal(positions, model.embeddings.position_embeddings[0, 2:].view(12, 20, 16)[:, :10])


def test_whisper_hears_what_its_own_extractor_gives(tmp_path):
    model = saved("whisper", tmp_path)
    sound = SOUND * np.hanning(len(SOUND)).astype(np.float32)  # the two pad the ends differently
    inputs = hf.WhisperFeatureExtractor(chunk_length=2)(sound[80:], sampling_rate=16000, return_tensors="pt")
    expected = model.encoder(inputs.input_features).last_hidden_state
    torch.testing.assert_close(last_layer(adopted(tmp_path), sound), expected, atol=2e-3, rtol=0)


def test_wav2vec2_hears_what_its_own_extractor_gives(tmp_path):
    model = saved("wav2vec2", tmp_path)
    inputs = hf.Wav2Vec2FeatureExtractor()(SOUND, sampling_rate=16000, return_tensors="pt").input_values
    expected = model(torch.nn.functional.pad(inputs, (40, 40))).last_hidden_state
    torch.testing.assert_close(last_layer(adopted(tmp_path), SOUND), expected, atol=1e-3, rtol=0)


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


def test_a_stored_config_cannot_name_code_or_absurd_sizes():
    config = json.loads(json.dumps(hf.Wav2Vec2Config(**SMALL, conv_dim=(8,) * 7).to_dict()))
    named = Wav2Vec2(
        config | {"_attn_implementation": "someone/kernel", "attn_implementation": "someone/kernel"}, 8
    )
    assert named.model.config._attn_implementation == "sdpa"
    with pytest.raises(ValueError, match="weights"):
        Wav2Vec2(config | {"intermediate_size": 10**9}, 8)


def test_another_kind_of_model_is_refused(tmp_path, capsys):
    hf.BertConfig().save_pretrained(tmp_path / "bert")
    arguments = ["model=pretrained", f"model.name={tmp_path / 'bert'}", "data.size=0.1", "logger=csv"]
    assert run(["train", *arguments, f"hydra.run.dir={tmp_path / 'run'}"]) == 1
    assert "of type bert" in capsys.readouterr().err
