from dataclasses import replace
from typing import Annotated

from typer import Option

from tigermatch.cli import options as o


@o.command(without=("model", "prune"))
def evaluate(
    given: o.CohortArguments,
    couples: o.Couples,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A model, a model file, or a learner to cross-validate. Repeat it (default: all).",
        ),
    ] = None,
    solver: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Such as da:directional, or none. Repeat it (default: greedy, max-weight).",
        ),
    ] = None,
    folds: Annotated[int | None, Option(metavar="N", help="Of the couples (default: 5).")] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Rank this many couples (default: by the size).")
    ] = None,
    most_people: Annotated[
        int | None, Option(metavar="N", help="In the matchings and ablations (default: 3000).")
    ] = None,
    analyses: Annotated[
        bool | None,
        Option(help="Ablations, contributions, failures and calibration (default: on)."),
    ] = None,
    negatives: o.Negatives = None,
    population: o.Population = None,
    generations: o.Generations = None,
) -> o.Facts:
    """Judge models by how well they find known couples."""
    from tigermatch.cli.recording import recorded_run
    from tigermatch.learning.evaluation.result import TABLES
    from tigermatch.models.catalogue import LEARNERS
    from tigermatch.models.trained import model_path, names_file
    from tigermatch.report.evaluation import evaluation_html
    from tigermatch.report.tables import printable
    from tigermatch.runtime.progress import say

    models = model or []
    changes = {"folds": folds, "solvers": solver or None, "sample": sample, "analyses": analyses}
    changes |= {"most_people": most_people, "seed": given.seed, "negatives": negatives}
    changes |= {"population": population, "generations": generations}
    # The first model tells the reader what kind of evidence a table holds.
    first = LEARNERS.get(models[0], models[0]) if models else None
    files = [model_path(name) for name in models if names_file(name)]
    with recorded_run(replace(given, model=first), "evaluate", couples, *files) as (run, record):
        with record.stopwatch.stage("read"):
            protocol = run.read_protocol(couples, models, changes)
        tables = {"evaluate": protocol.options, "train": protocol.training}
        more = {name: table.model_dump(mode="json") for name, table in tables.items()}
        record.depends_on_more(more | {"models": models})
        if given.dry_run:
            return record.facts()
        result = run.evaluate(protocol)
        record.summary.update(result.summary, model=", ".join(result.summary["models"]))
        record.tables.update({k: table for k in TABLES if len(table := getattr(result, k))})
        page = evaluation_html(result)
        record.files["evaluation"] = lambda path: path.write_text(page, encoding="utf-8")
    print("\n".join(map(printable, repr(result).splitlines())))
    say(f"Results are in {given.out}")
    return None
