"""Erases a person from summaries, model files and logs."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli_w

from tigermatch.learning.marks import marks_of_ids
from tigermatch.report.forgetting.person import Person
from tigermatch.runtime.atomic import replacing

ID_KEYS = ("odd_cycles", "most_shown", "withdrawn", "proposers")
_MESSAGE_KEY = "error"


def erase_from_text(path: Path, person: Person) -> bool:
    """Returns whether they were in it."""
    old = path.read_bytes().decode("utf-8", "surrogateescape")
    if path.suffix == ".json":
        new = _edited(old, json.loads, lambda values: json.dumps(values, indent=2) + "\n", person)
    elif path.suffix == ".toml":
        heading = old.splitlines(keepends=True)[0] if old.startswith("#") else ""
        new = _edited(old, tomllib.loads, lambda values: heading + tomli_w.dumps(values), person)
    else:
        new = person.unquoted(old)
    if new != old:
        with replacing(path, keep_access=True) as draft:
            draft.write_bytes(new.encode("utf-8", "surrogateescape"))
    return new != old


def _edited(
    text: str, read: Callable[[str], Any], write: Callable[[Any], str], person: Person
) -> str:
    values = read(text)
    return text if (new := _without(values, "", person)) == values else write(new)


def _without(value: Any, key: str, person: Person) -> Any:
    """Values are known by their keys, at any depth: the number 7 may be an id or a count."""
    if isinstance(value, dict):
        return {name: _without(item, name, person) for name, item in value.items()}
    if key == "fingerprints":  # in a model file of format 1, each is a hash of an id alone
        theirs = marks_of_ids(person.spellings)
        return [mark for mark in value if mark not in theirs]
    if isinstance(value, list):
        if key in ID_KEYS and not any(isinstance(item, list) for item in value):
            return person.replaced(value)
        return [_without(item, key, person) for item in value]
    if key == "proposers" and isinstance(value, str):
        names = [name.strip() for name in value.split(",")]
        return ",".join(person.replaced(names)) if person.among(names).any() else value
    if key in ID_KEYS and value is not None:
        return person.replaced([value])[0]
    return person.unquoted(value) if key == _MESSAGE_KEY and isinstance(value, str) else value
