"""What every command does around its own work: the executor and the run folder."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from tigermatch.cli.options import CohortArguments, Where
from tigermatch.cohort import Cohort
from tigermatch.data.pseudonyms import Key
from tigermatch.errors import InputError
from tigermatch.io.cohort import load_cohort
from tigermatch.io.likes.cohort import factors_file
from tigermatch.io.sides.files import one_or_two
from tigermatch.io.tables.table import files_of
from tigermatch.report.tables import write_table
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor, check_where, start_executor
from tigermatch.runtime.file_tasks import file_digests
from tigermatch.runtime.fingerprints import code_fingerprint, fingerprint
from tigermatch.runtime.folder import RunFolder
from tigermatch.runtime.memory import peak_memory_mb
from tigermatch.runtime.schedulers import Threads
from tigermatch.runtime.status import StatusFile, reporting
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.version import __version__


@dataclass(frozen=True)
class Record:
    """What a command fills in. Tables and files go by the names in `folder.OUTPUTS`."""

    executor: Executor
    stopwatch: Stopwatch
    folder: RunFolder
    status: StatusFile | None  # a dry run has none
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)  # what writes each
    summary: dict[str, Any] = field(default_factory=dict)

    def depends_on(self, inputs: Iterable[Path | None], settings: dict[str, Any]) -> None:
        """Name every file and setting that decides the result, before the work starts."""
        files = [file for path in inputs if path for file in files_of(path)]
        input_hash = self.folder.take_inputs(files, file_digests(self.executor, files))
        self.summary.update(input_hash=input_hash, settings={})
        self.depends_on_more(settings)

    def depends_on_more(self, settings: dict[str, Any]) -> None:
        """Add the settings that could be worked out only once the inputs were read."""
        self.summary["settings"] |= settings
        if self.status:
            name = fingerprint([code_fingerprint(), json.dumps(self.facts(), default=str)])
            folder = self.folder.scratch.blocks(self.folder.command) / name
            self.executor.checkpoint_in(folder, self.status.block_done)

    def facts(self) -> dict[str, Any]:
        """What the summary says of the inputs and the settings."""
        return {name: self.summary[name] for name in ("input_hash", "settings")}


@contextmanager
def recording(
    out: Path, command: str, table_format: str, where: Where, dry_run: bool
) -> Iterator[Record]:
    """Let a command fill in its tables, files and summary, and then write them all or none.

    A dry run starts no cluster and writes nothing. The command returns once it has read its inputs.
    """
    folder = RunFolder(out, command, table_format)
    if dry_run:
        check_where(**asdict(where))
        executor = Executor(Threads(where.threads))
        yield Record(executor, Stopwatch(executor), folder, None)
        return
    with ExitStack() as stack:
        stack.enter_context(folder.scratch.held())
        status = stack.enter_context(reporting(folder.scratch, command))
        started = start_executor(
            **asdict(where), progress=True, shared_folder=folder.scratch.shared_folder
        )
        executor = stack.enter_context(started)
        record = Record(executor, Stopwatch(executor, status.stage), folder, status)
        yield record
        _write(record)


def _write(record: Record) -> None:
    summary = record.summary | {"version": __version__, "seconds": record.stopwatch.seconds}
    with ExitStack() as writing:
        with record.stopwatch.stage("write"):
            paths = writing.enter_context(record.folder.writing(summary))
            for name, table in record.tables.items():
                write_table(table, paths[name])
            for name, write in record.files.items():
                write(paths[name])
        summary["peak_memory_mb"] = peak_memory_mb()


@contextmanager
def recorded_run(
    given: CohortArguments, command: str, *other_inputs: Path | None, **changes: Any
) -> Iterator[tuple[Run, Record]]:
    """A `recording` with the cohort read. `changes` override the config's settings."""
    sources = [given.source, *filter(None, [given.second])]
    if given.out.resolve() in map(Path.resolve, sources):
        raise InputError(f"{given.out} is the input. Choose another --out.")
    with recording(given.out, command, given.table_format, given.where, given.dry_run) as record:
        with record.stopwatch.stage("read"):
            files = one_or_two(sources), given.questions, given.config
            cohort = load_cohort(record.executor, *files, people=given.people, model=given.model)
            shared = {"model": given.model, "seed": given.seed, "prune": given.prune or None}
            config, settings = cohort.config, cohort.scoring(shared | changes)
            refuse_key_in(given.out, config.key)
            named = (
                config.questions,
                config.people,
                config.exclude,
                config.pseudonyms,
                *other_inputs,
            )
            if sides := cohort.people.sides:  # in the order of the sides, however they were given
                sources = list(map(Path, sides.sources))
            record.depends_on(
                [
                    *(factors_file(source) or source for source in sources),
                    *named,
                    *cohort.plan.files,
                ],
                _recorded(cohort) | settings.spelt_out(cohort.evidence),
            )
        record.summary["model"] = settings.model
        yield Run(cohort, settings, record.executor, record.stopwatch), record


def refuse_key_in(out: Path, key: Key | None) -> None:
    if key and key.path.resolve().is_relative_to(out.resolve()):
        raise InputError(
            f"The key {key.path} would lie among the results, and undo their pseudonyms. Choose "
            "another --out, or another file as `pseudonyms`."
        )


def _recorded(cohort: Cohort) -> dict[str, Any]:
    """Some settings list cells as people typed them, so only a hash tells that they changed."""
    quoting = {"__all__": {"skip", "options", "rank_of", "sides", "refuses", "yes", "values"}}
    hidden: dict[str, Any] = dict.fromkeys(("question", "rule", "group_rule", "consent"), quoting)
    # By position, since a hash of a few ids could be undone by trying those that are known.
    withdrawn = {"withdrawn": cohort.plan.withdrawn.nonzero()[0].tolist()}
    quoted = cohort.config.model_dump(mode="json", include=hidden) | withdrawn
    cells = json.dumps(quoted, sort_keys=True)
    values = cohort.config.model_dump(mode="json", exclude=hidden | {"withdrawn": True})
    return values | {"cells_hash": hashlib.sha256(cells.encode()).hexdigest()}
