"""Soft labels, as in MAESTRO: for each class and each second, a target from 0 to 1."""

from earmark.formats.label_file import LabelFile
from earmark.formats.rows import Row

_HIGHEST = 1.01  # a weighted vote of annotators can be rounded to a little over 1


def fits(file: LabelFile) -> bool:
    """A plain table's confidences are targets where its rows are the seconds of a recording, and not events."""
    events = [row for row in file.rows if row.event_label is not None]
    # A recording's last second may be cut short.
    if not all(row.onset % 1 == 0 and row.offset - row.onset <= 1 and _is_target(row) for row in events):
        return False
    return any(row.offset - row.onset == 1 and row.confidence < 1 for row in events)


def soften(file: LabelFile) -> None:
    """Take a table's confidences as targets."""
    file.soft, file.format = True, "maestro"
    for row in file.rows:
        if row.event_label is not None and not _is_target(row):
            file.refuse(
                row.line, "the soft label is not a number from 0 to 1. Give one in a column 'confidence'."
            )
    file.rows = [row._replace(confidence=1.0) if row.confidence > 1 else row for row in file.rows]


def _is_target(row: Row) -> bool:
    return 0 <= row.confidence <= _HIGHEST
