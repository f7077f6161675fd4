"""The mistakes that a report shows, each with its words, its picture and its sound."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from earmark.corpus.corpus import reference
from earmark.data.store import Store
from earmark.detector.detector import Detector
from earmark.detector.predictions import Predictions
from earmark.metrics.comparison import Comparison
from earmark.report import picture, sound
from earmark.report.excerpt import Excerpt, Highlight
from earmark.report.mistakes import Cause, Mistake
from earmark.report.style import Picture, encoded
from earmark.report.traces import Spectrogram, Trace
from earmark.report.votes import voters, votes_in

COUNT = 6  # misses, and as many false alarms
WIDTH, LANES = 4.6, 5  # of their pictures. At this many inches, the text is still legible on a phone
SHORTEST = 1.0  # seconds of playing time; less is hard to listen to


class Example(NamedTuple):
    mistake: Mistake
    name: str  # of the class
    recording: str
    times: str
    cause: str
    picture: Picture
    wav: bytes


@dataclass(frozen=True)
class Examples:
    """Makes the examples of one part. The mistakes are numbered as in `comparison`."""

    detector: Detector
    predictions: Predictions
    comparison: Comparison
    collar: float

    @property
    def rate(self) -> int:
        return max(model.sample_rate for model in self.detector.models)

    def of(self, mistakes: Iterable[Mistake], missed: bool) -> list[Example]:
        """The first mistakes whose excerpts do not overlap. Call it within `style()`."""
        chosen: list[tuple[Mistake, float, float]] = []
        for mistake in mistakes:
            duration = self.predictions.part[mistake.recording].duration
            start, end = stretch(mistake, duration, self.collar, self.rate)
            if not any(m.recording == mistake.recording and s < end and start < e for m, s, e in chosen):
                chosen.append((mistake, start, end))
            if len(chosen) == COUNT:
                break
        return [self._example(*choice, missed) for choice in chosen]

    def _example(self, mistake: Mistake, start: float, end: float, missed: bool) -> Example:
        recording, rate = self.predictions.part[mistake.recording], self.rate
        classes, unknown = self.comparison.classes, self.comparison.unknown
        name, unknown = classes[mistake.label], unknown.take(unknown.recording == mistake.recording)
        samples = Store([recording], rate)[0][round(start * rate) : round(end * rate)].numpy()
        spectrogram = Spectrogram(rate, start, end)
        spectrogram.push(samples, last=True)
        frame_scores, events = self.predictions.frame_scores[recording.name], self.predictions.events
        scores = Trace(frame_scores.hop, 0, start, end)
        scores.push(frame_scores.values)
        excerpt = Excerpt(
            recording.name,
            start,
            end,
            spectrogram,
            scores,
            frame_scores.classes,
            detections=events[events["filename"] == recording.name],
            reference=reference([recording]),
            unknown=unknown.table(self.comparison.names, classes),
            all_unknown=[(s.onset, s.offset) for s in recording.unknown if s.label is None],
            highlight=Highlight(
                name, mistake.onset, mistake.offset, "the miss" if missed else "the false alarm"
            ),
        )
        forests = voters(self.detector)
        voting = {shown: forests[shown] for shown in excerpt.ranked()[:LANES] if shown in forests}
        excerpt.votes = votes_in(recording, voting, start, end)
        when = times(mistake, self.collar)
        jpeg = encoded(picture.draw(excerpt, WIDTH, LANES), "jpeg")
        drawn = Picture(f"{name} in {recording.name}, {when}", jpeg)
        why = cause(mistake, missed, classes, self.collar)
        return Example(mistake, name, recording.name, when, why, drawn, sound.playable(samples, rate))


def stretch(mistake: Mistake, duration: float, collar: float, rate: int) -> tuple[float, float]:
    """The start and end of what to show: the event with its surroundings, or the wrong end of a long one."""
    length = mistake.offset - mistake.onset
    shown = min(max(4 * length, 20 * collar, SHORTEST * sound.speed(rate)), sound.longest(rate), duration)
    centre = mistake.onset + length / 2
    if length > shown:
        centre = mistake.offset - shown / 4 if _ends_wrong(mistake, collar) else mistake.onset + shown / 4
    start = min(max(centre - shown / 2, 0), duration - shown)
    return start, start + shown


def times(mistake: Mistake, collar: float) -> str:
    """With enough digits to show a tenth of the collar and of the event's length."""
    length = mistake.offset - mistake.onset
    digits = min(max(math.ceil(0.999 - math.log10(min(length or collar, collar))), 2), 6)
    if not length:
        return f"at {mistake.onset:.{digits}f} s"
    return f"{mistake.onset:.{digits}f}\N{EN DASH}{mistake.offset:.{digits}f} s"


def cause(mistake: Mistake, missed: bool, classes: Sequence[str], collar: float) -> str:
    if mistake.cause == Cause.NOTHING:
        return "not detected" if missed else "not in the reference"
    if mistake.cause == Cause.OTHER_CLASS:
        other = classes[mistake.other_label]
        return f"taken for {other}" if missed else f"the reference has {other}"
    if mistake.cause == Cause.SHARED:
        return "detected as one with a neighbour" if missed else "event detected twice"
    end, late = "onset", mistake.onset - mistake.other_onset
    if _ends_wrong(mistake, collar):
        end, late = "offset", mistake.offset - mistake.other_offset
    amount = f"{1000 * abs(late):.3g} ms" if abs(late) < 0.999 else f"{abs(late):.2f} s"
    return f"{end} detected {amount} {'late' if (late > 0) != missed else 'early'}"


def _ends_wrong(mistake: Mistake, collar: float) -> bool:
    return mistake.cause == Cause.MISTIMED and abs(mistake.onset - mistake.other_onset) <= collar
