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
from tigermatch.runtime.scratch import Scratch

FORMAT = 1
SUMMARY = "summary.json"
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
    paths = (folder / f"{name}.{ending}" for ending in ("csv", "parquet"))
    return next(filter(Path.exists, paths), None)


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
            ours = self._read_runs().get(command, {}).get("files", [])
            for name in self._names.values():
                if (path / name).exists() and name not in ours:
                    raise self._not_ours(name)
            tempfile.TemporaryFile(dir=next(p for p in (path, *path.parents) if p.exists())).close()
        self._replaced = [name for name in ours if Path(name).stem in self._names]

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
        staging = self.scratch.staging
        with self.scratch.held(), writing_to(self.path):
            self._publish()  # a run that was killed as it moved its files had finished them
            staging.mkdir()
            try:
                yield {name: staging / file for name, file in self._names.items()}
                self._seal(summary)
            except BaseException:
                shutil.rmtree(staging)
                raise
            self._publish()
            shutil.rmtree(self.scratch.blocks(self.command), ignore_errors=True)

    def _seal(self, summary: dict[str, Any]) -> None:
        """Staged files count as finished once their summary stands beside them."""
        staging = self.scratch.staging
        files = sorted(path.name for path in staging.iterdir())
        record = {"format": FORMAT, "command": self.command, **summary, "files": files}
        earlier = self._read_runs()  # another command may have finished meanwhile
        ours = earlier.pop(self.command, {}).get("files", [])
        for name in files:
            if (self.path / name).exists() and name not in ours:
                raise self._not_ours(name)
        if earlier:
            record["other_commands"] = earlier
        unsealed = staging / "summary.partial"
        unsealed.write_text(json.dumps(record, indent=2) + "\n")
        for path in staging.rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)
        unsealed.replace(staging / SUMMARY)

    def _publish(self) -> None:
        staging = self.scratch.staging
        if (staging / SUMMARY).exists():
            record = json.loads((staging / SUMMARY).read_bytes())
            command, files = record["command"], record["files"]
            stems = {Path(name).stem for name in OUTPUTS[command]}
            for name in finished_runs(self.path).get(command, {}).get("files", []):
                old, new = self.path / Path(name).name, staging / name
                if Path(name).stem not in stems or (name in files and not new.exists()):
                    continue
                if old.is_dir():
                    shutil.rmtree(old)
                elif not new.is_file():
                    old.unlink(missing_ok=True)
            for name in (*files, SUMMARY):
                if (staging / name).exists():
                    (staging / name).replace(self.path / name)
        shutil.rmtree(staging, ignore_errors=True)

    def _read_runs(self) -> dict[str, Any]:
        runs = finished_runs(self.path)
        if not runs and (self.path / SUMMARY).exists():
            raise self._not_ours(SUMMARY)
        return runs | finished_runs(self.scratch.staging)

    def _not_ours(self, name: str) -> InputError:
        return InputError(
            f"{self.path / name} is not from an earlier `{self.command}` of this tigermatch, and "
            "would be overwritten. Move it, or choose another --out."
        )
