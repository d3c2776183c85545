"""Puts a run's results in the place of the earlier ones, so that the two never stand side by side.

No file system replaces several files in one step. So the earlier files are first set aside, then
the new ones are sealed, and only then moved in. At every moment the folder shows files of one run
alone. After a kill, that is the run which `recover` completes: the earlier before the seal, and
the new after it.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tigermatch.errors import InputError
from tigermatch.runtime.scratch import Scratch

SUMMARY = "summary.json"
# These come last and leave first: no mails without their matches, no matches without the rest.
_LAST = ("matches", "mail", "summary")


class Handover:
    """Whoever moves files holds the lock of the scratch folder."""

    def __init__(self, scratch: Scratch) -> None:
        self._folder, self._staging = scratch.folder, scratch.staging
        self._aside = self._staging / "earlier"
        self._unsealed, self._sealed = self._staging / "summary.partial", self._staging / SUMMARY

    def under_way(self) -> bool:
        with suppress(OSError):  # another user's scratch folder is closed
            return self._sealed.exists() or (self._unsealed.exists() and self._aside.exists())
        return False

    def carry_out(self, summary: str, earlier: Iterable[str]) -> None:
        """Move the staged files in for the `earlier` ones. A failure takes every step back."""
        new = _in_order([SUMMARY, *(path.name for path in self._staging.iterdir())])
        old = _in_order(n for n in (SUMMARY, *earlier) if os.path.lexists(self._folder / n))
        self._unsealed.write_text(summary, encoding="utf-8")
        for path in self._staging.rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)
        self._aside.mkdir()
        moves = [(self._folder / name, self._aside / name) for name in reversed(old)]
        moves += [(self._unsealed, self._sealed)]
        moves += [(self._staging / name, self._folder / name) for name in new]
        begun = []
        try:
            for source, target in moves:
                begun.append((source, target))
                self._move(source, target)
        except BaseException:
            for source, target in reversed(begun):
                if not os.path.lexists(source):
                    self._move(target, source)
            self._aside.rmdir()
            raise

    def recover(self) -> None:
        """Complete the run that the folder shows, and drop whatever else was staged."""
        if self.under_way():
            waiting = self._staging if self._sealed.exists() else self._aside
            names = _in_order(path.name for path in waiting.iterdir() if path != self._aside)
            for name in names:
                # The summary leaves first and comes last, so a file that is here without it is new.
                if (self._folder / name).exists() and not (self._folder / SUMMARY).exists():
                    raise InputError(
                        f"{self._folder / name} appeared after a run was stopped there, and would "
                        "be overwritten by that run's results. Move it, and try again."
                    )
            for name in names:
                self._move(waiting / name, self._folder / name)
        shutil.rmtree(self._staging, ignore_errors=True)

    def discard(self) -> None:
        """Drop the staging folder, unless it holds results that the run folder lacks."""
        if not self.under_way():
            shutil.rmtree(self._staging, ignore_errors=True)

    def _move(self, source: Path, target: Path) -> None:
        try:
            source.replace(target)
        except OSError as fault:
            raise InputError(
                f"{self._folder / target.name}: cannot replace it ({fault.strerror or fault}). "
                "Nothing is lost. If it is open in a program such as Excel, close it. Then run the "
                "same command again."
            ) from None


def settled(path: Path) -> Path:
    """A run folder or a file in one, once any handover that was cut short there is completed."""
    for folder in (path, path.parent):
        if (handover := Handover(scratch := Scratch(folder))).under_way():
            with scratch.held():
                handover.recover()
    return path


def _in_order(names: Iterable[str]) -> list[str]:
    places = {stem: place for place, stem in enumerate(_LAST, 1)}
    return sorted(names, key=lambda name: (places.get(Path(name).stem, 0), name))
