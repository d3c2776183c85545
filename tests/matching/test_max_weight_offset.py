"""`match --solver max-weight` under a score with no natural zero, against brute force."""

from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from surveys import read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.data.loads import Loads
from tigermatch.matching import max_weight
from tigermatch.matching.on_pool import solve_pool
from tigermatch.matching.request import SolverOptions
from tigermatch.matching.wishes import PoolPreferences
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scorer import Scorer

CASE = ROOT / "tests" / "cases" / "faults" / "max-weight-drops" / "in.csv"
SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
LOW = {"model": "pam", "pam": {"scale_logit": -1}}  # nearly every score is below 0


class Matrix(Scorer):
    def __init__(self, scores):
        self.scores = scores.astype(np.float32)

    def block(self, rows, cols):
        return np.ascontiguousarray(self.scores[np.ix_(rows, cols)])

    def pairs(self, a, b):
        return self.scores[a, b]

    def ceilings(self):
        return np.full(len(self.scores), np.inf)


def solved(scores, capacity):
    pool = Pool(Matrix(scores), [], np.arange(len(scores), dtype=np.uint64), None)
    wishes = PoolPreferences(pool, "mutual", 0, Loads.up_to(np.array(capacity, np.int32)))
    return solve_pool(Executor(), wishes, SolverOptions(solver="max-weight"))


def best_by_brute_force(scores, capacity):
    """The most pairs, and their greatest total."""
    pairs = np.argwhere(np.triu(~np.isnan(scores), 1))
    for size in range(len(pairs), 0, -1):
        totals = [
            scores[tuple(chosen.T)].sum()
            for chosen in map(np.array, combinations(pairs, size))
            if (np.bincount(chosen.ravel(), minlength=len(scores)) <= capacity).all()
        ]
        if totals:
            return size, max(totals)
    return 0, 0


@pytest.mark.parametrize("most_places", [1, 2])
@pytest.mark.parametrize("seed", range(12))
def test_the_most_pairs_and_then_the_best_wherever_zero_lies(seed, most_places):
    random, people = np.random.default_rng(seed), 8 if most_places == 1 else 6
    scores = np.full((people, people), np.nan)
    a, b = random.permutation(list(combinations(range(people), 2)))[:8].T
    scores[a, b] = scores[b, a] = random.integers(-20, 4, 8)
    capacity = random.integers(1, most_places + 1, people)
    size, total = best_by_brute_force(scores, capacity)
    for shift in (0, -1000, 50):
        found = solved(scores + shift, capacity)
        assert (len(found.a), scores[found.a, found.b].sum()) == (size, total)
        assert (found.details["bound"], found.details["gap"]) == (total + size * shift, 0)


def test_four_of_the_best_pairs_give_way_to_five_of_the_worst():
    scores, a = np.full((10, 10), np.nan), np.arange(9)
    scores[a, a + 1] = scores[a + 1, a] = np.where(a % 2, 9, -27)
    assert len(solved(scores, [1] * 10).a) == 5


@pytest.mark.parametrize(("score", "pairs"), [(-27.6, 2), (0, 2), (np.nan, 0)])
def test_equal_scores_and_none(score, pairs):
    assert len(solved(np.full((5, 5), score), [1] * 5).a) == pairs


def test_twelve_friends_are_all_matched_and_min_score_still_cuts():
    questions = [{"column": f"Q{k}", "type": "scale", "options": SCALE} for k in range(4)]
    config = {"id": "Email Address", "model": "pam", "question": questions}
    cohort = tm.read_cohort(CASE, config=config)
    found, above = (tm.match(cohort, solver="max-weight", min_score=s) for s in (None, 0))
    assert (len(found.pairs), found.details["bound"]) == (6, pytest.approx(found.total_weight))
    assert (len(above.pairs), above.pairs["score"].min() > 0) == (5, True)
    from_minus_30 = tm.match(cohort, solver="max-weight", min_score=-30)
    assert from_minus_30.total_weight == pytest.approx(found.total_weight, abs=1e-4)
    assert from_minus_30.details["weight_offset"] == 30


def test_the_later_steps_of_a_round_and_pruning_leave_nobody_out(tmp_path):
    rows, forced = synthetic_rows(12), tmp_path / "forced.csv"
    settings = {"solver": "max-weight", "mandatory": "weight", **LOW}
    first = tm.match(cohort := read_synthetic(rows, tmp_path, **settings), prune=True)
    assert (len(first.pairs), first.pairs["score"].max() < 0) == (6, True)
    assert len(tm.match(cohort, repair=first.pairs[:2]).pairs) == 6
    pd.DataFrame({"a": cohort.ids[:1], "b": cohort.ids[1:2]}).to_csv(forced, index=False)
    assert len(tm.match(read_synthetic(rows, tmp_path, forced=forced, **settings)).pairs) == 6
    assert len(tm.match(read_synthetic(rows, tmp_path, capacity=2, **settings)).pairs) == 12


def test_the_gap_of_a_large_cohort_is_one_of_its_own_scores(tmp_path, monkeypatch):
    cohort = read_synthetic(synthetic_rows(81), tmp_path, solver="max-weight", **LOW)
    graph = nx.from_pandas_edgelist(tm.recommend(cohort, 81), "id", "candidate", "score")
    best = nx.max_weight_matching(graph, maxcardinality=True, weight="score")
    total = sum(graph.edges[pair]["score"] for pair in best)
    exact = tm.match(cohort)
    assert (len(exact.pairs), exact.total_weight) == (len(best), pytest.approx(total))

    monkeypatch.setattr(max_weight, "EXACT_UP_TO", 0)
    near = tm.match(cohort)
    weight, bound = near.total_weight, near.details["bound"]
    assert not graph.subgraph(near.unmatched["id"]).number_of_edges()
    assert total <= bound < 0
    assert near.details["gap"] == pytest.approx((bound - weight) / -weight)


def test_free_places_are_filled_when_time_runs_out(tmp_path):
    cohort = read_synthetic(synthetic_rows(12), tmp_path, capacity=2, mandatory="weight", **LOW)
    best, found = (tm.match(cohort, solver="max-weight", time_limit=t) for t in (60, 1e-9))
    assert (found.details["status"], len(found.unmatched)) == ("time limit", 0)
    assert found.details["bound"] >= best.total_weight
