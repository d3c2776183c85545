import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from tigermatch.cli import options as o
from tigermatch.cli.app import app

if TYPE_CHECKING:
    import pandas as pd

    from tigermatch.synth.cohort import Recipe

synth = Typer(no_args_is_help=True, help="Make synthetic inputs.")
app.add_typer(synth, name="synth")


@o.command(synth)
def cohort(
    out: o.Out,
    people: Annotated[int, Option("--people", "-n", metavar="N", help="How many people.")] = 1000,
    shape: Annotated[str, Option(help="typical, independent, alike or popular.")] = "typical",
    blanks: Annotated[float, Option(help="The share of answers left blank.")] = 0.04,
    couples: Annotated[float, Option(help="The share of people in planted couples.")] = 0.2,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same cohort.")] = 0,
    table_format: o.Format = o.TableFormat.csv,
    where: o.Where = o.Where(),
    dry_run: o.DryRun = False,
) -> o.Facts:
    """Write a synthetic export with its questions, couples and config."""
    import pandas as pd

    from tigermatch.cli.recording import recording
    from tigermatch.cli.synthetic import add_text, write_in_parts
    from tigermatch.report.tables import write_table
    from tigermatch.runtime.progress import say
    from tigermatch.synth.cohort import CONFIG, Recipe
    from tigermatch.synth.questionnaire import questionnaire

    values = {"people": people, "shape": shape, "blanks": blanks, "couples": couples, "seed": seed}
    recipe = Recipe.parse(values, "synth cohort")
    planted: list[pd.DataFrame] = []

    def write_export(path: Path) -> None:
        planted.extend(write_in_parts(record, _write_part, recipe, recipe.parts, path))

    with recording(out, "synth", table_format, where, dry_run) as record:
        record.summary.update(people=recipe.people, settings=recipe.model_dump())
        record.files.update(
            export=write_export, couples=lambda path: write_table(pd.concat(planted), path)
        )
        add_text(record, "tigermatch", CONFIG)
        add_text(record, "questions", json.dumps(questionnaire(), indent=1) + "\n")
        if dry_run:
            return {}
    say(f"Wrote {recipe.people:,} synthetic people to {record.folder.file('export')}")
    return None


def _write_part(number: int, path: Path, recipe: "Recipe") -> "pd.DataFrame":
    """Write one part where it is made, and give its couples."""
    from tigermatch.report.tables import write_table

    rows, couples = recipe.part(number)
    write_table(rows, path)
    return couples
