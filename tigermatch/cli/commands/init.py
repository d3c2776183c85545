import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tigermatch.cli import options as o
from tigermatch.cli.app import app
from tigermatch.errors import InputError


class Purpose(StrEnum):
    dating = "dating"
    friends = "friends"
    roommates = "roommates"
    mentoring = "mentoring"
    teams = "teams"
    groups = "groups"


@app.command()
def init(
    source: Annotated[
        Path, Argument(metavar="RESPONSES", help="The export: CSV, TSV, a workbook or Parquet.")
    ],
    second: o.Second = None,
    out: Annotated[Path, Option(metavar="FILE", help="The config to write.")] = Path(
        "tigermatch.toml"
    ),
    purpose: Annotated[Purpose | None, Option("--for", help="What the round is for.")] = None,
    questions: o.Questions = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
) -> None:
    """Draft a config from an export, or one for each side, and ask about unclear columns."""
    import os
    import shlex
    import tomllib

    from tigermatch.cli.interview import settle_by_asking
    from tigermatch.config import Config
    from tigermatch.io.cohort import load_cohort
    from tigermatch.io.drafting.draft import Draft
    from tigermatch.io.drafting.survey import survey
    from tigermatch.io.drafting.two_forms import survey_sides
    from tigermatch.io.drafting.writing import printable
    from tigermatch.io.sides.files import one_or_two
    from tigermatch.io.tables.table import read_table
    from tigermatch.run import Run
    from tigermatch.runtime.executor import Executor
    from tigermatch.runtime.progress import say

    if encoding:
        encoding = Config.parse({"encoding": encoding}, "--encoding").encoding
    sources = [source, *filter(None, [second])]
    tables = [read_table(path, everything=True, encoding=encoding) for path in sources]
    beside = source.with_name("questions.json") if source.name else None
    if (
        not questions
        and beside
        and beside.is_file()
        and any(n.startswith("SELF_") for n in tables[0].names)
    ):
        questions = beside
    relative = os.path.relpath(questions.resolve(), out.parent.resolve()) if questions else None
    if second:
        form = survey_sides(tables, purpose, scored_elsewhere=bool(questions))
    else:
        form = survey(tables[0], purpose, scored_elsewhere=bool(questions))
    del tables
    draft = Draft(form, relative, encoding)
    if form.undecided and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        if out.exists():  # say so now, not after all the questions
            _write_new(out, draft.text())
        settle_by_asking(form)
        draft = Draft(form, relative, encoding)
    outcome, failed, fault = "Nothing is scored yet.", False, ""
    if draft.has_evidence or draft.is_roster:
        try:
            config = tomllib.loads(draft.text(undecided=False))
            cohort = load_cohort(Executor(), one_or_two(sources), questions, config)
        except InputError as error:  # it may quote a cell, so it stays out of the draft
            if not (fault := str(error)).startswith(tuple(map(str, sources))):
                raise
        else:
            trial = Run.of(cohort).try_round()
            outcome, failed = trial.words(len(cohort)), trial.failed
    _write_new(out, draft.text(outcome if failed else None))
    print("\n".join(map(printable, draft.account())))
    verb, size = ("group", ["--size", "4"]) if form.is_for_groups else ("match", [])
    command = shlex.join(
        ["tigermatch", verb, *map(str, sources), "--config", str(out), *size, "--out", "results"]
    )
    if fault:
        also = ", settle what the draft marks UNDECIDED" * bool(form.undecided)
        say(
            f"{fault}\nWrote {out}, but the export is NOT READY. Mend it{also}, then run: {command}"
        )
    elif form.undecided or failed or draft.problem:
        so_far = "Without the undecided columns: " * bool(form.undecided)
        say(printable(so_far + outcome))
        say(f"Wrote {out}, which is NOT READY. Settle what it marks UNDECIDED, then run: {command}")
    else:
        say(f"{printable(outcome)}\nWrote {out}. Read it, then run: {command}")


def _write_new(path: Path, text: str) -> None:
    """A file that says something else may hold the organiser's edits, so it stays."""
    try:
        if path.exists():
            if path.read_bytes() != text.encode():
                raise InputError(
                    f"{path} exists, and would be overwritten. Move it, or choose another --out."
                )
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(text.encode())
    except OSError as fault:
        raise InputError(f"{path}: cannot write there ({fault.strerror or fault}).") from None
