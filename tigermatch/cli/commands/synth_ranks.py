from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli.commands.synth import synth

if TYPE_CHECKING:
    from tigermatch.synth.ranks import RanksRecipe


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
        record.files["lists"] = partial(write_in_parts, record, _write_part, recipe, recipe.parts)
        add_text(record, "tigermatch", recipe.config())
        if dry_run:
            return {}
    say(f"Wrote {people:,} synthetic lists to {record.folder.file('lists')}")
    return None


def _write_part(number: int, path: Path, recipe: "RanksRecipe") -> None:
    from tigermatch.report.tables import write_table

    write_table(recipe.table(number), path)
