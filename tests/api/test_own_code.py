"""A user's own scorer and own rule, against plain loops over the matrix."""

import numpy as np
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.models import catalogue

POINTS = np.random.default_rng(0).normal(size=(3000, 8))


def nearness(rows, cols):
    return -np.linalg.norm(POINTS[rows, None] - POINTS[cols], axis=2)


class Nearness(tm.Scorer):
    def block(self, rows, cols):
        return nearness(rows, cols)


class OddWithEven(tm.Rule):
    reason = "nobody of the other kind is left"

    def allows(self, a, b):
        return a % 2 != b % 2

    def classes(self):
        return np.array(["even", "odd"] * 60)


class WrongClasses(OddWithEven):
    def classes(self):
        return np.arange(120) // 10


def people_alone(count):
    return tm.read_cohort(pd.DataFrame({"id": range(count)}), model="own")


@pytest.fixture(scope="module")
def cohort():
    return tm.make_cohort(120)[0]


def eligible_scores(cohort):
    """The matrix of `nearness`, with NaN where a rule or a veto forbids the pair."""
    people = np.arange(len(cohort), dtype=np.int32)
    a, b = people.repeat(len(people)), np.tile(people, len(people))
    allowed = cohort.pool(cohort.scoring({"model": nearness})).allows(a, b) & (a != b)
    return np.where(allowed.reshape(len(people), -1), nearness(people, people), np.nan)


def best_first(scores):
    """The stable matching: pairs from the best down."""
    pairs, free = set(), np.ones(len(scores), bool)
    for flat in np.argsort(-scores, axis=None)[: np.count_nonzero(~np.isnan(scores))]:
        a, b = divmod(int(flat), len(scores))
        if free[a] and free[b]:
            free[[a, b]] = False
            pairs.add(frozenset((a, b)))
    return pairs


def positions(cohort, matching):
    ends = (cohort.ids.get_indexer(matching.pairs[end]).tolist() for end in "ab")
    return set(map(frozenset, zip(*ends, strict=True)))


@pytest.mark.parametrize("model", [nearness, Nearness()])
@pytest.mark.parametrize("rules", [[], [OddWithEven()], [lambda a, b: abs(a - b) < 40]])
def test_they_match_and_recommend_under_all_the_rules(cohort, model, rules):
    scores = eligible_scores(cohort)
    for rule in rules:
        scores[~getattr(rule, "allows", rule)(*np.indices(scores.shape))] = np.nan
    ruled = cohort.with_rules(*rules)
    matching = tm.match(ruled, model=model)
    assert positions(cohort, matching) == best_first(scores)
    assert len(matching.pairs) > 40
    assert matching.stable
    lists = tm.recommend(ruled, 3, model=model).groupby("id")["candidate"].agg(list)
    table = pd.DataFrame(scores, cohort.ids, cohort.ids)
    assert all(
        table.loc[name].dropna().nlargest(3).index.tolist() == lists[name] for name in lists.index
    )


def test_a_copy_of_a_built_in_model_gives_its_results(cohort):
    couples = tm.make_cohort(120)[1]
    matrix = tm.score_matrix(cohort, model="pam").to_numpy()

    def copy(rows, cols):
        return matrix[np.ix_(rows, cols)]

    for options in ({}, {"solver": "max-weight"}, {"solver": "roommates"}):
        own, built_in = (tm.match(cohort, model=m, **options) for m in (copy, "pam"))
        pd.testing.assert_frame_equal(own.pairs, built_in.pairs[["a", "b", "score"]])
    own, built_in = (tm.recommend(cohort, model=m, balance=True) for m in (copy, "pam"))
    pd.testing.assert_frame_equal(own.iloc[:, :5], built_in.iloc[:, :5], rtol=1e-4)
    metrics = tm.evaluate(cohort, couples, [copy, "pam"], resamples=100).metrics
    values = metrics.pivot(index="metric", columns="model", values="value")
    assert values["copy"].equals(values["pam"])
    best = tm.match(cohort, model=copy)
    assert tm.explain(cohort, *best.pairs.iloc[0, :2], model=copy).score == best.pairs.score[0]
    assert "own" in tm.report_html(cohort, best, model=copy)


@pytest.mark.slow
def test_they_run_on_a_cluster_and_under_pruning():
    points = POINTS[:, :3].copy()  # workers get a closure, since they cannot import this file

    def near(rows, cols):
        return -np.linalg.norm(points[rows, None] - points[cols], axis=2)

    roster = people_alone(3000)
    cohort = roster.with_rules(lambda a, b: (a + b) % 7 > 0)
    exact = tm.recommend(cohort, 5, model=near)
    pd.testing.assert_frame_equal(tm.recommend(cohort, 5, model=near, workers=1), exact)
    pruned = tm.recommend(cohort, 5, model=near, prune={"min_people": 1000})
    assert pruned.attrs["prune"]["approximate"]
    assert len(pruned.merge(exact, on=["id", "candidate"])) > 0.85 * len(exact)


def test_people_alone_are_evaluated():
    couples = [(str(k), str(k + 1)) for k in range(0, 20, 2)]

    def partners(rows, cols):
        return rows[:, None] // 2 == cols // 2

    metrics = tm.evaluate(people_alone(40), couples, partners).metrics
    assert metrics.set_index(["model", "metric"]).loc[("partners", "auc"), "value"] == 1


def test_a_product_in_single_precision_has_no_blocking_pair():
    vectors = np.random.default_rng(0).normal(size=(2000, 32)).astype(np.float32)
    assert tm.match(people_alone(2000), model=lambda r, c: vectors[r] @ vectors[c].T).stable


def test_a_masked_score_is_no_score():
    matching = tm.match(
        people_alone(40), model=lambda r, c: np.ma.masked_greater(nearness(r, c), -3)
    )
    assert len(matching.pairs) > 10
    assert matching.pairs["score"].max() <= -3


def test_maximum_weight_refuses_a_huge_score_that_stands_for_never():
    def never(rows, cols):
        return np.where(rows[:, None] + cols == 1, -1e9, nearness(rows, cols))

    with pytest.raises(tm.InputError, match="too far for single precision"):
        tm.match(people_alone(40), model=never, solver="max-weight")


def test_one_asymmetric_person_is_found_in_a_large_cohort():
    with pytest.raises(tm.InputError, match="not symmetric"):
        tm.match(people_alone(3000), model=lambda r, c: nearness(r, c) + (r == 1)[:, None])


def test_a_built_in_model_needs_only_a_block(cohort, monkeypatch):
    class Toy(Nearness):
        def __init__(self, evidence):
            pass

    monkeypatch.setitem(catalogue._MODELS, "toy", (Toy, ()))
    toy = tm.match(cohort, model="toy")
    pd.testing.assert_frame_equal(toy.pairs, tm.match(cohort, model=nearness).pairs)
    assert tm.explain(cohort, *toy.pairs.iloc[0, :2], model="toy").score == toy.pairs.score[0]


@pytest.mark.parametrize("seed", [1, 4])
def test_scores_that_differ_by_rounding_from_call_to_call_still_give_a_matching(seed):
    levels, rng = POINTS[:, 0].round(), np.random.default_rng(seed)

    def noisy(rows, cols):
        return (
            9 - abs(levels[rows, None] - levels[cols]) + 2e-6 * rng.random((len(rows), len(cols)))
        )

    cohort = people_alone(3000)
    assert len(tm.match(cohort, model=noisy, threads=1).pairs) == 1500


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda rows, cols: nearness(cols, rows), r"shape \(120, 1\) for 1 rows and 120 columns"),
        (lambda rows, cols: 1.0, r"shape \(\)"),
        (lambda rows, cols: "high", "a str that is no array"),
        (lambda rows, cols: rows[:, None] - cols, "not symmetric: it gives -1 to"),
        (lambda rows, cols: np.full((len(rows), len(cols)), np.inf), "an infinite score"),
        (lambda r, c: np.where(r[:, None] + c == 1, -1e9, r[:, None] - c), "not symmetric"),
        (lambda rows, cols: 1_700_000_000 + rows[:, None] + cols, "Subtract a constant"),
        (Nearness, "or your own scorer"),
        ("own", "needs your scorer"),
    ],
)
def test_a_faulty_scorer_is_refused(cohort, model, message):
    with pytest.raises(tm.InputError, match=message):
        tm.match(cohort, model=model)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda a, b: a < b, "not symmetric: it allows"),
        (lambda a, b: True, "one True or False for each"),
        (lambda a, b: a + b, "returned int32"),
        (lambda a: a, "is not a rule"),
        (WrongClasses(), "two people of one class differently"),
        ("same campus", "is not a rule"),
    ],
)
def test_a_faulty_rule_is_refused(cohort, rule, message):
    with pytest.raises(tm.InputError, match=message):
        cohort.with_rules(rule)
