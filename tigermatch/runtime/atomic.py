"""The one way to write a file so that it appears whole or not at all."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, keep_access: bool = False) -> Iterator[Path]:
    """Give an empty file, which its owner alone can read. Once written, it replaces `path`.

    With `keep_access`, it then has the mode and the group that `path` had.
    """
    descriptor, name = tempfile.mkstemp(prefix=_prefix(path), dir=path.parent)
    os.close(descriptor)
    try:
        yield (draft := Path(name))
        if keep_access:
            if (group := path.stat().st_gid) != draft.stat().st_gid:
                shutil.chown(draft, group=group)
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def erase_drafts(path: Path) -> None:
    """Erase what killed writers of `path` left beside it. Nobody may be writing it now."""
    for draft in path.parent.glob(f"{glob.escape(_prefix(path))}*"):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def _prefix(path: Path) -> str:
    return f".{path.name[:200]}.saving"
