"""Time the scores beside sed_eval, psds_eval and sed_scores_eval, and check that they agree.

    python benchmarks/scoring.py [PART...] [--tables REFERENCE DETECTIONS]

The inputs are random, with the size of DESED's validation set and ten times that. Our times are the best of
three, from tables in memory to the finished result; a peer runs once. EARMARK_SED_SCORES_PYTHON names a
Python that has sed_scores_eval.
"""

import argparse
import json
import os
import subprocess
import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from timing import EARMARK, Timing, command, show, timed

from earmark import evaluate
from earmark.events import COLUMNS, FrameScores, Spans
from earmark.formats.scores import score_writer
from earmark.metrics import official
from earmark.metrics.comparison import Comparison
from earmark.metrics.counts import class_counts
from earmark.metrics.scoring import Scoring
from earmark.metrics.timeline import merged

CLIPS, EVENTS, SECONDS = 1168, 4253, 10.0
CLASSES = tuple(f"class{c}" for c in range(10))
SCORING = Scoring.of("dcase2019")


def names(clips: int) -> list[str]:
    return [f"clip{i}.wav" for i in range(clips)]


def random_events(clips: int, events: int, seconds: float = SECONDS) -> Spans:
    rng = np.random.default_rng(0)
    recording = np.append(np.arange(clips), rng.integers(clips, size=events - clips))
    # Onsets are whole and offsets half milliseconds: sed_scores_eval refuses events that abut.
    onset = np.round(rng.uniform(0, seconds - 0.3, events), 3)
    offset = np.minimum(np.round(onset + 0.25 + rng.exponential(1.5, events), 3) + 0.0005, seconds)
    return merged(Spans(recording, rng.integers(10, size=events), onset, offset, np.ones(events)), 10)


def jittered(events: Spans, share: float = 0.9) -> Spans:
    rng = np.random.default_rng(1)
    events = events.take(rng.random(len(events.onset)) < share)
    shift = rng.normal(0, 0.15, (2, len(events.onset)))
    onset = np.maximum(events.onset + shift[0], 0)
    label = np.where(rng.random(len(onset)) < 0.85, events.label, rng.integers(10, size=len(onset)))
    return events._replace(
        label=label, onset=onset, offset=np.maximum(events.offset + shift[1], onset + 0.05)
    )


def table(events: Spans, clips: int) -> pd.DataFrame:
    return events.table(names(clips), CLASSES)[COLUMNS]


def frame_scores(events: Spans, clips: int, hop: float, seconds: float = SECONDS) -> dict[str, FrameScores]:
    """float32 scores that follow the events, under smoothed noise that leaves nearly all values distinct."""
    logits = np.random.default_rng(2).standard_normal((clips, round(seconds / hop), 10), np.float32)
    logits = uniform_filter1d(logits, 7, axis=1) * 2 - 2
    for recording, label, onset, offset, _ in zip(*jittered(events), strict=True):
        logits[recording, round(onset / hop) : round(offset / hop), label] += 3
    values = 1 / (1 + np.exp(-logits))
    return {name: FrameScores(v, hop, seconds, CLASSES) for name, v in zip(names(clips), values, strict=True)}


def beside(what: str, ours: Timing, peer: str, theirs: Timing | None) -> None:
    if theirs is None:
        return show(what, ours)
    gap = max(
        abs(ours.result[key] - value) for key, value in theirs.result.items() if isinstance(value, float)
    )
    return show(what, ours, {peer: theirs}, note=f"scores differ by {gap:.0e}")


def events_part() -> None:
    official.import_sed_eval()
    for clips, count in (CLIPS, EVENTS), (10 * CLIPS, 10 * EVENTS):
        events = random_events(clips, count)
        tables = table(events, clips), table(jittered(events), clips)
        theirs = timed(partial(official.official_scores, Comparison.of(*tables), SCORING), 0)
        ours = timed(partial(evaluate, *tables))
        beside(
            f"event and segment scores, {clips} clips",
            ours,
            "sed_eval",
            theirs._replace(result=theirs.result[0]),
        )
        show(f"the same with intervals, {clips} clips", timed(partial(evaluate, *tables, intervals=True), 1))


def long_part() -> None:
    for count in 10_000, 100_000:
        events = random_events(1, count, 3.0 * count)
        tables = table(events, 1), table(jittered(events), 1)
        show(f"one recording, {count} events", timed(partial(evaluate, *tables)))
        onset = np.arange(count) * 0.1
        chain = pd.DataFrame({"filename": "a", "onset": onset, "offset": onset + 0.05, "event_label": "a"})
        for order, rows in ("in order", chain), ("shuffled", chain.sample(frac=1, random_state=0)):
            show(f"the same, every match contested, rows {order}", timed(partial(evaluate, chain, rows)))


def tuning_part() -> None:
    for clips in 25, 400, 20_000:
        events = random_events(clips, 4 * clips)
        for metric in "event_f1_macro", "segment_er", "psds1":
            scoring = Scoring.of("dcase2019", metric=metric)
            job = partial(class_counts, events, jittered(events), (clips, 10), scoring)
            show(f"class_counts for {metric}, {len(events.onset)} events", timed(job))


def points_part() -> None:
    events, durations = random_events(CLIPS, EVENTS), dict.fromkeys(names(CLIPS), SECONDS)
    reference = table(events, CLIPS)
    points = [table(jittered(events, share), CLIPS) for share in np.linspace(0.02, 1, 50)]
    comparison = Comparison.of(reference, None, points, durations=durations)
    theirs = timed(partial(official.official_scores, comparison, SCORING), 0)
    ours = timed(partial(evaluate, reference, points, durations=durations))
    beside(
        "PSDS1 and PSDS2, 50 operating points", ours, "psds_eval", theirs._replace(result=theirs.result[0])
    )


def thresholds_part() -> None:
    for clips, count in (CLIPS, EVENTS), (10 * CLIPS, 10 * EVENTS):
        events = random_events(clips, count)
        reference, scores = table(events, clips), frame_scores(events, clips, 0.064)
        ours = timed(partial(evaluate, reference, scores))
        beside(
            f"PSDS1 and PSDS2, all thresholds, {clips} clips",
            ours,
            "sed_scores_eval",
            peer_psds(reference, scores),
        )


def peer_psds(reference: pd.DataFrame, scores: dict[str, FrameScores]) -> Timing | None:
    if not (python := os.environ.get("EARMARK_SED_SCORES_PYTHON")):
        return None
    with TemporaryDirectory() as folder:
        paths = Path(folder, "reference.tsv"), Path(folder, "scores")
        reference.to_csv(paths[0], sep="\t", index=False)
        for name, s in scores.items():
            with score_writer(paths[1], name, s.classes, s.hop, overwrite=False) as write:
                write(s.values, s.duration)
        words = [python, Path(__file__).with_name("sed_scores_peer.py"), *paths]
        result = json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)
    return Timing(result.pop("seconds"), 0, result)


def fine_part() -> None:
    for clips, seconds in (CLIPS // 10, SECONDS), (CLIPS, SECONDS), (1, CLIPS * SECONDS):
        events = random_events(clips, round(EVENTS * clips * seconds / (CLIPS * SECONDS)), seconds)
        scores = frame_scores(events, clips, 0.004, seconds)
        job = partial(evaluate, table(events, clips), scores)
        show(f"all thresholds at 250 frames a second, {clips} × {seconds:g} s", timed(job, 2))
        tracemalloc.start()
        job()
        peak, held = tracemalloc.get_traced_memory()[1], sum(s.values.nbytes for s in scores.values())
        tracemalloc.stop()
        print(f"    peak {peak / 1e6:.0f} MB beside {held / 1e6:.0f} MB of scores")


def command_part(tables: list[Path] | None) -> None:
    with TemporaryDirectory() as folder:
        if not tables:
            tables, events = (
                [Path(folder, "reference.tsv"), Path(folder, "found.tsv")],
                random_events(CLIPS, EVENTS),
            )
            for path, spans in zip(tables, (events, jittered(events)), strict=True):
                table(spans, CLIPS).to_csv(path, sep="\t", index=False)
        show("earmark evaluate, whole process", command(*EARMARK, "evaluate", *tables, repeats=3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="events, long, tuning, points, thresholds, fine, command")
    parser.add_argument("--tables", nargs=2, type=Path, help="real tables for the part `command`")
    args = parser.parse_args()
    parts = {
        "events": events_part,
        "long": long_part,
        "tuning": tuning_part,
        "points": points_part,
        "thresholds": thresholds_part,
        "fine": fine_part,
        "command": partial(command_part, args.tables),
    }
    for name in args.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
