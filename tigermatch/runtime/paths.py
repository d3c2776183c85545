"""A path that a caller gave."""

import os
from pathlib import Path

from tigermatch.errors import InputError, quoted
from tigermatch.runtime.folder import settled


def as_path(given: object) -> Path:
    """Any input may be a result, so a run folder that was left half replaced is made whole."""
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise InputError(f"{quoted(given)} is not a path. Name a file or a folder.")
    return settled(Path(given))
