"""What `--vary` says: the cells of a grid, and the config of each."""

import itertools
import math
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from tigermatch.config import Config, config_values, merged_values
from tigermatch.errors import InputError, quoted

MOST_CELLS = 1000  # what Slurm allows an array by default
Cell = dict[str, str]  # a value for each setting, as typed


def combinations(varied: Sequence[str]) -> list[Cell]:
    names, axes = zip(*map(_axis, varied), strict=True)
    for name in names:
        if names.count(name) > 1 or name == "out":
            raise InputError(f"--vary {name}: give each setting once, and never `out`.")
    if (size := math.prod(map(len, axes))) > MOST_CELLS:
        raise InputError(f"The grid has {size:,} cells. Split it: the most is {MOST_CELLS:,}.")
    return [dict(zip(names, map(str, values), strict=True)) for values in itertools.product(*axes)]


def described(cell: Cell) -> str:
    return " ".join(f"{name}={value}" for name, value in cell.items())


def changed_config(config: Path | None, keys: Cell) -> str:
    """The text of a config with some dotted keys changed. It may be saved anywhere."""
    values = config_values(config.absolute()) if config else {}
    for name, text in keys.items():
        change = _typed(text)
        for key in reversed(name.split(".")):
            change = {key: change}
        values = _changed(values, change)
    Config.parse(values, f"--vary {described(keys)}")
    return tomli_w.dumps(_plain(values))


def _axis(text: str) -> tuple[str, Sequence[object]]:
    name, _, listed = (part.strip() for part in text.partition("="))
    if ends := re.fullmatch(r"([0-9]{1,18})\.\.([0-9]{1,18})", listed):
        values: Sequence[object] = range(int(ends[1]), int(ends[2]) + 1)
    else:
        values = list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))
    if not name.lstrip("-") or not values:
        raise InputError(f"--vary {quoted(text)}: give NAME=A,B,C or NAME=1..10.")
    return name.lstrip("-"), values


def _typed(text: str) -> Any:
    """A number or a switch as TOML reads it. A file is named so that any config finds it."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return Path(text).absolute() if Path(text).is_file() else text


def _changed(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`prune = true` stays on when one of the keys of [prune] is varied."""
    switches = [name for name in changes if isinstance(values.get(name), bool)]
    tables = {name: {"on": values[name]} for name in switches if isinstance(changes[name], dict)}
    return merged_values(values | tables, changes)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return str(value) if isinstance(value, Path) else value
