"""What every command on a cohort does before its own work: reading it, and its settings."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tigermatch.api.options import scored_pool
from tigermatch.cli.options import Run
from tigermatch.cli.recording import Record, recording
from tigermatch.cohort import Cohort
from tigermatch.config import Config, Scoring
from tigermatch.errors import InputError
from tigermatch.readers import read_cohort
from tigermatch.readers.factors import factors_file
from tigermatch.sweep.pool import Pool


@dataclass(frozen=True, kw_only=True)
class Work(Record):
    cohort: Cohort
    settings: Scoring

    @cached_property
    def pool(self) -> Pool:
        return scored_pool(self.engine, self.cohort, self.settings)


@contextmanager
def working(run: Run, command: str, *other_inputs: Path | None, **changes: Any) -> Iterator[Work]:
    """A `recording` with the cohort read. `changes` are the command's own to the settings."""
    if run.source.resolve() == run.out.resolve():
        raise InputError(f"{run.out} is the input. Choose another --out.")
    with recording(run.out, command, run.table_format, run.where) as record:
        with record.engine.stage("read"):
            cohort = read_cohort(
                run.source, run.questions, run.config, people=run.people, model=run.model
            )
            changes = {"model": run.model, "seed": run.seed, "prune": run.prune or None} | changes
            config, settings = cohort.config, cohort.scoring(changes)
            named = config.questions, config.people, config.exclude, *other_inputs
            record.depends_on(
                [factors_file(run.source) or run.source, *named, *cohort.plan.files],
                _recorded(config) | settings.spelt_out(cohort.evidence),
            )
        record.summary["model"] = settings.model
        yield Work(**vars(record), cohort=cohort, settings=settings)


def _recorded(config: Config) -> dict[str, Any]:
    """Some settings list cells as people typed them, so only a hash tells that they changed."""
    quoting = {"__all__": {"skip", "options", "rank_of", "sides", "refuses", "yes"}}
    hidden: dict[str, Any] = dict.fromkeys(("question", "rule", "consent"), quoting)
    hidden["withdrawn"] = True
    cells = json.dumps(config.model_dump(mode="json", include=hidden), sort_keys=True)
    values = config.model_dump(mode="json", exclude=hidden)
    return values | {"cells_hash": hashlib.sha256(cells.encode()).hexdigest()}
