from dataclasses import replace
from pathlib import Path
from typing import Annotated, cast

from typer import Option

from tigermatch.cli import options as o


@o.command(without=("people", "model", "seed", "prune", "table_format"))
def tensors(
    run: o.Run,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Only these pairs (two id columns), as Parquet.")
    ] = None,
) -> None:
    """Write the per-domain bounds and distances of pairs."""
    import numpy as np

    from tigermatch.api.tensors import dense_tensors, listed_tensors
    from tigermatch.cli.run import working
    from tigermatch.report.tables import write_parts
    from tigermatch.runtime.progress import say

    ending = "parquet" if pairs else "npz"
    with working(replace(run, table_format=cast(o.TableFormat, ending)), "tensors", pairs) as work:
        engine, cohort, settings = work.engine, work.cohort, work.settings
        work.summary.update(people=len(cohort))
        if pairs:
            parts = listed_tensors(engine, cohort, settings, pairs)
            work.files["tensors"] = lambda path: write_parts(parts, path)
        else:
            with engine.stage("tensors"):
                arrays = dense_tensors(engine, cohort, settings)
            work.files["tensors"] = lambda path: np.savez(path, allow_pickle=False, **arrays)
    say(f"Wrote {run.out / 'tensors'}.{ending}")
