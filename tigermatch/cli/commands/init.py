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


@app.command()
def init(
    source: Annotated[
        Path, Argument(metavar="RESPONSES", help="The export: CSV, TSV, a workbook or Parquet.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The config to write.")] = Path(
        "tigermatch.toml"
    ),
    purpose: Annotated[Purpose | None, Option("--for", help="What the round is for.")] = None,
    questions: o.Questions = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
) -> None:
    """Draft a config from a survey export."""
    import os
    import shlex
    import tomllib

    from tigermatch.config import Config
    from tigermatch.intake.drafting.draft import draft_config
    from tigermatch.intake.drafting.writing import printable
    from tigermatch.intake.table import read_table
    from tigermatch.readers import read_cohort
    from tigermatch.runtime.progress import say

    if encoding:
        encoding = Config.parse({"encoding": encoding}, "--encoding").encoding
    table = read_table(source, everything=True, encoding=encoding)
    beside = source.with_name("questions.json") if source.name else None
    if (
        not questions
        and beside
        and beside.is_file()
        and any(n.startswith("SELF_") for n in table.names)
    ):
        questions = beside
    relative = os.path.relpath(questions.resolve(), out.parent.resolve()) if questions else None
    draft = draft_config(table, purpose, relative, encoding)
    del table
    cohort = read_cohort(
        source, questions, tomllib.loads(draft.text)
    )  # so the draft is known to run
    _write_new(out, draft.text)
    for name, words in draft.columns:
        print(printable(f"{name}: {words}"))
    for remark in draft.remarks:
        say(f"note: {printable(remark)}")
    command = shlex.join(
        ["tigermatch", "match", str(source), "--config", str(out), "--out", "results"]
    )
    say(
        f"Wrote {out} for {len(cohort):,} people and {len(cohort.answers.questions):,} questions. "
        f"Read it, then run: {command}"
    )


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
