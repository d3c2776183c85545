"""The mail-merge table: the only result that holds personal columns."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.answers import IS_MANDATORY, Answers, column_names
from tigermatch.data.evidence import Evidence
from tigermatch.data.factors import Factors
from tigermatch.data.people import Column
from tigermatch.data.results import Ends, Matching, matched_pairs, positions_in
from tigermatch.errors import InputError, quoted
from tigermatch.kernels.moments import pair_moments
from tigermatch.matching.rounds.settings import without_consent
from tigermatch.models.baseline import Baseline
from tigermatch.models.catalogue import ModelSettings
from tigermatch.models.equal import Equal
from tigermatch.models.questionnaire import tables_of
from tigermatch.report.mail_status import MATCHED, UNMATCHED
from tigermatch.report.pairs import random_pairs
from tigermatch.report.tables import joined
from tigermatch.report.why import why_sentences
from tigermatch.runtime.progress import note
from tigermatch.sweep.pool import Pool
from tigermatch.text.cells import name_key

WITHHELD = "withheld"
# A rule's settings that name a column of private preferences.
_LIMITS = {"wants", "min_column", "max_column", "gap_column", "radius_column", "when"}
_FEWEST_QUESTIONS = 3  # in a smaller group of questions, any count would reveal answers
_WIDEST_END = 2  # in a group of six or more, counts this close to none or all are shown alike
_GOOD_AGREEMENT = 70
_MOST_DOMAINS = 3
_PAIRS_AT_A_TIME = 1 << 14


class Audience(NamedTuple):
    """Everyone, with their contact details and what they allow."""

    ids: pd.Index
    contact: Mapping[str, Column]
    absent: NDArray[np.bool_]  # who withdrew, or did not consent to take part
    no_contact: NDArray[np.bool_]  # those, and whoever did not consent to be contacted
    undescribed: NDArray[np.bool_]  # those, and whoever did not consent to be described
    why: bool = False

    @classmethod
    def of(cls, cohort: Cohort) -> "Audience":
        config, no_contact = cohort.config, not_to_contact(cohort)
        undescribed = no_contact | without_consent(config.consents, cohort.people, "be described")
        masks = cohort.plan.gone, no_contact, undescribed
        return cls(cohort.ids, contact_columns(cohort), *masks, not config.mail or config.mail.why)


def mail_rows(audience: Audience, mailed: Ends, figures: pd.DataFrame) -> pd.DataFrame:
    """One row for each person who may be contacted. Several partners share its cells.

    Whoever is no recipient in `mailed` is unmatched. Someone who has a room to themselves is given
    as their own partner. Both get blank cells.
    """
    ids, no_contact, placed = audience.ids, audience.no_contact, len(mailed[0])
    if left_out := np.count_nonzero((no_contact & ~audience.absent)[np.unique(mailed[0])]):
        note(
            f"Matched people who did not consent to be contacted, or opted out: {left_out:,}. They "
            f"get no mail, and their partners' rows say '{WITHHELD}'. Introduce them yourself."
        )
    unmatched = np.flatnonzero(np.bincount(mailed[0], minlength=len(ids)) == 0).astype(np.int32)
    recipient, partner = (np.append(side, unmatched) for side in mailed)
    own = details("recipient", ids, audience.contact, recipient)
    own["status"] = pd.Index([MATCHED, UNMATCHED], dtype=str).repeat([placed, len(unmatched)])
    theirs = details("partner", ids, audience.contact, partner)
    theirs.loc[no_contact[partner]] = WITHHELD
    theirs.loc[alone := recipient == partner] = ""
    hidden = audience.undescribed[partner] | alone
    figures = _blanked(figures.reindex(own.index), hidden)
    rows = pd.concat([own, theirs, figures], axis=1)[~no_contact[recipient]]
    rows = rows.sort_values("recipient", kind="stable", ignore_index=True)
    rows = _one_row_each(rows, [*theirs.columns, *figures.columns])
    if not audience.why or "percentile" not in figures:
        return rows
    why = why_sentences(recipient[~alone], figures[~alone], ~hidden[~alone])
    return rows.assign(why=why.reindex(positions_in(ids, rows["recipient"]), fill_value="").array)


def details(
    role: str, ids: pd.Index, contact: Mapping[str, Column], people: NDArray[np.int32]
) -> pd.DataFrame:
    cells = {
        f"{role}_{name}": pd.Index(column.cells, dtype=str).take(column.codes[people])
        for name, column in contact.items()
    }
    return pd.DataFrame({role: ids.take(people), **cells})


def _one_row_each(rows: pd.DataFrame, listing: list[str]) -> pd.DataFrame:
    first = ~rows["recipient"].duplicated().to_numpy()
    if first.all():
        return rows
    table, starts = rows[first].reset_index(drop=True), np.flatnonzero(np.append(first, True))
    for name in listing:
        texts = joined(rows[name], np.diff(starts), "; ")
        table[name] = texts.str.replace("^(; )+$", "", regex=True)
    return table


def mail_table(cohort: Cohort, pool: Pool, settings: Scoring, matching: Matching) -> pd.DataFrame:
    audience, pairs = Audience.of(cohort), matching.pairs
    mailed, order = both_ways(audience, *matched_pairs(cohort.ids, matching))
    in_trio = np.zeros(len(pairs), bool)
    if "group" in pairs:  # a trio has three rows
        in_trio = pairs["group"].duplicated(keep=False).to_numpy()
    figures = partner_figures(cohort, pool, settings, mailed, np.tile(in_trio, 2)[order])
    return mail_rows(audience, mailed, figures)


def both_ways(
    audience: Audience, a: NDArray[np.int32], b: NDArray[np.int32]
) -> tuple[Ends, NDArray[np.intp]]:
    """Each recipient and their partner, and where they stood among the pairs a-b and then b-a.

    Pairs come in the order of their scores or ranks, which a recipient with several must not learn.
    So partners are put in the order of their ids, and the withheld last, to give no hint of theirs.
    """
    recipient, partner = np.append(a, b), np.append(b, a)
    order = np.arange(len(partner))
    if np.bincount(recipient).max(initial=0) > 1:
        place = np.argsort(audience.ids.argsort())
        order = np.lexsort((place[partner], audience.no_contact[partner]))
    return (recipient[order], partner[order]), order


def not_to_contact(cohort: Cohort) -> NDArray[np.bool_]:
    refusing = without_consent(cohort.config.consents, cohort.people, "be contacted")
    return refusing | cohort.plan.gone  # a hand-made matching, or a played round, may hold them


def partner_figures(
    cohort: Cohort, pool: Pool, settings: Scoring, mailed: Ends, in_trio: NDArray[np.bool_]
) -> pd.DataFrame:
    """What each recipient in `mailed` is told of how well their partner suits them.

    Within a trio that is nothing, as in a group: two could compare their figures for the third.
    """
    if settings.model_class() is Equal:
        return pd.DataFrame(index=range(len(mailed[0])))
    if not isinstance(evidence := cohort.evidence, Answers):
        return _blanked(score_figures(evidence, pool, mailed), in_trio)
    ruled = [cohort.people.attributes[name].name for name in cohort.config.rule_columns]
    agreement = ShownAgreement(evidence, settings, ruled)
    return _blanked(answer_figures(agreement, pool, mailed), in_trio)


def _blanked(figures: pd.DataFrame, rows: NDArray[np.bool_]) -> pd.DataFrame:
    for name in figures:
        figures.loc[rows, name] = "" if name == "domains" else pd.NA
    return figures


def contact_columns(cohort: Cohort) -> dict[str, Column]:
    names = cohort.config.mail.contact if cohort.config.mail else ()
    return {name: _shareable(cohort, cohort.people.attributes[name]) for name in names}


def _shareable(cohort: Cohort, column: Column) -> Column:
    asked = cohort.evidence.questions if isinstance(cohort.evidence, Answers) else ()
    private = column_names([*asked, *cohort.config.question])
    for rule in cohort.config.rule:
        private += rule.model_dump(include=_LIMITS, exclude_none=True).values()
        private += rule.columns if rule.kind == "avoid" else ()
    private += [request.column for request in cohort.config.request]
    if name_key(column.name) in map(name_key, private):
        raise InputError(
            f"[mail] contact: the column {quoted(column.name)} holds answers, limits or "
            "importance, which a partner must not see. Remove it from `contact`."
        )
    return column


# The figures in a mail must not let a recipient deduce any of their partner's answers.
#
# They are made from counts of acceptable answers in groups of questions, all weighted equally. A
# count of none or all would reveal every answer of its group, and any other count reveals no
# particular one. So a count at either extreme is shown as the same value as its neighbours.


class ShownAgreement:
    """How many of a partner's answers a recipient accepts, as closely as a mail may say.

    A question does not count if the recipient could know the outcome: one on which they accept
    anything or hold a veto, or whose column a rule reads. Nor does one with `coverage`, on which
    someone who ticked every option accepts anyone. Each column counts once, since the places of a
    ranking, or two questions about one answer, would tell of each other.
    """

    def __init__(self, answers: Answers, settings: ModelSettings, ruled: Collection[str]) -> None:
        settings = settings.resolved()
        weights = Baseline(answers, settings, settings.baseline).model.tables.weights
        judged = pd.Index([name_key(q.about or q.column) for q in answers.questions])
        known = {name_key(name) for name in ruled}
        free = [known.isdisjoint(map(name_key, q.names("SELF"))) for q in answers.questions]
        counted = ~judged.duplicated() & ~judged.isin(known) & free
        counted &= [not q.coverage for q in answers.questions]
        weights = ((weights > 0) & ~IS_MANDATORY & counted[:, None]).astype(np.float32)
        accepted = [stances.accepted() for stances in answers.stances]
        anything = [np.broadcast_to(a.all(axis=1, keepdims=True), a.shape) for a in accepted]
        self._accepted, self._anything = (
            tables_of(answers, grades, weights, 2, answers.domain_of)
            for grades in (accepted, anything)
        )
        self._domains = answers.domains

    def of(self, pairs: Ends) -> tuple[NDArray[np.float64], NDArray[np.object_]]:
        """For each recipient and partner, a whole number up to 100 or NaN, and the best domains."""
        parts = (np.array_split(side, 1 + len(side) // _PAIRS_AT_A_TIME) for side in pairs)
        whole, named = zip(*map(self._part, *parts), strict=True)
        return np.concatenate(whole), np.concatenate(named)

    def _part(
        self, a: NDArray[np.int32], b: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.object_]]:
        sums = pair_moments(self._accepted, a, b)[:, :2]
        sums = sums - pair_moments(self._anything, a, b)[:, :1]
        small = sums[:, 1:] < _FEWEST_QUESTIONS  # such domains make one more group together
        groups = np.concatenate([sums * ~small, (sums * small).sum(axis=0, keepdims=True)])
        accepted, asked = (groups * (groups[:, 1:] >= _FEWEST_QUESTIONS)).swapaxes(0, 1)
        end = np.minimum(asked // _FEWEST_QUESTIONS, _WIDEST_END)
        shown = np.where(accepted >= asked - end, asked - end / 2, accepted)
        shown = 100 * np.where(accepted <= end, end / 2, shown).astype(float)
        with np.errstate(invalid="ignore"):
            whole, by_domain = shown.sum(axis=0) / asked.sum(axis=0), (shown / asked)[:-1]
        return whole.round(), self._best_domains(np.nan_to_num(by_domain))

    def _best_domains(self, agreement: NDArray[np.float64]) -> NDArray[np.object_]:
        names = self._domains
        fit = (agreement >= _GOOD_AGREEMENT) & (len(names) > 1)
        best = np.argsort(-agreement * fit, axis=0, kind="stable")[:_MOST_DOMAINS]
        places = np.where(np.take_along_axis(fit, best, axis=0), best, -1)
        kind, _ = pd.factorize(np.ravel_multi_index(places + 1, (len(names) + 1,) * len(places)))
        distinct = places.T[np.unique(kind, return_index=True)[1]]
        texts = [", ".join(names[d] for d in row if d >= 0) for row in distinct]
        return np.array(texts, object)[kind]


def answer_figures(agreement: ShownAgreement, pool: Pool, mailed: Ends) -> pd.DataFrame:
    """agreement, percentile and domains, for each recipient and partner in `mailed`."""
    whole, domains = agreement.of(mailed)
    (a, b), _ = random_pairs(pool)
    others = np.append(a, b), np.append(b, a)
    standing = _percentiles_without_partners(len(pool), mailed, whole, others, agreement)
    return pd.DataFrame(
        {
            "agreement": _whole(whole),
            "percentile": _whole(standing),
            "domains": pd.Series(domains, dtype=str),
        }
    )


def _percentiles_without_partners(
    people: int, mailed: Ends, own: NDArray[np.float64], others: Ends, agreement: ShownAgreement
) -> NDArray[np.float64]:
    """Each mail's percentile among the random pairs `others`.

    Pairs that include a partner of the recipient are left out, since the percentile could otherwise
    reveal that partner's answers.
    """
    from scipy.sparse import csr_array

    reference, _ = agreement.of(others)
    partners = csr_array((np.ones(len(own)), mailed), (people, people))
    # Drop pairs of two partners of one person, which would be subtracted twice below.
    apart = partners[others[0]].multiply(partners[others[1]]).sum(axis=1) == 0
    kept = apart & ~np.isnan(reference)
    figure, ends = reference[kept].astype(int), np.append(others[0][kept], others[1][kept])
    by_person = csr_array((np.ones(len(ends)), (ends, np.tile(figure, 2))), (people, 101))
    theirs = (partners @ by_person)[mailed[0]].tocoo()  # [mail, figure]
    counts = np.bincount(figure, minlength=101).cumsum()
    below = theirs.data * (theirs.col <= own[theirs.row])
    no_better = counts[np.nan_to_num(own).astype(int)] - np.bincount(theirs.row, below, len(own))
    total = counts[-1] - np.bincount(theirs.row, theirs.data, len(own))
    return np.where(np.isnan(own) | (total == 0), np.nan, 100 * no_better / total.clip(1))


def score_figures(evidence: Evidence, pool: Pool, mailed: Ends) -> pd.DataFrame:
    """The percentile of each score, where there is no questionnaire."""
    reference = pool.scorer.pairs(*reference_pairs(evidence, pool)[0])
    scores = pool.scorer.pairs(*mailed)
    # The top score would reveal that the partner's list equals one's own, so extremes are clipped.
    if not isinstance(evidence, Factors):
        inner = np.unique(reference[~np.isnan(reference)])[1:-1]
        scores = scores.clip(inner[0], inner[-1]) if len(inner) else scores * np.nan
    return pd.DataFrame({"percentile": _whole(percentiles(reference, scores))})


def _whole(figures: NDArray[np.float64]) -> pd.Series:
    return pd.Series(np.floor(figures)).astype("Int64")


# Without a questionnaire, people are shown the percentile of their score among random pairs.


def two_sided(evidence: Evidence) -> bool:
    if not isinstance(evidence, Factors) or evidence.one_model:
        return False
    return set(np.unique(evidence.sides.side)) >= {1, 2}


def comparable(evidence: Evidence, pairs: Ends) -> NDArray[np.bool_]:
    """False within one side of a market of likes, where a score means nothing."""
    if isinstance(evidence, Factors) and two_sided(evidence):
        return evidence.sides.side[pairs[0]] != evidence.sides.side[pairs[1]]
    return np.ones(len(pairs[0]), bool)


def reference_pairs(evidence: Evidence, pool: Pool) -> tuple[Ends, bool]:
    """As `random_pairs`, but only those that are `comparable`."""
    (a, b), sampled = random_pairs(pool)
    kept = comparable(evidence, (a, b))
    return (a[kept], b[kept]), sampled


def percentiles(reference: NDArray[np.float32], values: NDArray[np.float32]) -> NDArray[np.float64]:
    """The percentage of the `reference` values that are no higher than each."""
    reference = np.sort(reference[~np.isnan(reference)])
    if not len(reference):
        return np.full(len(values), np.nan)
    no_better = np.searchsorted(reference, values, side="right")
    return np.where(np.isnan(values), np.nan, 100 * no_better / len(reference))
