"""A corpus in a few tables."""

from collections import Counter, defaultdict
from statistics import median

from earmark.corpus.corpus import PARTS, Corpus, Part
from earmark.corpus.notes import Note
from earmark.formats.terminal import aligned, printable


def summary(corpus: Corpus, *, full: bool = False) -> str:
    """Hours, events and their lengths by part and class, then the notes; if `full`, with all their cases."""
    parts: dict[str, Part] = {part: getattr(corpus, part) for part in PARTS if getattr(corpus, part)}
    sizes = [["part", "files", "hours", "events", "rates (Hz)"]]
    for name, part in parts.items():
        rates = [recording.sample_rate for recording in part]
        sizes.append(
            [
                name,
                f"{len(part):,}",
                f"{sum(recording.duration for recording in part) / 3600:,.2f}",
                f"{sum(len(recording.events) for recording in part):,}",
                f"{min(rates)}" if min(rates) == max(rates) else f"{min(rates)}-{max(rates)}",
            ]
        )
    classes = [["class", "part", "files", "events", "total s", "shortest", "median", "longest"]]
    rows = [row for name, part in parts.items() if name != "background" for row in _classes(name, part)]
    classes += sorted(rows, key=lambda row: row[0])
    notes = "\n".join(_note(note, full) for note in corpus.notes)
    tables = [aligned(table, left) for table, left in ((sizes, 1), (classes, 2)) if len(table) > 1]
    return "\n\n".join(filter(None, [*tables, notes]))


def _classes(name: str, part: Part) -> list[list[str]]:
    files = Counter(label for r in part for label in set(r.labels))
    lengths = defaultdict(list)
    for recording in part:
        for onset, offset, label in recording.events:
            lengths[label].append(offset - onset)
    rows = []
    for label, number in files.items():
        rows.append([label, name, f"{number:,}"])
        if seconds := lengths[label]:
            rows[-1] += [f"{len(seconds):,}", f"{sum(seconds):,.1f}"]
            rows[-1] += [f"{measure(seconds):.3f}" for measure in (min, median, max)]
    return rows


def _note(note: str, full: bool) -> str:
    if full and isinstance(note, Note) and note.details:
        return "\n    ".join(map(printable, [f"- {note.headline}:", *note.details]))
    return printable(f"- {note}")
