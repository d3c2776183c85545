"""The respondents whom a cell names by id, address or name, as people type them."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.people import Column, People
from tigermatch.text.cells import fold, whole_number, without_accents
from tigermatch.text.words import is_word, pattern

_ADDRESS = re.compile(r"(?<![\w.+'-])([\w.+'-]+ ?@ ?[\w-]+(?:\.[\w-]+)*)")
_SEPARATOR = re.compile(r"[;|\n/&+]")
_TOKEN = re.compile(r"\w+(?:[.-]\w+)*")
_WORD = re.compile(r"[^\W_]+")
UNSPACED = re.compile("[\u1100-\u11ff\u3040-\u9fff]")  # Chinese, Japanese and Korean
# Unicode does not split these letters into a base and an accent. Apostrophes are dropped.
_PLAIN_LETTERS = str.maketrans("øłđ\u0131", "oldi", "'")
_SHORTEST_MISSPELT = 4  # a shorter word is one letter away from too many names
_SHORTEST_NICKNAME = 3
_LONGEST_NAME = 6  # words
_MOST_NAMESAKES = 5  # a word shared by more people, and by over half the table, is no name
_NOBODY = frozenset[int]()


class Mentions(NamedTuple):
    """Whom a cell names."""

    sure: frozenset[int] = _NOBODY  # each is the only one whom some entry fits
    possible: frozenset[int] = _NOBODY  # the sure, and all others whom an entry may mean
    unfound: int = 0  # entries that fit nobody

    def plus(self, other: "Mentions") -> "Mentions":
        return Mentions(
            self.sure | other.sure, self.possible | other.possible, self.unfound + other.unfound
        )


class Directory:
    """Finds the rows of a table that a cell of free text names.

    `keys` are the columns of ids and addresses. `names` are those that together hold a name. Given
    the `person` of each row (-1 for nobody), it returns people instead of rows. With `outsiders`, a
    cell may well name someone who is not in the table, so one shared word of a longer name or of an
    address is no match. `twins` are the two places of each person who is on both sides, and a cell
    that names that person is sure of both.
    """

    def __init__(
        self,
        keys: Sequence[Column],
        names: Sequence[Column] = (),
        person: NDArray[np.integer] | None = None,
        outsiders: bool = False,
        twins: Iterable[Iterable[int]] = (),
    ) -> None:
        self._outsiders, self._twins = outsiders, set(map(frozenset, twins))
        self._by_key: dict[str, set[int]] = defaultdict(set)
        self._by_name: dict[tuple[str, ...], set[int]] = defaultdict(set)
        self._by_word: dict[str, set[int]] = defaultdict(set)
        for column in keys:
            for who, (cell,) in _rows([column], person):
                if (key := _key(cell)) and not ("@" not in key and _is_placeholder(key)):
                    self._by_key[key].add(who)
                    for word in _words(key.partition("@")[0]) if "@" in key else ():
                        self._by_word[word].add(who)
        for who, cells in _rows(names, person):
            words = {word for cell in cells for word in _words(cell)}
            self._by_name[tuple(sorted(words))].add(who)
            for word in words:
                self._by_word[word].add(who)
        self._by_name.pop((), None)
        self._size = max((len(column.codes) for column in (*keys, *names)), default=0)

    @classmethod
    def of(cls, people: People, outsiders: bool = False) -> "Directory":
        """The directory of a cohort, with the names and addresses of replaced submissions."""
        if people.signups:
            return cls(
                *people.signups, outsiders, people.sides.twins.tolist() if people.sides else ()
            )
        rows = np.arange(len(people))
        return cls(
            [Column("", "id", people.ids.astype(str).tolist(), rows, rows)], outsiders=outsiders
        )

    def find(self, cell: str) -> Mentions:
        if whole := self._by_key.get(_key(cell)):
            return self._one_of(whole)
        found = Mentions()
        if not is_word("nothing", cell):
            parts = _ADDRESS.split(cell)
            for address in parts[1::2]:
                found = found.plus(self._address(address))
            for part in _SEPARATOR.split(";".join(parts[::2])):
                for entry in self._entries(part):
                    found = found.plus(self._entry(entry))
        return found

    def bearers(self, word: str) -> set[int]:
        """The people with exactly this word in their name or address."""
        found = (self._by_word.get(part, ()) for w in _words(word) for part in _beginnings(w))
        return set() if _is_filler(word) else set().union(*found)

    def _one_of(self, people: set[int]) -> Mentions:
        fitting = frozenset(people)
        return Mentions(
            fitting if len(fitting) == 1 or fitting in self._twins else _NOBODY, fitting
        )

    def _address(self, address: str) -> Mentions:
        if people := self._by_key.get(_key(address.strip("'"))):
            return self._one_of(people)
        words = _words(address.partition("@")[0])
        return _perhaps(set() if self._outsiders and len(words) < 2 else self._within(words))

    def _entries(self, part: str) -> Iterator[str]:
        """The pieces between commas and "and", except where those stand within a full name."""
        pieces = [piece for piece in part.split(",")[::-1] if _words(piece)]
        while pieces:
            piece = pieces.pop()
            if self._with_full_name(piece):
                yield piece
            elif pieces and self._with_full_name(turned := f"{pieces[-1]} {piece}"):
                pieces.pop()
                yield turned
            else:
                spaced = rf"(?<= ){pattern('between_names').pattern}(?= )"
                yield from filter(_words, re.split(spaced, f" {fold(piece)} "))

    def _with_full_name(self, text: str) -> set[int]:
        return self._by_name.get(tuple(sorted(set(_words(text)))), set())

    def _entry(self, entry: str) -> Mentions:
        if people := self._by_key.get(_key(entry)):
            return self._one_of(people)
        if is_word("nothing", entry):
            return Mentions()
        words = _words(entry)
        holders = sorted((self._by_word.get(word, set()) for word in words), key=len)
        if people := set.intersection(*holders):
            exactly = self._with_full_name(entry) if len(words) > 1 else None
            return Mentions(self._one_of(exactly or people).sure, frozenset(people))
        by_id = [self._by_key.get(_key(token), set()) for token in _TOKEN.findall(entry)]
        people = set().union(*by_id)
        if all(len(one) == 1 for one in by_id):
            return Mentions(frozenset(people), frozenset(people))
        people |= self._within(words)
        return _perhaps(people) if people or not all(map(_is_filler, words)) else Mentions()

    def _within(self, words: list[str]) -> set[int]:
        """The people whom some words may mean. They may be misspelt, or part of a sentence."""
        words = [word for word in words if len(word) > 1]
        # Le, Do and Ma are names too, but only where no other word fits.
        return self._fitting([w for w in words if not _is_filler(w)]) or self._fitting(words)

    def _fitting(self, words: list[str]) -> set[int]:
        """The people who match two adjacent words, and those who match any remaining word."""
        exact = [self._by_word.get(word, set()) for word in words]
        alike = [own or self._near(word) for word, own in zip(words, exact, strict=True)]
        people, alone = set[int](), set(range(len(words)))
        for i, j in pairwise(range(len(words))):
            if both := alike[i] & alike[j]:
                people |= both
                alone -= {i, j} if exact[i] or exact[j] else set()
        if self._outsiders and len(words) > 1:  # a middle name may stand between the two
            return people.union(
                *(one & other for one, other in combinations(alike[:_LONGEST_NAME], 2))
            )
        most = max(_MOST_NAMESAKES, self._size // 2)
        return people.union(*(alike[k] for k in alone if len(alike[k]) <= most))

    def _near(self, word: str) -> set[int]:
        """Those with a name that is a letter away from this word, or that starts with it."""
        if not word.isalpha() or len(word) < _SHORTEST_NICKNAME or _is_filler(word):
            return set()
        if UNSPACED.match(word) and (bearers := self.bearers(word)):
            return bearers
        forms = {word, *_shortened(word)}
        names = forms.union(*(self._by_shortened.get(form, ()) for form in forms))
        ends = (bisect_left(self._sorted, text) for text in (word, word + "\uffff"))
        names.update(self._sorted[slice(*ends)])
        return set().union(*(self._by_word.get(name, ()) for name in names))

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(filter(str.isalpha, self._by_word))

    @cached_property
    def _by_shortened(self) -> dict[str, list[str]]:
        """The words of names, keyed by each form of them with one letter deleted."""
        names = defaultdict(list)
        for name in self._sorted:
            for form in _shortened(name):
                names[form].append(name)
        return names


def _rows(
    columns: Sequence[Column], person: NDArray[np.integer] | None
) -> Iterator[tuple[int, list[str]]]:
    cells = [np.array(column.cells, object)[column.codes] for column in columns]
    if cells:
        people = np.arange(len(cells[0])) if person is None else person
        rows = np.stack(cells, axis=1)[people >= 0]
        yield from zip(people[people >= 0].tolist(), rows.tolist(), strict=True)


def _key(text: str) -> str:
    text, number = fold(text), whole_number(text)
    if "@" in text:
        return text.replace(" ", "")
    return text if number is None or text.isdigit() else str(number)


def _words(text: str) -> list[str]:
    return _WORD.findall(without_accents(fold(text)).translate(_PLAIN_LETTERS))


@lru_cache(maxsize=4096)
def _is_filler(word: str) -> bool:
    return is_word("around_names", word)


def _is_placeholder(key: str) -> bool:
    return key.isalpha() and is_word("anonymous_respondent", key)


def _beginnings(word: str) -> list[str]:
    """The prefixes that may be a name, in scripts with no space after one; else the word."""
    return [word[:k] for k in range(2, 13)] if UNSPACED.match(word) else [word]


def _shortened(word: str) -> list[str]:
    if not _SHORTEST_MISSPELT <= len(word) <= 40:
        return []
    return [word[:k] + word[k + 1 :] for k in range(len(word))]


def _perhaps(people: set[int]) -> Mentions:
    return Mentions(_NOBODY, frozenset(people), int(not people))


def named_pairs(column: Column, named: Sequence[frozenset[int]]) -> NDArray[np.int32]:
    """[pair, 2]: each row with each other person it names. `named` is by distinct cell."""
    sizes = np.array([len(people) for people in named])
    listed = np.fromiter((who for people in named for who in people), np.int32, sizes.sum())
    each, ends = sizes[column.codes], sizes.cumsum()[column.codes]
    others = listed[np.arange(each.sum()) + (ends - each.cumsum()).repeat(each)]
    pairs = np.stack([np.arange(len(each), dtype=np.int32).repeat(each), others], axis=1)
    return pairs[pairs[:, 0] != pairs[:, 1]]
