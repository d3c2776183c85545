"""Flat lists as Python, pandas and NumPy write them into a cell."""

import re
from contextlib import suppress
from typing import Any

_OPENINGS = ("[", "(", "{", "array(", "set(", "frozenset(")
_WRAPPED = re.compile(r"(?s)(?:array|set|frozenset)\((.*?)(?:,\s+dtype=[^,]{1,20})?\)")
_ESCAPE = re.compile(r"""\\(?:[\\nrt'"]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})""")
_ITEM = re.compile(
    r"""\s*(?P<call>np\.\w+\()?
    (?: (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*") | (?P<number>-?[0-9]{1,18}(?:\.[0-9]*)?)
      | None | nan )
    (?(call)\)) (?:\s*,\s*|\s+|\Z)""",
    re.VERBOSE,
)


def python_list(cell: str) -> list[Any] | None:
    """The items of `['a', 'b']`, a tuple, a set or NumPy's `['a' 'b']`; None for any other cell."""
    if not cell.startswith(_OPENINGS):
        return None
    if wrapped := _WRAPPED.fullmatch(cell):
        cell = wrapped[1] or "[]"
    if cell[0] + cell[-1] not in ("[]", "()", "{}") or cell == "{}":
        return None
    inner, at, items = cell[1:-1].strip(), 0, []
    with suppress(UnicodeError):
        while found := _ITEM.match(inner, at):
            items.append(_value(found))
            at = found.end()
    return items if at == len(inner) else None


def _value(item: re.Match[str]) -> Any:
    if number := item["number"]:
        return float(number) if "." in number else int(number)
    if text := item["text"]:
        return _ESCAPE.sub(_unescaped, text[1:-1])
    return None


def _unescaped(escape: re.Match[str]) -> str:
    character = escape[0].encode().decode("unicode_escape")
    character.encode()  # fails on half a surrogate pair, which is no text
    return character
