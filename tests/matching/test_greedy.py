"""Cutoffs and batches change how the stable matching is found, never which it is."""

import numpy as np
import pytest
from surveys import SEEKS, ranked_pairs, read_synthetic, synthetic_rows

from tigermatch.matching import greedy
from tigermatch.runtime.executor import Executor


@pytest.mark.parametrize("most", [1, 3])
@pytest.mark.parametrize("shape", ["typical", "alike", "popular"])
def test_cutoffs_give_the_pairs_from_the_best_down(tmp_path, monkeypatch, shape, most):
    monkeypatch.setattr(greedy, "_FEWEST_FOR_A_CUTOFF", 20)
    monkeypatch.setattr(greedy, "_FEWEST_SCANNED", 8)
    cutoffs, above = [], greedy.candidates_above
    monkeypatch.setattr(greedy, "candidates_above", lambda *a: cutoffs.append(a[-1]) or above(*a))
    cohort = read_synthetic(synthetic_rows(400, shape), tmp_path, rule=[SEEKS])
    room = np.random.default_rng(0).integers(1, most + 1, 400, dtype=np.int32)
    pairs = greedy.stable_matching(Executor(), cohort.pool(cohort.config), room).pairs
    due = set()
    for a, b in zip(*(end.tolist() for end in ranked_pairs(cohort)[:2]), strict=True):
        if room[a] and room[b]:
            room[[a, b]] -= 1
            due.add(frozenset((a, b)))
    assert cutoffs
    assert set(map(frozenset, pairs.tolist())) == due
