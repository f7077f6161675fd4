import numpy as np
import pytest
import soxr
import torch
import torch.nn.functional as F
from builders import ARCHITECTURE, FEATURES, bursts, network
from torch import nn

from earmark.neural.embedding import Resampling
from earmark.neural.encoders import Cnn9, Layers
from earmark.neural.network import MelNetwork, NetworkSettings


def test_cnn9_has_the_papers_size():
    shape = ARCHITECTURE | dict(
        levels="absolute", encoder="cnn9", width=1, time_pooling=8, recurrent_layers=0
    )
    cnn9 = MelNetwork(
        NetworkSettings(kind="network", features=FEATURES | {"bands": 64}, architecture=shape, window=10), 10
    )
    assert sum(weight.numel() for weight in cnn9.parameters()) == 4_691_274


@pytest.mark.parametrize("encoder", ["cnn9", "slim", "none"])
@pytest.mark.parametrize("pooling", [1, 2, 4, 8])
def test_one_frame_for_each_started_hop(encoder, pooling):
    made = network(encoder=encoder, time_pooling=pooling, recurrent="gru")
    assert made.hop == 128 * pooling
    for samples in 1, made.hop, 3 * made.hop + 1:
        outputs = made(torch.randn(2, samples))
        assert outputs.shape == (2, -(-samples // made.hop), 2, 3)
        assert outputs.isfinite().all()


@pytest.mark.parametrize("gain", [0.01, 0.1, 10])
def test_relative_levels_ignore_gain(gain):
    made, sound = network(), torch.from_numpy(bursts(2))[None]
    torch.testing.assert_close(made(gain * sound), made(sound), atol=1e-3, rtol=0)


def test_digital_silence_scores_nothing_even_beside_sound():
    sound = torch.from_numpy(bursts(4))[None]
    sound[:, 16000:] = 0
    scores = network()(sound)[0, :, 0]
    assert scores[:60].max() > 0.5
    assert (scores[80:] == 0).all()


def test_clip_scores_follow_the_pooling():
    sound = torch.from_numpy(bursts(2))[None]
    frames, clips = network(clip_pooling="max")(sound)[0].unbind(1)
    assert torch.equal(clips[0], frames.amax(0))
    frames, clips = network(clip_pooling="linear_softmax")(sound)[0].unbind(1)
    torch.testing.assert_close(clips[0], (frames**2).sum(0) / frames.sum(0))
    made, seen = network(clip_pooling="features"), []
    made.context.register_forward_hook(lambda _, __, features: seen.append(features))
    torch.testing.assert_close(made(sound)[:, 0, 1], made.head(seen[0].amax(1)).sigmoid())


@pytest.mark.parametrize("encoder", ["cnn9", "slim"])
def test_folding_the_normalisation_changes_no_feature(encoder):
    layers, x = network(encoder=encoder).encoder.layers, torch.randn(2, 2, 24, 16)
    for norm in (layer for layer in layers if isinstance(layer, torch.nn.BatchNorm2d)):
        for tensor in norm.weight, norm.bias, norm.running_mean:
            tensor.data.normal_()
        norm.running_var.uniform_(0.5, 2)
    torch.testing.assert_close(layers(x), torch.nn.Sequential(*layers)(x))


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4)],
        lambda: [
            nn.Conv2d(2, 4, 3, 1, 2, 2, 2, False, "reflect"),
            nn.BatchNorm2d(4),
            nn.MaxPool2d((3, 3), 2, 1),
        ],
        lambda: [nn.BatchNorm2d(2), nn.Conv2d(2, 4, 3), nn.ReLU(), nn.BatchNorm2d(4), nn.MaxPool2d(2)],
    ],
)
def test_folding_is_right_for_any_layers(layers):
    torch.manual_seed(0)
    plain, x = nn.Sequential(*layers()), torch.randn(3, 2, 12, 10)
    plain(3 * x + 1)  # leaves statistics
    torch.testing.assert_close(Layers(*plain).eval()(x), plain.eval()(x))


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(("pooling", "pool"), [("max", F.max_pool2d), ("average", F.avg_pool2d)])
def test_cnn9_computes_the_papers_blocks_in_the_papers_order(pooling, pool, training):
    torch.manual_seed(0)
    encoder, views = Cnn9(2, 0.1, 4, pooling).train(training), torch.randn(5, 2, 12, 21)
    learned = [layer for layer in encoder.layers if list(layer.parameters())]
    x = views
    for block, size in enumerate([(2, 2), (2, 2), (1, 2), 1]):
        first, first_norm, second, second_norm = learned[4 * block :][:4]
        x = pool(second_norm(second(first_norm(first(x)).relu())).relu(), size)
    torch.testing.assert_close(encoder(views), x.amax(3).transpose(1, 2))


@pytest.mark.parametrize("encoder", ["cnn9", "slim"])
def test_a_teachers_encoder_compiles_as_one_graph(encoder):
    made, views = network(encoder=encoder).encoder, torch.randn(3, 2, 24, 16)
    with torch.no_grad():
        compiled = torch.compile(made, fullgraph=True, dynamic=False, backend="aot_eager")
        torch.testing.assert_close(compiled(views), made(views))


@pytest.mark.parametrize("rates", [(32_000, 16_000), (22_050, 16_000), (8000, 16_000)])
def test_an_embeddings_audio_is_resampled_as_soxr_does(rates):
    sound = np.sin(2 * np.pi * np.outer([440, 0.43 * rates[0]], np.arange(rates[0] + 1) / rates[0])).sum(0)
    ours = Resampling(*rates)(torch.tensor(sound[None], dtype=torch.float32))[0]
    theirs = soxr.resample(sound, *rates)
    assert abs(len(ours) - len(theirs)) <= 1
    np.testing.assert_allclose(ours[500:15_000], theirs[500:15_000], atol=0.1)
