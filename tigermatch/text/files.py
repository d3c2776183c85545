"""Small text files that are read whole: their encoding, JSON and TOML."""

import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from tigermatch.data import limits
from tigermatch.errors import InputError, quoted, reading
from tigermatch.runtime.folder import as_path
from tigermatch.text.cells import decoded_json


def encoding_of(content: bytes, source: object) -> str:
    """The byte-order mark's encoding, else UTF-8 if the bytes are valid, else Windows-1252."""
    if content.isascii():  # spares most runs the slow import below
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
        return decoded_json(text, object_pairs_hook=None if repeats else unique)
    except (ValueError, RecursionError) as fault:
        raise InputError(f"{path}: broken JSON ({fault}). Mend it there.") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as fault:
        raise InputError(f"{path}: broken TOML: {fault}.") from None
