"""TOML files."""

import tomllib
from pathlib import Path
from typing import Any

from tigermatch.errors import InputError
from tigermatch.intake.text import read_text


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as fault:
        raise InputError(f"{path}: broken TOML: {fault}.") from None
