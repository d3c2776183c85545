"""The steps of `forget`: find the files, erase the person from each, and say what is left."""

import csv
import mmap
import os
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from tigermatch.config import ConfigSource, key_of
from tigermatch.data.pseudonyms import PSEUDONYM, Key, WrongKey
from tigermatch.errors import InputError, listed, quoted, reading
from tigermatch.report.forgetting.archives import archive_kind, erase_from_archive
from tigermatch.report.forgetting.person import Person
from tigermatch.report.forgetting.tables import erase_from_table, parquet_mentions
from tigermatch.report.forgetting.texts import erase_from_text
from tigermatch.report.tables import printable
from tigermatch.runtime.atomic import erase_drafts
from tigermatch.runtime.folder import NAME, SUMMARY, Handover, Scratch, as_path, finished_runs
from tigermatch.runtime.slurm.folder import JobFolder

_ELSEWHERE = (
    "The export, and any log of likes, rank lists or table of people: delete their rows, or the "
    "next run brings them back.",
    "Configs (`withdrawn`), and your files of exclusions, forced pairs, couples or rounds.",
    "Mails that were sent, copies and backups, and the folders that were not named.",
    "Anything trained on them. A model and the others' factors owe a little to their answers or "
    "likes, and a model keeps a hash of each partner's id and answers. Train or factorize again.",
)


@dataclass(frozen=True)
class Erasure:
    """What `forget` did, in sentences. Print it to read it."""

    id: str
    files: tuple[Path, ...]  # from which the person was erased
    erased: tuple[str, ...]
    not_reached: tuple[str, ...]  # under the given paths first, and then elsewhere

    @property
    def found(self) -> bool:
        return bool(self.files)

    @property
    def headline(self) -> str:
        if self.found:
            return f"Erased {quoted(self.id)}."
        return (
            f"{quoted(self.id)} was found in no result. Either the id or a path is misspelt, or "
            "they have been forgotten already."
        )

    def __str__(self) -> str:
        lines = [self.headline, *(f"  {line}" for line in self.erased)]
        lines += ["Not reached, and left to you:", *(f"  {line}" for line in self.not_reached)]
        return "\n".join(map(printable, lines))


def forget_person(
    name: Any, paths: Iterable[Any], config: ConfigSource = None, key: Any = None
) -> Erasure:
    """Erase a person from all the results under `paths`. `tigermatch.forget` has the arguments.

    A file that cannot be changed stops no other. The InputError that names it comes at the end.
    """
    if isinstance(name, bool) or not isinstance(name, str | Integral) or not str(name).strip():
        raise InputError(f"The id is {quoted(name)}. Give the id of one person.")
    if config is not None and key is not None:
        raise InputError("Give the config or the key, not both.")
    folders = _files_by_folder([as_path(path) for path in paths])
    key = key_of(config) if key is None else Key(as_path(key))
    person = Person(str(name).strip(), key, _sides_in(folders))
    for folder in folders:
        if Scratch(folder).in_use():
            raise InputError(
                f"A run is using {folder}, so nothing was erased. Wait for it or stop it, and "
                "try again."
            )
    eraser = _Eraser(person)
    for folder, only in folders.items():
        with eraser.trying(folder):
            eraser.erase_in(folder, only)
    for folder in (folder for folder, only in folders.items() if only is None):
        with eraser.trying(folder):
            eraser.erase_unfinished_work(Scratch(folder))
    return eraser.result()


def _files_by_folder(paths: list[Path]) -> dict[Path, set[str] | None]:
    """Each folder to search, with the names that were given in it, or None for all its files."""
    if not paths:
        raise InputError("Name the run folders, factors or indexes to erase the person from.")
    folders: dict[Path, set[str] | None] = {}
    first_named: dict[Path, Path] = {}

    def add(folder: Path, name: str | None) -> None:
        folder = first_named.setdefault(folder.resolve(), folder)
        names = folders.get(folder, set())
        folders[folder] = None if name is None or names is None else {*names, name}

    def search(folder: Path) -> None:
        add(as_path(folder), None)
        with reading(folder):
            inside = sorted(folder.iterdir())
        results = _results_in(folder)
        for path in inside:
            if path.is_dir() and not path.is_symlink() and path.name not in (NAME, *results):
                search(path)

    for path in paths:
        with reading(path):
            path.stat()
        path = path.resolve() if path.is_symlink() else path
        if path.is_dir() and path.name not in _results_in(path.parent):
            search(path)
        else:
            add(path.parent, path.name)
    return folders


def _results_in(folder: Path) -> set[str]:
    """The files that commands wrote there. Those of `synth` are input, like any export."""
    runs = finished_runs(folder)
    results = (run["files"] for command, run in runs.items() if not command.startswith("synth"))
    return {SUMMARY}.union(*results) if runs else set()


def _sides_in(folders: Iterable[Path]) -> set[str]:
    """The names of the sides in runs with a file for each. They may stand before an id."""
    runs = (run for folder in folders for run in finished_runs(folder).values())
    tables = (run.get("settings", {}).get("side") for run in runs)
    return {table["side"] for own in tables if isinstance(own, list) for table in own}


class _Eraser:
    def __init__(self, person: Person) -> None:
        self._person = person
        self._changed: dict[Path, list[Path]] = {}  # by folder
        self._deleted: list[str] = []
        self._left: list[str] = []
        self._faults: list[str] = []

    @contextmanager
    def trying(self, path: Path) -> Iterator[None]:
        try:
            yield
        except WrongKey as fault:
            self._faults.append(f"{path.parent}: {fault}")
        except InputError as fault:
            self._faults.append(str(fault))
        except OSError as fault:
            self._faults.append(
                f"{path}: cannot change it ({fault.strerror or fault}). Mend that, or close the "
                "program that has it open, and try again."
            )
        except (ValueError, LookupError, csv.Error, zipfile.BadZipFile):  # may quote a cell
            self._faults.append(
                f"{path}: it is damaged, or another program has saved it. Edit or delete it."
            )

    def erase_in(self, folder: Path, only: set[str] | None) -> None:
        scratch, others = Scratch(folder), []
        is_run = bool(_results_in(folder)) or scratch.path.is_dir()
        with scratch.held() if is_run else nullcontext():
            results = _results_in(folder)  # a run may have ended since
            for path in sorted(folder.iterdir()):
                if (only is not None and path.name not in only) or not os.path.lexists(path):
                    continue
                with self.trying(path):
                    if path.is_symlink():
                        self._left.append(f"{path} is a link. Name what it leads to.")
                    elif path.name in results:
                        self._erase_from_result(path)
                    elif path.is_file() and (kind := archive_kind(path)):
                        self._erase(folder, path, partial(erase_from_archive, path, kind))
                    elif not path.is_dir():
                        others.append(path)
        self._name_others(folder, [path for path in others if path.exists()])

    def _erase_from_result(self, path: Path) -> None:
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            if file.suffix != ".npz":  # an index has a lock of its own, to be taken first
                erase_drafts(file)
            if not file.exists():  # it was a draft
                continue
            if file.suffix in (".csv", ".parquet"):
                self._erase(path.parent, file, partial(erase_from_table, file, path.stem))
            elif file.suffix in (".json", ".toml"):
                self._erase(path.parent, file, partial(erase_from_text, file))
            elif file.suffix == ".npz":
                if not (kind := archive_kind(file)):
                    raise zipfile.BadZipFile
                self._erase(path.parent, file, partial(erase_from_archive, file, kind))
            self._look_again(file)
        if path.name == "mail.csv" and PSEUDONYM.fullmatch(self._person.name):
            self._left.append(f"{path} has ids, not pseudonyms. Forget them by their id too.")

    def _erase(self, folder: Path, file: Path, erase: Callable[[Person], bool]) -> None:
        linked = file.stat().st_nlink > 1
        if erase(self._person):
            self._changed.setdefault(folder, []).append(file)
            if linked:
                self._left.append(f"{file} had a second name (a hard link), which still has them.")

    def _look_again(self, file: Path) -> None:
        """Reports name nobody, and tables only in known columns. This is the check of that."""
        if file.suffix not in (".npz", ".png") and self._mentions(file):
            self._left.append(
                f"{file} has the text {quoted(self._person.name)}, but not as an id. If that is "
                "their name or address, forget them by their id, or edit the file."
            )

    def _mentions(self, file: Path) -> bool:
        if not (pattern := self._person.pattern) or not file.is_file() or not file.stat().st_size:
            return False
        try:
            if file.suffix == ".parquet":
                return parquet_mentions(file, pattern)
            with (
                file.open("rb") as raw,
                mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as text,
            ):
                return re.search(pattern.encode(), text) is not None
        except (OSError, ValueError):  # not a result, and named as left alone in any case
            return False

    def _name_others(self, folder: Path, files: list[Path]) -> None:
        naming = list(filter(self._mentions, files))
        self._left += [f"{file} names them, and is no result. Edit it." for file in naming]
        if rest := [file.name for file in files if file not in naming]:
            self._left.append(f"Files in {folder} that are no results: {listed(rest, 100)}.")

    def erase_unfinished_work(self, scratch: Scratch) -> None:
        """Checkpoints know people by position. They go unless the id looks like a slip."""
        if not scratch.path.is_dir():
            return
        with scratch.held():  # which erases the shared arrays
            Handover(scratch).recover()  # which drops results that were never published
            jobs = sorted(JobFolder.of(scratch.folder).path.glob("*.*"))
            for file in filter(Path.is_file, [scratch.status, *jobs]):
                if file.suffix in (".json", ".toml", ".log"):
                    self._erase(scratch.path, file, partial(erase_from_text, file))
                self._look_again(file)
            own = self._person.id.encode()
            for blocks in sorted(scratch.path.glob(scratch.blocks("*").name)):
                files = filter(Path.is_file, blocks.rglob("*"))
                if self._changed or any(own in file.read_bytes() for file in files):
                    shutil.rmtree(blocks)
                    self._deleted.append(f"Deleted {blocks}. That unfinished run starts afresh.")
                else:
                    self._left.append(
                        f"{blocks} is unfinished work, with scores but no ids. Delete it if they "
                        "took part in that run."
                    )

    def result(self) -> Erasure:
        person, changed = self._person, self._changed
        erased = [
            f"From {folder}: {', '.join(str(file.relative_to(folder)) for file in files)}."
            for folder, files in changed.items()
        ]
        if person.alike:
            self._left.append(
                f"Ids that are written much like theirs: {listed(sorted(person.alike))}. They may "
                "be other people's. If one is theirs, forget it too."
            )
        files = tuple(file for files in changed.values() for file in files)
        erasure = Erasure(person.name, files, (*erased, *self._deleted), (*self._left, *_ELSEWHERE))
        if self._faults:
            opening = f"{quoted(person.name)} could not be erased everywhere."
            done = ["", str(erasure)] * erasure.found
            raise InputError("\n".join([opening, *dict.fromkeys(self._faults), *done]))
        return erasure
