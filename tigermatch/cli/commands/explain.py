import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from tigermatch.cli import options as o


@o.command()
def explain(
    source: o.Input,
    ids: Annotated[
        list[str],
        Argument(
            metavar="[OTHER_SIDE] A B",
            help="The other export, if each side has a file. Then two ids, or more for a group.",
        ),
    ],
    config: o.Config = None,
    questions: o.Questions = None,
    people: o.People = None,
    model: o.Model = None,
    seed: o.Seed = None,
    where: o.Where = o.Where(),
) -> None:
    """Say why two people, or a group, fit or may not meet."""
    from tigermatch.api.cohorts import explain
    from tigermatch.errors import InputError
    from tigermatch.io.cohort import load_cohort
    from tigermatch.io.sides.files import one_or_two
    from tigermatch.io.tables.sources import is_file_list
    from tigermatch.runtime.executor import Executor

    sources = [source]
    if len(ids) < 2:
        raise InputError("explain: name two people after the input, or more for a group.")
    if len(ids) > 2 and (is_file_list(ids[:1]) or os.path.lexists(ids[0])):
        sources, ids = [source, Path(ids[0])], ids[1:]
    cohort = load_cohort(
        Executor(), one_or_two(sources), questions, config, people=people, model=model
    )
    text = str(explain(cohort, *ids, model=model, seed=seed, progress=True, **asdict(where)))
    encoding = sys.stdout.encoding or "utf-8"  # a redirected output may lack some characters
    print(text.encode(encoding, "backslashreplace").decode(encoding))
