"""Text as people type it."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted, reading
from tigermatch.intake import limits
from tigermatch.intake.paths import as_path
from tigermatch.intake.python_lists import python_list

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_JOINS = re.compile(r"\s*[;,|\n]\s*")


@lru_cache(maxsize=4096)  # the cells of a multi-select are many, but their pieces few
def fold(text: str) -> str:
    """The form in which names and options are compared: case, spacing and typography aside."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return " ".join(text.casefold().split())


def whole_number(text: str) -> int | None:
    """The value of `3`, or of `3.0` and `3,0` as spreadsheets write it."""
    found = re.fullmatch(r"([+-]?[0-9]{1,18})(?:[.,]0{1,2})?", text.strip())
    return int(found[1]) if found else None


def parse_json(text: str) -> Any:
    """The value of a cell in JSON, or of a flat list as Python writes it."""
    try:
        return _decoded(text)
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
    pieces = [fold(piece) for piece in _JOINS.split(cell) if piece]
    if not (by_pieces := _in_pieces(tuple(known))):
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
    own = tuple(filter(None, _JOINS.split(item)))
    return any(len(p) > len(own) and p[: len(own)] == own for p in _in_pieces(tuple(known)))


@lru_cache(maxsize=8)
def _in_pieces(options: tuple[str, ...]) -> dict[tuple[str, ...], str]:
    """The options that hold a separator, by their pieces."""
    split = filter(_JOINS.search, options)
    return {tuple(filter(None, _JOINS.split(option))): option for option in split}


def members(sets: Sequence[Sequence[int]], size: int) -> NDArray[np.bool_]:
    """[set, option]: whether each selection holds the option in that place."""
    held = np.zeros((len(sets), size), bool)
    rows = np.repeat(np.arange(len(sets)), [len(places) for places in sets])
    held[rows, [place for places in sets for place in places]] = True
    return held


def encoding_of(content: bytes, source: object) -> str:
    """That of the byte-order mark, else UTF-8 if the bytes are valid in it, else Windows-1252."""
    if content.isascii():  # most runs need not wait for the import
        return "utf-8"
    from bs4 import UnicodeDammit

    # Any bytes are Latin-1, so the library never goes on to guess.
    found = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"])
    encoding = found.original_encoding or "latin-1"
    if encoding == "latin-1" or found.detector.sniffed_encoding not in (None, encoding):
        raise InputError(f"{source}: this is not text in a usual encoding. Save it as UTF-8.")
    return encoding


def read_text(path: Path) -> str:
    with reading(as_path(path)):
        limits.TEXT_FILE.check(path.stat().st_size, path)
        content = path.read_bytes()
    return content.decode(encoding_of(content, path)).removeprefix("\ufeff")


def read_json(path: Path, repeats: bool = False) -> Any:
    """With `repeats`, the last of two entries under one name counts."""

    def unique(items: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(values := dict(items)) < len(items):
            twice = Counter(name for name, _ in items).most_common(1)[0][0]
            raise ValueError(f"{quoted(twice)} has two entries")
        return values

    text = read_text(path)
    try:
        return _decoded(text, object_pairs_hook=None if repeats else unique)
    except (ValueError, RecursionError) as fault:
        raise InputError(f"{path}: broken JSON ({fault}). Mend it there.") from None


def _decoded(text: str, **options: Any) -> Any:
    content = json.loads(text, **options)
    if _SURROGATE.search(text):
        json.dumps(content, ensure_ascii=False).encode()  # fails on half a pair, which is no text
    return content
