"""The folder of a job's script, logs, keys and outcome, which its owner alone can open."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from tigermatch.errors import InputError, reading, writing_to
from tigermatch.runtime.atomic import replacing
from tigermatch.runtime.folder import Scratch

FORMAT = 1


class JobOutcome(NamedTuple):
    status: int
    error: str = ""


@dataclass(frozen=True)
class JobFolder:
    path: Path

    @classmethod
    def of(cls, out: Path) -> Self:
        return cls(Scratch(out).path / "slurm")

    def write(self, name: str, text: str) -> Path:
        with writing_to(self.path):
            for folder in (*reversed(self.path.parents[:2]), self.path):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self.path / name) as draft:
                draft.write_bytes(os.fsencode(text))
        return self.path / name

    def record(self, name: str, **values: Any) -> None:
        self.write(f"{name}.json", json.dumps({"format": FORMAT, **values}, indent=1) + "\n")

    def recorded(self, name: str) -> dict[str, Any]:
        """What `record` was given, or nothing."""
        path = self.path / f"{name}.json"
        if not path.is_file():
            return {}
        with reading(path):
            content = path.read_bytes()
        try:
            values = json.loads(content)
            newer = values.pop("format") > FORMAT
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{path} is damaged. Delete it.") from None
        if newer:
            raise InputError(f"{path} is from a newer tigermatch. Use that, or another --out.")
        return values

    def jobs(self) -> list[str]:
        """The ids of the latest submission."""
        return self.recorded("jobs").get("ids", [])

    def cluster(self) -> str:
        """The name of the cluster that has those jobs, if it is known."""
        return self.recorded("jobs").get("cluster", "")

    def record_outcome(self, cell: int, outcome: JobOutcome) -> None:
        self.record(f"outcome-{cell}", **outcome._asdict())

    def outcome(self, cell: int = 1) -> JobOutcome | None:
        """None while a command runs, and for good if it was killed outright."""
        values = self.recorded(f"outcome-{cell}")
        return JobOutcome(**values) if values else None

    def state(self, cell: int = 1) -> str:
        outcome = self.outcome(cell)
        return "unfinished" if outcome is None else "failed" if outcome.status else "done"

    def logs(self, job: str) -> list[Path]:
        return sorted([*self.path.glob(f"job-{job}.log"), *self.path.glob(f"job-{job}_*.log")])

    def forget(self) -> None:
        """Drop the records of earlier jobs, and the keys of any that could not tidy up."""
        with writing_to(self.path):
            for record in self.path.glob("*.json"):
                record.unlink()
            for keys in self.path.glob("keys-*"):
                shutil.rmtree(keys)

    @contextmanager
    def keys(self, job: str) -> Iterator[tuple[Path, Path]]:
        """A throwaway certificate and its key, as files for the other nodes to read."""
        from distributed import Security

        made, folder = Security.temporary(), JobFolder(self.path / f"keys-{job}")
        try:
            yield (
                folder.write("certificate.pem", made.tls_ca_file),
                folder.write("key.pem", made.tls_client_key),
            )
        finally:
            shutil.rmtree(folder.path, ignore_errors=True)
