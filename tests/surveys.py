"""Random surveys for property tests, and brute force over a pool's full matrix."""

import json
import random
from functools import cache

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from reference import Reference, Triad

import tigermatch as tm
from tigermatch.kernels.order import ties
from tigermatch.synth.cohort import Recipe
from tigermatch.synth.questionnaire import questionnaire

DOMAINS = ["Values", "Social", "Lifestyle", "Plans"]
SEEKS = {"kind": "seeks", "attribute": "gender", "wants": "seeking"}
_KINDS = [
    ("scale", 3),
    ("scale", 5),
    ("scale", 7),
    ("single", 4),
    ("multi", 3),
    ("multi", 9),
    ("multi", 70),
]


@st.composite
def surveys(draw, most_people=9):
    """(questions, people), with blanks, unanswered domains and surveys of one domain."""
    rng = random.Random(draw(st.integers(0, 2**32)))
    domains = DOMAINS[: draw(st.integers(1, len(DOMAINS)))]
    kinds = draw(st.lists(st.sampled_from(_KINDS), min_size=1, max_size=12))
    questions = [
        {"type": kind, "size": size, "domain": rng.choice(domains)} for kind, size in kinds
    ]
    questions[0]["domain"] = "Values"  # which settings may name
    blanks, unanswered = (
        draw(st.sampled_from([0, 0.1, 0.4])),
        draw(st.sampled_from([None, "Social"])),
    )

    def options(question, most):
        return frozenset(
            rng.sample(range(1, question["size"] + 1), rng.randint(1, min(most, question["size"])))
        )

    def triad(question):
        blank = rng.random() < blanks or question["domain"] == unanswered
        own = frozenset() if blank else options(question, 6 if question["type"] == "multi" else 1)
        tolerances = [0, 1, 2, 999] if question["type"] == "scale" else []
        limits = rng.choice([None, options(question, 20), *tolerances])
        return Triad(own, limits, rng.choice([None, 0, 1, 1, 10, 10, 50, 50, 50, 250]))

    people = [
        {
            "id": f"p{k}",
            "priorities": rng.sample(DOMAINS, rng.randint(0, 2)),
            "answers": [*map(triad, questions)],
        }
        for k in range(draw(st.integers(2, most_people)))
    ]
    return questions, people


def both_ways(survey, **settings):
    """The survey as a cohort, read as a user's would be, and as its reference."""
    questions, people = survey
    columns = {
        "id": [p["id"] for p in people],
        "top": [json.dumps(p["priorities"]) for p in people],
    }
    tables = [{"column": "top", "type": "priority", "options": DOMAINS}]
    for q, question in enumerate(questions):
        triads = [person["answers"][q] for person in people]
        columns[f"own{q}"] = [json.dumps(sorted(t.own)) if t.own else None for t in triads]
        columns[f"acc{q}"] = [_limits(t.limits) for t in triads]
        columns[f"imp{q}"] = [t.importance for t in triads]
        tables.append(
            {
                "column": f"own{q}",
                "accept_column": f"acc{q}",
                "importance_column": f"imp{q}",
                "type": question["type"],
                "domain": question["domain"],
                "options": [f"option {k}" for k in range(question["size"])],
            }
        )
    cohort = tm.read_cohort(pd.DataFrame(columns), config={"question": tables, **settings})
    return cohort, Reference(questions, people, settings)


def _limits(limits):
    if limits is not None:
        return json.dumps({"tol": limits} if isinstance(limits, int) else {"acc": sorted(limits)})
    return None


@cache
def synthetic_rows(people, shape="typical", seed=0):
    return Recipe(people=people, shape=shape, seed=seed).part(0)[0]


def read_synthetic(rows, folder, **settings):
    path = folder / "questions.json"
    path.write_text(json.dumps(questionnaire()))
    return tm.read_cohort(rows, questions=path, config=settings)


def ranked_pairs(cohort, **settings):
    """Every eligible pair (i, j, score) with i < j, best first, from the whole matrix."""
    pool = cohort.pool(cohort.config.changed(settings))
    a, b = (side.astype(np.int32) for side in np.triu_indices(len(cohort), 1))
    scores = tm.score_matrix(cohort, **settings).to_numpy()[a, b]
    keep = (scores > pool.min_score) & pool.allows(a, b)
    a, b, scores = a[keep], b[keep], scores[keep]
    order = np.lexsort((ties(pool.keys[a], pool.keys[b]), scores))[::-1]
    return a[order], b[order], scores[order]


def greedy_pairs(cohort, **settings):
    free, pairs, ids = [True] * len(cohort), set(), list(cohort.ids)
    for i, j in zip(*(side.tolist() for side in ranked_pairs(cohort, **settings)[:2]), strict=True):
        if free[i] and free[j]:
            free[i] = free[j] = False
            pairs.add(frozenset((ids[i], ids[j])))
    return pairs


def best_lists(cohort, k, **settings):
    """What `recommend` must give: id, candidate and score, in order."""
    a, b, scores = ranked_pairs(cohort, **settings)
    owner, other = np.stack([a, b], axis=1).ravel(), np.stack([b, a], axis=1).ravel()
    table = pd.DataFrame({"id": owner, "candidate": other, "score": scores.repeat(2)})
    table = table.groupby("id").head(k).sort_values("id", kind="stable", ignore_index=True)
    return table.assign(id=cohort.ids[table["id"]], candidate=cohort.ids[table["candidate"]])


def pairs_of(table):
    return {frozenset(pair) for pair in zip(table["a"], table["b"], strict=True)}
