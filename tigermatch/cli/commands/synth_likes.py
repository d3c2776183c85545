from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli.commands.synth import synth

if TYPE_CHECKING:
    from tigermatch.data.factors import Factors
    from tigermatch.synth.likes import LikesRecipe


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
            record.files["likes"] = partial(write_in_parts, record, _write_part, shared, parts)
        record.summary["people"] = total
    say(f"Wrote a synthetic market of {total:,} people to {out}")
    return None


def _write_part(number: int, path: Path, shared: "tuple[LikesRecipe, Factors]") -> None:
    from tigermatch.report.tables import write_table

    recipe, truth = shared
    write_table(recipe.log(truth, number), path)
