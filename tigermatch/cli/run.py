"""What every command on a cohort does around its own work: reading, and the run folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from tigermatch import __version__
from tigermatch.api.options import scored_pool
from tigermatch.cohort import Cohort, read_cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError
from tigermatch.intake.table import files_of
from tigermatch.report.tables import write_table
from tigermatch.runtime.engine import Engine, peak_memory_mb, start_engine
from tigermatch.runtime.folder import RunFolder
from tigermatch.sweep.pool import Pool


@dataclass(frozen=True)
class Run:
    """The arguments of a command that works on a cohort."""

    source: Path
    out: Path
    config: Path | None = None
    questions: Path | None = None
    model: str | None = None
    seed: int | None = None
    workers: int | None = None
    threads: int | None = None
    table_format: str = "csv"


@dataclass(frozen=True)
class Work:
    engine: Engine
    cohort: Cohort
    settings: Scoring
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)  # what writes each
    summary: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def pool(self) -> Pool:
        return scored_pool(self.engine, self.cohort, self.settings)


@contextmanager
def working(run: Run, command: str, *other_inputs: Path | None) -> Iterator[Work]:
    """Read the cohort, let the command fill in its tables and summary, and write them."""
    if run.source.resolve() == run.out.resolve():
        raise InputError(f"{run.out} is the input. Choose another --out.")
    folder = RunFolder(run.out, command, run.table_format)
    with start_engine(workers=run.workers, threads=run.threads, progress=True) as engine:
        with engine.stage("read"):
            cohort = read_cohort(run.source, run.questions, run.config)
            settings = cohort.scoring({"model": run.model, "seed": run.seed})
            work = Work(engine, cohort, settings)
            named = filter(None, (cohort.config.questions, cohort.config.exclude, *other_inputs))
            inputs = [
                part for path in (run.source, *named, *cohort.plan.files) for part in files_of(path)
            ]
            input_hash = folder.take_inputs(inputs)
        yield work
        quoting = {"__all__": {"skip"}}  # these list cells as people typed them
        resolved = cohort.config.model_dump(
            mode="json", exclude={"question": quoting, "rule": quoting}
        )
        resolved |= settings.spelt_out(cohort.answers)
        summary = work.summary | {"model": settings.model, "version": __version__}
        summary |= {"input_hash": input_hash, "settings": resolved, "seconds": engine.seconds}
        with folder.writing(summary) as paths:
            with engine.stage("write"):
                for name, table in work.tables.items():
                    write_table(table, paths[name])
                for name, write in work.files.items():
                    write(paths[name])
            summary["peak_memory_mb"] = peak_memory_mb()
