"""The look-up of ids, and the test of whether two ids are one person.

`Names` finds the person whom a text refers to, and `join_ids` applies it to two lists of people.
`id_keys` is stricter: it decides which ids within one list are the same person.
"""

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.data.people import Column, People, Signups, TwoSides, side_id
from tigermatch.data.pseudonyms import PLACEHOLDER, PREFIX, PSEUDONYM, Key, check_key, tag_of
from tigermatch.data.texts import as_arrow, as_index
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.large_results import call_large
from tigermatch.runtime.mapped import release
from tigermatch.text.cells import fold
from tigermatch.text.words import is_word

_MOST_COMPARED = 20_000  # beyond this many names, looking for a near miss is too slow
_WHOLE_NUMBER = r"^(?:\+|(-))?0*([0-9]{1,18})(?:[.,]0{1,2})?$"
_LIST_MARK = "[;,|]"
_ADDRESS_OR_ACCENT = "@|[^ -~]"  # only such texts can need `id_keys` once folding has failed
_LIST_THEN_ADDRESS = "[;|=>\n][^<]*<"  # `ann; Bo <bo@x.org>` names two people
BLANK_NAME = "the name is blank. Fill it in, or remove the row."
_FEW = 200  # below this many names, a dict is faster than Arrow
# Spaces, and what surrounds the address in `Bo <bo@x.org>`, `mailto:bo@x.org` and `bo@x.org.`
_NOT_THE_ADDRESS = "^[^@]*<|^mailto:|[\\s>.,;]+$|[\\s\u00a0\u2000-\u200d\u202f\ufeff]"
LOOSE_PART = slice(-8)  # of a pseudonym: what stays the same if the id changes in case or spacing
_SET_KEY = "Set `pseudonyms` in the config, as it was for that run."


def folded(names: pd.Index) -> pd.Index:
    """`fold` of each name. Plain ASCII names need only lower case, which is far quicker."""
    keys = names.astype(str).fillna("").str.lower()
    if not (odd := np.asarray(keys.str.contains("[^ -~]|^ |  | $"), bool)).any():
        return keys
    mended = pd.Series(keys, copy=True)
    mended[odd] = np.array([fold(str(name)) for name in names[odd].tolist()], object)
    return pd.Index(mended)


def full_names(columns: Sequence[Column]) -> pd.Index:
    """Each row's folded name, from the columns that together hold it."""
    names = pd.Index([""], dtype=str).repeat(len(columns[0].codes))
    for column in columns:
        names += " " + folded(as_index(column.cells)).take(column.codes)
    return names.str.strip()


def _spreadsheet_form(names: pd.Index) -> pd.Index:
    """Names in a form that a spreadsheet's edits do not change: `007` and `7.0` become `7`."""
    return folded(names).str.lstrip("'").str.replace(_WHOLE_NUMBER, r"\1\2", regex=True)


class _KeyTable:
    """Finds people by a normalised form of their ids. A key that two ids share finds nobody."""

    def __init__(self, keys: pd.Index, people: NDArray[np.intp]) -> None:
        self._keys, self._people = keys, people

    @cached_property
    def _unambiguous(self) -> NDArray[np.intp]:
        return np.where(self._keys.duplicated(keep=False), -1, self._people)

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return dict(zip(self._keys.tolist(), self._unambiguous.tolist(), strict=True))

    def find(self, key: str) -> int:
        return self._by_key.get(key, -1)

    def find_all(self, keys: pd.Index) -> NDArray[np.intp]:
        found = _first_positions(keys, self._keys)
        if (hit := found >= 0).any():
            found[hit] = self._unambiguous[found[hit]]
        return found


class Names:
    """Finds people by id: the exact id, or else the only id that the text can mean.

    An inexact text may differ in case, spacing or typography, start with the `'` by which a
    spreadsheet marks text, or wrap a mail address, as `Bo <bo@x.org>` does.

    `former` maps the ids of replaced submissions to their people. `signups` holds people's
    addresses and names, which only `with_outsiders` uses. `sides` is for readers of pairs.

    A pseudonym stands for the id from which the `key` made it. One of another key is an error.
    """

    def __init__(
        self,
        ids: pd.Index,
        former: Mapping[str, int] | None = None,
        signups: Signups | None = None,
        sides: TwoSides | None = None,
        key: Key | None = None,
    ) -> None:
        self._signups, self.sides, self.key = signups, sides, key
        self.ids, self._known, self._people = ids, ids, np.arange(len(ids))
        if former:
            self._known = ids.append(pd.Index(list(former), dtype=str))
            self._people = np.append(self._people, list(former.values()))

    @classmethod
    def of(cls, people: People) -> "Names":
        return cls(people.real_ids, people.former, people.signups, people.sides, people.key)

    @cached_property
    def exact(self) -> dict[Hashable, int]:
        return dict(zip(self._known.tolist(), self._people.tolist(), strict=True))

    @cached_property
    def _by_folded(self) -> _KeyTable:
        return _KeyTable(folded(self._known), self._people)

    @cached_property
    def _by_id_key(self) -> _KeyTable:
        return _KeyTable(id_keys(self._known.astype(str).fillna("")), self._people)

    @cached_property
    def _by_pseudonym(self) -> dict[str, str]:
        """Each text that can name someone, by its pseudonym and, if unique, by the loose part."""
        assert self.key
        texts = self._known.astype(str)
        for side in self.sides.names if self.sides else ():
            texts = texts.append(self._known.str.removeprefix(side_id(side, "")))
        for column in self._signups.keys if self._signups else ():
            texts = texts.append((cells := as_index(column.cells))[cells.str.contains("@")])
        texts = texts[~id_keys(texts).duplicated()]
        whole = pseudonyms_of(texts, self.key)
        loose = whole.str[LOOSE_PART]
        unique = ~loose.duplicated(keep=False)
        return dict(zip([*whole, *loose[unique]], [*texts, *texts[unique]], strict=True))

    def _revealed(self, text: str) -> str:
        """With the id in place of a pseudonym, which a side may precede. An outsider's stays."""
        side, colon, name = text.rpartition(":")
        if not (found := PSEUDONYM.fullmatch(name)) or found[1] == tag_of(self.ids):
            return text
        check_key(found[1], self.key, _SET_KEY)
        known = self._by_pseudonym
        return side + colon + (known.get(name) or known.get(name[LOOSE_PART], name))

    def _all_revealed(self, texts: pd.Index) -> pd.Index:
        if not texts.str.contains(PREFIX, regex=False).any():
            return texts
        return pd.Index([self._revealed(text) for text in texts.tolist()], dtype=str)

    def find(self, name: object) -> int:
        """The person's position in `ids`, or -1."""
        with suppress(KeyError, TypeError):
            return self.exact[name]
        if not isinstance(name, str | int | np.integer):
            return -1
        text = self._revealed(str(name))
        if (person := self.exact.get(text.removeprefix("'"))) is not None:
            return person
        for key in (fold(text), fold(text).removeprefix("'")):
            if (person := self._by_folded.find(key)) >= 0:
                return person
        if re.search(_ADDRESS_OR_ACCENT, text) and not re.search(_LIST_THEN_ADDRESS, text):
            with suppress(UnicodeError):  # half a surrogate pair, which is in no id
                return self._by_id_key.find(id_keys(pd.Index([text], dtype=str))[0])
        return -1

    def places(self, cells: Sequence[str] | pd.Index) -> NDArray[np.intp]:
        """`find` for each of many texts, with the same steps done on whole arrays."""
        if not pd.api.types.is_string_dtype(self.ids) or len(self.ids) + len(cells) < _FEW:
            return np.array([self.find(cell) for cell in cells], np.intp)
        texts = self._all_revealed(as_index(cells))
        found = self._find_exact(texts)
        if (missed := found < 0).any():
            found[missed] = self._find_inexact(texts[missed])
        return found

    def _find_exact(self, texts: pd.Index) -> NDArray[np.intp]:
        return np.append(self._people, -1)[_first_positions(texts, self._known)]

    def _find_inexact(self, texts: pd.Index) -> NDArray[np.intp]:
        found, keys = np.full(len(texts), -1), folded(texts)
        if (todo := texts.str.startswith("'")).any():
            found[todo] = self._find_exact(texts[todo].str.removeprefix("'"))
        found = np.where(found < 0, self._by_folded.find_all(keys), found)
        if (todo := (found < 0) & keys.str.startswith("'")).any():
            found[todo] = self._by_folded.find_all(keys[todo].str.removeprefix("'"))
        if (todo := (found < 0) & texts.str.contains(_ADDRESS_OR_ACCENT)).any():
            todo[todo] = ~texts[todo].str.contains(_LIST_THEN_ADDRESS)
            found[todo] = self._by_id_key.find_all(id_keys(texts[todo]))
        return found

    def with_outsiders(self, column: Column) -> NDArray[np.intp]:
        """The person in each row, by id or address, or -1 for someone outside the cohort.

        A cell that seems to mean a member in another way is an error, so that it is not taken for
        an outsider: an id that a spreadsheet has changed, a list of ids, or a name.
        """
        found = self.places(column.cells)
        if not len(missed := np.flatnonzero(found < 0)):
            return found[column.codes]
        texts = self._all_revealed(pd.Index([column.cells[k] for k in missed.tolist()], dtype=str))
        found[missed] = self._by_address(texts)
        texts, missed = texts[found[missed] < 0], missed[found[missed] < 0]
        firsts = texts.str.replace(f" *{_LIST_MARK}.*", "", regex=True)
        meant = _first_positions(_spreadsheet_form(firsts), self._spreadsheet_ids)
        if (close := meant >= 0).any():
            cell, name = texts[k := int(close.argmax())], self._known[meant[k]]
            fault = f"{quoted(cell)} is not an id, but {quoted(name)} is. Write one id, exactly."
            raise cell_error(column, missed[k], fault)
        if len(texts) and self._signups and self._signups.names:
            names = full_names(self._signups.names)[self._signups.person >= 0]
            if (named := (_first_positions(folded(texts), names) >= 0) & (texts != "")).any():
                fault = f"{quoted(texts[k := int(named.argmax())])} is a name. Write their id."
                raise cell_error(column, missed[k], fault)
        return found[column.codes]

    @cached_property
    def _spreadsheet_ids(self) -> pd.Index:
        return _spreadsheet_form(self._known)

    def _by_address(self, texts: pd.Index) -> NDArray[np.intp]:
        found, addresses = np.full(len(texts), -1), texts.str.contains("@", regex=False)
        if self._signups and addresses.any():
            wanted, person_of = id_keys(texts), np.append(self._signups.person, -1)
            for column in self._signups.keys:
                keys = id_keys(as_index(column.cells)).take(column.codes)
                person = person_of[_first_positions(wanted, keys)]
                found = np.where(addresses & (found < 0), person, found)
        return found

    def person(self, name: object) -> int:
        """As `find`, but an unknown name is a ValueError with the fault and its mend."""
        if (person := self.find(name)) < 0:
            raise ValueError(self.unknown_fault(name))
        return person

    def unknown_fault(self, name: object) -> str:
        """The message for a name that was not found, with the nearest id as a suggestion."""
        hint = "Mend it, or add this person."
        if len(self.ids) <= _MOST_COMPARED:
            hint = f"{suggestion(str(name), map(str, self.exact))} Or add this person."
        return f"{quoted(name)} is an unknown name. {hint}"

    def in_column(self, column: Column, blanks: bool = False) -> NDArray[np.int32]:
        """The person in each row. The first unknown name raises.

        With `blanks`, a blank is -1, and so is the placeholder of someone who was forgotten.
        """
        people = self.places(column.cells).astype(np.int32)
        for code in np.flatnonzero(people < 0).tolist():
            if ((cell := column.cells[code]) and not PLACEHOLDER.fullmatch(cell)) or not blanks:
                raise cell_error(column, code, self.unknown_fault(cell) if cell else BLANK_NAME)
        return people[column.codes]


def join_ids(ids: pd.Index, among: pd.Index) -> NDArray[np.intp]:
    """Join two lists of distinct people: the position of each of `ids` in `among`, or -1.

    Ids are found as by `Names`, but no position is given twice. If `bo` and `BO` both lead to
    `bo`, it goes to the one that is the same id. If both lead to `Bo`, it goes to neither.
    """
    found = Names(among).places(ids)
    claims = np.bincount(found + 1)[found + 1]
    if len(contested := np.flatnonzero((found >= 0) & (claims > 1))):
        differs = id_keys(ids[contested]) != id_keys(among[found[contested]])
        found[contested[differs]] = -1
    return found


def _first_positions(texts: pd.Index, known: pd.Index) -> NDArray[np.intp]:
    """The first position of each text in `known`, or -1."""
    wanted, held = as_arrow(texts), pa.array(known, pa.large_string())
    if 10 * len(wanted) < len(held):  # a hash table of the few takes far less memory
        among = pc.is_in(held, value_set=wanted)
        found = pc.indices_nonzero(among).take(pc.index_in(wanted, value_set=held.filter(among)))
    else:
        found = pc.index_in(wanted, value_set=held)
    release(held)
    return np.array(found.cast(pa.int64()).fill_null(-1), np.intp)


def names_in(*columns: Column) -> Names:
    """A look-up of everyone in these columns. Two spellings of one name are an error."""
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


# Pseudonyms.


def pseudonyms_of(ids: pd.Index, key: Key | None) -> pd.Index:
    """The ids as results name them. With no key that is as they are.

    One hash is of the folded id, and one of its `id_keys`. So `Names` can find `Bo` of an earlier
    round as `bo`, and yet tell the two apart where both take part. The form must not change.
    """
    if key is None:
        return ids
    exact, start = id_keys(ids := ids.astype(str)), f"{PREFIX}{key.tag}-"
    hashes = key.digests(folded(exact).tolist(), 6), key.digests(exact.tolist(), 4)
    made = pd.Index([start + a + b for a, b in zip(*hashes, strict=True)], dtype=str, name=ids.name)
    return made.where(~ids.str.fullmatch(f"(?:{PSEUDONYM.pattern}|{PLACEHOLDER.pattern}|)"), ids)


def pseudonymised(people: People) -> People:
    """With pseudonyms as their `ids`, if they have a key. Its file is made if there is none."""
    if people.key is None:
        return people
    people.key.make_if_missing()
    if (ids := pseudonyms_of(people.ids, people.key)).has_duplicates:
        twice = quoted(people.ids[int(ids.duplicated().argmax())])
        raise InputError(f"The id {twice} is also written another way. Keep one of the two.")
    return replace(people, ids=ids, hidden_ids=people.ids)


# Which ids within one list are the same person.


def id_keys(ids: pd.Index) -> pd.Index:
    """Ids with equal keys are one person, who must not be matched with themselves.

    `é` may be one character or two, and case and spaces mean nothing in a mail address. Other ids
    keep their case. Model files store hashes of these keys, so the form must not change.
    """
    if pc.all(pc.string_is_ascii(as_arrow(ids))).as_py() is False:
        ids = ids.str.normalize("NFC")
    mail = ids.str.contains("@", regex=False)
    if not mail.any():
        return ids
    return ids.where(~mail, ids.str.lower().str.replace(_NOT_THE_ADDRESS, "", regex=True))


def same_people(ids: pd.Index, among: pd.Index) -> NDArray[np.intp]:
    """The first position in `among` with the same `id_keys` as each id, or -1.

    This is for ids that add people, as in a log or an update of an index. There `BO` is a new
    person, and not a way to write `bo`.
    """
    return _first_positions(id_keys(ids), id_keys(among))


def refuse_totals(columns: Sequence[Column]) -> None:
    """Refuse a last row such as `Total`. `columns` hold the ids, names, addresses or times."""
    last = [(column, column.cells[column.codes[-1]]) for column in columns if len(column.codes) > 1]
    for column, cell in last:
        if is_word("row_of_totals", cell) and not any("@" in other for _, other in last):
            fault = "looks like a row of sums. Delete it, or move it up if it is a person."
            raise column.error(len(column.codes) - 1, f"{quoted(cell)} {fault}")


def read_ids(column: Column, executor: Executor | None = None) -> pd.Index:
    """The id in each row. A blank or a duplicate is an error."""
    return as_index(call_large(executor, _checked_ids, len(column.codes), column), "id")


def _checked_ids(column: Column) -> pa.Array:
    ids = as_index(column.cells).take(column.codes)
    if (ids == "").any():
        fault = "the id is blank. Give everyone an id, or delete the row if it is no person."
        raise column.error(int(np.argmax(ids == "")), fault)
    plain = id_keys(ids)
    if (plain is not ids or np.bincount(column.codes).max(initial=0) > 1) and plain.has_duplicates:
        again = int(plain.duplicated().argmax())
        first = column.row_numbers[np.argmax(plain == plain[again])]
        fault = f"the id {quoted(ids[again])} is a duplicate of row {first}. Keep one of the two."
        raise column.error(again, fault)
    return as_arrow(ids)
