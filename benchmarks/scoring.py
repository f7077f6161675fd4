"""Time the scores beside sed_eval, psds_eval and sed_scores_eval, and check that they agree.

    python benchmarks/scoring.py [PART...] [--tables REFERENCE DETECTIONS]

The inputs are random, mostly with the size of DESED's validation set and ten times that. Our times are the best of
a few, from tables in memory to the finished result; a peer runs once. EARMARK_SED_SCORES_PYTHON names a
Python that has sed_scores_eval. Plain intervals resample sed_eval's counts for each clip 1,000 times. Label files
stand beside pandas, which checks nothing.
"""

import json
import os
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from plain_labels import sed_eval
from scipy.ndimage import uniform_filter1d
from timing import EARMARK, Timing, arguments, command, run_parts, script, show, timed

from earmark import evaluate, read_events, write_events
from earmark.events import COLUMNS, FrameScores, Spans
from earmark.formats.scores import score_writer
from earmark.metrics import official
from earmark.metrics.comparison import Comparison
from earmark.metrics.counts import class_counts
from earmark.metrics.scoring import SCENARIOS, Scoring
from earmark.metrics.timeline import merged

CLIPS, EVENTS, SECONDS = 1168, 4253, 10.0
SIZES = (CLIPS, EVENTS), (10 * CLIPS, 10 * EVENTS)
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


def beside(what: str, size: str, ours: Timing, peer: str, theirs: Timing | None) -> None:
    if theirs is None:
        return show(what, ours, note=f"{peer} is not at hand", size=size)
    gap = max(
        abs(ours.result[key] - value) for key, value in theirs.result.items() if isinstance(value, float)
    )
    return show(what, ours, {peer: theirs}, note=f"scores differ by {gap:.0e}", size=size)


def officially(comparison: Comparison) -> Timing:
    official.import_sed_eval()
    return timed(lambda: official.official_scores(comparison, SCORING)[0], 0)


def lists(events: Spans, clips: int) -> list[list[tuple]]:
    rows: list[list[tuple]] = [[] for _ in range(clips)]
    for recording, *event, _ in zip(*(column.tolist() for column in events), strict=True):
        rows[recording].append(tuple(event))
    return rows


def plain_intervals(reference: list[list[tuple]], found: list[list[tuple]]) -> None:
    rng, clips = np.random.default_rng(0), len(reference)
    for events in True, False:
        own = (
            sed_eval([a], [b], range(10), events).class_wise for a, b in zip(reference, found, strict=True)
        )
        counts = np.array([[(c["Ntp"], c["Nref"] + c["Nsys"]) for c in clip.values()] for clip in own])
        draws = (np.bincount(rng.integers(clips, size=clips), minlength=clips) for _ in range(1000))
        sums = np.array([weights @ counts.reshape(clips, -1) for weights in draws])
        np.percentile((2 * sums[:, ::2] / sums[:, 1::2]).mean(1), [2.5, 97.5])


def events_part() -> None:
    for clips, count in SIZES:
        events, size = random_events(clips, count), f"{clips:,} clips"
        sides = events, jittered(events)
        tables = [table(side, clips) for side in sides]
        ours = timed(partial(evaluate, *tables))
        beside("event and segment scores", size, ours, "sed_eval", officially(Comparison.of(*tables)))
        peers = {"plain": timed(partial(plain_intervals, *(lists(side, clips) for side in sides)), 0)}
        show(
            "the same with intervals", timed(partial(evaluate, *tables, intervals=True), 1), peers, size=size
        )


def long_part() -> None:
    """sed_eval's time grows with the square of a recording's events, so it sits out the second pair of sizes."""
    for count in 200, 2000, 10_000, 100_000:
        events, onset = random_events(1, count, 3.0 * count), np.arange(count) * 0.1
        chain = pd.DataFrame({"filename": "a", "onset": onset, "offset": onset + 0.05, "event_label": "a"})
        for what, tables in {
            "one recording": (table(events, 1), table(jittered(events), 1)),
            "the same, every match contested": (chain, chain.sample(frac=1, random_state=0)),
        }.items():
            ours, size = timed(partial(evaluate, *tables)), f"{count:,} events"
            if count <= 2000:
                beside(what, size, ours, "sed_eval", officially(Comparison.of(*tables)))
            else:
                show(what, ours, size=size)


def tuning_part() -> None:
    """What tuning pays for each candidate."""
    official.import_sed_eval()
    for metric, clips in product(("event_f1_macro", "segment_er", "psds1"), (100, 1000)):
        events, scoring = random_events(clips, 4 * clips), Scoring.of("dcase2019", metric=metric)
        sides = events, jittered(events)
        if metric == "psds1":
            durations = dict.fromkeys(names(clips), SECONDS)
            both = Comparison.of(*(table(side, clips) for side in sides), durations=durations)
            evaluator = official.psds_evaluator(both, SCENARIOS[metric])
            point = official.psds_tables(both, [both.detections])[0]
            peers = {"psds_eval": timed(partial(evaluator.add_operating_point, point), 0)}
        else:
            rows = (lists(side, clips) for side in sides)
            peers = {"sed_eval": timed(partial(sed_eval, *rows, range(10), metric == "event_f1_macro"), 0)}
        ours = timed(partial(class_counts, *sides, (clips, 10), scoring), 10)
        show(f"one candidate's counts for {metric}", ours, peers, size=f"{clips:,} clips")


def points_part() -> None:
    for clips, count in SIZES:
        events, durations = random_events(clips, count), dict.fromkeys(names(clips), SECONDS)
        reference = table(events, clips)
        points = [table(jittered(events, share), clips) for share in np.linspace(0.02, 1, 50)]
        theirs = officially(Comparison.of(reference, None, points, durations=durations))
        ours = timed(partial(evaluate, reference, points, durations=durations), 1)
        beside("PSDS1 and PSDS2, 50 operating points", f"{clips:,} clips", ours, "psds_eval", theirs)


def thresholds(what: str, hop: float, sizes: list[tuple[int, float]], peer: bool = True) -> None:
    for clips, seconds in sizes:
        events = random_events(clips, round(EVENTS * clips * seconds / (CLIPS * SECONDS)), seconds)
        reference, scores = table(events, clips), frame_scores(events, clips, hop, seconds)
        ours, size = timed(partial(evaluate, reference, scores), 2), f"{clips:,} × {seconds:,g} s"
        if peer:
            beside(what, size, ours, "sed_scores_eval", peer_psds(reference, scores))
        else:
            show(what, ours, size=size)


def thresholds_part() -> None:
    thresholds("PSDS1 and PSDS2, all thresholds", 0.064, [(CLIPS // 4, SECONDS), (CLIPS // 4 * 10, SECONDS)])


def fine_part() -> None:
    """sed_scores_eval needs over 10 GB for 20 minutes in one recording, so it sits out the last pair of sizes."""
    thresholds("all thresholds, 250 frames a second", 0.004, [(10, SECONDS), (100, SECONDS)])
    thresholds("one recording, 10 frames a second", 0.1, [(1, 120)])
    thresholds("one recording, 250 frames a second", 0.004, [(1, 1200), (1, 12_000)], peer=False)


def peer_psds(reference: pd.DataFrame, scores: dict[str, FrameScores]) -> Timing | None:
    if not (python := os.environ.get("EARMARK_SED_SCORES_PYTHON")):
        return None
    with TemporaryDirectory() as folder:
        paths = Path(folder, "reference.tsv"), Path(folder, "scores")
        reference.to_csv(paths[0], sep="\t", index=False)
        for name, s in scores.items():
            with score_writer(paths[1], name, s.classes, s.hop, overwrite=False) as write:
                write(s.values, s.duration)
        whole = command(python, Path(__file__).with_name("sed_scores_peer.py"), *paths)
    result = json.loads(whole.result.splitlines()[-1])
    return Timing(result.pop("seconds"), whole.megabytes, result)


def files_part() -> None:
    for clips, count in SIZES:
        events, size = table(random_events(clips, count), clips), f"{clips:,} clips"
        with TemporaryDirectory() as folder:
            path = Path(folder, "events.tsv")
            peers = {"pandas": timed(partial(events.to_csv, path, sep="\t", index=False))}
            show("write_events", timed(partial(write_events, events, path, overwrite=True)), peers, size=size)
            peers = {"pandas": timed(partial(pd.read_csv, path, sep="\t"))}
            show("read_events", timed(partial(read_events, path)), peers, size=size)


def command_part(given: list[Path] | None) -> None:
    def compare(tables: list[Path], size: str) -> None:
        peers = {"plain": command(*script("plain_commands"), "evaluate", *tables)}
        show(
            "earmark evaluate, whole process",
            command(*EARMARK, "evaluate", *tables, repeats=2),
            peers,
            size=size,
        )

    if given:
        return compare(given, "")
    for clips, count in SIZES:
        with TemporaryDirectory() as folder:
            tables, events = (
                [Path(folder, "reference.tsv"), Path(folder, "found.tsv")],
                random_events(clips, count),
            )
            for path, spans in zip(tables, (events, jittered(events)), strict=True):
                table(spans, clips).to_csv(path, sep="\t", index=False)
            compare(tables, f"{clips:,} clips")
    return None


def main() -> None:
    parts = {
        "events": events_part,
        "long": long_part,
        "tuning": tuning_part,
        "points": points_part,
        "thresholds": thresholds_part,
        "fine": fine_part,
        "files": files_part,
        "command": lambda: command_part(args.tables),
    }
    parser = arguments(__doc__, parts)
    parser.add_argument("--tables", nargs=2, type=Path, help="real tables for the part `command`")
    args = parser.parse_args()
    run_parts(parts, args.parts)


if __name__ == "__main__":
    main()
