"""The rules that a hand-made result breaks, in words for the organiser."""

from typing import Any

import pandas as pd

from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching
from tigermatch.errors import InputError, quoted
from tigermatch.report.tables import printable

_ROWS_NAMED = 5


def breaks_rules(result: Matching | Grouping) -> bool:
    return result.broken is not None and len(result.broken) > 0


def broken_in_words(result: Matching | Grouping) -> str:
    """A heading, and a line for each of the first few rows of `result.broken`."""
    assert result.broken is not None
    lines = [f"  {_line(row)}" for row in result.broken.head(_ROWS_NAMED).to_dict("records")]
    if (more := len(result.broken) - _ROWS_NAMED) > 0:
        lines.append(f"  and {more:,} more")
    what = "matching breaks" if isinstance(result, Matching) else "groups break"
    return "\n".join([f"The given {what} rules:", *lines])


def _line(row: dict[Any, Any]) -> str:
    places = [name for name in ("round", "group", "table") if not pd.isna(row.get(name))]
    parts = [f"{name} {row[name]}" for name in places]
    parts.append(" and ".join(quoted(row[end]) for end in "ab" if row[end] != ""))
    return printable(f"{', '.join(filter(None, parts))}: {row['rule']}")


def refuse_broken(result: Matching | Grouping) -> None:
    if breaks_rules(result):
        raise InputError(
            f"{broken_in_words(result)}\nThe result's `broken` lists them all. Mend them, or give "
            "accept_broken=True to make the mails all the same."
        )
