"""The `status` of each mail, and who needs a mail after a repair."""

import pandas as pd

from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching
from tigermatch.matching.rounds.plan import ONE_WITHDREW, WITHDREW
from tigermatch.report.schedules import grouping_of
from tigermatch.runtime.progress import note

MATCHED, UNMATCHED, CHANGED, LEFT_ALONE = "matched", "unmatched", "changed", "partner withdrew"

FOR_EVERYONE = "The run that is repaired held back its mails, so these are for everyone."


def after_repair(mails: pd.DataFrame, result: Matching | Grouping) -> pd.DataFrame:
    """The rows that are news to their recipients, each with what the repair meant for them."""
    if (changes := result.changes) is None:
        return mails
    grouping = grouping_of(result)
    if not (grouping or result).mailed_before:
        note(FOR_EVERYONE)
        return mails
    people = _of_groups(grouping, changes) if grouping else _of_pairs(result.pairs, changes)
    affected, had_place, deserted = (mails["recipient"].isin(ids) for ids in people)
    alone, known = mails["status"] == UNMATCHED, (grouping or result).left_out_before
    status = mails["status"].mask(~alone & had_place, CHANGED).mask(alone & deserted, LEFT_ALONE)
    news = affected | (alone & ~mails["recipient"].isin([] if known is None else known))
    return mails.assign(status=status)[news].reset_index(drop=True)


def _of_pairs(pairs: pd.DataFrame, changes: pd.DataFrame) -> tuple[pd.Series, ...]:
    """Whose pairs changed, who had a partner before, and whose partner withdrew."""

    def ends(table: pd.DataFrame) -> pd.Series:
        return pd.concat([table["a"], table["b"]])

    new = changes["change"] == "new"
    kept = ends(pairs).value_counts().sub(ends(changes[new]).value_counts(), fill_value=0)
    had_partner = pd.concat([ends(changes[~new]), kept.index[kept > 0].to_series()])
    return ends(changes), had_partner, ends(changes[changes["reason"] == ONE_WITHDREW])


def _of_groups(grouping: Grouping, changes: pd.DataFrame) -> tuple[pd.Series, ...]:
    """Whose group or group mates changed, who had a group before, and whose mate withdrew."""
    rounds = [*changes.columns.intersection(["round"])]
    seats, changes = grouping.groups.astype("string"), changes.astype("string")
    left, joined = (changes.assign(group=changes[end]).dropna(subset=end) for end in ("from", "to"))
    place = [*rounds, "group"]
    touched = pd.concat([left, joined])[place].drop_duplicates()
    moved = seats.merge(joined[[*place, "id"]], how="left", indicator=True)
    return (
        pd.concat([changes["id"], seats.merge(touched)["id"]]),
        pd.concat([left["id"], moved.loc[moved["_merge"] == "left_only", "id"]]),
        left.merge(left.loc[left["reason"] == WITHDREW, place].drop_duplicates())["id"],
    )
