"""Groups and timetables against brute force, and against an independent checker."""

import itertools
import json
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.data.groupings import GroupRule, Rooms, Seating
from tigermatch.matching.groups import audit, blocks, grouping, solve
from tigermatch.matching.groups.request import GroupOptions, GroupRequest
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Threads


@dataclass
class Case:
    scores: np.ndarray  # NaN for a pair that may not meet
    rooms: list  # the least and the most of each
    rounds: int = 1
    aim: str = "total"
    rules: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def __len__(self):
        return len(self.scores)

    def formed(self, earlier=None, withdrawn=(), executor=None, **options):
        asks = dict(self.requests) | {b: a for a, b in self.requests}
        names = [f"p{k}" for k in range(len(self))]
        table = pd.DataFrame(
            {"id": names, "with": [f"p{asks[k]}" if k in asks else "" for k in range(len(self))]}
        )
        config = {"request": [{"column": "with"}], "withdrawn": [names[k] for k in withdrawn]}
        cohort = tm.read_cohort(table, config=config, model="own")
        pool = cohort.pool(cohort.scoring({"model": lambda r, c: self.scores[np.ix_(r, c)]}))
        rooms = Rooms(
            *np.array(self.rooms, np.int32).T.copy(),
            pd.Index([f"r{k}" for k in range(len(self.rooms))]),
        )
        if earlier is not None:
            earlier = Seating(earlier, rooms.names, pd.DataFrame(columns=["round", "group", "id"]))
        options = GroupOptions.of(aim=self.aim, rounds=self.rounds, **{"effort": 0.02} | options)
        request = GroupRequest(rooms, options, repair=earlier)
        return grouping.form_groups(
            executor or Executor(), cohort.ids, pool, cohort.plan, self.rules, request
        )

    def seats(self, found):
        seats = np.full((self.rounds, len(self)), -1, np.int32)
        for row in found.groups.to_dict("records"):
            assert seats[row.get("round", 1) - 1, int(row["id"][1:])] == -1
            seats[row.get("round", 1) - 1, int(row["id"][1:])] = int(row["group"][1:])
        return seats

    def allows(self, group, r):
        if any(np.isnan(self.scores[pair]) for pair in itertools.combinations(group, 2)):
            return False
        for rule in self.rules:
            counts = rule.traits[list(group)].sum(axis=0).tolist()
            if not all(rule.least <= count <= rule.most for count in counts):
                return False
            if (rule.never_one and 1 in counts) or counts.count(len(group)) < rule.shared:
                return False
        return r > 0 or all((a in group) == (b in group) for a, b in self.requests)

    def total(self, group):
        return sum(self.scores[pair] for pair in itertools.combinations(group, 2))

    def mean(self, person, group):
        return np.mean([self.scores[person, other] for other in group if other != person])

    def merit(self, rounds):
        """Of the groups of each round: placed, fairness, the worst-off if they count, the total."""
        groups = [group for one in rounds for group in one]
        times = Counter(person for group in groups for person in group)
        worst = min((self.mean(p, group) for group in groups for p in group), default=0)
        fairness = -sum((self.rounds - times[person]) ** 2 for person in range(len(self)))
        return (
            times.total(),
            fairness,
            round(worst, 4) * (self.aim != "total"),
            sum(map(self.total, groups)),
        )

    def checked(self, found):
        """Its merit, once every rule has been seen to hold."""
        rounds, seats = [], self.seats(found)
        for r, room_of in enumerate(seats):
            rounds.append([])
            for room in set(room_of) - {-1}:
                rounds[r].append(group := tuple(np.flatnonzero(room_of == room)))
                assert self.rooms[room][0] <= len(group) <= self.rooms[room][1]
                assert self.allows(group, r)
        assert not repeats(rounds)
        assert set(found.unmatched["id"]) == {
            f"p{k}" for k in np.flatnonzero((seats < 0).all(axis=0))
        }
        assert found.unmatched["reason"].str.len().all()
        merit = self.merit(rounds)
        assert found.total_weight == pytest.approx(merit[-1], abs=1e-4)
        assert found.details["bound"] >= found.total_weight
        return merit

    def one_round(self, r, people, rooms):
        """Every way to put some of the people in some of the rooms: (room, group), ..."""
        if not people:
            yield ()
            return
        yield from self.one_round(r, people[1:], rooms)
        for room in {self.rooms[room]: room for room in rooms}.values():
            for size in range(self.rooms[room][0], self.rooms[room][1] + 1):
                for mates in itertools.combinations(people[1:], size - 1):
                    if self.allows(group := (people[0], *mates), r):
                        left = [person for person in people if person not in group]
                        for rest in self.one_round(r, left, rooms - {room}):
                            yield group, *rest

    def brute_force(self):
        everyone, rooms = list(range(len(self))), set(range(len(self.rooms)))
        ways = [list(self.one_round(r, everyone, rooms)) for r in range(self.rounds)]
        if self.rounds == 1:
            most = max(sum(map(len, way)) for way in ways[0])
            ways = [[way for way in ways[0] if sum(map(len, way)) == most]]
        return max(self.merit(plan) for plan in itertools.product(*ways) if not repeats(plan))

    def swaps(self, seats):
        count = 0
        for r, room_of in enumerate(seats):
            for a, b in itertools.combinations(np.flatnonzero(room_of >= 0), 2):
                if room_of[a] == room_of[b]:
                    continue
                after = seats.copy()
                after[r, [a, b]] = room_of[[b, a]]
                old, new = (
                    {p: tuple(np.flatnonzero(s == s[p])) for p in (a, b)}
                    for s in (room_of, after[r])
                )
                count += all(
                    self.allows(new[p], r) and self.mean(p, new[p]) > self.mean(p, old[p]) + 1e-9
                    for p in (a, b)
                ) and not repeats([[np.flatnonzero(s == k) for k in set(s) - {-1}] for s in after])
        return count


def repeats(rounds):
    pairs = [pair for one in rounds for group in one for pair in itertools.combinations(group, 2)]
    return len(set(pairs)) < len(pairs)


def random_scores(random, people, barred=0.0, lowest=0):
    scores = random.integers(lowest, lowest + 100, (people, people)).astype(float)
    scores[random.random(scores.shape) < barred] = np.nan
    return np.triu(scores, 1) + np.triu(scores, 1).T


def random_case(seed, people, sizes, rounds=1):
    random = np.random.default_rng(seed)
    scores = random_scores(
        random, people, random.choice([0, 0.1, 0.3]), random.choice([0, 0, -50, -120])
    )
    rooms = [sizes] * (people // sizes[0])
    if seed % 4 == 3:
        rooms = [
            (2, int(most)) for most in random.integers(2, sizes[1] + 1, people // sizes[1] + 1)
        ]
    kinds = np.eye(2, dtype=bool)[random.integers(2, size=people)]
    rules = [
        GroupRule("slots", random.random((people, 4)) < 0.7, shared=1 + seed % 2),
        GroupRule("skills", random.random((people, 2)) < 0.6, least=1),
        GroupRule("kinds", kinds, never_one=True),
        GroupRule("leaders", kinds[:, :1], most=2),
    ]
    requests = [(0, 1)] * int(seed % 3 == 0 and not np.isnan(scores[0, 1]))
    rules = [rule for rule in rules if random.random() < 0.25 and not (requests and rule.shared)]
    return Case(scores, rooms, rounds, "worst-off" if seed % 5 < 2 else "total", rules, requests)


SMALL = [
    (8, (2, 3)),
    (9, (3, 3)),
    (10, (3, 4)),
    (9, (4, 4)),
    (7, (2, 2)),
    (10, (4, 5)),
    (9, (2, 4)),
]
CASES = [(seed, *SMALL[seed % 7], 1) for seed in range(35)] + [
    (35, 12, (4, 4), 1),
    (36, 12, (5, 6), 1),
]
CASES += [(seed, 5, (2, 2), 3) for seed in range(40, 44)] + [
    (seed, 6, (2, 3), 2) for seed in (44, 45)
]


@pytest.mark.parametrize("given", CASES, ids=str)
def test_few_people_get_what_brute_force_finds(given):
    case = random_case(*given)
    if not (best := case.brute_force())[0]:
        with pytest.raises(tm.InputError, match="Nobody can be placed"):
            case.formed()
        return
    found = case.formed()
    assert case.checked(found) == pytest.approx(best)
    assert found.details["status"] == "optimal" and found.details["gap"] == 0
    assert found.details["swaps"] == case.swaps(case.seats(found))


@pytest.mark.parametrize("given", CASES[:12] + CASES[-6:-3], ids=str)
def test_each_method_alone_is_right(given, monkeypatch):
    """The exact solver from nothing, and the search with its bounds."""
    case = random_case(*given)
    if not (best := case.brute_force())[0]:
        return
    with monkeypatch.context() as patch:
        patch.setattr(solve, "_chain", lambda *given: np.full(given[-1].home.shape, -1, np.int32))
        assert case.checked(case.formed()) == pytest.approx(best)
    monkeypatch.setattr(solve, "solved_exactly", lambda *_: None)
    merit, details = case.checked(found := case.formed()), found.details
    assert merit[:2] == best[:2] and details["bound"] >= best[-1] - 1e-6
    assert details.get("worst_bound", np.inf) >= best[2] - 1e-3
    assert details["status"] != "optimal" or merit == pytest.approx(best)


def test_forty_people_are_searched_to_within_a_hundredth_of_the_proven_optimum(monkeypatch):
    case = Case(random_scores(np.random.default_rng(1), 40), [(4, 4)] * 10)
    best = case.formed()
    assert best.details["status"] == "optimal"
    monkeypatch.setattr(solve, "solved_exactly", lambda *_: None)
    assert (
        0.99 * best.total_weight <= case.checked(case.formed(effort=0.5))[-1] <= best.total_weight
    )


@pytest.fixture(params=["one table", "blocks"])
def method(request, monkeypatch):
    monkeypatch.setattr(solve, "solved_exactly", lambda *_: None)
    if request.param == "blocks":
        monkeypatch.setattr(blocks, "BLOCK", 40)
        for module in (solve, audit, grouping):
            monkeypatch.setattr(module, "MOST_TABULATED", 50)
    return request.param


@pytest.mark.parametrize("seed", range(8))
def test_a_search_breaks_no_rule(seed, method):
    case = random_case(seed, 90, [(4, 4), (3, 5), (2, 2)][seed % 3], 1 + 2 * (seed % 2))
    found = case.formed()
    assert case.checked(found)[0] > 45 * case.rounds
    if method == "one table" and case.rounds == 1:
        assert found.details["swaps"] == case.swaps(case.seats(found))


def test_threads_change_no_result(method):
    case = random_case(2, 90, (3, 4), 2)
    one, other = (case.formed(executor=Executor(Threads(threads))) for threads in (1, 3))
    assert one.groups.equals(other.groups) and one.details == other.details


@pytest.mark.parametrize(
    ("people", "size", "rounds"), [(16, 4, 5), (9, 3, 4), (20, 2, 19), (15, 2, 15)]
)
def test_a_timetable_in_which_everyone_meets_everyone_is_found(people, size, rounds):
    case = Case(np.ones((people, people)), [(size, size)] * (people // size), rounds)
    found = case.formed(effort=1)
    case.checked(found)
    assert len(found.pairs) == people * (people - 1) // 2 and found.details["status"] == "optimal"


def test_a_repair_moves_as_few_as_it_can(method):
    case = Case(random_scores(np.random.default_rng(0), 90), [(4, 5)] * 22)
    before = case.seats(case.formed())
    assert case.formed(before).changes.empty
    gone = [
        *np.flatnonzero(before[0] == before[0, 0])[:2],
        np.flatnonzero(before[0] != before[0, 0])[0],
    ]
    found = case.formed(before, gone, effort=1)
    assert case.checked(found)[0] == 87 and found.details["moved"] == 1
    assert sorted(found.changes["reason"].str[:5]) == ["moved"] + ["withd"] * 3


def test_a_repair_leaves_the_rounds_that_were_played():
    case = Case(random_scores(np.random.default_rng(0), 12), [(2, 2)] * 6, 5)
    before = case.seats(case.formed())
    found = case.formed(before, [3], played=2)
    after = case.seats(found)
    assert case.checked(found)[0] == 54 and found.details["most_sit_outs"] == 1
    assert (after[:2] == before[:2]).all() and (after[2:, 3] == -1).all()


def departments(*sizes):
    roster = pd.DataFrame({"department": np.arange(len(sizes)).repeat(sizes)})
    config = {"rule": [{"kind": "different", "attribute": "department"}]}
    return tm.read_cohort(roster.reset_index(names="id"), config=config)


def test_colleagues_share_their_sit_outs_where_not_everyone_can():
    found = tm.group(departments(14, 13, 8, 6, 4), 5, rounds=6, effort=0.05)
    played = np.bincount(found.groups["id"].astype(int), minlength=45)
    assert played.sum() == 120 and set(played[:27]) == {1, 2}


def test_a_plain_roster_in_rooms_is_proven_best_by_their_sizes():
    roster = tm.read_cohort(pd.DataFrame({"id": range(45)}))
    found = tm.group(roster, rooms=[10, 10, 8, 8, 6, 6], effort=0.1)
    assert found.details["status"] == "optimal" and found.total_weight == 45 + 45 + 28 + 28 + 15 + 3


def test_sides_of_two_sizes_give_a_summary_and_blame_no_rule(cli, tmp_path):
    for side, people in (("women", 8), ("men", 10)):
        (tmp_path / f"{side}.csv").write_text(
            "id\n" + "".join(f"{side}{k}\n" for k in range(people))
        )
    done = cli("match", *tmp_path.glob("*.csv"), "--rounds", 6, "--out", tmp_path / "out")
    assert "The two sides differ in size" in done.err and "Relax" not in done.err
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["most_placed"] is True
