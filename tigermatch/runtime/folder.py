"""The run folder: the names of all its files, and their replacement once a run has succeeded."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from tigermatch.errors import InputError, quoted, writing_to
from tigermatch.runtime.locks import Busy, Lock

NAME = ".tigermatch"
_LOCK_TIMEOUT = 1.0  # seconds; `status` takes the lock for a moment
_ERASING_TRIES = 8
SUMMARY = "summary.json"
# These files are moved in last and moved out first, so that a folder never shows mails without
# their matches, or matches without the other results.
_LAST = ("matches", "groups", "recommendations", "mail", "summary")
FORMAT = 1
_ROUNDS, _MAIL = ("match", "group", "solve"), "mail.csv"
_BESIDE_PAIRS_OR_GROUPS = ("unmatched", "schedules", "changes", "broken", "mail.csv", "report.html")
# The files of each command. One with no ending is a table, in the format asked for.
OUTPUTS = {
    "match": ("matches", *_BESIDE_PAIRS_OR_GROUPS),
    "group": ("groups", *_BESIDE_PAIRS_OR_GROUPS),
    "check": ("check",),
    "tensors": ("tensors",),
    "recommend": (
        *("recommendations", "no_candidates", "equilibrium.npz", "single_chances"),
        "mail.csv",
    ),
    "solve": ("matches", "unmatched", "changes", "broken", "mail.csv", "report.html"),
    "synth": ("export", "couples", "questions.json", "tigermatch.toml"),
    "synth likes": ("likes", "people", "factors.npz"),
    "synth ranks": ("lists", "tigermatch.toml"),
    "train": ("model.toml",),
    "evaluate": (
        *("metrics", "comparisons", "matchings", "ablations", "contributions", "failures"),
        *("calibration", "evaluation.html"),
    ),
    "factorize": ("factors.npz", "held_out"),
    "simulate": ("expected_matches", "simulation.png"),
    "ranks build": ("index.npz",),
    "ranks query": ("neighbours",),
    "grid": ("grid",),
}


# The hidden subfolder that holds unfinished work. Only one run at a time may use it.


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder.absolute() / NAME
        self.status = self.path / "status.json"
        # The shared arrays, which workers read. They hold people's answers, and killed runs of
        # 0.3.0 left them under this name, so it must stay for them to be erased.
        self.shared_folder = self.path / "parcels"
        self.staging = self.path / "writing"  # results, until all are written
        self._lock = Lock(self.path / "lock")

    def blocks(self, command: str) -> Path:
        return self.path / f"blocks of {command}"

    def has_unfinished_work(self) -> bool:
        """Whether there are checkpoints, staged results or a Slurm job's files."""
        return any(path.is_dir() and path != self.shared_folder for path in self.path.iterdir())

    def in_use(self) -> bool:
        with writing_to(self.folder), suppress(FileNotFoundError):
            return self._lock.is_taken()
        return False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Hold the lock. On release, erase the shared arrays and any new folder that is empty."""
        if self._lock.is_held:
            yield
            return
        made = [path for path in (self.path.parent, *self.path.parent.parents) if not path.exists()]
        with writing_to(self.folder):
            lock = self._take()
        try:
            yield
        finally:
            with lock:
                for _ in range(_ERASING_TRIES):  # tasks of a failed run may still be adding files
                    shutil.rmtree(self.shared_folder, ignore_errors=True)
            with suppress(OSError):
                for path in (self.path, *made):
                    path.rmdir()

    def _take(self) -> ExitStack:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if {path.name for path in self.folder.iterdir()} <= {NAME}:
            with suppress(PermissionError):  # a folder that holds other things keeps its mode
                self.folder.chmod(0o700)
        self.path.mkdir(mode=0o700, exist_ok=True)
        foreign = os.name == "posix" and self.path.stat().st_uid != os.getuid()
        if foreign or self.path.is_symlink():
            raise InputError(f"{self.path} is not your own folder. Choose another --out.")
        self.path.chmod(0o700)
        with ExitStack() as lock:
            try:
                lock.enter_context(self._lock.held(_LOCK_TIMEOUT))
            except Busy as busy:
                mend = f" If that run, on {busy.host}, has been killed, delete {busy.claim}"
                raise InputError(
                    f"Another run is using {self.folder}. Wait for it, or choose another --out."
                    + (mend if busy.claim else "")
                ) from None
            shutil.rmtree(self.shared_folder, ignore_errors=True)
            self.shared_folder.mkdir()
            return lock.pop_all()


# Replaces the earlier results with a new run's, so that the two are never mixed.
#
# No file system replaces several files in one step. So the earlier files are first set aside. Then
# the new summary is renamed from its draft name, which commits the run, and the new files move in.
# At every moment the folder shows files of one run alone. After a kill, `recover` restores the
# earlier run if the new one was not yet committed, and otherwise completes the new one.


class Handover:
    """Moves the files. The caller must hold the lock of the scratch folder."""

    def __init__(self, scratch: Scratch) -> None:
        self._folder, self._staging = scratch.folder, scratch.staging
        self._aside = self._staging / "earlier"
        self._draft_summary, self._staged_summary = (
            self._staging / "summary.partial",
            self._staging / SUMMARY,
        )

    def under_way(self) -> bool:
        with suppress(OSError):  # another user's scratch folder is closed
            return self._staged_summary.exists() or (
                self._draft_summary.exists() and self._aside.exists()
            )
        return False

    def carry_out(self, summary: str, earlier: Iterable[str]) -> None:
        """Replace the `earlier` files with the staged ones. On a failure every move is undone."""
        new = _in_order([SUMMARY, *(path.name for path in self._staging.iterdir())])
        old = _in_order(n for n in (SUMMARY, *earlier) if os.path.lexists(self._folder / n))
        self._draft_summary.write_text(summary, encoding="utf-8")
        for path in self._staging.rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)
        self._aside.mkdir()
        moves = [(self._folder / name, self._aside / name) for name in reversed(old)]
        moves += [(self._draft_summary, self._staged_summary)]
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
            waiting = self._staging if self._staged_summary.exists() else self._aside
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


def recovered(path: Path) -> Path:
    """Return `path`, after recovering its run folder if a kill interrupted a handover there."""
    for folder in (path, path.parent):
        if (handover := Handover(scratch := Scratch(folder))).under_way():
            with scratch.held():
                handover.recover()
    return path


def _in_order(names: Iterable[str]) -> list[str]:
    places = {stem: place for place, stem in enumerate(_LAST, 1)}
    return sorted(names, key=lambda name: (places.get(Path(name).stem, 0), name))


# Reading and writing the results of a run folder.


def earlier_table(folder: Path, name: str) -> Path | None:
    """One of the tables of a run folder, in whichever format it was written."""
    recovered(folder)
    paths = (folder / f"{name}.{ending}" for ending in ("csv", "parquet"))
    return next(filter(Path.exists, paths), None)


def earlier_file(path: Path, name: str) -> Path:
    """`path` itself if it is a file, or the file `name` in it if it is a run folder."""
    return path / name if recovered(path).is_dir() else path


def finished_runs(folder: Path) -> dict[str, Any]:
    """The summary of each command whose files are in a folder."""
    with suppress(ValueError, KeyError, TypeError, OSError):
        latest = json.loads((folder / SUMMARY).read_bytes())
        command, _ = latest["command"], latest["files"]
        if latest["format"] <= FORMAT:
            return {**latest.pop("other_commands", {}), command: latest}
    return {}


def _has_other_mails(folder: Path, runs: dict[str, Any], ours: list[str]) -> bool:
    """Whether the folder's mail.csv is the user's own, or is kept for a round's mails."""
    return not runs.keys().isdisjoint(_ROUNDS) or ((folder / _MAIL).exists() and _MAIL not in ours)


class RunFolder:
    """Refuses, before any work, a folder in which the command would replace a user's own file."""

    def __init__(self, path: Path, command: str, table_format: str) -> None:
        self.path, self.command = path, command
        self._names = {
            Path(name).stem: name if "." in name else f"{name}.{table_format}"
            for name in OUTPUTS[command]
        }
        self.scratch = Scratch(path)
        with writing_to(path):
            recovered(path)
            runs = self._read_runs()
            ours = self._take_files(runs)
            if command == "recommend" and _has_other_mails(path, runs, ours):
                del self._names["mail"]
            for name in self._names.values():
                if (path / name).exists() and name not in ours:
                    raise self._not_ours(name)
            tempfile.TemporaryFile(dir=next(p for p in (path, *path.parents) if p.exists())).close()
        self._replaced = self._outputs_among(ours)

    def may_write(self, name: str) -> bool:
        return name in self._names

    def file(self, name: str) -> Path:
        return self.path / self._names[name]

    def take_inputs(self, paths: list[Path], digests: Iterable[bytes]) -> str:
        """Refuse to replace any of a run's inputs. Gives the SHA-256 of their SHA-256 digests."""
        doomed, whole = {(self.path / name).resolve() for name in self._replaced}, hashlib.sha256()
        for path, digest in zip(paths, digests, strict=True):
            if path.resolve() in doomed:
                raise InputError(
                    f"{path} is an input, and would be overwritten. Use another --out."
                )
            whole.update(digest)
            # In partitioned Parquet, folder names such as `year=2031` hold a column.
            keys = takewhile(lambda name: "=" in name, reversed(path.parent.parts))
            whole.update(os.fsencode("/".join(keys)))
        return whole.hexdigest()

    @contextmanager
    def writing(self, summary: dict[str, Any]) -> Iterator[dict[str, Path]]:
        """Give a path for each output. They replace the earlier ones once all are written."""
        staging, handover = self.scratch.staging, Handover(self.scratch)
        with self.scratch.held(), writing_to(self.path):
            handover.recover()
            staging.mkdir()
            try:
                yield {name: staging / file for name, file in self._names.items()}
                self._publish(summary, handover)
            finally:
                handover.discard()
            shutil.rmtree(self.scratch.blocks(self.command), ignore_errors=True)

    def _publish(self, summary: dict[str, Any], handover: Handover) -> None:
        files = sorted(path.name for path in self.scratch.staging.iterdir())
        record = {"format": FORMAT, "command": self.command, **summary, "files": files}
        earlier = self._read_runs()  # another command may have finished meanwhile
        ours = self._take_files(earlier)
        for name in files:
            if (self.path / name).exists() and name not in ours:
                raise self._not_ours(name)
        if earlier:
            record["other_commands"] = earlier
        handover.carry_out(json.dumps(record, indent=2) + "\n", self._outputs_among(ours))

    def _take_files(self, runs: dict[str, Any]) -> list[str]:
        """Take out of `runs` what this command replaces. A round's mails replace `recommend`'s."""
        ours: list[str] = runs.pop(self.command, {}).get("files", [])
        if self.command in _ROUNDS and _MAIL in (
            theirs := runs.get("recommend", {}).get("files", [])
        ):
            theirs.remove(_MAIL)
            return [*ours, _MAIL]
        return ours

    def _outputs_among(self, names: list[str]) -> set[str]:
        """Only this command's own file names, so that an edited summary cannot delete others."""
        return {Path(name).name for name in names if Path(name).stem in self._names}

    def _read_runs(self) -> dict[str, Any]:
        runs = finished_runs(self.path)
        if not runs and (self.path / SUMMARY).exists():
            raise self._not_ours(SUMMARY)
        return runs

    def _not_ours(self, name: str) -> InputError:
        return InputError(
            f"{self.path / name} is not from an earlier `{self.command}` of this tigermatch, and "
            "would be overwritten. Move it, or choose another --out."
        )


def as_path(given: object) -> Path:
    """Check a path. If it is in a run folder that a kill left half replaced, recover that first."""
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise InputError(f"{quoted(given)} is not a path. Name a file or a folder.")
    return recovered(Path(given))
