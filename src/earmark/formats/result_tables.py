"""Tables that a run leaves for people to open."""

from pathlib import Path

import pandas as pd

from earmark.formats.atomic import atomic
from earmark.formats.cells import protect


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Tab-separated, with users' text kept from turning into a spreadsheet's formula."""
    safe = table.map(lambda cell: protect(cell) if isinstance(cell, str) else cell).rename(columns=protect)
    with atomic(path) as partial:
        safe.to_csv(partial, sep="\t", index=False)
