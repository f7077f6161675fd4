"""CaR-Forest's training set from isolated events (section 3.1.1): levels, overlapping pairs, negative pairs."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from earmark.data.augmentation import Augmentation
from earmark.data.bank import SourceBank
from earmark.data.mixture import Excerpt, Mark, Mixture


class TrainingMixture(NamedTuple):
    """A mixture, and the classes whose training sets hold it. Those that sound in it have it as a positive."""

    mixture: Mixture
    classes: frozenset[int]


class OverlapMix(Augmentation):
    kind: Literal["overlap_mix"]
    ratios: tuple[Annotated[float, Field(ge=-60, le=60)], ...] = Field(min_length=1, max_length=20)  # in dB
    offset: float = Field(ge=-60, le=60)  # dB, added to each ratio
    partners: int = Field(ge=0, le=100)  # other classes that each event is mixed with

    def mixtures(
        self, bank: SourceBank, context: int | None, rng: np.random.Generator
    ) -> list[TrainingMixture]:
        """Every isolated event at every ratio to the background: alone, and with each partner.

        With `context`, events lie on the background itself, which goes on for so many samples on each side.
        """
        everyone, mixtures = frozenset(range(len(bank.classes))), []
        for label, events in enumerate(bank.isolated):
            others = [other for other, own in enumerate(bank.isolated) if own and other != label]
            for event, ratio in (
                (event, ratio) for event in events for ratio in np.add(self.ratios, self.offset)
            ):
                mixtures.append(TrainingMixture(_mixture(bank, event, None, ratio, context, rng), everyone))
                partners = rng.permutation(others)[: self.partners].tolist()
                taught = [{label} for _ in partners]
                # A mixture doubles as a negative pair for classes that it lacks, which saves computing more.
                for learner in sorted(everyone - {label}):
                    if free := [
                        own for own, partner in zip(taught, partners, strict=True) if partner != learner
                    ]:
                        free[rng.integers(len(free))].add(learner)
                for partner, classes in zip(partners, taught, strict=True):
                    second = bank.draw_event([bank.isolated[partner]], rng)
                    mixtures.append(
                        TrainingMixture(
                            _mixture(bank, event, second, ratio, context, rng), frozenset(classes)
                        )
                    )
        return mixtures

    def apply(self, mixture: Mixture, bank: SourceBank, rng: np.random.Generator) -> None:
        """For networks: one event of the crop gets a partner, as often as the paper's events have one."""
        if not mixture.events or not bank.background or rng.integers(self.partners + 1) == 0:
            return
        mark = mixture.events[rng.integers(len(mixture.events))]
        others = [own for label, own in enumerate(bank.events) if own and label != mark.label]
        if others:
            level = bank.level(bank.background.draw(rng)) * 10 ** (
                (rng.choice(self.ratios) + self.offset) / 20
            )
            _overlap(bank, mixture, mark, bank.draw_event(others, rng), level, rng)


def _mixture(
    bank: SourceBank,
    event: Excerpt,
    partner: Excerpt | None,
    ratio: float,
    context: int | None,
    rng: np.random.Generator,
) -> Mixture:
    """An event, and perhaps a partner, each `ratio` dB over a stretch of the background."""
    mixture, stretch = Mixture(event.length + 2 * (context or 0)), bank.background.draw(rng)
    level = bank.level(stretch) * 10 ** (ratio / 20)
    while context is not None and mixture.filled < mixture.length:
        more = bank.background.draw(rng) if mixture.filled else stretch
        gain = bank.level(stretch) / bank.level(more)
        bank.place(mixture, more.crop(mixture.length - mixture.filled, rng), mixture.filled, gain)
    bank.place(mixture, event, context or 0, level / bank.level(event))
    if partner:
        _overlap(bank, mixture, mixture.events[0], partner, level, rng)
    return mixture


def _overlap(
    bank: SourceBank, mixture: Mixture, mark: Mark, partner: Excerpt, level: float, rng: np.random.Generator
) -> None:
    """Add the partner where it covers at least half of the marked event; inside it, if it is too short."""
    shared = min((mark.stop - mark.start + 1) // 2, partner.length)
    at = int(rng.integers(mark.start + shared - partner.length, mark.stop - shared + 1))
    inside = partner._replace(start=partner.start - min(at, 0))
    bank.place(mixture, inside, max(at, 0), level / bank.level(partner))
