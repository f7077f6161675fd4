"""The whole loss, teacher included, against a loop over clips, frames and classes."""

import math

import pytest
import torch
from builders import bursts, network

from earmark.data.batch import Batch
from earmark.data.mixture import Mark, Mixture, SoftMark
from earmark.neural.loss import F1Bce
from earmark.neural.objective import Criterion, Objective, training_batch
from earmark.neural.teacher import follow
from earmark.parts import Part

HOP, FRAMES = 256, 12


def cross_entropy(pairs):
    return -sum(y * math.log(p) + (1 - y) * math.log(1 - p) for p, y in pairs) / len(pairs)


def test_the_loss_counts_what_is_known_and_lets_the_teacher_label_the_rest():
    student, teacher, length = network(seed=0), network(seed=1), HOP * FRAMES

    def mark(label, first, end):
        return Mark(label, first * HOP, end * HOP)

    mixtures = [
        Mixture(
            length,
            events=[mark(0, 1, 5)],
            soft=[SoftMark(*mark(1, 0, 2), 0.3)],
            unknown=[mark(3, 4, 8), mark(2, 0, 12)],
        ),
        Mixture(length, strong=False, weak=True, tags={1}, events=[mark(2, 6, 9)]),
        Mixture(length, strong=False),
    ]
    for mixture in mixtures:
        mixture.filled = length
    waveforms = torch.from_numpy(bursts(2)[: 3 * length]).view(3, length)
    objective = Objective(student, teacher, Criterion(Part.named(F1Bce, beta=0), 3), [])
    loss = objective.loss(training_batch(Batch.of(waveforms, mixtures, 3), student, 0, 0.7))

    scores, theirs = student(waveforms).tolist(), teacher(waveforms).tolist()
    known, taught = [], []
    for clip in range(3):
        for frame in range(FRAMES):
            for label in range(3):
                score, t = scores[clip][frame][0][label], theirs[clip][frame][0][label]
                sounds = (clip, label) == (0, 0) and 1 <= frame < 5
                if clip == 0 and (sounds or (label != 2 and not 4 <= frame < 8)):
                    known.append((score, 1 if sounds else 0.3 if label == 1 and frame < 2 else 0))
                elif (clip, label) == (1, 2) and 6 <= frame < 9:
                    taught.append((score, 1))  # it was mixed in
                else:
                    taught.append((score, 0 if (clip, label) == (1, 0) else t**2 / (t**2 + (1 - t) ** 2)))
    tags = list(zip(scores[1][0][1], [0, 1, 1], strict=True))
    expected = cross_entropy(known) + cross_entropy(tags) + 0.7 * cross_entropy(taught)
    assert loss.item() == pytest.approx(expected, rel=1e-3)


def test_the_teacher_is_torchs_moving_average():
    student, teacher = network(seed=0), network(seed=0)
    average = torch.optim.swa_utils.AveragedModel(
        student, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.9), use_buffers=True
    )
    average.update_parameters(student)
    for seed in 1, 2:
        student.load_state_dict(network(seed=seed).state_dict())
        follow(teacher, student, 0.1)
        average.update_parameters(student)
    torch.testing.assert_close(teacher.state_dict(), average.module.state_dict())
