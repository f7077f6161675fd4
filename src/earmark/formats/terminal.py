"""Text for a terminal."""

from itertools import zip_longest


def printable(text: str) -> str:
    """Users' labels and file names stay text: a terminal would obey their control characters."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def aligned(rows: list[list[str]], left: int = 1) -> str:
    """A table whose first `left` columns are text, and the others numbers. Rows may stop short."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    padded = ([c.ljust(widths[i]) if i < left else c.rjust(widths[i]) for i, c in enumerate(r)] for r in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)
