"""The forest's training set: features of all segments, held once, and each class's choice among them."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from earmark.data.bank import SourceBank
from earmark.data.mixer import Mixer
from earmark.data.mixture import Excerpt, Mark
from earmark.errors import InputError
from earmark.features.gammatone import GammatoneCepstra
from earmark.forest.forest import FARTHEST, quantise, windows
from earmark.forest.growing import Examples
from earmark.forest.overlap_mix import OverlapMix, TrainingMixture
from earmark.windows import outputs_of

MOST_SEGMENTS = 20_000_000  # 55 hours at a hop of 10 ms; each takes about 500 bytes while trees grow
ALONE = OverlapMix(kind="overlap_mix", ratios=(0,), offset=0, partners=0)


class FrontEnd(torch.nn.Module):
    """The forest's front end as a model of its own, so that long recordings pass in windows."""

    def __init__(self, cepstra: GammatoneCepstra) -> None:
        super().__init__()
        self.cepstra, self.settings = cepstra, cepstra.settings
        self.sample_rate, self.hop = cepstra.settings.sample_rate, cepstra.hop
        self.margin, self.overlap, self.window = windows(cepstra, 0, shortest=2**14)

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.cepstra(waveforms)[:, :, None]

    def features(self, recordings: Sequence[Tensor]) -> Iterator[Tensor]:
        """Quantised features (segments, channels) of each recording."""
        for outputs in outputs_of(self, (recording.numpy() for recording in recordings)):
            yield quantise(torch.from_numpy(outputs[:, 0]))


class Stretch(NamedTuple):
    """Consecutive rows of the features."""

    rows: range
    events: Sequence[Mark]  # in samples from its start
    unknown: Sequence[Mark]
    classes: Collection[int]  # that learn from it
    recording: str | None  # if it is one


class Segments:
    """Strongly labelled recordings whole (task 3), and mixtures of isolated events with background (task 2)."""

    def __init__(
        self,
        bank: SourceBank,
        mixer: Mixer,
        cepstra: GammatoneCepstra,
        mix: OverlapMix,
        seed: int,
        progress: bool,
    ) -> None:
        self.hop, self.seed, self.everything = cepstra.hop, seed, len(bank.classes)
        bank.require_background()
        # Where noise is subtracted, clean events look like the mixtures' own. Otherwise they need the noise too.
        clean = cepstra.settings.noise is not None
        mixtures = mix.mixtures(bank, None if clean else len(cepstra.window), np.random.default_rng(seed))
        mixtures.sort(key=lambda example: example.mixture.length)
        sources = {gap.source for gap in bank.background} - {whole.source for whole in bank.strong}
        beds = [Excerpt(source, 0, bank.store.lengths[source]) for source in sorted(sources)]
        total = sum(self.frames(whole.length) for whole in bank.strong + beds)
        total += sum(self.frames(mixture.length) for mixture, _ in mixtures)
        if total > MOST_SEGMENTS:
            raise InputError(
                f"The forest trains on up to {MOST_SEGMENTS:,} segments, and this corpus gives {total:,}. "
                "Raise features.hop, lower augmentation.overlap_mix.partners, or use fewer recordings."
            )

        self.features = torch.empty(total, cepstra.settings.bands, dtype=torch.int16)
        self.stretches: list[Stretch] = []
        self.filled = 0
        self.background: list[
            tuple[np.ndarray, Collection[int]]
        ] = []  # rows, and the classes that they may hold
        self.bar = tqdm(desc="Features", total=total, unit="segment", unit_scale=True, disable=not progress)
        recordings = FrontEnd(cepstra).features(
            [bank.store[source][start:stop] for source, start, stop in bank.strong + beds]
        )
        for whole, features in zip(bank.strong, recordings, strict=False):
            name, everyone = bank.recordings[whole.source].name, range(len(bank.classes))
            events = bank.timelines[whole.source].hard(whole.start, whole.stop)
            self.stretches.append(
                Stretch(self._keep(features), events, bank.labels(whole).unknown, everyone, name)
            )
        starts = {
            bed.source: self._keep(features).start for bed, features in zip(beds, recordings, strict=True)
        }
        guard = len(cepstra.window) // 2  # a background segment holds nothing of the events beside it
        for source, start, stop in bank.background:
            if source in starts:
                inside = np.arange(self.frames(start + guard), (stop - guard) // self.hop, dtype=np.int32)
                self.background.append((starts[source] + inside, bank.timelines[source].unlabelled_classes))
        self._keep_mixtures(mixer, cepstra, mixtures)
        self.bar.close()

    def frames(self, samples: int) -> int:
        return -(-samples // self.hop)

    def examples(self, label: int, without: Collection[str] = ()) -> Examples:
        """A class's training set (section 2.1), leaving out the named recordings."""
        positive, distances, negative = [np.empty(0, int)], [np.empty((0, 2), int)], [np.empty(0, int)]
        for rows, events, unknown, classes, recording in self.stretches:
            if label not in classes or recording in without:
                continue
            outside = np.ones(len(rows), bool)
            for _, start, stop in (mark for mark in unknown if mark.label in (label, self.everything)):
                outside[start // self.hop : self.frames(stop)] = False
            for event in (event for event in events if event.label == label):
                first = min(round(event.start / self.hop), len(rows) - 1)
                inside = np.arange(first, max(round(event.stop / self.hop), first + 1))
                outside[inside] = False
                positive.append(rows.start + inside)
                distances.append(np.stack([inside - first, inside[-1] - inside], 1).clip(max=FARTHEST))
            negative.append(rows.start + np.flatnonzero(outside))
        # As many background segments as positive ones (section 3.1.2).
        known = [rows for rows, unlabelled in self.background if label not in unlabelled]
        background = np.concatenate([np.empty(0, np.int32), *known])
        count = min(sum(map(len, positive)), len(background))
        rng = np.random.default_rng([self.seed, label])
        negative.append(np.sort(rng.choice(background, count, replace=False)))
        return Examples(
            *(torch.from_numpy(np.concatenate(p)).int() for p in (positive + negative, distances))
        )

    def _keep(self, features: Tensor) -> range:
        rows = range(self.filled, self.filled + len(features))
        self.features[rows.start : rows.stop], self.filled = features, rows.stop
        self.bar.update(len(rows))
        return rows

    def _keep_mixtures(
        self, mixer: Mixer, cepstra: GammatoneCepstra, mixtures: list[TrainingMixture]
    ) -> None:
        batches = (
            batch.to(cepstra.window.device) for batch in mixer.batches(mixture for mixture, _ in mixtures)
        )
        each = (row for batch in batches for row in quantise(cepstra(batch.waveforms, clean=True)).cpu())
        for (mixture, classes), features in zip(mixtures, each, strict=True):
            rows = self._keep(features[: self.frames(mixture.length)])
            self.stretches.append(Stretch(rows, mixture.events, mixture.unknown, classes, None))
