"""The results of a grid's cells as one table."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from tigermatch.cli.grid import cell_folder
from tigermatch.errors import InputError, reading
from tigermatch.report.tables import write_table
from tigermatch.runtime.folder import SUMMARY, RunFolder, earlier_table
from tigermatch.runtime.progress import say
from tigermatch.runtime.slurm.folder import JobFolder
from tigermatch.version import __version__

# A grid without Slurm shares one process, so the peak of memory would be that of all its cells.
_NOT_RESULTS = {"format", "command", "version", "input_hash", "settings", "files", "seconds"}
_NOT_RESULTS |= {"other_commands", "peak_memory_mb"}


def collect_grid(out: Path) -> bool:
    """Write the table, and say whether every cell is done."""
    folder = JobFolder.of(out)
    if not (plan := folder.recorded("grid")):
        raise InputError(f"{out} holds no grid. Give the --out of `grid` or of `submit --vary`.")
    rows = [_row(out, folder, number, cell) for number, cell in enumerate(plan["cells"], 1)]
    table = pd.DataFrame(rows, dtype=object)
    table = table[[*table.columns.drop("error"), "error"]].apply(_of_one_type)
    done = int((table["status"] == "done").sum())
    results = RunFolder(out, "grid", plan["table_format"])
    with results.writing({"cells": len(rows), "done": done, "version": __version__}) as paths:
        write_table(table, paths["grid"])
    say(f"Cells done: {done:,} of {len(rows):,}. The table is {results.file('grid')}")
    return done == len(rows)


def _row(out: Path, folder: JobFolder, number: int, cell: dict[str, str]) -> dict[str, Any]:
    row = {"cell": number, **cell, "status": folder.state(number)}
    if (outcome := folder.outcome(number)) is None:
        return row | {"error": "It is yet to end, or Slurm killed it."}
    if outcome.status:
        return row | {"error": outcome.error}
    results = _results(cell_folder(out, number)) | {"error": None}
    return row | {name: value for name, value in results.items() if name not in row}


def _results(folder: Path) -> dict[str, Any]:
    with reading(folder / SUMMARY):
        summary = json.loads((folder / SUMMARY).read_bytes())
    found = pd.json_normalize({k: v for k, v in summary.items() if k not in _NOT_RESULTS})
    (results,) = found.to_dict("records") or [{}]
    plain = {str(name): value for name, value in results.items() if not isinstance(value, list)}
    return plain | _metrics(folder) | {"seconds": sum(summary.get("seconds", {}).values())}


def _metrics(folder: Path) -> dict[str, float]:
    """The figures of `evaluate`. Those of several models bear their names."""
    if not (path := earlier_table(folder, "metrics")):
        return {}
    table = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    several = table["model"].nunique() > 1
    names = table["model"] + " " + table["metric"] if several else table["metric"]
    return dict(zip(names, table["value"], strict=True))


def _of_one_type(column: pd.Series) -> pd.Series:
    typed = column.convert_dtypes()
    return typed if typed.dtype.kind in "if" else column.astype("string")
