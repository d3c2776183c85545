"""Candidates in a mail: a round's next best few, and the mails of `recommend`.

A candidate has not been matched with the recipient, so only their name is shown unless the
organiser asks for more. Candidates have no figures, and stand in the order of their ids: each is on
many lists, whose owners could compare their figures or ranks, and so work out an answer.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.data.groupings import Grouping
from tigermatch.data.identity import NAME_HEADERS
from tigermatch.data.people import Column
from tigermatch.data.results import Ends, Matching, positions_in
from tigermatch.errors import InputError
from tigermatch.kernels.heaps import TopK
from tigermatch.report.mail import contact_columns, details, not_to_contact
from tigermatch.report.tables import joined
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.participation import Absent
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.memory import must_fit
from tigermatch.runtime.progress import note
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.pruning import likely_candidates
from tigermatch.sweep.rule import allowed_by
from tigermatch.text.cells import name_key
from tigermatch.text.words import is_word

RECOMMENDED, NO_CANDIDATES = "recommended", "no candidates"
MOST_RECOMMENDED = 2_000_000  # in all the mails together, which one process holds
_BYTES_AN_ENTRY = 300


def candidate_columns(cohort: Cohort) -> dict[str, Column]:
    """Those of `candidate_contact`. By default, the contact columns that hold names."""
    config, contact = cohort.config, contact_columns(cohort)
    if (shown := config.mail.candidate_contact if config.mail else ()) is None:
        shown = config.name or tuple(title for title in contact if is_word(NAME_HEADERS, title))
    keys = set(map(name_key, shown))
    return {title: column for title, column in contact.items() if name_key(title) in keys}


def why_no_candidates(cohort: Cohort, entries: int = 0) -> str | None:
    """What keeps mails from listing candidates, and so many in all, if anything does."""
    assert cohort.config.mail
    if entries > MOST_RECOMMENDED:
        return (
            f"Mails list {MOST_RECOMMENDED:,} recommendations at most, and these are up to "
            f"{entries:,}. Ask for fewer with -k, or for some people at a time with --only."
        )
    deliberate = cohort.config.mail.candidate_contact is not None
    if not deliberate and cohort.real_ids.str.contains("@", regex=False).any():
        return (
            "The ids are addresses, so mails that list candidates would hold the addresses of "
            "people whom their recipients were not matched with. To allow that, name the columns "
            "to show as `candidate_contact` under [mail]."
        )
    return None


def check_mail_settings(cohort: Cohort) -> None:
    """Refuse what would stop the mails of a round, before it is made."""
    contact_columns(cohort)
    if (mail := cohort.config.mail) and mail.next_best and (fault := why_no_candidates(cohort)):
        raise InputError(f"[mail] next_best: {fault}")


def will_mail_lists(cohort: Cohort, k: int, only: NDArray[np.int32] | None) -> bool:
    """Whether `recommend` can write mails. If the config asks for them in vain, a note says why."""
    if not cohort.config.mail:
        return False
    entries = len(cohort if only is None else only) * min(k, len(cohort) - 1)
    if fault := why_no_candidates(cohort, entries):
        note(f"No mails are written. {fault}")
    else:
        contact_columns(cohort)
    return not fault


def owners_and_candidates(lists: TopK) -> Ends:
    rows, candidates, _ = lists.entries()
    return lists.owner[rows], candidates


def with_next_best(
    executor: Executor, cohort: Cohort, pool: Pool, result: Matching | Grouping, mails: pd.DataFrame
) -> pd.DataFrame:
    """Each recipient's best eligible candidates, but none whom they meet or were parted from."""
    assert cohort.config.mail
    ids, k = cohort.ids, cohort.config.mail.next_best
    recipients = positions_in(ids, mails["recipient"])
    must_fit(_BYTES_AN_ENTRY * k * len(recipients), "The next best", "Lower `next_best`.")
    tables = [t for t in (result.pairs, result.changes) if t is not None and "a" in t]
    known = np.stack([ids.get_indexer(pd.concat(t[end] for t in tables)) for end in "ab"], axis=1)
    rules = [*pool.rules, Absent(not_to_contact(cohort)), Exclusions(known.astype(np.int32))]
    everyone, listed = pool.everyone(), (recipients[:0], recipients[:0])
    if len(recipients):
        # A sweep of everyone scores each pair once for both of its people.
        rows, cols = (everyone, None) if 2 * len(recipients) > len(ids) else (recipients, everyone)
        lists, _ = likely_candidates(executor, pool.with_rules(rules), rows, cols, k)
        listed = owners_and_candidates(lists)
    return pd.concat([mails, _candidate_cells(cohort, recipients, listed)], axis=1)


def listed_in(cohort: Cohort, table: pd.DataFrame) -> tuple[NDArray[np.int32], Ends]:
    """From the table of `recommend`: who was to get a list, and each owner and candidate."""
    if not {"id", "candidate"} <= set(table.columns):
        raise InputError(
            "The table has no columns `id` and `candidate`. Give what tigermatch.recommend(...), "
            "tigermatch.match(...) or tigermatch.group(...) returned."
        )
    without = pd.Series(table.attrs.get("no_candidates", []), dtype=str)
    owners, candidates, others = (
        positions_in(cohort.ids, named) for named in (table["id"], table["candidate"], without)
    )
    return np.union1d(owners, others), (owners, candidates)


def refuse_forbidden(pool: Pool, listed: Ends) -> None:
    if count := np.count_nonzero(~allowed_by(pool.for_lists().rules, *listed)):
        raise InputError(
            f"Recommendations that a rule forbids: {count:,}. Give the settings that `recommend` "
            "was given, or accept_broken=True to make the mails all the same."
        )


def recommendation_mails(cohort: Cohort, people: NDArray[np.int32], listed: Ends) -> pd.DataFrame:
    """A row for each of these `people`. Whoever may not be contacted is left off every list."""
    if fault := why_no_candidates(cohort, len(listed[0])):
        raise InputError(fault)
    cohort = cohort.with_real_ids()
    no_contact, (owners, candidates) = not_to_contact(cohort), listed
    people, shown = people[~no_contact[people]], ~no_contact[candidates]
    people = people[cohort.ids.take(people).argsort()]
    own = details("recipient", cohort.ids, contact_columns(cohort), people)
    cells = _candidate_cells(cohort, people, (owners[shown], candidates[shown]))
    own["status"] = pd.Index(
        np.where(cells["candidate"] == "", NO_CANDIDATES, RECOMMENDED), dtype=str
    )
    return pd.concat([own, cells], axis=1)


def _candidate_cells(cohort: Cohort, recipients: NDArray[np.int32], listed: Ends) -> pd.DataFrame:
    """A row for each recipient, in which each cell lists their candidates."""
    row = pd.Index(recipients).get_indexer(pd.Index(listed[0]))
    row, candidates = row[row >= 0], listed[1][row >= 0]
    order = np.lexsort((np.argsort(cohort.ids.argsort())[candidates], row))
    entries = details("candidate", cohort.ids, candidate_columns(cohort), candidates[order])
    counts = np.bincount(row, minlength=len(recipients))
    return pd.DataFrame({title: joined(entries[title], counts, "; ") for title in entries})
