"""The people of two files as one cohort: their ids, and who signed up on both sides."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import id_keys
from tigermatch.data.people import Column, People, Signups, TwoSides, side_id
from tigermatch.data.texts import as_index
from tigermatch.errors import quoted, row_list
from tigermatch.io.sides.stacking import Stacker
from tigermatch.runtime.progress import note

_TRIAL_ROWS = 10  # a form tool's numbers also count the responses that were deleted


def joined_people(
    sides: Sequence[str], each: Sequence[People], side_column: Column, shared_ids: bool | None
) -> People:
    """An id that both files hold is written with its side, as `Mentor:7`.

    Where the files merely number their rows, all ids are. Any id may be looked up in that form, so
    the results of one round still name the same people in the next.
    """
    known = [people.ids.append(pd.Index(list(people.former), dtype=str)) for people in each]
    starts = 0, len(each[0])
    persons = [
        start + np.append(np.arange(len(people)), list(people.former.values())).astype(np.int32)
        for start, people in zip(starts, each, strict=True)
    ]
    keys = list(map(id_keys, known))
    in_both = [keys[0].isin(keys[1]), keys[1].isin(keys[0])]
    if shared_ids is None:
        shared_ids = not any(p.numbered for p in each) and not _number_rows(known, in_both)
    if not shared_ids and in_both[0].any():
        in_both = [np.ones(len(ids), bool) for ids in known]
        example = quoted(side_id(sides[0], each[0].ids[0]))
        note(
            f"{side_column.source} each have ids of their own, so results write them as {example}."
        )
    ids, aliases = [], dict[str, int]()
    for side, people, own, person, both in zip(sides, each, known, persons, in_both, strict=True):
        with_side = side_id(side, own)
        written = own.where(~both, with_side)
        ids.append(written[: len(people)])
        aliases.update(zip(with_side[~both].tolist(), person[~both].tolist(), strict=True))
        aliases.update(zip(written[len(people) :], person[len(people) :].tolist(), strict=True))

    links = [_addresses(people, start) for people, start in zip(each, starts, strict=True)]
    if shared_ids:
        by_id = (pd.DataFrame({"key": k, "person": p}) for k, p in zip(keys, persons, strict=True))
        links = [pd.concat(both) for both in zip(links, by_id, strict=True)]
    linked = links[0].merge(links[1], on="key")[["person_x", "person_y"]]
    twins = np.unique(linked.to_numpy(np.int32), axis=0)
    if len(twins):
        note(
            f"People on both sides, by their id or address: {len(twins):,}, in "
            f"{row_list(side_column.row_numbers[np.unique(twins)])}. They take part on both, and "
            "never meet themselves."
            + " If one id in the two files is not one person, set `shared_ids = false`."
            * (shared_ids and not keys[0].str.contains("@", regex=False).any())
        )
    sources = tuple(origin.source for origin in side_column.origins.values())
    return People(
        ids[0].append(ids[1]).rename("id"),
        numbered=any(people.numbered for people in each),
        former=aliases,
        signups=_signups(sides, each, starts),
        sides=TwoSides(tuple(sides), sources, len(each[0]), twins),
    )


def _number_rows(ids: list[pd.Index], in_both: list[NDArray[np.bool_]]) -> bool:
    """Whether the ids are small whole numbers that mostly coincide, as those of rows do."""
    if not all(own.str.fullmatch(r"[0-9]{1,9}").all() for own in ids):
        return False
    counting = any(own.astype(int).max() <= 2 * len(own) + _TRIAL_ROWS for own in ids)
    return counting and any(both.mean() > 0.5 for both in in_both)


def _addresses(people: People, start: int) -> pd.DataFrame:
    """Each mail address (`key`) in any submission of a `person`."""
    assert people.signups is not None
    columns = {column.name: column for column in people.signups.keys}.values()
    person = people.signups.person
    keys = pd.Index([], dtype=str).append([id_keys(as_index(c.cells))[c.codes] for c in columns])
    persons = np.tile(person, len(columns))
    usable = keys.str.contains("@", regex=False) & (persons >= 0)
    return pd.DataFrame({"key": keys[usable], "person": start + persons[usable]})


def _signups(sides: Sequence[str], each: Sequence[People], starts: Sequence[int]) -> Signups:
    own = [people.signups for people in each if people.signups]
    persons = [
        np.where(signups.person < 0, -1, start + signups.person)
        for signups, start in zip(own, starts, strict=True)
    ]
    samples = [
        next(iter([*signups.keys, *signups.names]), Column("", "", [], person, person))
        for signups, person in zip(own, persons, strict=True)
    ]
    stacker = Stacker(sides, samples)

    def stacked(one: list[Column], other: list[Column]) -> list[Column]:
        return [stacker.column((a or b).name, (a, b)) for a, b in zip_longest(one, other)]

    keys, names = stacked(own[0].keys, own[1].keys), stacked(own[0].names, own[1].names)
    return Signups(keys, names, np.concatenate(persons))
