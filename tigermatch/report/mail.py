"""The mail-merge table. It holds the only personal columns that any result does."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError, quoted
from tigermatch.intake.answers import Answers, column_names
from tigermatch.intake.layout import name_key
from tigermatch.people import Column
from tigermatch.report.figures import ShownAgreement, answer_figures, score_figures
from tigermatch.report.pairs import Ends, matched_pairs
from tigermatch.results import Matching
from tigermatch.rounds.consent import without_consent
from tigermatch.runtime.progress import note
from tigermatch.sweep.pool import Pool

WITHHELD = "withheld"
_LIMITS = {"wants", "min_column", "max_column", "when"}  # name columns of people's wishes


def mail_rows(
    ids: pd.Index,
    contact: Mapping[str, Column],
    out: NDArray[np.bool_],
    mailed: Ends,
    figures: pd.DataFrame,
) -> pd.DataFrame:
    """One row for each matched person who is not `out`. Several partners share its cells."""
    recipient, partner = mailed
    own = _details("recipient", ids, contact, recipient)
    theirs = _details("partner", ids, contact, partner)
    theirs.loc[out[partner]] = WITHHELD
    for name in figures:
        figures.loc[out[partner], name] = "" if name == "domains" else pd.NA
    if left_out := len(np.unique(recipient[out[recipient]])):
        note(
            f"Matched people who did not consent to be contacted, or opted out: {left_out:,}. They "
            f"get no mail, and their partners' rows say '{WITHHELD}'. Introduce them yourself."
        )
    rows = pd.concat([own, theirs, figures], axis=1)[~out[recipient]]
    rows = rows.sort_values("recipient", kind="stable", ignore_index=True)
    return _one_row_each(rows, [*theirs.columns, *figures.columns])


def _details(
    role: str, ids: pd.Index, contact: Mapping[str, Column], people: NDArray[np.int32]
) -> pd.DataFrame:
    cells = {
        f"{role}_{name}": pd.Index(column.cells, dtype=str).take(column.codes[people])
        for name, column in contact.items()
    }
    return pd.DataFrame({role: ids.take(people), **cells})


def _one_row_each(rows: pd.DataFrame, joined: list[str]) -> pd.DataFrame:
    first = ~rows["recipient"].duplicated().to_numpy()
    if first.all():
        return rows
    table, starts = rows[first].reset_index(drop=True), np.flatnonzero(np.append(first, True))
    for name in joined:
        cells = pa.table(rows[[name]])[0].combine_chunks().cast(pa.string())
        texts = pc.binary_join(pa.ListArray.from_arrays(starts, cells.fill_null("")), "; ")
        table[name] = pc.replace_substring_regex(texts, "^(; )+$", "").to_pandas()
    return table


def mail_table(cohort: Cohort, pool: Pool, settings: Scoring, matching: Matching) -> pd.DataFrame:
    """After a repair, it has rows only for those affected."""
    out = without_consent(cohort.config.consents, cohort.people, "be contacted")
    out |= cohort.plan.declined  # an audited matching may hold them
    a, b = matched_pairs(cohort.ids, matching)
    mailed = np.append(a, b), np.append(b, a)  # each recipient, and their partner
    if isinstance(evidence := cohort.evidence, Answers):
        rules = cohort.config.rule
        ruled = [cohort.people.attributes[name].name for rule in rules for name in rule.columns]
        figures = answer_figures(ShownAgreement(evidence, settings, ruled), pool, mailed)
    else:
        figures = score_figures(evidence, pool, mailed)
    rows = mail_rows(cohort.ids, contact_columns(cohort), out, mailed, figures)
    if matching.changes is None:
        return rows
    changed = rows["recipient"].isin(matching.changes[["a", "b"]].to_numpy().ravel())
    return rows[changed].reset_index(drop=True)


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
