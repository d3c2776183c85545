"""The optimising solvers and student-project, against brute force and a plain MILP."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from brute_force import as_set
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

import tigermatch as tm
from tigermatch.data.ids import Names
from tigermatch.data.loads import GroupLimits, Loads
from tigermatch.data.own_lists import Listings, MarketInput, ScoredListings, in_order
from tigermatch.matching.allocation import two_sides
from tigermatch.matching.on_pool import solve_pool
from tigermatch.matching.own_lists import solve_lists
from tigermatch.matching.request import SolverOptions
from tigermatch.matching.wishes import PoolPreferences
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.sweep.pool import Pool

SEEDS = 90


class Case(NamedTuple):
    """People are numbered, and `views[a, b]` is what a makes of b, or NaN."""

    views: np.ndarray
    loads: Loads
    first: np.ndarray | None
    ranked: bool  # whether the views are negative ranks

    def pairs(self):
        return np.argwhere(np.triu(~np.isnan(self.views + self.views.T), 1))

    def weights(self, pairs):
        a, b = pairs.T
        return (self.views[a, b] + self.views[b, a]) / (1 if self.ranked else 2)

    def load(self, pairs):
        return np.bincount(pairs.ravel(), minlength=len(self.views))

    def fits(self, pairs):
        load, groups = self.load(pairs), self.loads.groups
        in_groups = not groups or all(
            load[groups.of == g].sum() <= most for g, most in enumerate(groups.capacity)
        )
        return in_groups and (load <= self.loads.capacity).all()

    def matchings(self):
        found = [np.empty((0, 2), int)]
        for pair in self.pairs():
            found += filter(self.fits, [np.vstack([pairs, pair]) for pairs in found])
        return found

    def merit(self, pairs, solver, even=False):
        load, (a, b) = self.load(pairs), pairs.T
        views = np.append(self.views[a, b], self.views[b, a])
        first = {
            "max-weight": [len(pairs)] * self.ranked,
            "place-everyone": [np.count_nonzero(load), len(pairs)],
            "max-min": [len(pairs)],
            "rank-maximal": [],
        }[solver]
        first = [len(pairs), -load @ load] if even else first
        second = {
            "max-min": [views.min(initial=np.inf)],
            "rank-maximal": [(views == -rank).sum() for rank in range(1, len(load))],
        }.get(solver, [])
        return (*first, *second, round(float(self.weights(pairs).sum()), 6))

    def solve(self, solver, even=False, **options):
        names = Names(pd.RangeIndex(len(self.views)))
        if self.ranked:
            owner, other = np.nonzero(~np.isnan(self.views))
            start, order = in_order(len(self.views), owner, ranks := -self.views[owner, other])
            listings = Listings(names, start, other[order].astype("i4"), ranks[order].astype("f4"))
        else:
            listings = ScoredListings(names, *self.pairs().T, self.weights(self.pairs()), False)
        given = MarketInput(listings, self.loads, self.first, "case", **options)
        request = SolverOptions(solver=solver, even_loads=even)
        return solve_lists(Stopwatch(Executor()), given, request, 0, None)

    def solve_swept(self, solver, even=False):
        """As a cohort would be, with a rule that makes the sides."""
        views, first = self.views.astype(np.float32), self.first

        class Scores(tm.Scorer):
            def block(self, rows, cols):
                return np.ascontiguousarray(views[np.ix_(rows, cols)])

            def pairs(self, a, b):
                return views[a, b]

            def ceilings(self):
                return np.full(len(views), np.inf)

        class Sides(tm.Rule):
            reason = ""

            def allows(self, a, b):
                return first[a] != first[b]

            def classes(self):
                return first.astype(np.int8)

        keys = np.random.default_rng(0).permutation(len(views)).astype(np.uint64)
        pool = Pool(Scores(), [] if first is None else [Sides()], keys, 0)
        wishes = PoolPreferences(pool, "mutual", 0, self.loads)
        return solve_pool(Executor(), wishes, SolverOptions(solver=solver, even_loads=even))


def pairs_of(matching):
    return matching.pairs[["a", "b"]].to_numpy().astype(int)


def random_loads(rng, people, first, most_places):
    capacity = rng.choice([0, *[1] * 4, *range(1, most_places + 1), most_places], people)
    minimum = rng.integers(0, capacity + 1) * (rng.random(people) < rng.choice([0, 0.3]))
    groups = None
    if rng.random() < 0.5:
        of = rng.integers(-1, 2, people)
        if first is not None and rng.random() < 0.9:
            of = np.where(first, np.where(of == 1, 2, -1), of)
        limits = rng.integers(0, 1 + people // 2, 3).astype(np.int32)
        groups = GroupLimits(pd.Index(["g0", "g1", "g2"]), of.astype(np.int32), limits)
    return Loads(capacity.astype(np.int32), minimum.astype(np.int32), groups)


def small_case(seed, two_sided, ranked, positive=False):
    rng = np.random.default_rng(seed)
    people = int(rng.integers(3, 8 if two_sided else 7))
    first = np.arange(people) < rng.integers(1, people) if two_sided else None
    allowed = np.triu(rng.random((people, people)) < rng.choice([0.6, 0.9]), 1)
    allowed &= True if first is None else first[:, None] != first
    allowed[0, -1] = True
    allowed |= allowed.T
    if ranked:
        drawn = pd.DataFrame(np.where(allowed, rng.integers(0, 6, allowed.shape), np.nan))
        views = -drawn.rank(axis=1, method="dense").to_numpy()
    else:
        scores = rng.integers(1 if positive else -6, 20, allowed.shape) / 4
        scores[0, -1] = 1
        views = np.where(allowed, np.triu(scores) + np.triu(scores).T, np.nan)
    return Case(views, random_loads(rng, people, first, rng.integers(1, 4)), first, ranked)


SOLVERS = ["max-weight", "place-everyone", "max-min"]


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.parametrize("two_sided", [False, True])
def test_every_solver_equals_brute_force(two_sided, ranked):
    refused = 0
    for seed in range(SEEDS if two_sided else SEEDS // 3):
        case = small_case(seed, two_sided, ranked)
        every = case.matchings()
        possible = [m for m in every if (case.load(m) >= case.loads.minimum).all()]
        groups = case.loads.groups
        flows = two_sided and not (
            groups and set(groups.of[case.first]) & set(groups.of[~case.first]) - {-1}
        )
        for solver in SOLVERS + ["rank-maximal"] * (flows and ranked):
            even = seed % 3 == 0
            if not possible:
                with pytest.raises(tm.InputError, match="The limits conflict"):
                    case.solve(solver, even)
                refused += 1
                continue
            found = case.solve(solver, even)
            pairs = pairs_of(found)
            assert case.fits(pairs) and (case.load(pairs) >= case.loads.minimum).all()
            best = max(case.merit(m, solver, even) for m in possible)
            assert case.merit(pairs, solver, even) == best, (seed, solver)
            assert found.details["status"] == "optimal"
            assert found.details["bound"] == pytest.approx(found.total_weight)
    assert refused


@pytest.mark.parametrize("two_sided", [False, True])
def test_so_does_every_solver_on_a_sweep(two_sided, monkeypatch):
    monkeypatch.setattr(two_sides, "_LIST_LENGTH", 2)
    monkeypatch.setattr(two_sides, "_SAMPLED", 0)
    for seed in range(SEEDS // 3):
        case = small_case(seed, two_sided, ranked=False, positive=True)
        possible = [m for m in case.matchings() if (case.load(m) >= case.loads.minimum).all()]
        for solver in SOLVERS:
            found = case.solve_swept(solver, even := seed % 3 == 0)
            assert bool(found.conflicts) == (not possible)
            if possible:
                best = max(case.merit(m, solver, even) for m in possible)
                assert case.merit(np.stack([found.a, found.b], 1), solver, even) == best


def test_a_conflict_names_people_whose_minimums_truly_cannot_be_met():
    seen = 0
    for seed in range(4 * SEEDS):
        case = small_case(seed, two_sided=True, ranked=False, positive=True)
        if not case.loads.minimum.any():
            continue
        for conflict in case.solve_swept("max-weight").conflicts:
            minimum, needy = case.loads.minimum, conflict.needy
            most = max(np.minimum(case.load(m), minimum)[needy].sum() for m in case.matchings())
            assert conflict.need == minimum[needy].sum()
            assert most <= conflict.need - conflict.missing < conflict.need, seed
            seen += 1
    assert seen > 10


def large_case(seed, people, two_sided, shape):
    rng = np.random.default_rng(seed)
    first = np.arange(people) < people * 3 // 4 if two_sided else None
    points, appeal = rng.random((people, 2)), rng.random(people)
    scores = {
        "near": 2 - np.linalg.norm(points[:, None] - points, axis=2),
        "popular": np.outer(appeal, appeal) + 0.05 * rng.random((people, people)),
        "whole": rng.integers(1, 6, (people, people)).astype(float),
    }[shape]
    allowed = rng.random((people, people)) < 0.1 + 0.4 * np.outer(appeal, appeal)
    allowed &= True if first is None else first[:, None] != first
    views = np.where(np.triu(allowed, 1), scores.astype(np.float32), np.nan)
    capacity = rng.integers(1, 6, people)
    if two_sided:
        capacity[first] = rng.integers(1, 2 + seed % 2, first.sum())
    takers = np.ones(people, bool) if first is None else ~first
    of = np.where(takers, np.arange(people) % 8 - 1, -1).astype(np.int32)
    limits = np.bincount(of + 1, capacity)[1:] * 0.8
    groups = GroupLimits(pd.RangeIndex(7), of, limits.astype(np.int32))
    minimum = takers * np.minimum(capacity, rng.integers(0, 3, people))
    loads = Loads(capacity.astype(np.int32), minimum.astype(np.int32), groups)
    return Case(np.fmax(views, views.T).astype(float), loads, first, False)


def by_milp(case, aims, usable=True):
    """The best value of each aim in turn. An aim weighs the pairs, and each person's places."""
    pairs, (people, most) = case.pairs(), (len(case.views), case.loads.capacity.max())
    ends = sparse.coo_array(
        (np.ones(pairs.size), (pairs.ravel(), np.arange(pairs.size) // 2)), (people, len(pairs))
    )
    places = sparse.kron(sparse.eye_array(people), np.ones((1, most)))
    members = case.loads.groups.of == np.arange(7)[:, None]
    load = sparse.hstack([ends, 0 * places])
    rows = [
        LinearConstraint(sparse.hstack([ends, -places]), 0, 0),
        LinearConstraint(load, case.loads.minimum, case.loads.capacity),
        LinearConstraint(sparse.csr_array(members * 1.0) @ load, 0, case.loads.groups.capacity),
    ]
    upper, values = np.append(np.ones(len(pairs)) * usable, np.ones(people * most)), []
    for of_pairs, of_places in aims:
        aim = np.append(
            np.ones(len(pairs)) * of_pairs,
            np.ones(people * most) * np.resize(of_places, people * most),
        )
        best = milp(
            -aim, constraints=rows, bounds=(0, upper), integrality=1, options={"mip_rel_gap": 0}
        )
        if best.x is None:
            return None
        values.append(-best.fun)
        rows.append(LinearConstraint(aim, -best.fun - 1e-6))
    return values


@pytest.mark.parametrize(
    ("people", "two_sided", "shape"),
    [(300, True, "near"), (201, True, "popular"), (200, True, "whole"), (101, False, "near")],
)
@pytest.mark.slow
def test_hundreds_of_people_get_the_optimum_of_a_milp(people, two_sided, shape):
    case = large_case(people, people, two_sided, shape)
    weights, nth = case.weights(case.pairs()), np.arange(case.loads.capacity.max())
    aims = {
        ("max-weight", False): [(weights, 0)],
        ("place-everyone", False): [(0, nth == 0), (1, 0), (weights, 0)],
        ("max-weight", True): [(1, 0), (0, -2 * nth - 1), (weights, 0)],
    }
    for (solver, even), aim in aims.items():
        best, swept = by_milp(case, aim), case.solve_swept(solver, even)
        for pairs in (pairs_of(case.solve(solver, even)), np.stack([swept.a, swept.b], 1)):
            assert case.fits(pairs) and (case.load(pairs) >= case.loads.minimum).all()
            assert case.merit(pairs, solver, even) == pytest.approx(best, abs=1e-4)
    found = case.solve("max-min")
    size, worst, total = case.merit(pairs_of(found), "max-min")
    assert found.details["worst"] == worst
    assert by_milp(case, [(1, 0)]) == pytest.approx([size])
    assert by_milp(case, [(1, 0), (weights, 0)], weights >= worst) == pytest.approx([size, total])
    assert (by_milp(case, [(1, 0)], weights > worst) or [0])[0] < size - 0.5


def test_hundreds_of_students_get_the_ranks_of_a_milp():
    case = large_case(1, 200, True, "whole")
    ranks = pd.DataFrame(case.views).rank(axis=1, method="dense").to_numpy()
    case = case._replace(views=-ranks, ranked=True)
    a, b = case.pairs().T
    aims = [(1.0 * (ranks[a, b] == rank) + (ranks[b, a] == rank), 0) for rank in range(1, 6)]
    found = case.merit(pairs_of(case.solve("rank-maximal")), "rank-maximal")
    assert found[:5] == pytest.approx(by_milp(case, aims))


def test_a_large_cohort_stops_at_a_proven_gap(monkeypatch):
    case = large_case(0, 400, True, "popular")
    exact = case.solve_swept("max-weight")
    monkeypatch.setattr(two_sides, "EXACT_UP_TO", 0)
    monkeypatch.setattr(two_sides, "_ACCEPTED_GAP", 0.2)
    near = case.solve_swept("max-weight")
    assert (near.details["status"], near.details["gap"] <= 0.2) == ("near-optimal", True)
    assert near.weights.sum() <= exact.weights.sum() <= near.details["bound"]


def test_a_code_for_never_costs_the_distances_no_precision():
    rng = np.random.default_rng(0)
    case = large_case(0, 40, True, "near")._replace(loads=Loads.up_to(np.full(40, 1, np.int32)))
    across = case.first[:, None] != case.first
    far = np.triu(rng.random((40, 40)) < 0.7)
    views = np.where(across, np.triu(rng.random((40, 40))), np.nan)
    plain, coded = (np.where(far & across, code, views) for code in (np.nan, 1e15))
    plain, coded = (case._replace(views=np.triu(v) + np.triu(v).T) for v in (plain, coded))
    plain, coded = (one.solve("auto", minimize=True) for one in (plain, coded))
    assert len(plain.pairs) == 10 and as_set(plain) == as_set(coded)


def test_neither_the_order_of_rows_nor_of_columns_decides_a_tie():
    case = large_case(0, 120, True, "whole")
    a, b = case.pairs().T
    table = pd.DataFrame({"a": a, "b": b, "score": case.views[a, b]})
    mixed = table.sample(frac=1, random_state=0)
    mixed.iloc[::2, :2] = mixed.iloc[::2, 1::-1].to_numpy(copy=True)
    assert as_set(tm.solve(table)) == as_set(tm.solve(mixed)) != as_set(tm.solve(table, seed=1))


def blocks(case, pairs, student, project):
    """The definition of Abraham, Irving and Manlove, with a supervisor's list on each project."""
    views, groups, load = case.views, case.loads.groups, case.load(pairs)
    own = pairs[pairs[:, 0] == student, 1]
    if project in own or not case.loads.capacity[student]:
        return False
    worse = own[views[student, own] < views[student, project]]
    if load[student] == case.loads.capacity[student] and not len(worse):
        return False
    rivals, group = pairs[pairs[:, 1] == project], groups.of[project]
    if load[project] < case.loads.capacity[project]:
        rivals = pairs[groups.of[pairs[:, 1]] == group]
        if group < 0 or len(rivals) < groups.capacity[group] or group in groups.of[worse]:
            return True
    return (views[rivals[:, 1], rivals[:, 0]] < views[project, student]).any()


@pytest.mark.parametrize("ties", [False, True])
def test_student_project_is_the_stable_matching_that_students_like_best(ties):
    for seed in range(SEEDS):
        rng, first = np.random.default_rng(seed), np.arange(7) < 4
        of = np.where(first, -1, rng.integers(-1, 2, 7)).astype(np.int32)
        drawn = rng.integers(0, 3, (7, 7)) if ties else rng.random((7, 7))
        drawn[of >= 0] = drawn[4 + of[of >= 0]]
        drawn = np.where(first[:, None] != first, drawn, np.nan)
        drawn[:4][rng.random((4, 7)) < 0.25] = np.nan
        views = -pd.DataFrame(drawn).rank(axis=1, method="dense").to_numpy()
        capacity = np.where(first, 1, rng.integers(0, 3, 7)).astype(np.int32)
        groups = GroupLimits(pd.RangeIndex(2), of, rng.integers(0, 4, 2).astype(np.int32))
        case = Case(views, Loads(capacity, 0 * capacity, groups), first, True)

        def blocking(pairs, case=case):
            return sum(blocks(case, pairs, *pair) for pair in case.pairs())

        found = case.solve("student-project")
        pairs, every = pairs_of(found), case.matchings()
        assert case.fits(pairs) and blocking(pairs) == found.blocking_pairs == 0
        for other in () if ties else (m for m in every if not blocking(m)):
            mine = dict(pairs.tolist())
            assert all(views[s, mine[s]] >= views[s, p] for s, p in other)
        heaviest = case.solve("max-weight")
        assert heaviest.blocking_pairs == blocking(pairs_of(heaviest)), seed
