from pathlib import Path
from typing import Annotated

from typer import Option

from tigermatch.cli import options as o
from tigermatch.cli.app import app


@app.command()
def tensors(
    source: o.Input,
    out: o.Out,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Only these pairs (two id columns), as Parquet.")
    ] = None,
    config: o.Config = None,
    questions: o.Questions = None,
    workers: o.Workers = None,
    threads: o.Threads = None,
) -> None:
    """Write the per-domain bounds and distances of pairs."""
    import numpy as np

    from tigermatch.api.tensors import dense_tensors, listed_tensors
    from tigermatch.cli.run import Run, working
    from tigermatch.report.tables import write_parts
    from tigermatch.runtime.progress import say

    ending = "parquet" if pairs else "npz"
    run = Run(source, out, config, questions, workers=workers, threads=threads, table_format=ending)
    with working(run, "tensors", pairs) as work:
        engine, cohort, settings = work.engine, work.cohort, work.settings
        work.summary.update(people=len(cohort))
        if pairs:
            parts = listed_tensors(engine, cohort, settings, pairs)
            work.files["tensors"] = lambda path: write_parts(parts, path)
        else:
            with engine.stage("tensors"):
                arrays = dense_tensors(engine, cohort, settings)
            work.files["tensors"] = lambda path: np.savez(path, allow_pickle=False, **arrays)
    say(f"Wrote {out / 'tensors'}.{ending}")
