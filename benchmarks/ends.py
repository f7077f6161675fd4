"""Time the end of a run for each kind of model: tuning the decoder, and the report.

Plain tuning decodes and counts every recording anew for each candidate, with Earmark's own decoders and counts.
The plain report is sed_eval's tables, and the twelve worst clips as librosa's spectrograms with their sound. Ours
also has PSD-ROC curves, confidence intervals and confusions.
"""

from base64 import b64encode
from collections.abc import Iterable
from functools import partial
from io import BytesIO
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import soundfile
import yaml
from plain_detection import draw
from plain_labels import labelled, sed_eval
from timing import arguments, run_parts, show, timed
from workshop import DETECTORS, FEWER, corpus, detector

import earmark
from earmark.corpus.corpus import Corpus, Part
from earmark.corpus.split import subsets
from earmark.decoding.decoder import Decoder
from earmark.decoding.tuning import ThresholdDecoding
from earmark.decoding.tuning_set import TuningSet
from earmark.decoding.viterbi_tuning import ViterbiDecoding
from earmark.detector.detector import Single
from earmark.detector.outputs import part_outputs
from earmark.detector.predictions import Predictions, held_out, tuning_set
from earmark.events import Spans
from earmark.forest.development import Development, Plan
from earmark.forest.peak_search import ALPHAS, BETAS, PeakDecoding
from earmark.metrics.scoring import Scoring
from earmark.report.page import Run, write_report

SCORING = Scoring.of("dcase2019")
TUNED = ThresholdDecoding(
    kind="threshold",
    median="auto",
    clip_threshold=0,
    threshold=[0.15, 0.25, 0.35, 0.5, 0.65, 0.8],
    peak=[0, 0.5, 0.7, 0.9],
    gap="auto",
    shortest=0,
    caution=50,
)


def validation(clips: int) -> Part:
    return earmark.read_corpus(corpus(clips)).validation


def plain_tuning(tuning: TuningSet, decoders: Iterable[Decoder]) -> None:
    for decoder in decoders:
        found = (decoder.decode(outputs, tuning.hop) for outputs in tuning.outputs)
        tuning.counts(Spans.join(s._replace(recording=s.recording + i) for i, s in enumerate(found)))


def network_tuning(name: str, single: Single, own: dict) -> None:
    """The paper's decoding has nothing to tune, so its networks get the lists of `decoding=tuned`."""
    decoding = ViterbiDecoding(**own | {"gap": 0, "shortest": 0}) if own["kind"] == "viterbi" else TUNED
    options = decoding.options(single.classes, single.hop)
    candidates = [
        decoding.decoder(dict(zip(options, map(list, rows), strict=True)))
        for rows in product(*options.values())
    ]
    for clips in FEWER:
        part = validation(clips)
        outputs = (o[single.model] for o in part_outputs(single.models, part))
        tuning = tuning_set(part, outputs, single.hop, single.classes, SCORING)
        ours = timed(partial(decoding.tune, tuning, subsets(clips)), 2)
        peers = {"plain": timed(partial(plain_tuning, tuning, candidates), 0)}
        show(f"{name}: tuning over {len(candidates)} decoders", ours, peers, size=f"{clips} clips")


def forest_tuning(single: Single, own: dict) -> None:
    """Both sides start from the features, so the votes are counted in."""
    trees, count = [[single.model.trees(label)] for label in range(len(single.classes))], len(single.classes)
    rules = SimpleNamespace(alpha=None, beta=None), SCORING, PeakDecoding(**own)
    decoders = [single.decoder.model_copy(update={"beta": (beta,) * count}) for beta in BETAS]

    def ours(recordings: Development) -> None:
        for label, longest in enumerate(single.decoder.longest):
            recordings.search(label, trees[label], longest, *rules)

    def plain(recordings: Development) -> None:
        part = recordings.plan.part
        for alpha in ALPHAS[:, None]:
            votes = [
                np.stack([recordings.votes(i, t, alpha)[0].T for t in trees], -1) for i in range(len(part))
            ]
            scale = np.concatenate(votes).max(0).clip(min=1e-30)
            plain_tuning(
                tuning_set(part, (v / scale for v in votes), single.hop, single.classes, SCORING), decoders
            )

    for clips in 5, 50:
        plan = Plan.of(Corpus(single.classes, validation=validation(FEWER[1])[:clips]))
        recordings = Development(plan, single.model, single.classes)
        timing, peers = timed(partial(ours, recordings), 1), {"plain": timed(partial(plain, recordings), 0)}
        show(f"forest: tuning over {len(ALPHAS) * len(BETAS)} α and β", timing, peers, size=f"{clips} clips")


def plain_report(predictions: Predictions, classes: tuple[str, ...], page: Path) -> None:
    reference = labelled(predictions.part[0].path.parent, classes)
    found = {file.name: [] for file in reference}
    for name, onset, offset, label, _ in predictions.events.dropna().itertuples(index=False):
        found[Path(name).name].append((classes.index(label), onset, offset))
    sides = list(reference.values()), list(found.values()), range(len(classes))
    html = [f"<pre>{sed_eval(*sides, events)}</pre>" for events in (True, False)]
    for clip in sorted(predictions.part, key=lambda r: -abs(len(r.events) - len(found[r.path.name])))[:12]:
        picture, sound = BytesIO(), BytesIO()
        draw(clip.path, predictions.frame_scores[clip.name].values, found[clip.path.name], picture, "jpeg")
        soundfile.write(sound, *soundfile.read(clip.path, dtype="int16"), format="FLAC")
        html.append(f'<img src="data:image/jpeg;base64,{b64encode(picture.getvalue()).decode()}">')
        html.append(
            f'<audio controls src="data:audio/flac;base64,{b64encode(sound.getvalue()).decode()}"></audio>'
        )
    page.write_text("\n".join(html))


def part(name: str) -> None:
    loaded = earmark.load(detector(name), "cpu")
    if isinstance(loaded, Single):  # a fusion's tuning is most of `earmark fuse`
        own = yaml.safe_load((detector(name) / "config.yaml").read_text())["decoding"]
        forest_tuning(loaded, own) if name == "forest" else network_tuning(name, loaded, own)
    for clips in FEWER:
        predictions, warm_up = held_out(loaded, validation(clips)), clips == FEWER[0]
        metrics = {"validation": predictions.scores(SCORING)}
        run = Run("bench", loaded, "validation", predictions, metrics, SCORING, None, {}, "")
        with TemporaryDirectory() as scratch:
            ours = timed(partial(write_report, run, page := Path(scratch, "report.html")), warm_up)
            note = f"{page.stat().st_size / 1e6:.1f} MB on disk"
            peers = {"plain": timed(partial(plain_report, predictions, loaded.classes, page), warm_up)}
        show(f"{name}: the report", ours, peers, note=note, size=f"{clips} clips")


def main() -> None:
    parts = {name: partial(part, name) for name in DETECTORS}
    run_parts(parts, arguments(__doc__, parts).parse_args().parts)


if __name__ == "__main__":
    main()
