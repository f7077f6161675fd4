"""A corpus in a few tables."""

from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from earmark.corpus.corpus import PARTS, Corpus, Part
from earmark.corpus.notes import Note, count, examples
from earmark.corpus.stretches import labelled_stretches, outside, seconds
from earmark.formats.terminal import aligned, printable


def summary(corpus: Corpus, *, full: bool = False) -> str:
    """Hours, events and their lengths by part and class, then the notes; if `full`, with all their cases."""
    parts: dict[str, Part] = {part: getattr(corpus, part) for part in PARTS if getattr(corpus, part)}
    notes = [*_formats(corpus, full), *_soft(parts), *corpus.notes]
    tables = (_part_table(parts), 1), (_class_table(parts), 2)
    texts = [aligned(table, left) for table, left in tables if len(table) > 1]
    return "\n\n".join(filter(None, [*texts, "\n".join(note_text(note, full) for note in notes)]))


def note_text(note: str, full: bool) -> str:
    if full and isinstance(note, Note) and note.details:
        return "\n    ".join(map(printable, [f"- {note.headline}:", *note.details]))
    return printable(f"- {note}")


def _part_table(parts: dict[str, Part]) -> list[list[str]]:
    partly = any(recording.unknown for part in parts.values() for recording in part)
    rows = [["part", "files", "hours", *["labelled"] * partly, "events", "rates (Hz)"]]
    for name, part in parts.items():
        rates, duration = [r.sample_rate for r in part], sum(r.duration for r in part)
        labelled = sum(seconds(labelled_stretches(r)) for r in part) if name != "unlabelled" else 0
        rows.append(
            [
                name,
                f"{len(part):,}",
                f"{duration / 3600:,.2f}",
                *[f"{labelled / duration:.1%}"] * partly,
                f"{sum(len(recording.events) for recording in part):,}",
                f"{min(rates)}" if min(rates) == max(rates) else f"{min(rates)}-{max(rates)}",
            ]
        )
    return rows


def _class_table(parts: dict[str, Part]) -> list[list[str]]:
    partly = any(u.label is not None for part in parts.values() for r in part for u in r.unknown)
    header = ["class", "part", "files", *["labelled"] * partly]
    header += ["events", "total s", "shortest", "median", "longest"]
    rows = []
    for name, part in parts.items():
        if name != "background":
            rows += _class_rows(name, part, partly)
    return [header, *sorted(rows, key=lambda row: row[0])]


def _class_rows(name: str, part: Part, with_share: bool) -> list[list[str]]:
    files = Counter(label for r in part for label in {*r.labels, *(s.label for s in r.soft if s.target)})
    lengths = defaultdict(list)
    for recording in part:
        for onset, offset, label in recording.events:
            lengths[label].append(offset - onset)
    shares = _labelled_shares(part) if with_share else {}
    rows = []
    for label, number in files.items():
        rows.append([label, name, f"{number:,}"])
        if with_share:
            rows[-1].append(f"{shares[label]:.1%}")
        if own := lengths[label]:
            rows[-1] += [f"{len(own):,}", f"{sum(own):,.1f}"]
            rows[-1] += [f"{measure(own):.3f}" for measure in (min, median, max)]
    return rows


def _labelled_shares(part: Part) -> dict[str, float]:
    """For any class, the share of the part's time in which it is known."""
    duration, labelled = sum(recording.duration for recording in part), 0.0
    lost: dict[str, float] = defaultdict(float)  # beyond what is unknown for every class
    for recording in part:
        unknown = defaultdict(list)
        for onset, offset, label in recording.unknown:
            unknown[label].append((onset, offset))
        for_all = unknown.pop(None, [])
        known = seconds(outside(for_all, recording.duration))
        labelled += known
        for label, own in unknown.items():
            lost[str(label)] += known - seconds(outside(own + for_all, recording.duration))
    shares = {label: max(labelled - less, 0) / duration for label, less in lost.items()}
    return defaultdict(lambda: labelled / duration, shares)


def _formats(corpus: Corpus, full: bool) -> list[str]:
    paths = defaultdict(list)
    for path, name in corpus.formats:
        paths[name].append(path)
    if full:
        return [Note(f"{count(len(own), 'label file')} read as {name}", own) for name, own in paths.items()]
    return [
        f"{count(len(own), 'label file')} read as {name}: {examples([Path(path).name for path in own])}."
        for name, own in paths.items()
    ]


def _soft(parts: dict[str, Part]) -> list[str]:
    targets = [soft.target for part in parts.values() for recording in part for soft in recording.soft]
    if not targets:
        return []
    return [
        f"{count(len(targets), 'soft label')} from {min(targets):g} to {max(targets):g}. "
        "They are training's targets, and those over 0.5 count as events."
    ]
