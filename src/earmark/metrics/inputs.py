"""Checks on what is to be scored. Tables and arrays that were made in Python have met no reader's checks."""

import numpy as np
import pandas as pd

from earmark.errors import InputError
from earmark.events import COLUMNS
from earmark.formats.limits import RECORDING_SECONDS


def checked_table(table: pd.DataFrame, role: str) -> pd.DataFrame:
    """The table with its times as floats."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"Got a {type(table).__name__} as {role}. Read label files with earmark.read_events."
        )
    if table.empty:
        table = table.reindex(columns=COLUMNS)
    if missing := [column for column in COLUMNS if column not in table]:
        raise InputError(f"No column {missing[0]!r} in {role}. An event table has {', '.join(COLUMNS)}.")
    try:
        table = table.astype({c: float for c in ("onset", "offset", "confidence") if c in table})
    except (TypeError, ValueError) as error:
        raise InputError(f"A time or confidence in {role} is not a number: {error}.") from None
    onset, offset = table["onset"].to_numpy(), table["offset"].to_numpy()
    is_event = (onset >= 0) & (onset <= offset) & (offset <= RECORDING_SECONDS) & table["event_label"].notna()
    bad = table["filename"].isna() | ~(is_event | (np.isnan(onset) & np.isnan(offset)))
    if bad.any():
        raise InputError(
            f"{_first(table, bad.to_numpy(), role)} is no event. "
            f"It needs a file name, a label and 0 <= onset <= offset <= {RECORDING_SECONDS:,} s."
        )
    return table


def checked_stretches(table: pd.DataFrame) -> pd.DataFrame:
    """Unknown stretches with their times as floats. They need no label, and may last for ever."""
    table = table.reindex(columns=COLUMNS).astype({"onset": float, "offset": float})
    bad = table["filename"].isna() | ~((table["onset"] >= 0) & (table["onset"] <= table["offset"]))
    if bad.any():
        raise InputError(
            f"{_first(table, bad.to_numpy(), 'the unknown stretches')} is no stretch. "
            "It needs a file name and 0 <= onset <= offset."
        )
    return table


def check_ends(reference: pd.DataFrame, durations: np.ndarray) -> None:
    """Refuse times far past the end of each row's recording; `durations` is (rows,), NaN where unknown.

    Detections are not held to this: systems that pad short clips report events in the padding.
    """
    late = reference["offset"].to_numpy() > 2 * durations + 2
    if late.any():
        raise InputError(
            f"{_first(reference, late, 'the reference')} ends far past the recording's {durations[late][0]:g} s. "
            "Give times and durations in seconds."
        )


def _first(table: pd.DataFrame, rows: np.ndarray, role: str) -> str:
    """Where the first of these rows stands, and what it says."""
    row = table[rows].iloc[0]
    from_file = {"source", "line"} <= set(table)
    place = f"{row['source']}, line {row['line']:.0f}" if from_file else f"Row {row.name} of {role}"
    return f"{place}: {', '.join(map(str, row[COLUMNS]))}"
