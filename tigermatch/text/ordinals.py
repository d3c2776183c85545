"""Numbers and ordinals in headers and cells: `2`, `2nd`, `Second choice`, `2. Wahl`."""

import re
from functools import cache

from tigermatch.text.cells import whole_number
from tigermatch.text.words import bare, has_word, is_word, pattern

_IN_WORDS = range(1, 11)  # the places that have words
_SIGNS = str.maketrans("ªº", "°°")  # folding would make letters of them
_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+?0{0,2}[0-2]")  # as some programs write any number
_REMARK = re.compile(r" ?\([^()]*\)$")  # such as `(optional)`


def numbered(text: str) -> tuple[str, int] | None:
    """The bare text with `@` for its last number or ordinal, and that number."""
    text = bare(text[:500].translate(_SIGNS))
    for some in (_REMARK.sub("", text), text):
        if found := list(_numbers().finditer(some)):
            last = found[-1]
            word = next((n for n in _IN_WORDS if last[f"place_{n}"]), None)
            number = word or int(re.findall(r"\d+", last[0])[0])
            return f"{some[: last.start()]}@{some[last.end() :]}", number
    return None


def single_place(text: str) -> int | None:
    """The number in `2`, `2nd choice` or `1 (best)`."""
    if (number := whole_number(text)) is not None:
        return number
    if _EXPONENT.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    found = numbered(text)
    return found[1] if found and _place().fullmatch(found[0]) else None


def speaks_of_places(title: str) -> bool:
    """Whether it holds an ordinal or a word such as `choice`. `q1` does not."""
    title = re.sub(r"(?<=[^\W\d])(?=\d)", " ", title.translate(_SIGNS))  # as in `choice1`
    meanings = ("place_noun", "place_digits", *(f"place_{n}" for n in _IN_WORDS))
    return any(has_word(meaning, title) for meaning in meanings)


def is_unranked(cell: str) -> bool:
    """Whether a cell is blank, or says what a blank would: `N/A`, `No opinion`."""
    return not cell or is_word("unranked", cell)


@cache
def _numbers() -> re.Pattern[str]:
    words = (f"(?P<place_{n}>{pattern(f'place_{n}').pattern})" for n in _IN_WORDS)
    return re.compile("|".join([pattern("place_digits").pattern, r"\d+", *words]))


@cache
def _place() -> re.Pattern[str]:
    lead, noun = pattern("place_lead").pattern, pattern("place_noun").pattern
    return re.compile(rf"(?:(?:{lead}|{noun}) ?){{0,2}}#?@\.?(?: ?{noun})?(?: ?\(.*\)| [-=] \D.*)?")
