"""An account of one group: its pairs' scores, and the rules that it breaks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.data.answers import Answers
from tigermatch.data.results import counted
from tigermatch.matching.groups.problem import breaks
from tigermatch.models.mutual_boost import Boosted
from tigermatch.models.questionnaire import TableScorer
from tigermatch.report.fit import best_and_worst, fit_by_question
from tigermatch.report.mail import comparable
from tigermatch.report.obstacles import Cause, broken_rules, poor_score
from tigermatch.report.standing import Reference, Standing
from tigermatch.report.tables import aligned, number, printable
from tigermatch.report.wording import Namer, joined, with_details
from tigermatch.sweep.pool import Pool

_MOST_NAMED = 8  # members in the first sentence, and pairs that are kept apart


@dataclass(frozen=True, repr=False)
class GroupExplanation:
    """Print it to read it. A pair with no score has NaN, and is left out of the means and total."""

    model: str
    pairs: pd.DataFrame  # a, b, score
    members: pd.DataFrame  # id, mean: the mean of their scores with the others
    standings: list[Standing]  # of each of the `pairs`
    typical: Standing  # of the median score of the `pairs`
    group_rules: list[str]  # those that the whole group breaks
    causes: dict[tuple[Any, Any], list[Cause]]  # for each pair that something keeps apart
    fit: pd.DataFrame  # see `fit_by_question`; empty with no questionnaire

    @property
    def obstacles(self) -> list[str]:
        """Each rule that a pair or the whole group breaks."""
        return [f"the whole group: {title}" for title in self.group_rules] + [
            f"{a} and {b}: {cause.called}" for (a, b), its in self.causes.items() for cause in its
        ]

    @property
    def total(self) -> float:
        return float(self.pairs["score"].sum())

    @property
    def eligible(self) -> bool:
        return not self.obstacles

    def in_words(self, name: Namer = str) -> list[str]:
        """Whether the group may meet, how its pairs compare with all pairs, and where it fits.

        Parameters
        ----------
        name : callable, optional
            Gives the name to show for an id. By default it is the id.

        Returns
        -------
        list of str
            Plain sentences, as text without markup. They quote no answer.
        """
        return [*self._verdict(name), *self._comparison(name), *best_and_worst(self.fit)]

    def _verdict(self, name: Namer) -> Iterator[str]:
        ids = self.members["id"]
        who = joined(map(name, ids)) if len(ids) <= _MOST_NAMED else f"these {len(ids)} people"
        yield f"The rules {'' if self.eligible else 'do not '}allow {who} to form a group."
        yield from (f"The group as a whole breaks {title}." for title in self.group_rules)
        for pair, causes in list(self.causes.items())[:_MOST_NAMED]:
            a, b = map(name, pair)
            yield " ".join([f"{a} and {b} may not meet.", *(c.in_words(a, b) for c in causes)])
        if (more := len(self.causes) - _MOST_NAMED) > 0:
            yield f"The rules also keep apart {counted(more, 'other pair')}."

    def _comparison(self, name: Namer) -> Iterator[str]:
        if np.isnan(self.typical.lower):
            return
        yield f"A typical pair in this group fits {self.typical.in_words()}."
        scores = self.pairs["score"].mask(np.isnan([each.lower for each in self.standings]))
        if scores.min() < scores.max():
            for which, row in (("best", int(scores.argmax())), ("weakest", int(scores.argmin()))):
                both = joined(map(name, self.pairs.iloc[row, :2]))
                yield f"Its {which} pair, {both}, fits {self.standings[row].in_words()}."

    def __repr__(self) -> str:
        lines = [
            f"Group of {len(self.members)}",
            f"Total score under {self.model}: {number(self.total)}",
            f"Eligible: {'yes' if self.eligible else 'no, because of'}",
            *(f"  - {obstacle}" for obstacle in self.obstacles),
            *("", "Each member's mean score with the others", *aligned(self.members)),
            *("", "Each pair's score", *aligned(self.pairs)),
        ]
        return "\n".join(map(printable, with_details(self.in_words(), lines)))


def explain_group(
    cohort: Cohort, model: str, pool: Pool, members: NDArray[np.int32]
) -> GroupExplanation:
    ids, rules = cohort.ids, cohort.group_rules
    a, b = (members[ends] for ends in np.triu_indices(len(members), 1))
    pairs = pd.DataFrame({"a": ids.take(a), "b": ids.take(b)})
    pairs["score"] = pool.scorer.pairs(a, b).astype(float)
    means = pairs.melt("score", value_name="id").groupby("id", sort=False)["score"].mean()
    reference, scores = Reference.of(cohort.evidence, pool), pairs["score"]
    causes = {
        (ids[one], ids[other]): found
        for one, other, score in zip(a, b, scores, strict=True)
        if (found := _between(ids, pool, one, other, score))
    }
    scores, fit = scores.where(comparable(cohort.evidence, (a, b))), pd.DataFrame()
    scorer = pool.scorer.unboosted if isinstance(pool.scorer, Boosted) else pool.scorer
    if isinstance(cohort.evidence, Answers) and isinstance(scorer, TableScorer):
        fit = fit_by_question(cohort.evidence, scorer.model, (a, b))
    return GroupExplanation(
        model,
        pairs,
        means.reset_index(name="mean"),
        [reference.standing(score) for score in scores],
        reference.standing(scores.dropna().median()),
        [rule.title for rule in rules if breaks(rule, members[None])[0]],
        causes,
        fit,
    )


def _between(ids: pd.Index, pool: Pool, a: int, b: int, score: float) -> list[Cause]:
    pair, names = (np.array([a], np.int32), np.array([b], np.int32)), (ids[a], ids[b])
    poor = poor_score(pool, score, "too little in common for a score")
    return [*broken_rules(pool, pair, pd.DataFrame(), names), *poor]
