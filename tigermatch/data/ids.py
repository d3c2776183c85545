"""Ids and names, found as people type them."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.data.people import Column, People, Signups
from tigermatch.errors import quoted, suggestion
from tigermatch.text.cells import fold
from tigermatch.text.words import is_word

_MOST_COMPARED = 20_000  # beyond this many names, looking for a near miss is too slow
_WHOLE_NUMBER = r"^(?:\+|(-))?0*([0-9]{1,18})(?:[.,]0{1,2})?$"
_LIST_MARK = "[;,|]"
_FEW = 200  # so few names are quicker found one by one
# Spaces, and what stands around it in `Bo <bo@x.org>`, `mailto:bo@x.org` and `bo@x.org.`
_NOT_THE_ADDRESS = "^[^@]*<|^mailto:|[\\s>.,;]+$|[\\s\u00a0\u2000-\u200d\u202f\ufeff]"


def folded(names: pd.Index) -> pd.Index:
    """`fold` of each. Most names need only lower case, which is far quicker."""
    keys = pd.Series(names.astype(str)).fillna("").str.lower()
    odd = keys.str.contains("[^ -~]|^ |  | $").to_numpy(bool)
    keys[odd] = np.array([fold(str(name)) for name in names[odd].tolist()], object)
    return pd.Index(keys)


def full_names(columns: Sequence[Column]) -> pd.Index:
    """Each row's folded name, from the columns that together hold it."""
    names = pd.Index([""], dtype=str).repeat(len(columns[0].codes))
    for column in columns:
        names += " " + folded(pd.Index(column.cells, dtype=str)).take(column.codes)
    return names.str.strip()


def _loosely(names: pd.Index) -> pd.Index:
    """Names less what a spreadsheet may do to them, such as dropping leading zeros."""
    return folded(names).str.lstrip("'").str.replace(_WHOLE_NUMBER, r"\1\2", regex=True)


class Names:
    """Finds a name exactly, else in another case or without a spreadsheet's guard.

    `former` gives the person for each further id that stands for one, and `signups` their
    addresses and names.
    """

    def __init__(
        self, ids: pd.Index, former: Mapping[str, int] | None = None, signups: Signups | None = None
    ) -> None:
        self._signups = signups
        self.ids, self._known, self._people = ids, ids, np.arange(len(ids))
        if former:
            self._known = ids.append(pd.Index(list(former), dtype=str))
            self._people = np.append(self._people, list(former.values()))

    @classmethod
    def of(cls, people: People) -> "Names":
        return cls(people.ids, people.former, people.signups)

    @cached_property
    def exact(self) -> dict[Hashable, int]:
        return dict(zip(self._known.tolist(), self._people.tolist(), strict=True))

    @cached_property
    def _folded(self) -> dict[str, int]:
        """-1 where two names fold alike."""
        keys = folded(self._known)
        people = np.where(keys.duplicated(keep=False), -1, self._people)
        return dict(zip(keys.tolist(), people.tolist(), strict=True))

    def find(self, name: object) -> int:
        """The person's position, or -1."""
        with suppress(KeyError, TypeError):
            return self.exact[name]
        if not isinstance(name, str | int | np.integer):
            return -1
        if (person := self.exact.get(str(name).removeprefix("'"))) is not None:
            return person
        text = fold(str(name))
        return self._folded.get(text, self._folded.get(text.removeprefix("'"), -1))

    @cached_property
    def _loose(self) -> pd.Index:
        return _loosely(self._known)

    def places(self, cells: list[str]) -> NDArray[np.intp]:
        """As `find`, for many."""
        if not pd.api.types.is_string_dtype(self.ids) or len(self.ids) + len(cells) < _FEW:
            return np.array([self.find(cell) for cell in cells], np.intp)
        texts = pd.Index(cells, dtype=str)
        found = np.append(self._people, -1)[_among(texts, self._known)]
        if len(missed := np.flatnonzero(found < 0)):
            close = missed[_among(_loosely(texts[missed]), self._loose) >= 0]
            found[close] = [self.find(cells[k]) for k in close.tolist()]
        return found

    def with_outsiders(self, column: Column) -> NDArray[np.intp]:
        """The person in each row, by id or address, or -1.

        A cell that means one of them in some other way is refused, since it must not pass for an
        outsider: an id that a spreadsheet has changed, a list of ids, or a name.
        """
        found = self.places(column.cells)
        if not len(missed := np.flatnonzero(found < 0)):
            return found[column.codes]
        texts = pd.Index([column.cells[k] for k in missed.tolist()], dtype=str)
        found[missed] = self._by_address(texts)
        texts, missed = texts[found[missed] < 0], missed[found[missed] < 0]
        firsts = texts.str.replace(f" *{_LIST_MARK}.*", "", regex=True)
        if (close := (meant := _among(_loosely(firsts), self._loose)) >= 0).any():
            cell, name = texts[k := int(close.argmax())], self._known[meant[k]]
            fault = f"{quoted(cell)} is not an id, but {quoted(name)} is. Write one id, exactly."
            raise cell_error(column, missed[k], fault)
        if len(texts) and self._signups and self._signups.names:
            names = full_names(self._signups.names)[self._signups.person >= 0]
            if (named := (_among(folded(texts), names) >= 0) & (texts != "")).any():
                fault = f"{quoted(texts[k := int(named.argmax())])} is a name. Write their id."
                raise cell_error(column, missed[k], fault)
        return found[column.codes]

    def _by_address(self, texts: pd.Index) -> NDArray[np.intp]:
        found, addresses = np.full(len(texts), -1), texts.str.contains("@", regex=False)
        if self._signups and addresses.any():
            for column in self._signups.keys:
                keys = id_keys(pd.Index(column.cells, dtype=str)).take(column.codes)
                person = np.append(self._signups.person, -1)[_among(id_keys(texts), keys)]
                found = np.where(addresses & (found < 0), person, found)
        return found

    def person(self, name: object) -> int:
        """As `find`, but a stranger is a ValueError with the fault and its mend."""
        if (person := self.find(name)) >= 0:
            return person
        hint = "Mend it, or add this person."
        if len(self.ids) <= _MOST_COMPARED:
            hint = f"{suggestion(str(name), map(str, self.exact))} Or add this person."
        raise ValueError(f"{quoted(name)} is an unknown name. {hint}")

    def in_column(self, column: Column, blanks: bool = False) -> NDArray[np.int32]:
        """The person in each row; -1 for a blank cell, if there may be `blanks`."""
        people = self.places(column.cells).astype(np.int32)
        for code in np.flatnonzero(people < 0).tolist():
            try:
                if (cell := column.cells[code]) != "":
                    self.person(cell)
                elif not blanks:
                    raise ValueError("the name is blank. Fill it in, or remove the row.")
            except ValueError as fault:
                raise cell_error(column, code, str(fault)) from None
        return people[column.codes]


def _among(texts: pd.Index, known: pd.Index) -> NDArray[np.intp]:
    """The first place of each text, or -1."""
    wanted, held = (pa.array(index, pa.large_string()) for index in (texts, known))
    return np.array(pc.index_in(wanted, value_set=held).fill_null(-1), np.intp)


def names_in(*columns: Column) -> Names:
    """Everyone whom these columns mention."""
    cells = pd.Index([cell for column in columns for cell in column.cells if cell], dtype=str)
    keys = folded(names := cells.unique())
    if keys.has_duplicates:  # é may be one character or two, and looks the same
        first_ones = ~names.str.normalize("NFC").duplicated()
        names, keys = names[first_ones], keys[first_ones]
    if (again := keys.duplicated()).any():
        cell, first = names[k := int(again.argmax())], names[int(np.argmax(keys == keys[k]))]
        column = next(column for column in columns if cell in column.cells)
        fault = (
            f"{quoted(cell)} is also written {quoted(first)}. Write it one way, or, "
            "if they are two people, name everyone in a --people file."
        )
        raise cell_error(column, column.cells.index(cell), fault)
    return Names(names)


def cell_error(column: Column, code: int, fault: str) -> Exception:
    """An error at the first row that holds one of a column's distinct cells."""
    return column.error(int(np.argmax(column.codes == code)), fault)


# Ids: what makes two rows one person. `names.py` finds the people whom other files name.


def id_keys(ids: pd.Index) -> pd.Index:
    """The form in which ids are compared, so that nobody is matched with themselves.

    `é` may be one character or two, and case and spaces mean nothing in a mail address.
    """
    if pc.all(pc.string_is_ascii(pa.array(ids, pa.large_string()))).as_py() is False:
        ids = ids.str.normalize("NFC")
    mail = ids.str.contains("@", regex=False)
    if not mail.any():
        return ids
    return ids.where(~mail, ids.str.lower().str.replace(_NOT_THE_ADDRESS, "", regex=True))


def same_people(ids: pd.Index, among: pd.Index) -> NDArray[np.intp]:
    """The place of each of some distinct ids, or -1. Only a mail address may differ in case."""
    return id_keys(among).get_indexer(id_keys(ids))


def refuse_totals(columns: Sequence[Column]) -> None:
    """A last row of sums must not pass for a person. `columns` are those that say who a row is."""
    last = [(column, column.cells[column.codes[-1]]) for column in columns if len(column.codes) > 1]
    for column, cell in last:
        if is_word("row_of_totals", cell) and not any("@" in other for _, other in last):
            fault = "looks like a row of sums. Delete it, or move it up if it is a person."
            raise column.error(len(column.codes) - 1, f"{quoted(cell)} {fault}")


def read_ids(column: Column) -> pd.Index:
    ids = pd.Index(column.cells, dtype=str, name="id").take(column.codes)
    if (ids == "").any():
        fault = "the id is blank. Give everyone an id, or delete the row if it is no person."
        raise column.error(int(np.argmax(ids == "")), fault)
    plain = id_keys(ids)
    if (plain is not ids or np.bincount(column.codes).max(initial=0) > 1) and plain.has_duplicates:
        again = int(plain.duplicated().argmax())
        first = column.row_numbers[np.argmax(plain == plain[again])]
        fault = f"the id {quoted(ids[again])} is a duplicate of row {first}. Keep one of the two."
        raise column.error(again, fault)
    return ids
