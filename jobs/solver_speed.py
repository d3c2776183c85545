"""Times the solvers, side by side with their peers. It needs the `bench` extra.

    python jobs/solver_speed.py [PART]... [--people N]

Each part runs in a process of its own, so that its peak memory is its own. Times are from Python
objects to an audited result, after a small run that has loaded the compiled kernels.
"""

import argparse
import json
import logging
import multiprocessing
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from timing import heading, row

import tigermatch as tm
from tigermatch.cli.commands import synth
from tigermatch.runtime.memory import peak_memory_mb
from tigermatch.synth.cohort import Recipe
from tigermatch.synth.questionnaire import questionnaire

SEED = 2027


def timed(work, repeats=1):
    """The result, and the median time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, statistics.median(times)


def random_lists(people, two_sided, seed=0):
    """Complete strict lists, and the proposers."""
    rng, names = np.random.default_rng(seed), [f"p{k}" for k in range(people)]
    left, right = (names[: people // 2], names[people // 2 :]) if two_sided else (names, names)
    lists = {}
    for side, others in {0: (left, right), two_sided: (right, left)}.values():
        for name in side:
            lists[name] = [others[k] for k in rng.permutation(len(others)) if others[k] != name]
    return lists, left if two_sided else []


def cohort_of(people, rules):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        synth.cohort(folder, people=people, table_format="parquet")
        config = folder / "tigermatch.toml" if rules else None
        return tm.read_cohort(folder / "export.parquet", folder / "questions.json", config)


def as_set(pairs):
    return {frozenset(map(str, pair)) for pair in pairs}


def against_matching(people, two_sided):
    from matching.games import StableMarriage, StableRoommates

    small, first = random_lists(20, two_sided)
    tm.solve(small, proposers=first)
    # The peer gives no matching where none is stable, so take the first instance that has one.
    markets = (random_lists(people, two_sided, seed) for seed in range(100))
    lists, proposers = next(m for m in markets if tm.solve(m[0], proposers=m[1]).stable)
    ours, our_time = timed(lambda: tm.solve(lists, proposers=proposers), 5)

    def peer():
        if not two_sided:
            return StableRoommates.create_from_dictionary(lists).solve()
        suitors = {name: lists[name] for name in proposers}
        reviewers = {name: lists[name] for name in lists if name not in suitors}
        return StableMarriage.create_from_dictionaries(suitors, reviewers).solve()

    sys.setrecursionlimit(10**6)  # the peer copies its players recursively
    threading.stack_size(1 << 29)
    with ThreadPoolExecutor(1) as thread:
        theirs, their_time = thread.submit(timed, peer).result()
    audit = tm.solve(lists, proposers=proposers, audit=as_set(p for p in theirs.items() if p[1]))
    same = as_set(ours.pairs[["a", "b"]].values) == as_set(theirs.items())
    print(
        f"{ours.solver}, {people:,} people: {our_time:.3f} s; matching {their_time:.1f} s; "
        f"{their_time / our_time:.0f} times as fast. Blocking pairs: {ours.blocking_pairs} and "
        f"{audit.blocking_pairs}. The same pairs: {same}."
    )


def plain_deferred_acceptance(lists, proposers):
    """What a good engineer writes. It checks neither its input nor its result."""
    rank = {b: dict(zip(lists[b], range(len(lists[b])), strict=False)) for b in lists[proposers[0]]}
    untried, held = {a: iter(lists[a]) for a in proposers}, {}
    for a in proposers:
        while a is not None:
            if (b := next(untried[a])) not in held or rank[b][a] < rank[b][held[b]]:
                held[b], a = a, held.get(b)
    return held


def lazy_deferred_acceptance(lists, proposers):
    """It reads a receiver's list only down to whom they hold, so most entries are never seen."""
    untried, held = {a: iter(lists[a]) for a in proposers}, {}
    for a in proposers:
        while a is not None:
            rival, rank = held.get(b := next(untried[a]), (None, len(proposers)))
            try:  # noqa: SIM105 (`suppress` would slow the peer)
                held[b], a = (a, lists[b].index(a, 0, rank)), rival
            except ValueError:
                pass
    return {b: a for b, (a, _) in held.items()}


def da(people=1600):
    lists, proposers = random_lists(people, two_sided=True, seed=SEED)
    number = {name: k for k, name in enumerate(lists)}
    choices = np.array([[*map(number.get, each)] for each in lists.values()]) % len(proposers)
    works = {
        "plain": partial(plain_deferred_acceptance, lists, proposers),
        "lazy": partial(lazy_deferred_acceptance, lists, proposers),
        "dicts": partial(tm.solve, lists, proposers=proposers),
        "arrays": partial(tm.solve, lists=np.split(choices, 2)),
    }
    turns = [{name: timed(work) for name, work in works.items()} for _ in range(31)]
    seconds = {name: statistics.median(turn[name][1] for turn in turns) for name in works}
    results = {name: result for name, (result, _) in turns[-1].items()}
    due = {(number[a], number[b]) for b, a in results["plain"].items()}
    assert results["plain"] == results["lazy"], "the peers disagree"
    heading("From", "Milliseconds", "Plain Python", "Ratio", "Lazy Python", "Ratio")
    for name in ("dicts", "arrays"):
        pairs = results[name].pairs[["a", "b"]].map(lambda id_: number.get(id_, id_))
        assert set(map(tuple, pairs.values.tolist())) == due, "they disagree"
        ours, peers = seconds[name], (seconds["plain"], seconds["lazy"])
        row(name, f"{1000 * ours:.1f}", *(f"{1000 * s:.1f} | {s / ours:.2f}" for s in peers))


def da_library(people=1600):
    against_matching(people, two_sided=True)


def school_lists(students, schools, length=10):
    """Each student lists ten schools, and each school those who listed it. All find a place."""
    rng = np.random.default_rng(SEED)
    steps = rng.integers(1, schools // length + 1, (students, length)).cumsum(axis=1)
    wanted = rng.permuted((steps + rng.integers(schools, size=(students, 1))) % schools, axis=1)
    applicants = (wanted.ravel() + rng.random(wanted.size)).argsort() // length
    parts = np.split(applicants, np.bincount(wanted.ravel()).cumsum()[:-1])
    lists = dict(enumerate((students + wanted).tolist()))
    lists |= {students + k: part.tolist() for k, part in enumerate(parts)}
    capacities = dict.fromkeys(range(students, students + schools), students // schools)
    return partial(tm.solve, lists, proposers=range(students), capacities=capacities)


def with_places(people, capacity, schools=0, **options):
    """A `match` in which everyone has this capacity or, if there are `schools`, only those."""
    export, config = Recipe(people=people, seed=SEED).part(0)[0], {"capacity": "places"}
    school = np.arange(people) < schools
    export["places"] = np.where(school | (schools == 0), capacity, 1)
    if schools:
        export["gender"], export["seeking"] = np.where([school, ~school], "school", "student")
        config["rule"] = [{"kind": "seeks", "attribute": "gender", "wants": "seeking"}]
    with tempfile.TemporaryDirectory() as name:
        (questions := Path(name, "questions.json")).write_text(json.dumps(questionnaire()))
        return partial(tm.match, tm.read_cohort(export, questions, config), **options)


def capacity(people=400_000):
    """Time for each pair, which must not grow with the capacity."""
    many, some, few = people // 10, people // 25, people // 100
    directional = {"solver": "da", "preferences": "directional"}
    cases = {
        f"`solve`, `da`, {people:,} students": (
            (people // 1000, people // 10),
            lambda places: school_lists(people, people // places),
        ),
        f"`match`, `greedy`, {few:,} people": ((100, 1000), partial(with_places, few)),
        **{
            f"`match`, `{options.get('solver', 'greedy')}`, {size:,} students": (
                (100, size // 10),
                lambda places, n=size, o=options: with_places(n, places, n // places, **o),
            )
            for size, options in ((many, {}), (some, directional), (many, directional))
        },
    }
    for warm_up in (school_lists(100, 10), with_places(3000, 30)):
        warm_up()
    with_places(21_000, 1000, 21, **directional)()
    heading("Case", "Capacity", "Seconds", "Pairs", "µs a pair", "Blocking pairs")
    for name, (capacities, prepared) in cases.items():
        for places in capacities:
            matching, seconds = timed(prepared(places))
            pairs = len(matching.pairs)
            cells = f"{seconds:.2f}", f"{pairs:,}", f"{1e6 * seconds / pairs:.1f}"
            row(name, f"{places:,}", *cells, matching.blocking_pairs)


def roommates(people=800):
    against_matching(people, two_sided=False)


def exact_weight(people=1200):
    import rustworkx

    cohort = cohort_of(people, rules=False)
    options = {"solver": "max-weight", "mandatory": "weight", "threads": 1}
    tm.match(cohort_of(301, rules=False), **options)
    ours, our_time = timed(lambda: tm.match(cohort, **options), 5)
    scores = tm.score_matrix(cohort, mandatory="weight").to_numpy()
    a, b = np.nonzero(np.triu(scores > 0))
    whole = (scores[a, b] * 2**32).round().astype(np.int64)
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(people))
    graph.add_edges_from(zip(a.tolist(), b.tolist(), whole.tolist(), strict=True))
    theirs, their_time = timed(lambda: rustworkx.max_weight_matching(graph, weight_fn=int))
    print(
        f"max-weight, {people:,} people, one thread, with scoring: {our_time:.2f} s "
        f"({ours.details['status']}); rustworkx on all {len(a):,} pairs {their_time:.1f} s; "
        f"{their_time / our_time:.0f} times as fast. "
        f"Weights: {ours.total_weight:.6f} and {sum(scores[pair] for pair in theirs):.6f}."
    )


def report(what, matching, seconds):
    proof = {key: matching.details[key] for key in ("status", "gap") if key in matching.details}
    print(
        f"{matching.solver}, {matching.people:,} people, {what}: {seconds:.1f} s, peak "
        f"{peak_memory_mb():,} MB. Pairs: {len(matching.pairs):,}. Blocking pairs: "
        f"{matching.blocking_pairs:,} (checked: {matching.checked}). {proof or ''}"
    )


def on_cohort(people, **options):
    tm.match(cohort_of(301, rules=True), **options)
    cohort = cohort_of(people, rules=True)
    what = f"typical cohort, {options.get('preferences', 'mutual')}"
    report(what, *timed(lambda: tm.match(cohort, **options)))


def largest_exact_weight(people=10_000):
    on_cohort(people, solver="max-weight")


def large_weight(people=200_000):
    on_cohort(people, solver="max-weight")


def complete_lists(people=20_000):
    on_cohort(people, preferences="directional")


def swept_lists(people=50_000):
    on_cohort(people, preferences="directional")


def best_stable(people=2000):
    on_cohort(people, solver="best-stable", preferences="directional")
    for two_sided in (False, True):
        markets = (random_lists(people, two_sided, seed) for seed in range(100))
        lists, proposers = next(m for m in markets if tm.solve(m[0], proposers=m[1]).stable)
        work = partial(tm.solve, lists, proposers=proposers, solver="best-stable")
        report(f"random complete lists, {'two sides' if two_sided else 'one side'}", *timed(work))


def million(people=1_000_000, length=50):
    """Each proposer lists 50 at random. The others list those who listed them, 50 on average."""
    rng, half = np.random.default_rng(0), people // 2
    names = np.array([f"p{k}" for k in range(2 * half)], object)
    steps = rng.integers(1, half // length, (half, length), np.int32).cumsum(1, np.int32)
    wanted = rng.permuted(
        (steps + rng.integers(half, size=(half, 1), dtype=np.int32)) % half, axis=1
    )
    lists = {names[k]: names[half + own].tolist() for k, own in enumerate(wanted)}
    suitors = (wanted.ravel() + rng.random(wanted.size)).argsort() // length
    for k, own in enumerate(np.split(suitors, np.bincount(wanted.ravel()).cumsum()[:-1])):
        lists[names[half + k]] = names[own].tolist()
    del steps, wanted, suitors, own
    tm.solve({"a": ["b"], "b": ["a"]}, proposers=["a"])
    report(f"dicts with lists of {length}", *timed(lambda: tm.solve(lists, proposers=names[:half])))


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (
        *(da, capacity, da_library, roommates, million, best_stable, complete_lists, swept_lists),
        *(exact_weight, largest_exact_weight, large_weight),
    )
}


def run(name, people):
    logging.getLogger("tigermatch").setLevel(logging.ERROR)
    PARTS[name](*filter(None, [people]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--people", type=int, help="in place of the part's own size")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    for name in args.parts or PARTS:
        process = multiprocessing.get_context("spawn").Process(target=run, args=(name, args.people))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"{name} failed")


if __name__ == "__main__":
    main()
