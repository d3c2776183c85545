"""A path that a caller gave."""

import os
from pathlib import Path

from tigermatch.errors import InputError, quoted


def as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise InputError(f"{quoted(given)} is not a path. Name a file or a folder.")
    return Path(given)
