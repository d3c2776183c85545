from dataclasses import replace
from pathlib import Path
from typing import Annotated, cast

from typer import Option

from tigermatch.cli import options as o


@o.command(without=("people", "model", "seed", "prune", "table_format"))
def tensors(
    given: o.CohortArguments,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Only these pairs (two id columns), as Parquet.")
    ] = None,
) -> o.Facts:
    """Write the per-domain bounds and distances of pairs."""
    import numpy as np

    from tigermatch.cli.recording import recorded_run
    from tigermatch.report.tables import write_parts
    from tigermatch.runtime.progress import say

    ending = "parquet" if pairs else "npz"
    given = replace(given, table_format=cast(o.TableFormat, ending))
    with recorded_run(given, "tensors", pairs) as (run, record):
        chosen = run.read_pairs(pairs) if pairs else None
        if given.dry_run:
            return record.facts()
        record.summary.update(people=len(run.cohort))
        if chosen is None:
            arrays = run.dense_tensors()
            record.files["tensors"] = lambda path: np.savez(path, allow_pickle=False, **arrays)
        else:
            record.files["tensors"] = lambda path: write_parts(run.pair_tensors(chosen), path)
    say(f"Wrote {given.out / 'tensors'}.{ending}")
    return None
