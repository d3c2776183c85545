"""A path that a caller gave."""

import os
from pathlib import Path

from tigermatch.errors import InputError, quoted
from tigermatch.runtime.folder import settled


def as_path(given: object) -> Path:
    """Check a path. If it is in a run folder that a kill left half replaced, recover that first."""
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise InputError(f"{quoted(given)} is not a path. Name a file or a folder.")
    return settled(Path(given))
