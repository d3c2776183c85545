"""A seating as tables of ids, in an order that owes nothing to the input's rows."""

from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.groupings import Seating
from tigermatch.matching.broken import named_pairs
from tigermatch.matching.groups.audit import GroupBreach
from tigermatch.matching.groups.problem import Seats
from tigermatch.matching.rounds.plan import BY_HAND, WITHDREW


class Tables:
    """Rooms and earlier groups keep their names. Others are numbered by their first host's id."""

    def __init__(
        self,
        ids: pd.Index,
        seats: Seats,
        room_names: pd.Index | None,
        earlier: Seating | None,
        hosts: NDArray[np.bool_],
    ) -> None:
        self._ids, self._earlier, self._by_id = ids, earlier, ids.argsort()
        names = earlier.names if earlier else room_names
        known = [] if names is None else names.tolist()
        in_order = self._by_id[np.argsort(~hosts[self._by_id], kind="stable")]
        self._seats = seats.copy()
        for room_of in self._seats:
            new = in_order[room_of[in_order] >= len(known)]
            room_of[new] = len(known) + pd.factorize(room_of[new])[0]
        taken = set(known)
        unused = (name for name in map(str, count(1)) if name not in taken)
        known += islice(unused, max(self._seats.max() + 1 - len(known), 0))
        numbered = room_names is None and all(_is_number(name) for name in known)
        self._names = pd.array(list(map(int, known)), "Int64") if numbered else pd.array(known, str)
        self._rank = np.argsort(self._names.argsort()) if numbered else np.arange(len(known))

    def _named(self, rooms: NDArray[np.integer]) -> Any:
        names = self._names.take(rooms, allow_fill=True)
        return names.to_numpy(int) if names.dtype == "Int64" and (rooms >= 0).all() else names

    def _table(self, rounds: NDArray[np.integer], **columns: Any) -> pd.DataFrame:
        return pd.DataFrame(({"round": rounds + 1} if len(self._seats) > 1 else {}) | columns)

    def groups(self) -> pd.DataFrame:
        rounds, place = np.nonzero(self._seats[:, self._by_id] >= 0)
        people = self._by_id[place]
        order = np.lexsort((self._rank[rooms := self._seats[rounds, people]], rounds))
        return self._table(
            rounds[order], group=self._named(rooms[order]), id=self._ids.take(people[order])
        )

    def pairs(
        self,
        rounds: NDArray[np.intp],
        a: NDArray[np.int32],
        b: NDArray[np.int32],
        scores: NDArray[np.float64],
    ) -> pd.DataFrame:
        first, second = np.sort(np.argsort(self._by_id)[[a, b]], axis=0)
        order = np.lexsort((second, first, self._rank[rooms := self._seats[rounds, a]], rounds))
        one, other = (self._ids.take(self._by_id[end[order]]) for end in (first, second))
        return self._table(
            rounds[order], group=self._named(rooms[order]), a=one, b=other, score=scores[order]
        )

    def broken(self, found: list[tuple[int, GroupBreach]]) -> pd.DataFrame:
        """`found` has each breach with its round."""
        counts = [len(breach.rooms) for _, breach in found]
        rounds = np.repeat([r for r, _ in found], counts)
        rooms = np.concatenate([breach.rooms for _, breach in found])
        rules, a, b = zip(*(breach.pairs for _, breach in found), strict=True)
        table = self._table(rounds, group=self._named(rooms))
        table[["a", "b"]] = named_pairs(self._ids, np.concatenate(a), np.concatenate(b))
        table["rule"] = pd.Index(rules, dtype=str).repeat(counts)
        return table.sort_values([*table.columns], ignore_index=True)

    def unmatched(self, reasons: NDArray[np.object_]) -> pd.DataFrame:
        people = self._by_id[(self._seats[:, self._by_id] < 0).all(axis=0)]
        return pd.DataFrame(
            {"id": self._ids.take(people), "reason": pd.Index(reasons[people], dtype=str)}
        )

    def schedules(self, reasons: NDArray[np.object_]) -> pd.DataFrame:
        people = self._by_id.repeat(len(self._seats))
        rounds = np.tile(np.arange(len(self._seats)), len(self._ids))
        rooms = self._seats[rounds, people]
        why = pd.Index(np.where(rooms < 0, reasons[people], ""), dtype=str)
        columns = {
            "id": self._ids.take(people),
            "round": rounds + 1,
            "group": self._names.take(rooms, allow_fill=True),
        }
        return pd.DataFrame(columns | {"reason": why})

    def changes(
        self, home: Seats, gone: NDArray[np.bool_], reasons: NDArray[np.object_], by_hand: bool
    ) -> pd.DataFrame:
        """Those who left, joined or changed a group, and those who are gone from the export."""
        assert self._earlier
        rounds, people = np.nonzero(self._seats != home)
        before, after, outsiders = (
            home[rounds, people],
            self._seats[rounds, people],
            self._earlier.outsiders,
        )
        why = np.select(
            [gone[people], after < 0, before < 0],
            [WITHDREW, reasons[people], "was in no group"],
            BY_HAND if by_hand else "moved, so that every group obeys the rules",
        )
        none = np.full(len(outsiders), -1)
        ends = np.append(before, outsiders["group"]).astype(int), np.append(after, none)
        table = self._table(
            np.append(rounds, outsiders["round"]).astype(int),
            id=pd.Index([*self._ids.take(people), *outsiders["id"]], dtype=str),
            **{
                name: self._names.take(rooms, allow_fill=True)
                for name, rooms in zip(("from", "to"), ends, strict=True)
            },
            reason=pd.Index([*why, *[WITHDREW] * len(outsiders)], dtype=str),
        )
        return table.sort_values([*table.columns.intersection(["round", "id"])], ignore_index=True)


def _is_number(name: str) -> bool:
    return name.isascii() and name.isdigit() and len(name) < 10 and name == str(int(name))
