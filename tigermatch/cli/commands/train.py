from dataclasses import replace
from typing import Annotated

from typer import Option

from tigermatch.cli import options as o


@o.command(without=("people", "model", "prune", "table_format"))
def train(
    given: o.CohortArguments,
    couples: o.Couples,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="soft-gated (default), evolutionary, learned-baseline or learned-pam.",
        ),
    ] = None,
    negatives: o.Negatives = None,
    population: o.Population = None,
    generations: o.Generations = None,
) -> o.Facts:
    """Learn a model from known couples, and write its file."""
    from tigermatch.cli.recording import recorded_run
    from tigermatch.learning.training import learner_named
    from tigermatch.models.catalogue import LEARNERS
    from tigermatch.report.tables import printable
    from tigermatch.runtime.progress import say

    learner = learner_named(model)
    changes = {"negatives": negatives, "population": population, "generations": generations}
    with recorded_run(replace(given, model=LEARNERS[learner]), "train", couples) as (run, record):
        with record.stopwatch.stage("read"):
            training_set = run.read_training_set(couples, changes)
        record.depends_on_more({"learner": learner, "train": training_set.options.model_dump()})
        if given.dry_run:
            return record.facts()
        trained = run.train(learner, training_set)
        record.summary.update(people=len(run.cohort))
        record.summary.update(trained.trained.model_dump(exclude={"seal", "fingerprints", "seed"}))
        record.files["model"] = trained.save
    for line in trained.domains.round(3).reset_index().to_string(index=False).splitlines():
        print(printable(line))
    say(
        f"Trained on {len(training_set.couples):,} couples. The model is {given.out / 'model.toml'}"
    )
    return None
