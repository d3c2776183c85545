"""Cutoffs, batches and guesses change how the stable matching is found, never which it is."""

import numpy as np
import pytest
from surveys import SEEKS, ranked_pairs, read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.matching import derived, greedy, guesses
from tigermatch.matching.edges import Edges
from tigermatch.matching.queues import Queues, settle
from tigermatch.runtime.executor import Executor

PEOPLE = 400


@pytest.fixture(autouse=True)
def _as_if_large(monkeypatch):
    monkeypatch.setattr(greedy, "_FEWEST_FOR_A_CUTOFF", 20)
    monkeypatch.setattr(greedy, "_FEWEST_SCANNED", 8)


def results_of(monkeypatch, name):
    """A list that will hold what each call of this function returns."""
    results, function = [], getattr(greedy, name)
    monkeypatch.setattr(greedy, name, lambda *a: results.append(function(*a)) or results[-1])
    return results


def from_the_best_down(cohort, room):
    due, room = [], room.copy()
    for a, b in zip(*(end.tolist() for end in ranked_pairs(cohort)[:2]), strict=True):
        if room[a] and room[b]:
            room[[a, b]] -= 1
            due.append(sorted((a, b)))
    return sorted(due)


def matched(cohort, room, executor=None):
    pairs = greedy.stable_matching(executor or Executor(), cohort.pool(cohort.config), room).pairs
    return sorted(np.sort(pairs).tolist())


@pytest.mark.parametrize("guessing", [False, True])
@pytest.mark.parametrize("most", [1, 3, 60])
@pytest.mark.parametrize("shape", ["typical", "alike", "popular"])
def test_it_gives_the_pairs_from_the_best_down(tmp_path, monkeypatch, shape, most, guessing):
    monkeypatch.setattr(greedy, "_SAME_FEW", 2 * guessing)
    monkeypatch.setattr(greedy, "_SPARE_PLACES", 0)
    used = results_of(monkeypatch, "certain_pairs" if guessing else "usual_cutoff")
    cohort = read_synthetic(synthetic_rows(PEOPLE, shape), tmp_path, rule=[SEEKS])
    room = np.random.default_rng(0).integers(1, most + 1, PEOPLE, dtype=np.int32)
    assert matched(cohort, room) == from_the_best_down(cohort, room)
    assert used


@pytest.mark.parametrize("model", ["baseline", "pam"])
@pytest.mark.parametrize("preferences", ["mutual", "directional", "tiers"])
def test_a_table_of_all_scores_changes_no_matching(tmp_path, monkeypatch, model, preferences):
    cohort = read_synthetic(synthetic_rows(150, "typical"), tmp_path, rule=[SEEKS])
    tabulated = tm.match(cohort, model=model, preferences=preferences)
    monkeypatch.setattr(derived, "_MOST_TABULATED", 0)
    scored = tm.match(cohort, model=model, preferences=preferences)
    assert tabulated.pairs.equals(scored.pairs)
    assert tabulated.unmatched.equals(scored.unmatched)
    assert tabulated.blocking_pairs == scored.blocking_pairs


def test_where_all_want_the_same_few_most_pairs_are_guessed(tmp_path, monkeypatch):
    certain = results_of(monkeypatch, "certain_pairs")
    cohort, room = (
        read_synthetic(synthetic_rows(PEOPLE, "popular"), tmp_path),
        np.ones(PEOPLE, "i4"),
    )
    assert matched(cohort, room, Executor(block=90)) == from_the_best_down(cohort, room)
    assert sum(pairs.size for pairs in certain) > 0.9 * PEOPLE / 2


@pytest.mark.parametrize("most", [1, 3])
@pytest.mark.parametrize("shape", ["typical", "alike", "popular"])
def test_no_pair_of_a_wrong_guess_passes_for_certain_unless_it_is_due(tmp_path, shape, most):
    cohort, rng = read_synthetic(synthetic_rows(60, shape), tmp_path), np.random.default_rng(1)
    pool, room = cohort.pool(cohort.config), rng.integers(1, most + 1, 60, dtype=np.int32)
    due = from_the_best_down(cohort, room)
    for _ in range(20):
        some = rng.permutation(pool.everyone())[: rng.integers(50, 61)]
        guess = guesses.likely_pairs(pool, some, room)
        sure = guesses.certain_pairs(Executor(), pool, pool.everyone(), room, guess)
        assert all(sorted(pair) in due for pair in np.transpose(sure[:2]).tolist())
    a, b = np.array(due, np.int32).T.copy()
    right = Edges(a, b, pool.scorer.pairs(a, b).astype(float))
    assert guesses.certain_pairs(Executor(), pool, pool.everyone(), room, right).size == len(due)


@pytest.mark.parametrize("large", [3, PEOPLE])
def test_large_capacities_take_few_sweeps(tmp_path, monkeypatch, large):
    monkeypatch.setattr(greedy, "_FEWEST_SCANNED", 256)
    renewals = results_of(monkeypatch, "renewed")
    cohort = read_synthetic(synthetic_rows(PEOPLE, "typical"), tmp_path)
    room = np.where(np.arange(PEOPLE) < large, 200, 1).astype(np.int32)
    assert matched(cohort, room) == from_the_best_down(cohort, room)
    assert len(renewals) < 8


def test_lists_that_point_round_in_a_circle_still_settle():
    candidates, start = np.array([1, 2, 2, 0, 0, 1], np.int32), np.array([0, 2, 4])
    queues = Queues(candidates, np.ones(6, np.float32), start, start + 2, np.ones(3, bool))
    free, pairs = np.arange(3, dtype=np.int32), np.empty((3, 2), np.int32)
    marks = np.zeros((2, 3), bool)
    made, _ = settle(queues, np.ones(3, np.int32), free, np.empty_like(free), *marks, pairs)
    assert pairs[:made].tolist() == [[2, 1]]
