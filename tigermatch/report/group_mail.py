"""The mail-merge table of groups, and of a timetable.

Groups get no figures. A figure is safe only while its recipient sees no other person's figure for
the same partner, and a mail introduces group mates to each other. Two of them with nearly the same
wishes could compare their figures for a third, and so learn one of that person's answers.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching, positions_in
from tigermatch.report.mail import (
    WITHHELD,
    Audience,
    contact_columns,
    mail_rows,
    partner_figures,
)
from tigermatch.report.schedules import group_mates, grouping_of, mates_named, place_word
from tigermatch.report.tables import joined
from tigermatch.sweep.pool import Pool


def group_mail_table(
    cohort: Cohort, pool: Pool, settings: Scoring, result: Grouping | Matching
) -> pd.DataFrame:
    """A `Matching` must have a timetable."""
    grouping, place = grouping_of(result), place_word(result)
    assert grouping is not None
    audience = Audience.of(cohort)
    no_contact = audience.no_contact
    groups = _in_mail_order(grouping.groups, cohort.ids[no_contact])
    person, (row, mate) = positions_in(cohort.ids, groups["id"]), group_mates(groups)
    mailed, figures = (person[row], person[mate]), pd.DataFrame(index=range(len(row)))
    if isinstance(result, Matching):
        in_trio = np.bincount(row)[row] > 1
        figures = partner_figures(cohort, pool, settings, mailed, in_trio)
    rows = mail_rows(audience, mailed, figures)
    if grouping.schedules is None:
        places = groups.set_index("id").convert_dtypes()  # numbers stay whole beside a blank
    else:
        places = _by_person(groups.take(row), "; ").rename(columns={"group": place})
        names = _names(cohort, person).mask(no_contact[person], f"(name {WITHHELD})")
        places["schedule"] = _schedules(grouping.schedules, mates_named(groups, names, ", "), place)
    places = places.reindex(rows["recipient"]).reset_index(drop=True)
    places = places.fillna(dict.fromkeys(places.select_dtypes(exclude="number").columns, ""))
    own = rows.columns.get_loc("partner")
    return pd.concat([rows.iloc[:, :own], places, rows.iloc[:, own:]], axis=1)


def _in_mail_order(groups: pd.DataFrame, withheld: pd.Index) -> pd.DataFrame:
    """By round and id. The withheld come last, since a place in a list would hint at their id."""
    keys = [*groups.columns.intersection(["round"]), "withheld", "id"]
    marked = groups.assign(withheld=groups["id"].isin(withheld))
    return marked.sort_values(keys, ignore_index=True).drop(columns="withheld")


def _by_person(table: pd.DataFrame, separator: str) -> pd.DataFrame:
    """A row for each id, in which each cell lists that person's cells in the table's order."""
    person, ids = pd.factorize(table["id"])
    table = table.drop(columns="id").take(np.argsort(person, kind="stable"))
    lists = {name: joined(table[name], np.bincount(person), separator) for name in table}
    return pd.DataFrame(lists).set_axis(ids)


def _names(cohort: Cohort, people: NDArray[np.int32]) -> pd.Series:
    """What a schedule calls each: their cell of the first contact column, or else their id."""
    column = next(iter(contact_columns(cohort).values()))
    names = pd.Index(column.cells, dtype=str).take(column.codes[people])
    return pd.Series(names.where(names != "", cohort.ids.take(people)))


def _schedules(schedules: pd.DataFrame, mates: pd.DataFrame, place: str) -> pd.Series:
    """For each id, a line for each round, such as `Round 2: table 5, with Ann`."""
    rows = schedules[["id", "round", "group"]].merge(mates, how="left").sort_values("round")
    where = rows["group"].astype("string")
    if pd.api.types.is_numeric_dtype(rows["group"]):
        where = f"{place} " + where
    company = (", with " + rows["with"].astype("string")).mask(rows["with"] == "", "")
    what = (where + company).fillna("you sit this one out")
    lines = "Round " + rows["round"].astype("string") + ": " + what
    return _by_person(pd.DataFrame({"id": rows["id"], "lines": lines}), "\n")["lines"]
