"""Soft labels, as in MAESTRO: for each class and each second, a target from 0 to 1."""

from earmark.formats.label_file import LabelFile


def fits(file: LabelFile) -> bool:
    """A plain table's confidences are targets where its rows are steps of one grid, and not events."""
    events = [row for row in file.rows if row.event_label is not None]
    if not events or not 0 <= events[0].confidence <= 1:
        return False
    step = events[0].offset - events[0].onset
    if step <= 0 or (len(events) == 1 and step != 1):
        return False
    on_grid = all(
        abs(row.offset - row.onset - step) < 1e-6
        and abs(row.onset - round(row.onset / step) * step) < 1e-4
        and 0 <= row.confidence <= 1
        for row in events
    )
    return on_grid and any(row.confidence < 1 for row in events)


def soften(file: LabelFile) -> None:
    """Take a table's confidences as targets."""
    file.soft, file.format = True, "maestro"
    for row in file.rows:
        if row.event_label is not None and not 0 <= row.confidence <= 1:
            file.refuse(
                row.line, "the soft label is not a number from 0 to 1. Give one in a column 'confidence'."
            )
