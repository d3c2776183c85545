"""Small cohorts under one rule, whose people are a, b, c and so on."""

import itertools

import numpy as np
import pandas as pd

import tigermatch as tm


def cohort_of(rule, more=None, **columns):
    size = len(next(iter(columns.values())))
    frame = pd.DataFrame({"id": list("abcdefghijkl"[:size]), "q": 3, **columns})
    config = {"question": [{"column": "q", "max": 5}], "rule": [rule], "baseline": {"penalty": 0}}
    return tm.read_cohort(frame, config=config | (more or {}))


def allowed(rule, more=None, **columns):
    """The pairs that a rule allows, once it is seen to be symmetric and true to its classes."""
    cohort = cohort_of(rule, more, **columns)
    (rule,), size = cohort.rules, len(cohort)
    table = rule.allows(*np.indices((size, size), np.int32).reshape(2, -1)).reshape(size, size)
    assert (table == table.T).all()
    assert (table == rule.table(*np.indices((size,), np.int32).repeat(2, axis=0))).all()
    for barred in rule.barred().values():
        assert not table[barred].any()
    pairs = list(itertools.combinations(range(size), 2))
    classes = rule.classes()
    for i, j in pairs if classes is not None else ():
        assert classes[i] != classes[j] or (table[i] == table[j]).all()
    return {cohort.ids[i] + cohort.ids[j] for i, j in pairs if table[i, j]}


def reasons(rule, **columns):
    return dict(tm.match(cohort_of(rule, **columns)).unmatched[["id", "reason"]].to_numpy())


def by_loop(people, passes):
    """The pairs of these people for which `passes(one, other)`, in the form of `allowed`."""
    pairs = itertools.combinations(zip("abcdefghijkl", people, strict=False), 2)
    return {a + b for (a, one), (b, other) in pairs if passes(one, other)}


def as_columns(people, *names):
    return dict(zip(names, map(list, zip(*people, strict=True)), strict=True))
