"""Reads the text of one cell or header: normal forms, whole numbers, JSON and lists."""

import json
import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A spreadsheet runs such a cell as a formula, so results write an apostrophe before it.
FORMULA = r"^'*[=+\-@\t\r]"
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
_ACCENTS = re.compile("[\u0300-\u036f]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SEPARATORS = re.compile(r"\s*[;,|\n]\s*")
_LINK = re.compile(r"\[([^\]]+)\]\(\w+:[^)]*\)")
_EMPHASIS = re.compile(r"(?<!\w)(\*{1,2}|_{1,2})(?=\S)(.+?)(?<=\S)\1(?!\w)")
_GRID_ROW = re.compile(r"(.*\S) \[(.+)\]")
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


@lru_cache(maxsize=4096)  # the cells of a multi-select are many, but their pieces few
def fold(text: str) -> str:
    """The form in which names and options are compared: case, spacing and typography aside."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return " ".join(text.casefold().split())


def without_accents(text: str) -> str:
    """`é` becomes `e`. The marks of other scripts, such as the vowels of Hindi, stay."""
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", text))


def unguarded(cell: str) -> str:
    """Without the apostrophe that a result puts before text such as `=a`."""
    return cell.removeprefix("'") if re.match(FORMULA, cell) else cell


def whole_number(text: str) -> int | None:
    """The value of `3`, or of `3.0` and `3,0` as spreadsheets write it."""
    found = re.fullmatch(r"([+-]?[0-9]{1,18})(?:[.,]0{1,2})?", text.strip())
    return int(found[1]) if found else None


def parse_json(text: str) -> Any:
    """The value of a cell in JSON, or of a flat list as Python writes it."""
    try:
        return decoded_json(text)
    except (ValueError, RecursionError) as fault:
        if text.startswith("[") and (items := python_list(text)) is not None:
            return items
        raise ValueError(f"is broken JSON ({fault}). Mend it or leave the cell blank.") from None


def list_items(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python or NumPy writes it. None for a cell that is no list."""
    items = parse_json(cell) if cell.startswith("[") else python_list(cell)
    return None if items is None else [str(item) for item in items if item not in (None, "")]


def selection(cell: str, known: Collection[str]) -> list[str]:
    """The folded items of a list in brackets, or of one joined as form tools join it.

    An option in `known` stays whole even if it holds a comma.
    """
    if not cell or (whole := fold(cell)) in known:
        return [whole] if cell else []
    try:
        if (listed := list_items(cell)) is not None:
            return list(map(fold, listed))
    except ValueError:
        if not any(option.startswith("[") for option in known):
            raise
    pieces = [fold(piece) for piece in _SEPARATORS.split(cell) if piece]
    if not (by_pieces := _options_by_pieces(tuple(known))):
        return pieces
    longest, items = max(1, *map(len, by_pieces)), []
    pieces.reverse()
    while pieces:
        ahead = tuple(pieces[: -longest - 1 : -1])
        size = next((n for n in range(len(ahead), 1, -1) if ahead[:n] in by_pieces), 1)
        items.append(by_pieces.get(ahead[:size], ahead[0]))
        del pieces[-size:]
    return items


def may_go_on(item: str, known: Collection[str]) -> bool:
    """Whether an option starts with this folded item and a separator, as `Tea, no sugar` does."""
    own = tuple(filter(None, _SEPARATORS.split(item)))
    return any(len(p) > len(own) and p[: len(own)] == own for p in _options_by_pieces(tuple(known)))


@lru_cache(maxsize=8)
def _options_by_pieces(options: tuple[str, ...]) -> dict[tuple[str, ...], str]:
    """The options that contain a separator, keyed by the pieces that splitting them gives."""
    split = filter(_SEPARATORS.search, options)
    return {tuple(filter(None, _SEPARATORS.split(option))): option for option in split}


def members(sets: Sequence[Sequence[int]], size: int) -> NDArray[np.bool_]:
    """[set, option]: whether each set of option numbers holds each option."""
    held = np.zeros((len(sets), size), bool)
    rows = np.repeat(np.arange(len(sets)), [len(places) for places in sets])
    held[rows, [place for places in sets for place in places]] = True
    return held


def decoded_json(text: str, **options: Any) -> Any:
    """`json.loads`, but text that cannot be written as UTF-8 is a ValueError."""
    content = json.loads(text, **options)
    if _SURROGATE.search(text):
        json.dumps(content, ensure_ascii=False).encode()  # fails on half a pair, which is no text
    return content


def plain(title: str) -> str:
    """A header on one line, without Markdown."""
    return " ".join(_EMPHASIS.sub(r"\2", _LINK.sub(r"\1", title[:5000])).split())


@lru_cache(maxsize=4096)  # any of the first rows may be the header, and their cells repeat
def name_key(title: str) -> str:
    """The form in which the names of columns are compared."""
    return fold(plain(title))


def grid_of(title: str) -> tuple[str, str]:
    """The question and the row of `Question [Row]`; two blanks for any other header."""
    found = _GRID_ROW.fullmatch(title)
    return (found[1], found[2]) if found else ("", "")


# Flat lists as Python, pandas and NumPy write them into a cell.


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
