"""Tables as plain text, with users' text escaped so that it cannot control a terminal."""

import math
from typing import Any

import pandas as pd

_WIDEST = 90


def printable(text: str) -> str:
    """With control codes, line breaks and marks of direction spelt out, as in `\\x1b`."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.1e}" if 0 < abs(value) < 5e-4 else f"{value:.3f}"


def aligned(table: pd.DataFrame) -> list[str]:
    """The header and the rows: text to the left of its column, numbers to the right."""
    columns = []
    for name, values in table.items():
        title = str(name).replace("a_", "A ").replace("b_", "B ")
        cells = [title, *map(_cell, values.tolist())]
        pad = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    return ["  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _cell(value: Any) -> str:
    text = number(value) if isinstance(value, float) else printable(" ".join(str(value).split()))
    half = _WIDEST // 2  # the middle is cut, since the titles of a form's grid differ at the end
    return text if len(text) <= _WIDEST else f"{text[: half - 3]}...{text[-half:]}"
