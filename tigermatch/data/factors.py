"""Factors: the evidence that a log of likes leaves, and its file."""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tigermatch.data.archives import load_arrays, save_arrays, utf8
from tigermatch.data.evidence import Evidence
from tigermatch.errors import InputError, listed, quoted
from tigermatch.runtime.folder import as_path

FORMAT = 1
FILE = "factors.npz"
NO_MARKET = -1
MOST_FACTORS = 1024
_LARGEST = 1e15  # a dot product of such numbers stays inside single precision

Link = Literal["logistic", "linear"]
# A person's label says what a column of sides or genders holds for them: 1 or -1 for the two
# commonest values, 0 for none, and NEITHER for a third value or conflicting ones.
NEITHER = 2
Labels = NDArray[np.int8]


class Decisions(NamedTuple):
    """Who answered whom, and how. A pair comes at most once in each direction."""

    sender: NDArray[np.int32]
    receiver: NDArray[np.int32]
    liked: NDArray[np.bool_]

    @classmethod
    def none(cls) -> "Decisions":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, bool))

    def of(self, which: NDArray[Any]) -> "Decisions":
        return Decisions(self.sender[which], self.receiver[which], self.liked[which])

    def involve(self, people: int) -> NDArray[np.bool_]:
        """Whether each person has made or received any."""
        return np.bincount(np.append(self.sender, self.receiver), minlength=people) > 0

    def then(self, later: "Decisions") -> "Decisions":
        """These decisions and the `later` ones, which replace earlier ones on the same pair."""
        every = Decisions._make(map(np.append, later, self))
        codes = every.sender.astype(np.int64) << 32 | every.receiver
        return every.of(np.unique(codes, return_index=True)[1])

    def renumbered(self, place: NDArray[np.integer]) -> "Decisions":
        """With each person at their new `place`, and without those whose place is -1."""
        place = place.astype(np.int32)
        moved = Decisions(place[self.sender], place[self.receiver], self.liked)
        return moved.of((moved.sender >= 0) & (moved.receiver >= 0))


class Sides(NamedTuple):
    """Each person's market and side. Side 1 meets side 2; in a market of side 0, all meet."""

    side: NDArray[np.int8]
    market: NDArray[np.int32]

    @classmethod
    def one_market(cls, side: NDArray[np.integer]) -> "Sides":
        return cls(side.astype(np.int8), np.zeros(len(side), np.int32))

    @property
    def divide(self) -> bool:
        return bool(self.side.any() or (self.market > 0).any())

    @property
    def markets(self) -> int:
        return len(np.unique(self.market[self.market != NO_MARKET]))

    def classes(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each person's class, and the one class that they meet."""
        first = 3 * (self.market.astype(np.int64) - NO_MARKET)
        return first + self.side, np.where(first > 0, first + (3 - self.side) % 3, -1)


@dataclass(frozen=True, repr=False, eq=False)
class Factors(Evidence):
    """The chance that x likes y is `link(taste[x] @ appeal[y])`.

    The link is the logistic function or, if `linear`, a clip to 0 and 1.
    """

    kind = "factors"
    default_model = "factors"

    ids: pd.Index
    taste: NDArray[np.float32]  # [person, factor]
    appeal: NDArray[np.float32]
    link: Link
    sides: Sides
    weight: NDArray[np.float32]  # of each person's own chance in the weighted mean
    decisions: Decisions = field(default_factory=Decisions.none)
    one_model: bool = False  # one model fits both sides, so pairs within a side can be scored
    held_out: pd.DataFrame | None = None  # `factorize`'s results on held-out decisions; not saved

    def __repr__(self) -> str:
        return f"Factors({len(self.ids):,} people, {self.taste.shape[1]} factors a direction)"

    def of(self, ids: pd.Index, found: NDArray[np.intp]) -> "Factors":
        """The factors in the order of `ids`. `found` has their positions here, or -1 if new.

        If the people are divided into sides or markets, a newcomer is in no market.
        """
        place = np.full(len(self.ids), -1)
        place[found[found >= 0]] = np.flatnonzero(found >= 0)
        side, market = self.sides.side[found], self.sides.market[found]
        side[found < 0], market[found < 0] = 0, NO_MARKET if self.sides.divide else 0
        taste, appeal, weight = self.taste[found], self.appeal[found], self.weight[found]
        sides, decisions = Sides(side, market), self.decisions.renumbered(place)
        return Factors(ids, taste, appeal, self.link, sides, weight, decisions, self.one_model)

    def give_priors(self, new: NDArray[np.bool_], group: NDArray[np.integer]) -> None:
        """Make each `new` person the mean of the others in their group, or else of all others."""
        for kind in np.unique(group[new]):
            own = group == kind
            alike = own & ~new if (own & ~new).any() else ~new
            for values in (self.taste, self.appeal, self.weight[:, None]):
                values[own & new] = values.mean(axis=0, dtype=float, where=alike[:, None])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `read_cohort` and the commands take, readable by its owner alone."""
        arrays: dict[str, Any] = {
            "ids": utf8(self.ids),
            **{name: getattr(self, name) for name in ("taste", "appeal", "link", "weight")},
            "one_model": [self.one_model],
            **self.sides._asdict(),
            **self.decisions._asdict(),
        }
        save_arrays(as_path(path), FORMAT, arrays)


def load_factors(path: Path) -> Factors:
    """Read the file of `factorize`, or a user's own with `ids`, `taste` and `appeal`."""
    arrays = load_arrays(path, FORMAT, "Write it again; save ids with dtype=str.")
    return checked_factors(arrays, str(path))


def checked_factors(arrays: dict[str, Any], source: str) -> Factors:
    """Factors from arrays with the names that they have in the file."""
    if missing := [name for name in ("ids", "taste", "appeal") if name not in arrays]:
        raise InputError(f"{source}: no array {missing[0]!r} among {listed(arrays)}. Add it.")
    known = {*(part.name for part in fields(Factors)), *Sides._fields, *Decisions._fields}
    if unknown := arrays.keys() - (known - {"sides", "decisions", "held_out"}):
        raise InputError(f"{source}: unknown arrays {listed(sorted(unknown))}. Rename or remove.")
    ids = _ids(arrays["ids"], source)
    taste, appeal = (_vectors(arrays[name], name, ids, source) for name in ("taste", "appeal"))
    if taste.shape != appeal.shape:
        raise InputError(
            f"{source}: taste has {taste.shape[1]} factors and appeal {appeal.shape[1]}. "
            "Their product needs the same number."
        )
    if (link := str(arrays.get("link", "linear"))) not in get_args(Link):
        raise InputError(f"{source}: the link is {quoted(link)}. Choose logistic or linear.")

    def column(name: str, size: int, dtype: Any, least: float, most: float, usual: int) -> Any:
        values = np.asarray(arrays.get(name, np.full(size, usual)))
        numbers = values.shape == (size,) and values.dtype.kind in "biuf"
        if not numbers or not ((values >= least) & (values <= most)).all():
            raise InputError(f"{source}: {name} must be {size:,} numbers from {least} to {most}.")
        return values.astype(dtype, copy=False)

    people, answers = len(ids), np.size(arrays.get("sender", ()))
    side = column("side", people, np.int8, 0, 2, 0)
    sides = Sides(side, column("market", people, np.int32, NO_MARKET, people, 0))
    sided = np.isin(sides.market, sides.market[side > 0]) & (sides.market != NO_MARKET)
    if (lost := sided & (side == 0)).any():
        name = quoted(ids[lost.argmax()])
        raise InputError(f"{source}: {name} has side 0, and others have sides. Give 1 or 2.")
    weight = column("weight", people, np.float32, 1e-6, 1e6, 1)
    ends = (column(name, answers, np.int32, 0, people - 1, -1) for name in ("sender", "receiver"))
    decisions = Decisions(next(ends), next(ends), column("liked", answers, bool, 0, 1, 1))
    one_model = bool(column("one_model", 1, bool, 0, 1, 0)[0])
    return Factors(ids, taste, appeal, link, sides, weight, decisions, one_model)  # type: ignore[arg-type]


def _ids(given: Any, source: str) -> pd.Index:
    values = given if isinstance(given, pd.Index) else np.asarray(given)
    if values.ndim != 1 or not len(values) or values.dtype.kind not in "iuSUO":
        raise InputError(f"{source}: ids must be a list of texts or whole numbers, one a person.")
    try:
        text = pa.array(values).cast(pa.string()) if values.dtype.kind == "S" else values
    except pa.ArrowInvalid:
        raise InputError(f"{source}: the ids are not UTF-8. Save them with dtype=str.") from None
    ids = pd.Index(pd.Series(text, dtype=str), name="id").fillna("").str.strip()
    if (blank := ids == "").any():
        raise InputError(f"{source}: id number {blank.argmax() + 1} is blank. Give everyone an id.")
    # Looser than `id_keys`, since a stored file may hold two ids that those would take for one.
    keys = ids.where(~ids.str.contains("@", regex=False), ids.str.lower())
    if (again := keys.duplicated()).any():
        raise InputError(
            f"{source}: the id {quoted(ids[again.argmax()])} comes twice. Give each person, "
            "on either side, an id of their own."
        )
    return ids


def _vectors(given: Any, name: str, ids: pd.Index, source: str) -> NDArray[np.float32]:
    try:
        values = np.asarray(given)
    except ValueError:
        raise InputError(f"{source}: the rows of {name} differ in length. Mend them.") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"{source}: {name} holds something other than numbers. Mend it.")
    if values.ndim != 2 or len(values) != len(ids) or not 0 < values.shape[1] <= MOST_FACTORS:
        raise InputError(
            f"{source}: {name} has the shape {values.shape}. Give a row for each of the "
            f"{len(ids):,} people, with 1 to {MOST_FACTORS:,} factors."
        )
    if not (float(values.min()) > -_LARGEST and float(values.max()) < _LARGEST):
        rows, places = np.nonzero(~(np.abs(values, dtype=float) < _LARGEST))
        raise InputError(
            f"{source}: factor {places[0] + 1} of the {name} of {quoted(ids[rows[0]])} is "
            f"{values[rows[0], places[0]]} (people affected: {len(set(rows)):,}). Give finite "
            f"numbers under {_LARGEST:g}, or drop such rows: --people gives them a prior."
        )
    return np.require(values, np.float32, ["C", "W"])
