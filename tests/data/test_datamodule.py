import random

import pytest
import pytorch_lightning as pl
import torch

import earmark
from earmark.corpus.demo import demo


@pytest.fixture(scope="module")
def corpus():
    return demo(0, 0.1)


class Stranger(pl.LightningModule):
    def __init__(self, classes):
        super().__init__()
        self.layer, self.seen, self.validated = torch.nn.Conv1d(1, classes, 400, 400), [], []

    def training_step(self, batch, index):
        self.seen.append(batch.waveforms.numpy().tobytes())
        logits = self.layer(batch.waveforms[:, None]).mT
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, *batch.targets(logits.shape[1]))

    def validation_step(self, batch, index):
        self.validated.append(batch)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def fitted(corpus, folder, steps, checkpoint=None):
    module = Stranger(len(corpus.classes))
    trainer = pl.Trainer(
        max_steps=steps, default_root_dir=folder, accelerator="cpu", enable_progress_bar=False, logger=False
    )
    trainer.fit(
        module, earmark.DataModule(corpus, sample_rate=8000, batch_size=8, seconds=3), ckpt_path=checkpoint
    )
    return module, trainer.checkpoint_callback.best_model_path


def test_a_strangers_module_sees_new_batches_in_every_epoch_and_after_resuming(corpus, tmp_path):
    whole, _ = fitted(corpus, tmp_path / "whole", 45)
    assert len(set(whole.seen)) == 45 and whole.validated[-1].waveforms.abs().max() > 0
    _, checkpoint = fitted(corpus, tmp_path / "half", 20)
    assert fitted(corpus, tmp_path / "rest", 45, checkpoint)[0].seen == whole.seen[20:]


def test_validation_batches_hold_all_the_audio_and_events_once(corpus):
    batches = list(earmark.DataModule(corpus, 8000, 3, 4).val_dataloader())
    assert sum(batch.filled.sum() for batch in batches) / 8000 == pytest.approx(
        sum(r.duration for r in corpus.validation)
    )
    labelled = sum(torch.mul(*batch.targets(4000)).sum() for batch in batches) / 1000
    assert labelled == pytest.approx(
        sum(e.offset - e.onset for r in corpus.validation for e in r.events), abs=0.02
    )


def test_a_plain_loop_goes_on_and_a_seed_fixes_own_augmentations_too(corpus):
    def gain(waveforms, sample_rate):
        assert sample_rate == 8000
        if waveforms.ndim != 3:
            raise RuntimeError("like torch-audiomentations, this wants channels")
        return waveforms * random.random() * torch.rand(())

    def firsts(*augmentations):
        data = earmark.DataModule(corpus, 8000, 2, 1, augmentations=augmentations)
        return torch.stack([next(iter(data.train_dataloader())).waveforms for _ in range(3)])

    plain, augmented = firsts(), firsts(gain)
    assert torch.equal(augmented, firsts(gain)) and len(plain.unique(dim=0)) == 3
    assert (
        len((augmented.flatten(1).norm(dim=1) / plain.flatten(1).norm(dim=1)).round(decimals=4).unique()) == 3
    )
