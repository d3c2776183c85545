"""The arguments that commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option, Typer

from tigermatch.cli.app import app

F = TypeVar("F", bound=Callable[..., Any])
Facts = dict[str, Any] | None  # what a dry run returns: what its summary would say of the inputs
Solver = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="auto (default); the stable greedy, da, roommates, best-stable or student-project; "
        "or max-weight, place-everyone, max-min or rank-maximal.",
    ),
]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="For the search of best-stable (default: 300).")
]
Audit = Annotated[
    Path | None, Option(metavar="FILE", help="Audit this matching (columns a, b); run no solver.")
]
Size = Annotated[str | None, Option(metavar="N", help="Of every group: 4, or a range such as 4-5.")]
Rooms = Annotated[
    Path | None, Option(metavar="FILE", help="The rooms or tables, each with its name and size.")
]
Rounds = Annotated[
    int | None, Option(metavar="N", help="A timetable of N rounds, in which no two meet twice.")
]
Effort = Annotated[
    float | None, Option(metavar="X", help="Search for X times as long (default: 1).")
]
Played = Annotated[
    int | None, Option(metavar="N", help="In a repair, the first N rounds stay as they were.")
]
Couples = Annotated[Path, Option(metavar="FILE", help="The known couples: two columns of ids.")]
Negatives = Annotated[
    int | None, Option(metavar="N", help="Non-partners a person in the BPR loss (default: 20).")
]
Population = Annotated[
    int | None, Option(metavar="N", help="Of the evolutionary search (default: 80).")
]
Generations = Annotated[
    int | None, Option(metavar="N", help="Of the evolutionary search (default: 120).")
]


class TableFormat(StrEnum):
    csv = "csv"
    parquet = "parquet"


Input = Annotated[
    Path,
    Argument(metavar="INPUT", help="A form's export, rank lists, or the folder of `factorize`."),
]
Second = Annotated[
    Path | None,
    Argument(metavar="[OTHER_SIDE]", help="With a file for each side, the other export."),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML file of settings, such as `init` drafts.")
]
Questions = Annotated[Path | None, Option(metavar="FILE", help="The questions.json of the export.")]
People = Annotated[
    Path | None, Option(metavar="FILE", help="Who is active, with the columns that rules need.")
]
Model = Annotated[
    str | None, Option(metavar="NAME", help="How to score pairs: a model, or a model file.")
]
Seed = Annotated[int | None, Option(metavar="N", help="Decides among equal scores (default: 0).")]
Prune = Annotated[
    bool, Option("--prune", help="Score only the likely pairs, and measure what that misses.")
]
Workers = Annotated[int | None, Option(metavar="N", help="Run on a local cluster of N processes.")]
Threads = Annotated[int | None, Option(metavar="N", help="Run on N threads (default: all cores).")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
DryRun = bool  # `submit` and `grid` set it to check a command; it is no option of the command line
Format = Annotated[TableFormat, Option("--format", help="The format of the tables written.")]


@dataclass(frozen=True)
class Where:
    """Where a command runs. It never changes a result."""

    workers: Workers = None
    threads: Threads = None
    scheduler: Scheduler = None


@dataclass(frozen=True)
class CohortArguments:
    """The arguments of a command that works on a cohort."""

    source: Input
    out: Out
    second: Second = None
    config: Config = None
    questions: Questions = None
    people: People = None
    model: Model = None
    seed: Seed = None
    prune: Prune = False
    table_format: Format = TableFormat.csv
    where: Where = Where()
    dry_run: DryRun = False


def command(group: Typer = app, without: tuple[str, ...] = ()) -> Callable[[F], F]:
    """Register a command.

    A parameter that is a dataclass stands for its fields, less `without`.
    """

    def spread(taker: Any) -> Iterator[inspect.Parameter]:
        for name, parameter in inspect.signature(taker).parameters.items():
            if dataclasses.is_dataclass(parameter.annotation):
                yield from spread(parameter.annotation)
            elif name not in without or not dataclasses.is_dataclass(taker):
                yield parameter.replace(kind=parameter.KEYWORD_ONLY)

    def call(taker: Any, values: dict[str, Any]) -> Any:
        arguments = {}
        for name, parameter in inspect.signature(taker).parameters.items():
            if dataclasses.is_dataclass(parameter.annotation):
                arguments[name] = call(parameter.annotation, values)
            elif name not in without or not dataclasses.is_dataclass(taker):
                arguments[name] = values.get(name, parameter.default)
        return taker(**arguments)

    def register(function: F) -> F:
        @functools.wraps(function)
        def flat(**values: Any) -> Any:
            return call(function, values)

        taken = list(spread(function))
        parameters = [parameter for parameter in taken if parameter.name != "dry_run"]
        flat.has_dry_run = len(parameters) < len(taken)  # type: ignore[attr-defined]
        flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        group.command()(flat)
        return function

    return register
