"""On a cluster, tasks score the pairs, each from a window of the evidence, for the same results."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from as_workers import AsWorkers

import tigermatch as tm
from tigermatch.market import problem
from tigermatch.models import mutual_boost
from tigermatch.models.baseline import Baseline
from tigermatch.models.factors import Factored
from tigermatch.models.questionnaire import TableScorer
from tigermatch.report import recommendations
from tigermatch.rules.vetoes import Vetoes
from tigermatch.run import Run
from tigermatch.runtime import executor, fingerprints, shared_arrays
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.mapped import mapping_of
from tigermatch.sweep import driver, tiles

PEOPLE = 1500
PRUNE = {"on": True, "recall": 0.5, "min_people": 1000}


class Watched(AsWorkers):
    """Counts the calls of scorers and vetoes, by where they ran and what they read."""

    def __init__(self, folder):
        super().__init__(folder)
        self.calls, self.stacked, self._running = Counter(), [], False

    def run(self, shared, graph, finished):
        self._running = True
        super().run(shared, graph, finished)
        self._running = False

    def watching(self, method):
        def watched(owner, a, b, *more):
            if self._running and any(map(mapping_of, arrays_in(vars(owner).values()))):
                self.calls["on everyone's evidence"] += 1
            self.calls["in tasks" if self._running else "in the driver"] += 1
            return method(owner, a, b, *more)

        return watched

    def changed_nothing(self):
        return all(array.tobytes() == before for array, before in self.stacked)


def arrays_in(values):
    """Those with a row for each person."""
    for value in values:
        if isinstance(value, tuple):
            yield from arrays_in(value)
        elif isinstance(value, np.ndarray) and value.ndim == 2 and len(value) == PEOPLE:
            yield value


@pytest.fixture
def workers(tmp_path, monkeypatch):
    """Nothing is so small that it stays in the driver, or is not mapped."""
    workers = Watched(tmp_path)

    def stacked(*args, stacked=Executor.stacked):
        arrays = stacked(*args)
        workers.stacked += [(array, array.tobytes()) for array in arrays]
        return arrays

    for kind in (TableScorer, Baseline, Factored, Vetoes):
        for name in {"block", "pairs", "allows", "strike"} & vars(kind).keys():
            monkeypatch.setattr(kind, name, workers.watching(vars(kind)[name]))
    for module in (executor, fingerprints, shared_arrays, driver):
        monkeypatch.setattr(module, "ROWS_A_PART", 512)
    monkeypatch.setattr(Executor, "stacked", stacked)
    monkeypatch.setattr(shared_arrays, "_LEAST_BYTES", 1000)
    monkeypatch.setattr(driver, "_INLINE_PAIRS", 0)
    monkeypatch.setattr(recommendations, "_ENTRIES_A_TASK", 2500)
    monkeypatch.setattr(tiles, "WINDOW", 400)
    return workers


@pytest.fixture(scope="module")
def questionnaire():
    return tm.make_cohort(PEOPLE)


@pytest.fixture(scope="module")
def factors():
    taste, appeal = np.random.default_rng(0).random((2, PEOPLE, 4)) / 2
    return tm.read_cohort(tm.own_factors(taste, appeal))


def both_ways(workers, work, cohort, **settings):
    """The result on the workers, which is checked against that on threads."""
    expected = work(Run.of(cohort, **settings))
    workers.calls.clear()
    found = work(Run.of(cohort, Executor(workers), **settings))
    assert all(map(pd.DataFrame.equals, found, expected))
    assert workers.stacked and workers.changed_nothing()
    return found


def lists(run):
    found = run.recommend(run.read_list_request(5))
    table = found.table.frame(run.executor)
    table.attrs = found.summary()
    return [table]


@pytest.mark.parametrize("prune", [None, PRUNE])
@pytest.mark.parametrize("evidence", ["questionnaire", "factors"])
def test_balanced_lists(workers, request, monkeypatch, evidence, prune):
    monkeypatch.setattr(problem, "_FEWEST_SKETCHED", 0)
    monkeypatch.setattr(problem, "_FLAT_KERNEL", 0)
    cohort = request.getfixturevalue(evidence)
    cohort = cohort[0] if evidence == "questionnaire" else cohort
    balance = {"on": True, "sample": 256, "max_error": 0.5, "beta": 0.3}
    (table,) = both_ways(workers, lists, cohort, balance=balance, prune=prune)
    assert table.attrs["equilibrium"]["exact"] == (not prune)
    assert workers.calls.keys() == {"in tasks"}


def test_pruned_lists(workers, factors):
    (table,) = both_ways(workers, lists, factors, prune=PRUNE)
    assert table.attrs["prune"]["approximate"] and workers.calls.keys() == {"in tasks"}


def test_the_mutual_boost(workers, questionnaire, monkeypatch):
    monkeypatch.setattr(mutual_boost, "_SHORTEST", 2)
    monkeypatch.setattr(mutual_boost, "_ENTRY_COST", PEOPLE)  # so that most rows are scanned
    monkeypatch.setattr(mutual_boost, "_ROWS_A_TASK", 400)
    monkeypatch.setattr(mutual_boost, "TILE", 400)
    both_ways(workers, lists, questionnaire[0], model="merged")
    assert workers.calls.keys() == {"in tasks"}


def test_the_inverse_rank_product(workers, factors):
    both_ways(workers, lists, factors, factors={"fusion": "inverse-rank"})
    assert workers.calls.keys() == {"in tasks"}


@pytest.mark.parametrize("model", ["pam", "kernel"])
def test_an_evaluation(workers, questionnaire, monkeypatch, model):
    def tables(run):
        changes = {"solvers": "none", "most_people": 40, "resamples": 100}
        found = run.evaluate(run.read_protocol(couples, model, changes))
        return found.metrics, found.contributions, found.failures, found.calibration

    cohort, couples = questionnaire
    monkeypatch.setattr("tigermatch.learning.evaluation.analyses.Analyses.ablate", lambda *_: ())
    both_ways(workers, tables, cohort)
    # The couples alone are fewer than a part, so the driver keeps their vetoes.
    assert workers.calls.keys() <= {"in tasks", "in the driver"}
    assert workers.calls["in the driver"] <= 1


@pytest.mark.parametrize(
    ("solver", "preferences"),
    [("greedy", None), ("max-weight", None), ("roommates", "directional"), ("auto", "tiers")],
)
def test_no_solver_changes_what_tasks_gave_it(workers, solver, preferences):
    def pairs(run):
        return [run.match(run.read_match_request(solver, preferences)).pairs]

    assert len(both_ways(workers, pairs, tm.make_cohort(600)[0], model="pam")[0]) > 100
