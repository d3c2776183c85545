"""Times the forming of groups, side by side with its peers.

    python jobs/group_speed.py [cohort] [peers] [optimum] [evening] [--people N]

The peers start from a ready table of scores, and their compiling is not counted.
"""

import argparse
import itertools
import logging
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from timing import heading, read, row, run, synthetic, timed

import tigermatch as tm
from tigermatch.matching.groups import solve

SEED, SIZE, SECONDS = 2027, 4, 10
OPEN = {"mandatory": "weight"}  # so that the peers need know no rule


def total_of(scores, groups):
    return sum(scores[np.ix_(group, group)].sum() for group in groups) / 2


def steepest_swaps(scores, rng):
    """From a random start, make the best of all swaps until none gains."""
    group = rng.permutation(len(scores)) // SIZE
    while True:
        with_group = (scores @ np.eye(len(scores) // SIZE)[group])[:, group]
        gain = with_group - with_group.diagonal()[:, None] - scores
        gain = np.where(group[:, None] == group, 0, gain + gain.T)
        a, b = np.unravel_index(gain.argmax(), gain.shape)
        if gain[a, b] < 1e-6:
            return total_of(scores, np.argsort(group).reshape(-1, SIZE))
        group[[a, b]] = group[[b, a]]


@numba.njit(fastmath=True)
def anneal(scores, groups, steps, hot, cold):
    for level in range(100):
        temperature = hot * (cold / hot) ** (level / 99)
        for _ in range(steps // 100):
            g, i = divmod(np.random.randint(groups.size), SIZE)
            h, j = divmod(np.random.randint(groups.size), SIZE)
            a, b = groups[g, i], groups[h, j]
            gain = -2 * scores[a, b]
            for k in range(SIZE):
                gain += scores[b, groups[g, k]] - scores[a, groups[g, k]]
                gain += scores[a, groups[h, k]] - scores[b, groups[h, k]]
            if (
                g != h
                and gain > -12 * temperature
                and gain > temperature * np.log(np.random.random())
            ):
                groups[g, i], groups[h, j] = b, a


def plain_annealing(scores, seconds):
    """Random swaps in Numba, at the temperatures that tigermatch found best, for so long."""
    groups, single = np.arange(len(scores)).reshape(-1, SIZE), scores.astype(np.float32)
    spread = (scores - scores.mean(axis=0) - scores.mean(axis=1)[:, None]).std()
    anneal(single, groups, 100, spread, spread)
    pace, _ = timed(anneal, single, groups, 10**7, spread / 4, spread / 4)
    anneal(single, groups, int(10**7 * seconds / pace), 0.57 * spread, 0.1 * spread)
    return total_of(scores, groups)


def cp_sat(scores, seconds):
    """A variable for each person and group, and one for each pair. None if it finds nothing."""
    from ortools.sat.python import cp_model

    people, model = range(len(scores)), cp_model.CpModel()
    group = [model.new_int_var(0, min(a, len(people) // SIZE - 1), "") for a in people]
    pairs = {pair: model.new_bool_var("") for pair in itertools.combinations(people, 2)}
    for (a, b), together in pairs.items():
        model.add(group[a] == group[b]).only_enforce_if(together)
        model.add(group[a] != group[b]).only_enforce_if(~together)
        model.add_hint(together, a // SIZE == b // SIZE)
    for a in people:
        model.add(sum(pairs[min(a, b), max(a, b)] for b in people if b != a) == SIZE - 1)
        model.add_hint(group[a], a // SIZE)
    model.maximize(sum(round(100 * scores[pair]) * together for pair, together in pairs.items()))
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = seconds
    solved = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    return solver.objective_value / 100 if solved else None


def cohorts(people):
    """Questionnaires of two shapes, with their tables of scores."""
    for shape, model in (("typical", "baseline"), ("typical", "pam")):
        with tempfile.TemporaryDirectory() as name:
            cohort = read(synthetic(Path(name), people, shape, SEED))
        options = {"model": model, **OPEN}
        yield model, cohort, options, np.nan_to_num(tm.score_matrix(cohort, **options).to_numpy())
    scores = np.triu(100 * np.random.default_rng(SEED).random((people, people)), 1)
    scores += scores.T
    yield "uniform", cohort, {"model": lambda a, b: scores[np.ix_(a, b)], **OPEN}, scores


def peers(_):
    heading("Scores", "Method", "Seconds", "Total", "Above steepest swaps")
    for name, cohort, options, scores in cohorts(400):
        rng = np.random.default_rng(SEED)
        tm.group(cohort, SIZE, effort=0.01, **options)
        took, totals = zip(*(timed(steepest_swaps, scores, rng) for _ in range(5)), strict=True)
        results = {"best of five steepest swaps": (sum(took), max(totals))}
        for effort in (0.1, 1):
            seconds, found = timed(tm.group, cohort, SIZE, effort=effort, **options)
            results[f"tigermatch, effort {effort}"] = seconds, found.total_weight
        results["plain annealing"] = SECONDS, plain_annealing(scores, SECONDS)
        results["CP-SAT"] = SECONDS, cp_sat(scores, SECONDS)
        for method, (seconds, total) in results.items():
            figures = (f"{total:,.0f}", f"{total / max(totals) - 1:.2%}") if total else ("none", "")
            row(name, method, f"{seconds:.1f}", *figures)


def optimum(_):
    heading("Scores", "Seconds", "Status", "Search alone", f"CP-SAT in {SECONDS} s")
    for name, cohort, options, scores in cohorts(40):
        tm.group(cohort, SIZE, effort=0.01, **options)
        seconds, best = timed(tm.group, cohort, SIZE, **options)
        exactly, solve.solved_exactly = solve.solved_exactly, lambda *_: None
        totals = tm.group(cohort, SIZE, **options).total_weight, cp_sat(scores, SECONDS) or 0
        solve.solved_exactly = exactly
        shares = (f"{total / best.total_weight:.2%}" for total in totals)
        row(name, f"{seconds:.1f}", best.details["status"], *shares)


def cohort(people):
    heading("People", "Model", "Mandatory", "Seconds", "Peak memory", "Unmatched", "Gap")
    with tempfile.TemporaryDirectory() as name:
        folder = synthetic(Path(name), people, "typical", SEED)
        for model, mandatory in (("baseline", "weight"), ("baseline", "veto"), ("pam", "veto")):
            (config := folder / "groups.toml").write_text(f"{model = }\n{mandatory = }")
            found = run(folder, "group", "--config", config, "--size", SIZE)
            cost = f"{found['wall']:.0f}", f"{found['peak_memory_mb']:,.0f} MB"
            row(f"{people:,}", model, mandatory, *cost, found["unmatched"], f"{found['gap']:.1%}")


def evening(_):
    """Six rounds of pairs for a plain roster, never within a department."""
    heading("People", "Seconds", "Repeats", "Within a department", "Most sit-outs")
    roster = pd.DataFrame({"id": range(45), "department": np.arange(45) * 5 // 45})
    cohort = tm.read_cohort(
        roster, config={"rule": [{"kind": "different", "attribute": "department"}]}
    )
    tm.match(cohort, rounds=2)
    start, found = time.perf_counter(), tm.match(cohort, rounds=6)
    seconds, (a, b) = time.perf_counter() - start, found.pairs[["a", "b"]].to_numpy(int).T
    within = (a * 5 // 45 == b * 5 // 45).sum()
    repeats, sit_outs = found.pairs.duplicated(["a", "b"]).sum(), 6 - np.bincount(np.append(a, b))
    row(45, f"{seconds:.2f}", repeats, within, sit_outs.max())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cohort, peers, optimum, evening)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--people", type=int, default=100_000, help="of the cohort")
    arguments = parser.parse_args()
    logging.getLogger("tigermatch").setLevel(logging.ERROR)
    # The cohort goes first, since a command reports at least the peak memory of this process.
    for name in sorted(arguments.parts or parts, key=list(parts).index):
        parts[name](arguments.people)
