from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli.commands.synth import synth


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
) -> None:
    """Write synthetic rank lists with their config."""
    from tigermatch.cli.recording import recording
    from tigermatch.errors import InputError
    from tigermatch.report.tables import write_parts
    from tigermatch.runtime.progress import say
    from tigermatch.synth.ranks import RanksRecipe

    values = {"people": people, "items": items, "clusters": clusters, "dispersion": dispersion}
    recipe = RanksRecipe.parse(values | {"seed": seed}, "synth ranks")
    with recording(out, "synth ranks", table_format, o.Where()) as record:
        file, config = record.folder.file("tigermatch"), recipe.config()
        if file.exists() and file.read_bytes().split() != config.encode().split():
            raise InputError(f"{file} differs, and would be overwritten. Choose another --out.")
        record.summary.update(people=people, settings=recipe.model_dump())
        record.files["lists"] = partial(write_parts, map(recipe.table, range(recipe.parts)))
        record.files["tigermatch"] = partial(Path.write_text, data=config)
    say(f"Wrote {people:,} synthetic lists to {record.folder.file('lists')}")
