from typing import Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli.commands.synth import synth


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
) -> None:
    """Write a synthetic log of likes, its people, and the true factors behind it."""
    from tigermatch.api.options import must_fit
    from tigermatch.cli.recording import recording
    from tigermatch.runtime.progress import say
    from tigermatch.synth.likes import LikesRecipe, people_table

    values = {"people": people, "others": others, "factors": factors, "decisions": decisions}
    recipe = LikesRecipe.parse(values | {"popularity": popularity, "seed": seed}, "synth likes")
    total = sum(recipe.counts)
    size = int(total * (8 * factors + 250 * decisions))
    must_fit(size, f"{total:,} people", "Ask for fewer, or for no log with --decisions 0.")
    with recording(out, "synth likes", table_format, o.Where()) as record:
        record.depends_on([], recipe.model_dump())
        with record.engine.stage("synth"):
            truth = recipe.true_factors()
            record.files["factors"], record.tables["people"] = truth.save, people_table(truth)
            if decisions:
                record.tables["likes"] = recipe.log(truth)
        record.summary["people"] = total
    say(f"Wrote a synthetic market of {total:,} people to {out}")
