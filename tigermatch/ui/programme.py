"""A programme's folder: its exports, its runs, and every decision that the organiser made.

programme.json     the decisions, with the earlier ones for undo
exports/N/         each file as it was brought in
pseudonyms.key     if the results have pseudonyms
runs/N/            the config, the lists and the commands of one run, and its `results`
"""

import itertools
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any, Literal

from pydantic import Field
from werkzeug.utils import secure_filename

from tigermatch.data.limits import Limit
from tigermatch.errors import InputError, listed, quoted, reading, writing_to
from tigermatch.runtime.atomic import replacing
from tigermatch.settings import Settings
from tigermatch.ui.uses import Use

Purpose = Literal["dating", "friends", "roommates", "mentoring", "projects", "teams"]
UPLOAD = Limit(50_000_000, "bytes in a file", "For a larger one, use the commands.")
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
FILE = "programme.json"
_MOST_STEPS = 100
_Export = Annotated[str, Field(pattern=r"^exports/\d+/\w[\w.-]*$")]


class Waiver(Settings):
    """The rules that some people may break together, in the words that the organiser accepted."""

    people: tuple[str, ...]
    rules: tuple[str, ...]


class State(Settings):
    """All that the organiser has decided. People go by their ids, and runs by their numbers."""

    exports: tuple[_Export, ...] = ()
    answers: dict[str, str] = Field(default_factory=dict)  # by undecided column; "" for unused
    added: tuple[Use, ...] = ()  # to the drafted config
    removed: tuple[str, ...] = ()  # from it, by `Use.key`
    changed: dict[str, dict[str, Any]] = Field(default_factory=dict)  # settings, by `Use.key`
    options: dict[str, Any] = Field(default_factory=dict)  # by `Option.name`
    withdrawn: tuple[str, ...] = ()
    locked: tuple[tuple[str, ...], ...] = ()
    accepted: tuple[Waiver, ...] = ()
    forbidden: tuple[tuple[str, str], ...] = ()
    erased: tuple[str, ...] = ()  # who was erased, but is still in an export
    history: tuple[int, ...] = ()  # the last run of each earlier round
    run: int | None = None  # this round's result
    basis: str = ""  # a fingerprint of the answers and settings from which it was made
    sent: int | None = None  # the last run of this round whose mails went out

    def but(self, **changes: Any) -> "State":
        return self.model_copy(update=changes)


class Step(Settings):
    label: str
    state: State


class Saved(Settings):
    format: Literal[1] = 1
    title: str = Field(min_length=1, max_length=100)
    purpose: Purpose
    steps: tuple[Step, ...] = ()  # the last is the present
    changes: int = 0  # how often it was saved, by which a form shows that it is out of date


class Programme:
    def __init__(self, folder: Path, saved: Saved) -> None:
        self.folder, self.saved = folder, saved
        self.key = folder / "pseudonyms.key"

    @classmethod
    def open(cls, folder: Path) -> "Programme":
        with reading(path := folder / FILE):
            text = path.read_bytes()
        try:
            return cls(folder, Saved.model_validate_json(text))
        except ValueError:
            raise InputError(f"{path} is damaged, or is from a later tigermatch.") from None

    @classmethod
    @contextmanager
    def started(cls, root: Path, title: str, purpose: str) -> Iterator["Programme"]:
        """A new programme. Its folder goes again unless the block succeeds."""
        saved = Saved.parse({"title": title.strip(), "purpose": purpose}, "The programme")
        stem = secure_filename(title.replace(" ", "-")).lower()[:40].strip(".") or "programme"
        names = itertools.chain([stem], (f"{stem}-{k}" for k in itertools.count(2)))
        with _new_folder(root, names) as folder:
            yield cls(folder, saved)

    @property
    def state(self) -> State:
        return self.saved.steps[-1].state if self.saved.steps else State()

    def record(self, label: str, state: State) -> None:
        self.save((*self.saved.steps, Step(label=label, state=state))[-_MOST_STEPS:])

    def undo(self) -> str:
        """Returns the label of the step that is undone."""
        *earlier, last = self.saved.steps
        if not earlier:
            raise InputError("There is nothing to undo.")
        self.save(earlier)
        return last.label

    def save(self, steps: Sequence[Step]) -> None:
        changes = {"steps": tuple(steps), "changes": self.saved.changes + 1}
        saved = self.saved.model_copy(update=changes)
        with writing_to(self.folder), replacing(self.folder / FILE) as draft:
            draft.write_text(saved.model_dump_json(), encoding="utf-8")
        self.saved = saved

    def without_paths(self, message: str) -> str:
        """With each file by its own name, and not by where it is kept."""
        message = message.replace(f"{self.folder}{os.sep}", "")
        return re.sub(r"(\.[\w.]+[/\\])*exports[/\\]\d+[/\\]", "", message)

    def stamps(self, exports: Sequence[str]) -> tuple[tuple[Path, int], ...]:
        """Each one's path and time, as a key for caches. A path alone may be used again."""
        paths = [self.folder / export for export in exports]
        with reading(self.folder):
            return tuple((path, path.stat().st_mtime_ns) for path in paths)

    def run_folder(self, run: int) -> Path:
        return self.folder / "runs" / str(run)

    def results(self, run: int) -> Path:
        return self.run_folder(run) / "results"

    @contextmanager
    def numbered_folder(self, kind: Literal["exports", "runs"]) -> Iterator[Path]:
        """The next one. It goes again unless the block succeeds."""
        taken = (int(p.name) for p in (self.folder / kind).glob("*") if p.name.isdecimal())
        numbers = map(str, itertools.count(max(taken, default=0) + 1))
        with _new_folder(self.folder / kind, numbers) as folder:
            yield folder

    def store(self, folder: Path, name: str, content: IO[bytes], stem: str | None = None) -> str:
        """Keep an export, under its own name or this `stem`. Returns its place in the programme."""
        own, suffix = os.path.splitext(name)  # noqa: PTH122 (a name may be no valid path)
        if suffix.lower() not in SUFFIXES:
            kinds = listed(SUFFIXES)
            raise InputError(f"{quoted(name)} is not a table. Choose a file that ends in {kinds}.")
        UPLOAD.check(content.seek(0, os.SEEK_END), quoted(name))
        content.seek(0)
        stem = stem or secure_filename(own)[:80].lstrip("-") or "export"
        path = folder / (stem + "-2" * any(folder.glob(f"{stem}.*")) + suffix.lower())
        with writing_to(folder), replacing(path) as draft, draft.open("wb") as file:
            shutil.copyfileobj(content, file)
        return path.relative_to(self.folder).as_posix()


def programme_folders(root: Path) -> dict[str, Path]:
    """By name, the one changed last first. A link, which could lead anywhere, is none."""
    files = sorted(root.glob(f"*/{FILE}"), key=lambda file: -file.stat().st_mtime)
    return {file.parent.name: file.parent for file in files if not file.parent.is_symlink()}


@contextmanager
def _new_folder(parent: Path, names: Iterator[str]) -> Iterator[Path]:
    with writing_to(parent):
        parent.mkdir(mode=0o700, exist_ok=True)
        folder = next(parent / name for name in names if not os.path.lexists(parent / name))
        folder.mkdir(mode=0o700)
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
