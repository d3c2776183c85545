import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from tigermatch.cli import options as o


@o.command()
def explain(
    sources: Annotated[
        list[Path], Argument(metavar="INPUT [OTHER_SIDE]", help="As for `match`: one file, or two.")
    ],
    a: Annotated[str, Argument(metavar="A", help="One person's id.")],
    b: Annotated[str, Argument(metavar="B", help="The other's id.")],
    config: o.Config = None,
    questions: o.Questions = None,
    people: o.People = None,
    model: o.Model = None,
    seed: o.Seed = None,
    where: o.Where = o.Where(),
) -> None:
    """Show the organiser how two people come by their score."""
    from tigermatch.api.cohorts import explain
    from tigermatch.io.cohort import load_cohort
    from tigermatch.io.sides.files import one_or_two
    from tigermatch.runtime.executor import Executor

    cohort = load_cohort(
        Executor(), one_or_two(sources), questions, config, people=people, model=model
    )
    text = str(explain(cohort, a, b, model=model, seed=seed, progress=True, **asdict(where)))
    encoding = sys.stdout.encoding or "utf-8"  # a redirected output may lack some characters
    print(text.encode(encoding, "backslashreplace").decode(encoding))
