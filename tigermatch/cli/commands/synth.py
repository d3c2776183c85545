import json
from typing import Annotated

from typer import Option, Typer

from tigermatch import __version__
from tigermatch.cli import options as o
from tigermatch.cli.app import app

synth = Typer(no_args_is_help=True, help="Make synthetic inputs.")
app.add_typer(synth, name="synth")


@synth.command()
def cohort(
    out: o.Out,
    people: Annotated[int, Option("--people", "-n", metavar="N", help="How many people.")] = 1000,
    shape: Annotated[str, Option(help="typical, independent, alike or popular.")] = "typical",
    blanks: Annotated[float, Option(help="The share of answers left blank.")] = 0.04,
    couples: Annotated[float, Option(help="The share of people in planted couples.")] = 0.2,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same cohort.")] = 0,
    table_format: o.Format = o.TableFormat.csv,
) -> None:
    """Write a synthetic export with its questions, couples and config."""
    import pandas as pd

    from tigermatch.errors import InputError
    from tigermatch.report.tables import write_table
    from tigermatch.runtime.folder import RunFolder
    from tigermatch.runtime.progress import progress_bar, say
    from tigermatch.synth.cohort import CONFIG, Recipe
    from tigermatch.synth.questionnaire import questionnaire

    values = {"people": people, "shape": shape, "blanks": blanks, "couples": couples, "seed": seed}
    recipe = Recipe.parse(values, "synth cohort")
    folder = RunFolder(out, "synth", table_format)
    texts = {"tigermatch": CONFIG, "questions": json.dumps(questionnaire(), indent=1) + "\n"}
    for name, text in texts.items():
        if (
            file := folder.file(name)
        ).exists() and file.read_bytes().split() != text.encode().split():
            raise InputError(f"{file} was edited, and would be overwritten. Choose another --out.")
    summary = {"people": recipe.people, "version": __version__, "settings": recipe.model_dump()}
    with folder.writing(summary) as paths, progress_bar("synth", recipe.parts, True) as advance:
        planted, path = [], paths["export"]
        for number in range(recipe.parts):
            if recipe.parts > 1:
                paths["export"].mkdir(exist_ok=True)
                path = paths["export"] / f"part-{number:05}.{table_format}"
            rows, pairs = recipe.part(number)
            write_table(rows, path)
            planted.append(pairs)
            advance(1)
        write_table(pd.concat(planted), paths["couples"])
        for name, text in texts.items():
            paths[name].write_text(text)
    say(f"Wrote {recipe.people:,} synthetic people to {folder.file('export')}")
