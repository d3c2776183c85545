from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tigermatch.cli import options as o


@o.command()
def solve(
    source: Annotated[
        Path,
        Argument(
            metavar="INPUT", help="Preference lists (CSV or JSON), or a table of a, b, score."
        ),
    ],
    out: o.Out,
    solver: o.Solver = None,
    people: Annotated[
        Path | None, Option(metavar="FILE", help="A table of id, side and capacity.")
    ] = None,
    proposers: Annotated[
        str | None, Option(metavar="WHO", help="A side, or names joined by commas.")
    ] = None,
    receivers_propose: Annotated[
        bool, Option("--receivers-propose", help="Let the other side propose.")
    ] = False,
    cells: Annotated[
        str | None, Option(metavar="ranks|scores", help="What the cells of a grid are.")
    ] = None,
    zero: Annotated[
        str | None, Option(metavar="unranked|first", help="What a rank of 0 means.")
    ] = None,
    numbering: Annotated[
        str | None,
        Option(
            metavar="shared|separate",
            help="Whether the 1 in each column of scored pairs is one person or two.",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Match without this column. Repeatable.")
    ] = None,
    even_loads: Annotated[bool, Option("--even-loads")] = False,
    minimize: Annotated[bool | None, Option("--minimize/--maximize")] = None,
    time_limit: o.TimeLimit = None,
    audit: o.Audit = None,
    seed: Annotated[int, Option(metavar="N", help="Breaks ties.")] = 0,
    table_format: o.Format = o.TableFormat.csv,
    dry_run: o.DryRun = False,
) -> o.Facts:
    """Match people by their own preference lists, or by scored pairs."""
    from tigermatch.cli.recording import recording
    from tigermatch.config import Scoring
    from tigermatch.io.markets.market import read_market
    from tigermatch.io.markets.options import Roles, TableOptions
    from tigermatch.io.plans import read_solve_audit, run_or_pairs
    from tigermatch.matching.outcome import verdict
    from tigermatch.matching.own_lists import solve_lists
    from tigermatch.matching.request import SolverOptions
    from tigermatch.runtime.progress import say

    request = SolverOptions.of(solver=solver, time_limit=time_limit, even_loads=even_loads)
    answers = {"cells": cells, "zero": zero, "numbering": numbering, "ignore": ignore or ()}
    options = TableOptions.parse(answers | {"minimize": minimize}, "settings")
    audit = audit and run_or_pairs(audit)
    with recording(out, "solve", table_format, o.Where(), dry_run) as record:
        settings = request.model_dump(exclude={"preferences"}) | {"seed": seed}
        settings |= {"proposers": proposers, "receivers_propose": receivers_propose}
        settings |= options.model_dump(mode="json", exclude_defaults=True)
        with record.stopwatch.stage("read"):
            given = read_market(source, people, Roles(proposers), options)
            record.depends_on([source, people, audit], settings)
        given = given.swapped() if receivers_propose else given
        Scoring.parse({"seed": seed}, "settings")
        audited = read_solve_audit(given.market, request, audit)
        if dry_run:
            return record.facts()
        matching = solve_lists(record.stopwatch, given.market, request, seed, audited)
        record.summary.update(matching.summary(), model=None)
        record.tables.update(matches=matching.pairs, unmatched=matching.unmatched)
    say(f"{verdict(matching)} Results are in {out}")
    return None
