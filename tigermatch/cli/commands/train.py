from dataclasses import replace
from typing import Annotated

from typer import Option

from tigermatch.cli import learning_options as learning
from tigermatch.cli import options as o


@o.command(without=("people", "model", "prune", "table_format"))
def train(
    run: o.Run,
    couples: learning.Couples,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="soft-gated (default), evolutionary, learned-baseline or learned-pam.",
        ),
    ] = None,
    negatives: learning.Negatives = None,
    population: learning.Population = None,
    generations: learning.Generations = None,
) -> None:
    """Learn a model from known couples, and write its file."""
    from tigermatch.api.train import learner_named, lesson_of, run_train
    from tigermatch.cli.run import working
    from tigermatch.models.catalogue import LEARNERS
    from tigermatch.report.plain import printable
    from tigermatch.runtime.progress import say

    learner = learner_named(model)
    changes = {"negatives": negatives, "population": population, "generations": generations}
    with working(replace(run, model=LEARNERS[learner]), "train", couples) as work:
        with work.engine.stage("read"):
            lesson = lesson_of(work.cohort, work.settings, couples, changes)
        work.depends_on_more({"learner": learner, "train": lesson.options.model_dump()})
        trained = run_train(work.engine, work.cohort, learner, lesson)
        work.summary.update(people=len(work.cohort))
        work.summary.update(trained.trained.model_dump(exclude={"seal", "fingerprints", "seed"}))
        work.files["model"] = trained.save
    for line in trained.domains.round(3).reset_index().to_string(index=False).splitlines():
        print(printable(line))
    say(f"Trained on {len(lesson.couples):,} couples. The model is {run.out / 'model.toml'}")
