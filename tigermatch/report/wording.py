"""Counts, shares and lists as they stand in a plain sentence."""

import math
from collections.abc import Callable, Iterable
from typing import Any

Namer = Callable[[Any], str]  # from an id to the name to show


def counted_people(count: int, singular: str = "", plural: str = "", other: bool = False) -> str:
    """Such as `1 person sits` or `3 other people sit`, with the verb in its two forms."""
    noun, verb = ("person", singular) if count == 1 else ("people", plural)
    return f"{count:,} {'other ' * other}{noun} {verb}".rstrip()


def share_of_people(count: int, total: int, singular: str, plural: str) -> str:
    """Such as `1 of the 40 people has`."""
    return f"{count:,} of the {counted_people(total)} {singular if count == 1 else plural}"


def at_least(percentage: float) -> str:
    """Rounded down, so that `better than` stays true. Above 99 it has a decimal."""
    tenths = math.floor(round(10 * percentage, 6))
    return f"{min(tenths, 999) / 10:g}%" if tenths >= 990 else f"{tenths // 10}%"


def top(beaten: float) -> str:
    """Such as `Top 2%`, for what is better than this percentage of all."""
    return f"Top {100 - float(at_least(beaten).rstrip('%')):.3g}%"


def joined(items: Iterable[str]) -> str:
    """Such as `a, b and c`."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def in_quotes(title: str) -> str:
    return f"“{title.removesuffix('.')}”"


def with_details(sentences: list[str], details: list[str]) -> list[str]:
    """The lines of a text that has its plain sentences first."""
    return [*sentences, "", "Technical details", *details]
