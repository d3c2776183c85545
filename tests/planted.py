"""Couples who are alike in one domain, unlike in another and unrelated in a third."""

import numpy as np
import pandas as pd

import tigermatch as tm

MODES = {"Alike": "similarity", "Noise": "irrelevant", "Unlike": "complementarity"}
SEXES = {"kind": "different", "attribute": "sex"}


def planted_rows(couples, seed=0, blanks=0.03, questions=5):
    """The export, its [[question]] tables and the couples."""
    rng = np.random.default_rng(seed)
    ids = [[f"{sex}{k}" for k in range(couples)] for sex in "mf"]
    columns = {"id": ids[0] + ids[1], "sex": np.repeat(["m", "f"], couples)}
    tables = []
    for domain, correlation in (("Alike", 0.7), ("Noise", 0), ("Unlike", -0.8)):
        one, own = rng.standard_normal((2, questions, couples))
        leanings = np.hstack([one, correlation * one + np.sqrt(1 - correlation**2) * own])
        for q, leaning in enumerate(leanings):
            answers = pd.array(np.searchsorted([-0.84, -0.25, 0.25, 0.84], leaning) + 1, "Int64")
            answers[rng.random(2 * couples) < blanks] = pd.NA
            columns[f"{domain}{q}"] = answers
            tables.append({"column": f"{domain}{q}", "max": 5, "domain": domain})
    return pd.DataFrame(columns), tables, pd.DataFrame({"a": ids[0], "b": ids[1]})


def planted(couples, seed=0, blanks=0.03, **settings):
    rows, tables, known = planted_rows(couples, seed, blanks)
    config = {"id": "id", "question": tables, "rule": [SEXES], **settings}
    return tm.read_cohort(rows, config=config), known
