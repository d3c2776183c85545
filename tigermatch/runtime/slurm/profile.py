"""A site's profile: what to ask of Slurm, and how to run there."""

import os
import re
import sys
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from tigermatch.errors import quoted
from tigermatch.settings import Settings, Titles

Options = dict[str, bool | str]  # of sbatch or srun: true is a bare flag, and false drops one
_TASK_COUNTS = ("ntasks", "ntasks-per-node", "ntasks-per-socket", "ntasks-per-core")
ONE_NODE: Options = {"nodes": "1", "ntasks": False}
ONE_TASK: Options = dict.fromkeys(_TASK_COUNTS, False) | {"nodes": "1", "ntasks": "1"}


def _as_text(options: Any) -> Any:
    """Values as text, or 1 and 0 would be read as flags, and TOML's time 12:00:00 refused."""
    if not isinstance(options, Mapping):
        return options
    return {n: v if isinstance(v, bool | list | dict) else str(v) for n, v in options.items()}


def _one_line_each(options: Options) -> Options:
    for name, value in options.items():
        if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
            raise ValueError(f"{quoted(name)} is no option. Give its long name, such as 'time'.")
        if not str(value).isprintable():
            raise ValueError(f"{name} is {quoted(value)}. Give one line of plain text.")
    return options


Checked = Annotated[Options, BeforeValidator(_as_text), AfterValidator(_one_line_each)]


class Elastic(Settings):
    jobs: int = Field(ge=1, le=10_000)
    sbatch: Checked = Field(default_factory=dict)

    @field_validator("sbatch")
    @classmethod
    def _one_cluster(cls, directives: Options) -> Options:
        if directives.get("clusters"):
            raise ValueError("Workers run on their job's cluster. Move `clusters` to [sbatch].")
        return directives


class Profile(Settings):
    format: Literal[1] = 1
    setup: Titles = ()  # shell lines, run as they stand
    python: str = sys.executable
    interface: str | None = None
    scratch: str | None = None
    warning: int = Field(120, ge=1, le=65_535)  # seconds, as are `gather` and `patience`
    requeues: int = Field(10, ge=0)
    gather: float = Field(30, ge=0)
    patience: float = Field(1800, gt=0)
    at_once: int | None = Field(None, ge=1)
    sbatch: Checked = Field(default_factory=dict)
    srun: Checked = Field(default_factory=dict)
    elastic: Elastic | None = None

    @field_validator("format", mode="before")
    @classmethod
    def _not_newer(cls, version: Any) -> Any:
        if isinstance(version, int) and version > 1:
            raise ValueError(f"{version} needs a newer tigermatch. This one reads format 1.")
        return version

    def warning_seconds(self) -> int:
        """How long before the time limit Slurm warns the job: at most a quarter of that limit.

        A short job that was warned as it started would do nothing but requeue.
        """
        limit = _seconds(str(self.sbatch.get("time", os.environ.get("SBATCH_TIMELIMIT"))))
        return min(self.warning, max(1, limit // 4)) if limit else self.warning


def _seconds(time: str) -> int | None:
    """Slurm's M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    if not (found := re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", time)):
        return None
    days, parts = found[1], found[2].split(":")
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    return int(days or 0) * 86_400 + sum(int(n) * u for n, u in zip(parts, units, strict=False))


def flags(options: Options) -> list[str]:
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in options.items()
        if value is not False
    ]
