import sys
from typing import Annotated

from typer import Argument

from tigermatch.cli import options as o
from tigermatch.cli.app import app


@app.command()
def explain(
    source: o.Input,
    a: Annotated[str, Argument(metavar="A", help="One person's id.")],
    b: Annotated[str, Argument(metavar="B", help="The other's id.")],
    config: o.Config = None,
    questions: o.Questions = None,
    model: o.Model = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    threads: o.Threads = None,
) -> None:
    """Show the organiser how two people come by their score."""
    from tigermatch.api.explain import explain
    from tigermatch.cohort import read_cohort

    cohort = read_cohort(source, questions, config)
    where = {"workers": workers, "threads": threads, "progress": True}
    text = str(explain(cohort, a, b, model=model, seed=seed, **where))
    encoding = sys.stdout.encoding or "utf-8"  # a redirected output may lack some characters
    print(text.encode(encoding, "backslashreplace").decode(encoding))
