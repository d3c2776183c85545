import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from tigermatch.cli import options as o
from tigermatch.cli.app import app

if TYPE_CHECKING:
    import pandas as pd

    from tigermatch.synth.cohort import Recipe
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tigermatch.data.factors import Factors
    from tigermatch.synth.likes import LikesRecipe
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tigermatch.synth.ranks import RanksRecipe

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
        planted.extend(write_in_parts(record, _write_export, recipe, recipe.parts, path))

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


def _write_export(number: int, path: Path, recipe: "Recipe") -> "pd.DataFrame":
    """Write one part where it is made, and give its couples."""
    from tigermatch.report.tables import write_table

    rows, couples = recipe.part(number)
    write_table(rows, path)
    return couples


@o.command(synth)
def likes(
    out: o.Out,
    people: Annotated[int, Option("--people", "-n", metavar="N", help="On the first side.")] = 1000,
    others: Annotated[
        int | None,
        Option(metavar="M", help="On the second side (default: N). 0 makes one population."),
    ] = None,
    factors: Annotated[int, Option(metavar="D", help="True factors a direction.")] = 16,
    decisions: Annotated[
        float, Option(help="Likes and passes that a person starts. 0 writes no log.")
    ] = 40,
    popularity: Annotated[float, Option(help="How much all like the same few, in logits.")] = 1,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same market.")] = 0,
    table_format: o.Format = o.TableFormat.csv,
    where: o.Where = o.Where(),
    dry_run: o.DryRun = False,
) -> o.Facts:
    """Write a synthetic log of likes, its people, and the true factors behind it."""
    from tigermatch.cli.recording import recording
    from tigermatch.cli.synthetic import write_in_parts
    from tigermatch.runtime.memory import must_fit
    from tigermatch.runtime.progress import say
    from tigermatch.synth.likes import LikesRecipe, people_table

    values = {"people": people, "others": others, "factors": factors, "decisions": decisions}
    recipe = LikesRecipe.parse(values | {"popularity": popularity, "seed": seed}, "synth likes")
    total = sum(recipe.counts)
    with recording(out, "synth likes", table_format, where, dry_run) as record:
        record.depends_on([], recipe.model_dump())
        if dry_run:
            return record.facts()
        with record.stopwatch.stage("synth"):
            size = recipe.bytes_needed(1 if where.scheduler else record.executor.scheduler.threads)
            must_fit(size, f"{total:,} people", "Ask for fewer, or for no log with --decisions 0.")
            truth = recipe.true_factors(record.executor)
        record.files["factors"], record.tables["people"] = truth.save, people_table(truth)
        if decisions:
            shared, parts = (recipe, truth), recipe.parts
            record.files["likes"] = partial(write_in_parts, record, _write_likes, shared, parts)
        record.summary["people"] = total
    say(f"Wrote a synthetic market of {total:,} people to {out}")
    return None


def _write_likes(number: int, path: Path, shared: "tuple[LikesRecipe, Factors]") -> None:
    from tigermatch.report.tables import write_table

    recipe, truth = shared
    write_table(recipe.log(truth, number), path)


@o.command(synth)
def ranks(
    out: o.Out,
    people: Annotated[int, Option("--people", "-n", metavar="N", help="How many people.")] = 1000,
    items: Annotated[int, Option(metavar="N", help="How many items each ranks.")] = 10,
    clusters: Annotated[
        int, Option(metavar="N", help="Mallows clusters. 0 makes uniform lists.")
    ] = 0,
    dispersion: Annotated[
        float, Option(help="Within a cluster, from 0 (all the same) to 1 (uniform).")
    ] = 0.5,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same lists.")] = 0,
    table_format: o.Format = o.TableFormat.csv,
    where: o.Where = o.Where(),
    dry_run: o.DryRun = False,
) -> o.Facts:
    """Write synthetic rank lists with their config."""
    from tigermatch.cli.recording import recording
    from tigermatch.cli.synthetic import add_text, write_in_parts
    from tigermatch.runtime.progress import say
    from tigermatch.synth.ranks import RanksRecipe

    values = {"people": people, "items": items, "clusters": clusters, "dispersion": dispersion}
    recipe = RanksRecipe.parse(values | {"seed": seed}, "synth ranks")
    with recording(out, "synth ranks", table_format, where, dry_run) as record:
        record.summary.update(people=people, settings=recipe.model_dump())
        record.files["lists"] = partial(write_in_parts, record, _write_lists, recipe, recipe.parts)
        add_text(record, "tigermatch", recipe.config())
        if dry_run:
            return {}
    say(f"Wrote {people:,} synthetic lists to {record.folder.file('lists')}")
    return None


def _write_lists(number: int, path: Path, recipe: "RanksRecipe") -> None:
    from tigermatch.report.tables import write_table

    write_table(recipe.table(number), path)
