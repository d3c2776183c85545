"""An account of one pair's score, and its text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.data.evidence import Evidence
from tigermatch.data.factors import Factors
from tigermatch.data.groupings import LARGEST_GROUP
from tigermatch.data.ids import Names
from tigermatch.data.people import People
from tigermatch.data.results import Ends
from tigermatch.errors import InputError, quoted
from tigermatch.kernels.formulas import Model, Parts, pair_parts
from tigermatch.models.bounds import NO_BOUND
from tigermatch.models.catalogue import ModelSettings
from tigermatch.models.factors import RankProduct
from tigermatch.models.own import OwnScorer
from tigermatch.models.questionnaire import TableScorer
from tigermatch.report.agreement import Agreement
from tigermatch.report.fit import best_and_worst, fit_by_question, satisfactions, titles
from tigermatch.report.mail import comparable
from tigermatch.report.obstacles import Cause, broken_rules, poor_score, vetoes_of
from tigermatch.report.pairs import RANDOM_PAIRS
from tigermatch.report.standing import Reference, Standing, once_for
from tigermatch.report.tables import aligned, number, printable
from tigermatch.report.wording import Namer, with_details
from tigermatch.rules.vetoes import Vetoes
from tigermatch.sweep.pool import Pool

_BY_DOMAIN = ("kernel", "soft-gated", "merged")  # the models that make a term of each domain
_FUSED = {"product": "their product", "uninorm": "their cross-ratio uninorm"}


@dataclass(frozen=True, repr=False)
class Explanation:
    """Columns that start with `a_` are what A makes of B. Print it to read it.

    A weight is a share of all the weight that the person puts on the questions that both answered.
    With no questionnaire there is no agreement, the tables are empty, and the percentile is that
    of the score.
    """

    a: str
    b: str
    model: str
    score: float  # NaN with too few answers in common, as are the next two
    agreement: float
    percentile: float
    sampled: bool  # whether the percentile is from a sample of pairs
    standing: Standing  # of the score
    causes: list[Cause]  # what keeps the two apart
    steps: list[tuple[str, float]]  # from the satisfactions to the score, which is the last
    domains: pd.DataFrame
    questions: pd.DataFrame
    fit: pd.DataFrame = field(default_factory=pd.DataFrame)  # see `fit_by_question`
    chances: tuple[float, float] | None = None  # from likes: that A likes B, and that B likes A
    requested: bool = False  # whether the two asked for each other

    @property
    def obstacles(self) -> list[str]:
        return [cause.called for cause in self.causes]

    @property
    def eligible(self) -> bool:
        return not self.causes

    def in_words(self, name: Namer = str) -> list[str]:
        """Whether the two may meet, how they compare with all pairs, and where they fit.

        Parameters
        ----------
        name : callable, optional
            Gives the name to show for an id. By default it is the id.

        Returns
        -------
        list of str
            Plain sentences, as text without markup. They quote no answer.
        """
        a, b = name(self.a), name(self.b)
        causes = [cause for cause in self.causes if not (self.requested and cause.of_score)]
        words = [f"The rules keep {a} and {b} apart." if causes else f"{a} and {b} may meet."]
        words += [cause.in_words(a, b) for cause in causes]
        if self.requested:
            words.append("They asked for each other, so their score does not decide.")
        if not np.isnan(self.standing.lower):
            words.append(f"They fit {self.standing.in_words()}.")
        if self.chances and not np.isnan(self.chances).any():
            forward, back = self.chances
            words.append(
                f"By the likes so far, the chance that {a} likes {b} is {forward:.0%}, and that "
                f"{b} likes {a}, {back:.0%}."
            )
        return [*words, *best_and_worst(self.fit)]

    def __repr__(self) -> str:
        asked = not self.questions.empty
        size = f"{RANDOM_PAIRS:,} " if asked else ""
        among = f"a sample of {size}pairs" if self.sampled else "all pairs"
        standing = "none" if np.isnan(self.percentile) else f"{self.percentile:.1f} of {among}"
        agreement = f"{self.agreement:.1f} of 100, at percentile {standing}"
        agreement = "none" if np.isnan(self.agreement) else agreement
        steps = pd.DataFrame(self.steps, columns=["step", "value"])
        lines = [
            f"A: {self.a}",
            f"B: {self.b}",
            f"Score under {self.model}: {'none' if np.isnan(self.score) else number(self.score)}",
            f"Agreement: {agreement}" if asked else f"Percentile: {standing}",
            f"Eligible: {'yes' if self.eligible else 'no, because of'}",
            *(f"  - {obstacle}" for obstacle in self.obstacles),
            *("", "How the score is made", *aligned(steps)[1:]),
        ]
        if asked:
            lines += ["", "By domain (A's figures are what A makes of B)", *aligned(self.domains)]
            lines += ["", "By question", *aligned(self.questions)]
        return "\n".join(map(printable, with_details(self.in_words(), lines)))


def people_named(people: People, names: Sequence[object]) -> NDArray[np.int32]:
    """The two people, or the group, that `explain` is asked about."""
    if len(names) > LARGEST_GROUP:
        raise InputError(f"explain: {len(names):,} people are named. Name {LARGEST_GROUP} at most.")
    try:
        found = list(map(Names.of(people).person, names))
    except ValueError as fault:
        raise InputError(f"explain: {fault}") from None
    for place, person in enumerate(found):
        if (first := found.index(person)) < place:
            both = f"{quoted(names[first])} and {quoted(names[place])}"
            raise InputError(f"explain: {both} are one person. Name each once.")
    return np.array(found, np.int32)


# How one pair comes by its score on a questionnaire, read from the scorer's own tables.


def explain_answers(
    ids: pd.Index, answers: Answers, settings: ModelSettings, pool: Pool, a: int, b: int
) -> Explanation:
    pair = np.array([a], np.int32), np.array([b], np.int32)
    scorer = once_for(pool, "scorer", lambda: cast(TableScorer, settings.scorer(answers)))
    resolved = settings.resolved()
    parts, score = pair_parts(scorer.model, *pair), float(pool.scorer.pairs(*pair)[0])
    questions = _questions(answers, scorer.model, vetoes_of(pool), pair)
    domains = _domains(questions)
    if resolved.model in _BY_DOMAIN:
        domains = domains.merge(_terms(answers, resolved, scorer.model, parts), how="left")
    agreement = once_for(pool, "agreement", lambda: Agreement(answers, settings, pool))
    agreed, needed = agreement.of(*pair), scorer.model.overlap.least
    too_few = f"too few answers in common: {parts.overlap[0]}, where min_overlap is {needed}"
    return Explanation(
        ids[a],
        ids[b],
        settings.model,
        score,
        float(agreed[0]),
        float(agreement.percentile(agreed)[0]),
        agreement.sampled,
        Reference.of(answers, pool).standing(score),
        [*broken_rules(pool, pair, questions), *poor_score(pool, score, too_few)],
        list(_steps(resolved, scorer, pair, parts, score)),
        domains,
        questions,
        fit_by_question(answers, scorer.model, pair),
    )


def _questions(answers: Answers, model: Model, vetoes: Vetoes | None, pair: Ends) -> pd.DataFrame:
    each, table, vetoed = range(len(answers.questions)), titles(answers), {}
    for name, (own, other) in (("a", pair), ("b", pair[::-1])):
        weights, grades = satisfactions(answers, model, (own, other))
        table[f"{name}_weight"], table[f"{name}_satisfaction"] = weights[:, 0], grades[:, 0]
        found = vetoes.refusals(own, other) if vetoes else None
        vetoed[name.upper()] = found.question[found.by_veto[:, 0] > 0] if found else ()
    table["veto"] = [" and ".join(name for name in vetoed if q in vetoed[name]) for q in each]
    return table.iloc[np.argsort(answers.domain_of, kind="stable")].reset_index(drop=True)


def _domains(questions: pd.DataFrame) -> pd.DataFrame:
    def total(values: pd.Series) -> pd.Series:
        return values.groupby(questions["domain"], sort=False).sum()

    table = pd.DataFrame({"answered": total(questions["a_satisfaction"].notna())})
    for name in "ab":
        weight, satisfaction = f"{name}_weight", f"{name}_satisfaction"
        table[weight] = total(questions[weight])
        table[satisfaction] = total(questions[weight] * questions[satisfaction]) / table[weight]
    return table.reset_index()


def _terms(answers: Answers, settings: ModelSettings, model: Model, parts: Parts) -> pd.DataFrame:
    """What each domain that has weight adds to the score."""
    groups, first = np.unique(model.tables.steps[:, 0], return_index=True)
    domains = answers.domain_of[model.tables.steps[first, 1]]
    table = pd.DataFrame({"domain": [answers.domains[d] for d in domains]})
    table["a_bound"], table["b_bound"] = parts.forward[groups, 0], parts.backward[groups, 0]
    if model.distances:
        distances = parts.distance[groups, 0]
        table["distance"] = np.where(distances >= 0, distances, np.nan)
    if settings.model == "kernel":
        kernels = settings.kernel.for_each_domain(answers)
        table["mode"] = [kernels[d].mode for d in domains]
    table["weight"] = [np.ravel(model.formula.constants(group))[0] for group in groups]
    table["term"] = parts.term[groups, 0]
    return table


def _steps(
    settings: ModelSettings, scorer: TableScorer, pair: Ends, parts: Parts, score: float
) -> Iterator[tuple[str, float]]:
    total, plain = float(parts.term.sum()), float(parts.score[0])
    if settings.model == "baseline":
        yield from _both_ways("satisfaction", parts)
        yield f"their {settings.baseline.mean} mean, × 100", 100 * total
        penalty = f"{settings.baseline.penalty:g} / √{parts.overlap[0]} shared questions"
        yield f"less the penalty of {penalty}, but not below 0", plain
    elif settings.model == "pam":
        means = pair_parts(scorer.changed(bound=NO_BOUND).model, *pair)
        yield from _both_ways("satisfaction", means)
        yield from _both_ways("lower bound", parts)
        yield "the sum of the two bounds' log-odds", plain
    elif settings.per_domain():
        yield "the sum of the terms: weight × geometric mean of bounds × kernel of distance", plain
    elif settings.model != "merged":
        yield "by the model's formula", plain
    else:
        yield "the sum of the terms: weight × geometric mean of bounds", total
        yield f"with the largest term cut to {scorer.model.formula.cap:.0%} of that at most", plain
        tiers = f"in each other's top {settings.merged.top_tiers} tiers"
        boost = f"× {settings.merged.mutual_boost:g}, for being {tiers}"
        yield boost if score > plain else f"with no boost, which is for those {tiers}", score


def _both_ways(name: str, parts: Parts) -> Iterator[tuple[str, float]]:
    yield f"A's {name}", float(parts.forward[0, 0])
    yield f"B's {name}", float(parts.backward[0, 0])


# How one pair comes by its score where there is no questionnaire.


def explain_score(
    ids: pd.Index, evidence: Evidence, settings: ModelSettings, pool: Pool, a: int, b: int
) -> Explanation:
    pair = np.array([a], np.int32), np.array([b], np.int32)
    score, nothing = float(pool.scorer.pairs(*pair)[0]), pd.DataFrame()
    meaningful, own = comparable(evidence, pair)[0], isinstance(pool.scorer, OwnScorer)
    standing = Reference.of(evidence, pool).standing(score if meaningful else np.nan)
    why_none = "no score" if own else f"too little in their {evidence.kind} for a score"
    apart = [*broken_rules(pool, pair, nothing), *poor_score(pool, score, why_none)]
    chances = None
    if own:
        steps = [("the model's score", score)]
    elif isinstance(evidence, Factors):
        steps = list(_fusion_steps(evidence, settings.factors.fusion, pool, pair, score))
        chances = (steps[0][1], steps[1][1]) if meaningful else None
    else:
        steps = [("the distance of the two lists", 1 - score / 100)]
        steps.append(("100 × (1 − distance)", score))
    figures = score, np.nan, standing.percentile, standing.sampled, standing
    return Explanation(
        ids[a], ids[b], settings.model, *figures, apart, steps, nothing, nothing, chances=chances
    )


def _fusion_steps(
    factors: Factors, fusion: str, pool: Pool, pair: Ends, score: float
) -> Iterator[tuple[str, float]]:
    ways = {"AB": pair, "BA": pair[::-1]}
    for name, (own, other) in ways.items():
        chance = pool.scorer.directional().pairs(own, other)[0]
        yield f"the chance that {name[0]} likes {name[1]}", float(chance)
    if isinstance(pool.scorer, RankProduct):
        for name, (own, other) in ways.items():
            yield f"{name[1]}'s rank for {name[0]}", float(pool.scorer.ranks(own, other)[0])
        yield "1 / the product of the ranks", score
        return
    if fusion == "weighted":
        weights = factors.weight[np.concatenate(pair)]
        yield "the share of A's chance", float(weights[0] / weights.sum())
    yield _FUSED.get(fusion, f"their {fusion} mean"), score
