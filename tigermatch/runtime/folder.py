"""The run folder. It owns every file name, and changes only when a run has succeeded."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tigermatch.errors import InputError, reading, writing_to
from tigermatch.runtime.handover import SUMMARY, Handover, settled
from tigermatch.runtime.scratch import Scratch

FORMAT = 1
# The files of each command. One with no ending is a table, in the format asked for.
OUTPUTS = {
    "match": ("matches", "unmatched", "changes", "mail.csv", "report.html"),
    "check": ("check",),
    "tensors": ("tensors",),
    "recommend": ("recommendations", "no_candidates", "equilibrium.npz", "single_chances"),
    "solve": ("matches", "unmatched"),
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


def earlier_table(folder: Path, name: str) -> Path | None:
    """One of the tables of a run folder, in whichever format it was written."""
    settled(folder)
    paths = (folder / f"{name}.{ending}" for ending in ("csv", "parquet"))
    return next(filter(Path.exists, paths), None)


def earlier_file(path: Path, name: str) -> Path:
    """A result that is given as itself, or as the run folder in which it has this name."""
    return path / name if settled(path).is_dir() else path


def finished_runs(folder: Path) -> dict[str, Any]:
    """The summary of each command whose files are in a folder."""
    with suppress(ValueError, KeyError, TypeError, OSError):
        latest = json.loads((folder / SUMMARY).read_bytes())
        command, _ = latest["command"], latest["files"]
        if latest["format"] <= FORMAT:
            return {**latest.pop("other_commands", {}), command: latest}
    return {}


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
            settled(path)
            ours = self._read_runs().get(command, {}).get("files", [])
            for name in self._names.values():
                if (path / name).exists() and name not in ours:
                    raise self._not_ours(name)
            tempfile.TemporaryFile(dir=next(p for p in (path, *path.parents) if p.exists())).close()
        self._replaced = self._outputs_among(ours)

    def file(self, name: str) -> Path:
        return self.path / self._names[name]

    def take_inputs(self, paths: list[Path]) -> str:
        """Refuse to replace any of a run's inputs. Gives the SHA-256 of their SHA-256 digests."""
        doomed, whole = {(self.path / name).resolve() for name in self._replaced}, hashlib.sha256()
        for path in paths:
            if path.resolve() in doomed:
                raise InputError(
                    f"{path} is an input, and would be overwritten. Use another --out."
                )
            with reading(path), path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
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
        ours = earlier.pop(self.command, {}).get("files", [])
        for name in files:
            if (self.path / name).exists() and name not in ours:
                raise self._not_ours(name)
        if earlier:
            record["other_commands"] = earlier
        handover.carry_out(json.dumps(record, indent=2) + "\n", self._outputs_among(ours))

    def _outputs_among(self, names: list[str]) -> set[str]:
        """A summary may have been edited, so it cannot have just any file removed."""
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
