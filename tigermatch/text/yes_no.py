"""Reads yes and no cautiously, since a mistake could override what someone consented to."""

import re
from collections.abc import Collection

from tigermatch.data.people import Column
from tigermatch.text.cells import name_key, whole_number
from tigermatch.text.words import bare, has_word, is_word, pattern

_FEW = 12
_CLAUSE_END = re.compile(r"[,.;:!(]| - ")


def yeses(cells: Collection[str], header: str = "", also: Collection[str] = ()) -> set[str]:
    """The answers of a column that are surely a yes.

    Of several, such as "Yes" and "Yes, next term", the longer may grant less. An answer then counts
    only if it does nothing but agree, or if it is listed in `also`.
    """
    found = {cell for cell in cells if is_yes(cell, header, also)}
    if len(set(map(bare, found))) < 2:
        return found
    given = set(map(name_key, (header, *also)))
    return {cell for cell in found if name_key(cell) in given or _only_agrees(cell)}


def _only_agrees(cell: str) -> bool:
    meanings = ("agreement", "no_objection", "yes", "polite")
    words = "|".join(pattern(meaning).pattern for meaning in meanings)
    return whole_number(cell) == 1 or not re.search(r"\w", re.sub(words, "", bare(cell)))


def is_yes(cell: str, header: str = "", also: Collection[str] = ()) -> bool:
    """Whether an answer is surely a yes. A blank is not.

    A ticked box repeats its `header`. `also` lists further answers that count.
    """
    if not cell.strip():
        return False
    if name_key(cell) in map(name_key, (header, *also)):
        return True
    if is_word("yes", cell) or whole_number(cell) == 1:
        return True
    text = pattern("no_objection").sub("", bare(cell))
    if has_word("reservation", text):
        return False
    opening = pattern("yes").match(text)
    says_yes = bool(opening and len(opening[0]) > 1)  # a lone y or 1 may start anything
    if not (negation := pattern("negation").search(text)):
        return says_yes or has_word("agreement", text)
    # "Yes, I agree, and may leave without penalty" has agreed before its negation.
    before, after = text[: negation.start()], text[negation.end() :]
    denied = has_word("agreement", after) or has_word("contact", after)
    return says_yes and has_word("agreement", before) and not denied


def is_plain_no(cell: str) -> bool:
    """Whether an answer is a no and nothing else."""
    return is_word("no", cell) or whole_number(cell) == 0


def is_no(cell: str) -> bool:
    """Whether an answer is surely a no: "No, I don't mind" is, and "No smokers" is not."""
    opening = _CLAUSE_END.split(cell, maxsplit=1)[0]
    return is_plain_no(cell) or (is_word("no", opening) and not has_word("reservation", cell))


def holds_yes_or_no(column: Column) -> bool:
    """Whether there are few different answers, and most people gave a yes or a no."""
    numbers = {whole_number(cell) for cell in column.cells[: _FEW + 1]}
    if len(column.cells) > _FEW or numbers - {None, 0, 1}:  # the 1 of a scale is no yes
        return False
    said = column.values(lambda cell: is_yes(cell, column.name) or is_no(cell), bool)
    return bool(2 * said.sum() > column.values(bool, bool).sum())
