"""Small sign-up forms for the tests of consent, requests and rules."""

from pathlib import Path

import pandas as pd

import tigermatch as tm

CASES = Path(__file__).parent / "cases" / "faults"
SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def signups(config=None, **columns):
    """People a, b, c and so on. By their one answer `q`, a suits b best, and c suits d."""
    size = len(next(iter(columns.values())))
    usual = {"id": [*"abcdefgh"[:size]], "q": [1, 1, 4, 4, 7, 7, 9, 9][:size]}
    asked = {"question": [{"column": "q", "max": 9}], "model": "pam"}
    return tm.read_cohort(pd.DataFrame(usual | columns), config=asked | (config or {}))


def case(name, **config):
    """One of the cases whose form has the six questions Q0 to Q5."""
    questions = [{"column": f"Q{k}", "options": SCALE} for k in range(6)]
    usual = {"id": "Email Address", "model": "pam", "question": questions}
    return tm.read_cohort(CASES / name / "in.csv", config=usual | config)


def pairs_of(matching):
    return {a + b for a, b in matching.pairs[["a", "b"]].to_numpy()}


def reasons_of(matching):
    return dict(matching.unmatched[["id", "reason"]].to_numpy())
