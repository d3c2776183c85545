"""The baseline's screen against every exact score, on tiles of several squares."""

import json

import numpy as np
import pandas as pd
import pytest
from surveys import read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.kernels.bit_planes import transpose_runs
from tigermatch.kernels.order import Hits, Side, Thresholds, ties

pytestmark = pytest.mark.slow

PEOPLE, ROWS = 1300, 700
# The two long forms both fill four vectors of lanes, and so share their compiled kernels.
FORMS = {
    "scales": [("scale", 5)] * 30,
    "few, with ties": [("scale", 2)] * 6,
    "many questions": [("scale", 5)] * 200,
    "many options": [("single", 20), ("multi", 8), ("multi", 1000), ("single", 600), ("multi", 5)],
}


def form(kinds, blanks=0.03, importance=True, **settings):
    rng, columns, questions = np.random.default_rng(0), {"id": np.arange(PEOPLE)}, []
    for q, (kind, size) in enumerate(kinds):
        # Few of the options are in use, some of them at the two ends, so that answers often meet.
        used = np.append(rng.choice(size, 4), [0, size - 1]) + 1
        own, accepted = (
            [json.dumps(sorted(set(row))) for row in rng.choice(used, (PEOPLE, count)).tolist()]
            for count in (2 if kind == "multi" else 1, 6)
        )
        columns[f"own{q}"] = pd.Series(own).mask(rng.random(PEOPLE) < blanks)
        columns[f"acc{q}"] = [f'{{"acc": {options}}}' for options in accepted]
        options = [f"option {k}" for k in range(size)]
        question = {"column": f"own{q}", "accept_column": f"acc{q}", "type": kind}
        if importance:
            mandatory = min(2 / len(kinds), 0.1)
            shares = [0.1, 0.3, 0.4, 0.2 - mandatory, mandatory]
            columns[f"imp{q}"] = rng.choice([0, 1, 10, 50, 250], PEOPLE, p=shares)
            question["importance_column"] = f"imp{q}"
        questions.append(question | {"options": options, "domain": ["Values", "Plans"][q % 2]})
    cohort = tm.read_cohort(pd.DataFrame(columns), config={"question": questions, **settings})
    return cohort.pool(cohort.config)


def screened(pool, depth, both):
    """The pairs that survive, those that are due, and those that the rules allow.

    Each threshold is its owner's pair at this depth, with its tie, or else the lowest.
    """
    rows, cols = np.split(pool.everyone(), [ROWS])
    allowed = np.logical_and.reduce([rule.table(rows, cols) for rule in pool.rules], initial=True)
    scores = np.where(allowed, pool.scorer.block(rows, cols)[:ROWS, : len(cols)], np.nan)
    tie = ties(pool.keys[rows].repeat(len(cols)), np.tile(pool.keys[cols], ROWS)).reshape(ROWS, -1)
    sides, reaches = [], []
    for people, score, its_tie in ((rows, scores, tie), (cols, scores.T, tie.T)):
        at = np.arange(len(people)), np.lexsort((its_tie, np.nan_to_num(score)))[:, -depth]
        least, least_tie = np.nan_to_num(score[at])[:, None], its_tie[at][:, None]
        reaches.append((score > least) | ((score == least) & (its_tie >= least_tie)))
        sides.append(Side(people, pool.keys[people], Thresholds(least[:, 0], least_tie[:, 0])))
    screen, out, found = pool.screen, Hits.room(scores.size), np.zeros(scores.shape, int)
    count = screen.survivors(*sides, screen.panel(rows), screen.panel(cols), both, out)
    np.add.at(found, (out.row[:count], out.col[:count]), 1)
    assert found.max() == 1
    due = reaches[0] & reaches[1].T if both else reaches[0] | reaches[1].T
    return found > 0, due, allowed


@pytest.mark.parametrize("kinds", FORMS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"blanks": 0.35},
        {"blanks": 0.6, "min_overlap": 2, "baseline": {"penalty": 30}},
        {"blanks": 0, "importance": False},
        {"blanks": 0, "other_domains": 0.3, "priority_boost": 1.1},
        {"mandatory": "weight", "baseline": {"mean": "arithmetic", "penalty": 0}},
    ],
    ids=str,
)
def test_every_due_pair_survives_and_no_vetoed_one(kinds, options):
    pool = form(FORMS[kinds], **options)
    for depth, both in ((1, False), (3, True), (40, False), (400, True)):
        found, due, allowed = screened(pool, depth, both)
        assert due.any() and found[due].all() and not (found & ~allowed).any()


@pytest.mark.parametrize("shape", ["typical", "independent", "alike", "popular"])
def test_few_pairs_survive_needlessly(tmp_path, shape):
    cohort = read_synthetic(synthetic_rows(PEOPLE, shape), tmp_path)
    found, due, _ = screened(cohort.pool(cohort.config), 3, False)
    assert found[due].all() and found.sum() < 1.2 * due.sum()


def test_pairs_that_lose_everything_survive_where_a_score_of_zero_is_enough():
    rng, people = np.random.default_rng(0), 8000
    odd = np.arange(people)[:, None] % 100 == 0
    answers = pd.DataFrame(
        np.where(odd, *rng.integers([[[4]], [[0]]], [[[7]], [[4]]], (2, people, 9)))
    )
    answers = answers.mask(rng.random(answers.shape) < 0.99 * (np.arange(9) >= 6))
    answers = answers.astype("Int64").astype("string").add_prefix("q").assign(id=range(people))
    questions = [{"column": f"q{q}", "type": "single", "options": [*"0123456"]} for q in range(9)]
    config = {"id": "id", "question": questions, "min_overlap": 1, "min_score": -1}
    cohort = tm.read_cohort(answers, config=config)
    pool = cohort.pool(cohort.config)
    rows, cols = pool.everyone()[::100].copy(), pool.everyone()[1:3000:2].copy()
    sides = [Side(p, pool.keys[p], pool.lowest_thresholds(len(p))) for p in (rows, cols)]
    panels, out = map(pool.screen.panel, (rows, cols)), Hits.room(len(rows) * len(cols))
    assert pool.screen.survivors(*sides, *panels, False, out) == len(rows) * len(cols)


@pytest.mark.parametrize("questions", [16, 31, 32])
def test_even_weights_fill_their_terms(questions):
    pool = form([("scale", 5)] * questions, blanks=0, importance=False, priority_boost=1)
    assert (pool.screen.panel(pool.everyone()).terms.weighed > 0).sum(axis=1).min() >= questions


def test_squares_of_bits_are_transposed():
    bits = np.random.default_rng(0).random((2, 512, 3, 512)) < 0.5
    runs = np.packbits(bits, axis=3, bitorder="little").reshape(2, 512, -1)
    transpose_runs(runs)
    found = np.unpackbits(runs, axis=2, bitorder="little").reshape(bits.shape)
    np.testing.assert_array_equal(found, bits.swapaxes(1, 3))
