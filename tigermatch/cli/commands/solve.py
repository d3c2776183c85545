from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tigermatch.cli import options as o
from tigermatch.cli.commands.match import AcceptBroken

_LIMIT = "COLUMN|N|SIDE=N"


def _option(panel: str, text: str, *flags: str, metavar: str | None = None) -> Any:
    return Option(*flags, metavar=metavar, help=text, rich_help_panel=panel)


def _column(holding: str) -> Any:
    return _option("Columns", f"The column of {holding}.", metavar="COLUMN")


@dataclass(frozen=True)
class _Settings:
    """Each overrides the config's setting of its name, unless it is None."""

    input: Annotated[
        Path | None,
        Argument(metavar="INPUT", help="Lists, a form's export, scored pairs or a PrefLib file."),
    ] = None
    people: Annotated[
        Path | None, Option(metavar="FILE", help="A table of ids with their sides and limits.")
    ] = None
    solver: o.Solver = None
    proposers: Annotated[
        str | None, Option(metavar="WHO", help="A side, or names joined by commas.")
    ] = None
    receivers_propose: Annotated[
        bool | None, Option("--receivers-propose", help="Let the other side propose.")
    ] = None
    minimize: Annotated[
        bool | None,
        Option("--minimize/--maximize", help="Whether less is better (default: by the header)."),
    ] = None
    time_limit: o.TimeLimit = None
    audit: o.Audit = None
    seed: o.Seed = None
    withdrawn: Annotated[
        list[str] | None, _option("A round", "Takes no part. Repeatable.", metavar="ID")
    ] = None
    exclude: Annotated[
        Path | None, _option("A round", "Pairs that must never be made.", metavar="FILE")
    ] = None
    history: Annotated[
        list[Path] | None,
        _option("A round", "A round whose pairs do not repeat. Repeatable.", metavar="DIR|FILE"),
    ] = None
    forced: Annotated[
        Path | None, _option("A round", "Pairs that are placed first.", metavar="FILE")
    ] = None
    repair: Annotated[
        Path | None,
        _option("A round", "Keep every pair of this earlier run that can stay.", metavar="DIR"),
    ] = None
    capacity: Annotated[
        list[str] | None, _option("Limits", "The most partners. Repeatable.", metavar=_LIMIT)
    ] = None
    minimum: Annotated[
        list[str] | None, _option("Limits", "The fewest partners. Repeatable.", metavar=_LIMIT)
    ] = None
    group_capacity: Annotated[
        str | None, _option("Limits", "The most partners of a whole group.", metavar="COLUMN|N")
    ] = None
    even_loads: Annotated[
        bool | None, _option("Limits", "Spread partners evenly.", "--even-loads/--no-even-loads")
    ] = None
    id: Annotated[str | None, _column("ids")] = None
    side: Annotated[str | None, _column("the two sides")] = None
    group: Annotated[str | None, _column("groups, such as supervisors")] = None
    timestamp: Annotated[str | None, _column("the times of submission")] = None
    consent: Annotated[list[str] | None, _column("consent to take part. Repeatable")] = None
    contact_consent: Annotated[list[str] | None, _column("consent to be contacted. Repeatable")] = (
        None
    )
    contact: Annotated[
        list[str] | None,
        _option("Columns", "Write mail.csv, and show partners this. Repeatable.", metavar="COLUMN"),
    ] = None
    ignore: Annotated[
        list[str] | None, _option("Columns", "Match without it. Repeatable.", metavar="COLUMN")
    ] = None
    cells: Annotated[
        str | None, _option("Reading", "What the cells of a grid are.", metavar="ranks|scores")
    ] = None
    zero: Annotated[
        str | None, _option("Reading", "What a rank of 0 means.", metavar="unranked|first")
    ] = None
    numbering: Annotated[
        str | None,
        _option("Reading", "Whether a 1 on each side is one person.", metavar="shared|separate"),
    ] = None
    accept: Annotated[
        list[str] | None,
        _option("Reading", "PrefLib bids that may be assigned. Repeatable.", metavar="CATEGORY"),
    ] = None
    day_first: Annotated[
        bool | None, _option("Reading", "How to read 01/02/2031.", "--day-first/--month-first")
    ] = None
    keep_unfinished: Annotated[
        bool | None, _option("Reading", "Count unfinished responses.", "--keep-unfinished")
    ] = None


@o.command()
def solve(
    options: _Settings,
    out: o.Out,
    config: o.Config = None,
    accept_broken: AcceptBroken = False,
    table_format: o.Format = o.TableFormat.csv,
    dry_run: o.DryRun = False,
) -> o.Facts:
    """Match people by their own preference lists, or by scored pairs."""
    from tigermatch.cli.recording import recording, refuse_key_in
    from tigermatch.cli.results import record_mails
    from tigermatch.io.markets.config import read_solve_config
    from tigermatch.report.choices import tally_lines
    from tigermatch.report.solve_run import SolveRun
    from tigermatch.report.verdicts import verdict
    from tigermatch.runtime.progress import say

    settings = read_solve_config(config, asdict(options))
    refuse_key_in(out, settings.key)
    with recording(out, "solve", table_format, o.Where(), dry_run) as record:
        with record.stopwatch.stage("read"):
            run = SolveRun.read(settings)
            withdrawn = run.given.plan.withdrawn.nonzero()[0].tolist()
            record.depends_on(run.files(settings), settings.recorded(withdrawn))
        if dry_run:
            return record.facts()
        matching = run.solve(record.stopwatch)
        shown = run.shown(matching)
        record.summary.update(shown.summary(), model=None)
        record.tables.update(matches=shown.pairs, unmatched=shown.unmatched)
        if shown.changes is not None:
            record.tables["changes"] = shown.changes
        mails = partial(run.mails, matching, settings.contact)
        record_mails(record, shown, mails if settings.contact else None, accept_broken)
        page = run.report(matching)
        record.files["report"] = lambda path: path.write_text(page, encoding="utf-8")
    tally = tally_lines(matching.details.get("choices", {}), run.given.sides_in_words())
    say("\n".join([verdict(matching), *tally, f"Results are in {out}"]))
    return None
