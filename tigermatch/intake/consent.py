"""Yes and no, where a mistake would go against what someone allowed."""

import re
from collections.abc import Collection

from tigermatch.intake.layout import name_key
from tigermatch.intake.text import whole_number
from tigermatch.intake.words import bare, has_word, is_word, pattern

_CLAUSE_END = re.compile(r"[,.;:!(]| - ")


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
