"""The arguments that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class TableFormat(StrEnum):
    csv = "csv"
    parquet = "parquet"


Input = Annotated[
    Path, Argument(metavar="INPUT", help="The export: CSV, xlsx, Parquet or a folder of parts.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Questions = Annotated[Path | None, Option(metavar="FILE", help="The questions.json of the export.")]
Model = Annotated[
    str | None, Option(metavar="NAME", help="How to score pairs (default: baseline).")
]
Seed = Annotated[int | None, Option(metavar="N", help="Decides among equal scores (default: 0).")]
Workers = Annotated[int | None, Option(metavar="N", help="Run on a local cluster of N processes.")]
Threads = Annotated[int | None, Option(metavar="N", help="Run on N threads (default: all cores).")]
Format = Annotated[TableFormat, Option("--format", help="The format of the tables written.")]
