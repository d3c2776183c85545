"""What every command does around its own work: the engine and the run folder."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from tigermatch import __version__
from tigermatch.cli.options import Where
from tigermatch.intake.table import files_of
from tigermatch.report.tables import write_table
from tigermatch.runtime.engine import (
    Engine,
    peak_memory_mb,
    rehearsing,
    start_engine,
    tell_rehearsal,
)
from tigermatch.runtime.fingerprints import code_fingerprint, fingerprint
from tigermatch.runtime.folder import RunFolder
from tigermatch.runtime.status import reporting


@dataclass(frozen=True)
class Record:
    """What a command fills in. Tables and files go by the names in `folder.OUTPUTS`."""

    engine: Engine
    folder: RunFolder
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)  # what writes each
    summary: dict[str, Any] = field(default_factory=dict)

    def depends_on(self, inputs: Iterable[Path | None], settings: dict[str, Any]) -> None:
        """Name every file and setting that decides the result, before the work starts."""
        files = [file for path in inputs if path for file in files_of(path)]
        self.summary.update(input_hash=self.folder.take_inputs(files), settings={})
        self.depends_on_more(settings)

    def depends_on_more(self, settings: dict[str, Any]) -> None:
        """Add the settings that could be worked out only once the inputs were read."""
        self.summary["settings"] |= settings
        facts = {name: self.summary[name] for name in ("input_hash", "settings")}
        tell_rehearsal(facts)
        if not rehearsing():
            name = fingerprint([code_fingerprint(), json.dumps(facts, default=str)])
            self.engine.keep_in(self.folder.scratch.blocks(self.folder.command) / name)


@contextmanager
def recording(out: Path, command: str, table_format: str, where: Where) -> Iterator[Record]:
    """Let a command fill in its tables, files and summary, and then write them all or none."""
    folder = RunFolder(out, command, table_format)
    with ExitStack() as stack:
        status = None
        if not rehearsing():
            stack.enter_context(folder.scratch.held())
            status = stack.enter_context(reporting(folder.scratch, command))
        started = start_engine(**asdict(where), progress=True, parcels=folder.scratch.parcels)
        engine = stack.enter_context(started)
        engine.status = status
        record = Record(engine, folder)
        yield record
        summary = record.summary | engine.findings
        summary |= {"version": __version__, "seconds": engine.seconds}
        with ExitStack() as writing:
            with engine.stage("write"):
                paths = writing.enter_context(folder.writing(summary))
                for name, table in record.tables.items():
                    write_table(table, paths[name])
                for name, write in record.files.items():
                    write(paths[name])
            summary["peak_memory_mb"] = peak_memory_mb()
