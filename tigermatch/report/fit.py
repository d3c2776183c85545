"""On which topics and questions some pairs fit best and worst. It reads no answer out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.data.results import Ends
from tigermatch.kernels.formulas import Model
from tigermatch.kernels.moments import pair_moments
from tigermatch.report.agreement import regrouped
from tigermatch.report.wording import in_quotes, joined

_TOPICS, _QUESTIONS = 2, 3  # named at either end, at most
_DECIMALS = 3  # fits that agree this far count as equal


def titles(answers: Answers) -> pd.DataFrame:
    """domain, question: a row for each question."""
    domains = [answers.domains[d] for d in answers.domain_of]
    return pd.DataFrame({"domain": domains, "question": [q.title for q in answers.questions]})


def satisfactions(
    answers: Answers, model: Model, pairs: Ends
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """[question, pair]: the first person's share of weight, and what they make of the other.

    The satisfaction is NaN where either left a blank.
    """
    each, sheet, (own, other) = np.arange(len(answers.questions)), answers.sheet, pairs
    weighed = regrouped(model.tables, each)
    graded = regrouped(model.tables, each, np.ones_like(weighed.weights))
    neither_blank = answers.by_entry(
        stances.centre | stances.centre.any(axis=1, keepdims=True) for stances in answers.stances
    )
    weights = pair_moments(weighed, own, other)[:, 1].astype(float)
    grades = pair_moments(graded, own, other)[:, 0].astype(float)
    both, totals = neither_blank[sheet.stance[own] + sheet.entry[other]].T, weights.sum(axis=0)
    return weights / np.where(totals, totals, 1), np.where(both, grades, np.nan)


def fit_by_question(answers: Answers, model: Model, pairs: Ends) -> pd.DataFrame:
    """Each question's `weight` in both directions of these pairs, and how much of it is `met`."""
    weights, grades = satisfactions(answers, model, (np.append(*pairs), np.append(*pairs[::-1])))
    met = np.nansum(weights * grades, axis=1)
    return titles(answers).assign(weight=weights.sum(axis=1), met=met)


def best_and_worst(fit: pd.DataFrame) -> Iterator[str]:
    """Sentences on a table of `fit_by_question`, which may be empty."""
    if fit.empty or (fit := fit[fit["weight"] > 0]).empty:
        return
    by_question = _ends(fit, "question", _QUESTIONS)
    if by_question is None:
        share = round(fit["met"].sum() / fit["weight"].sum(), _DECIMALS)
        how = {1: "fit fully on every", 0: "fit on no"}.get(share, "fit about equally on every")
        yield f"They {how} question that counts for them."
        return
    if fit["domain"].nunique() < len(fit) and (by_topic := _ends(fit, "domain", _TOPICS)):
        yield "By topic, they fit best on {}, and least on {}.".format(*by_topic)
    yield f"They fit best on {by_question[0]}."
    yield f"They fit least on {by_question[1]}."


def _ends(fit: pd.DataFrame, by: str, most: int) -> tuple[str, str] | None:
    """The best and the worst, the weightier first among equals. None if all are equal."""
    sums = fit.groupby(by, sort=False)[["weight", "met"]].sum()
    sums = sums.sort_values("weight", ascending=False, kind="stable")
    share = (sums["met"] / sums["weight"]).round(_DECIMALS)
    if share.min() == share.max():
        return None
    middle = (share.min() + share.max()) / 2
    best, worst = share[share > middle].nlargest(most), share[share < middle].nsmallest(most)
    return joined(map(in_quotes, best.index)), joined(map(in_quotes, worst.index))
