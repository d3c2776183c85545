"""Gives a choice question that lists no `options` those that its columns hold.

They may be what one person typed, so they belong in no result, message or stored file.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from tigermatch.errors import InputError, quoted
from tigermatch.intake.cells import is_list, listed_in
from tigermatch.intake.layout import name_key
from tigermatch.intake.options import split_cells, tally
from tigermatch.intake.questions import MOST_OPTIONS, Question
from tigermatch.intake.table import Table
from tigermatch.intake.text import fold, selection, whole_number
from tigermatch.intake.words import is_word
from tigermatch.people import Column


def with_options(table: Table, question: Question, questions: Sequence[Question]) -> Question:
    """The question with its options, in an order that does not depend on that of the rows."""
    if question.options or question.type not in ("single", "multi"):
        return question

    def column(name: str) -> Column:
        return table.need(name, purpose=f"the question {quoted(question.column)}")

    found = _answers(column(question.column), question)
    if question.about:
        key = name_key(question.about)
        other = next((q for q in questions if name_key(q.column) == key), question)
        found |= _answers(column(question.about), other)
    if question.accept_column:
        found |= _accepted(column(question.accept_column), found)
    skipped = {name for name in found if is_word("withheld", name)} | question.skipped
    options = {_spelling(name) for name in found - skipped - {""}}
    if len(options) > MOST_OPTIONS:
        raise InputError(
            f"{table.source}, column {quoted(question.column)}: it holds more than "
            f"{MOST_OPTIONS:,} different answers. List the `options` and set `write_ins`, or "
            "remove the question."
        )
    filled = {"options": sorted(options) or [""], "skip": sorted(skipped)}
    return Question.model_validate(question.model_dump() | filled)


def _answers(column: Column, question: Question) -> set[str]:
    cells = Counter({c: n for c, n in tally(column).items() if fold(c) not in question.skipped})
    lists = Counter({c: n for c, n in cells.items() if question.type == "multi" or is_list(c)})
    found = _folded([cells.keys() - lists.keys()])
    for cell, items in split_cells(lists).items():  # a line break divides, whatever else does
        found.update(map(fold, items if is_list(cell) else "\n".join(items).split("\n")))
    return found


def _accepted(column: Column, known: set[str]) -> set[str]:
    """The options that someone would accept, though nobody gave them."""
    found, cells = set(), Counter[str]()
    options = tuple(sorted(known))
    for cell, count in tally(column).items():
        if fold(cell) in known:
            continue
        with suppress(ValueError):  # the reader of acceptabilities reports it, with its row
            if (values := listed_in(cell)) is not None:
                found |= _folded([map(str, values)])
            elif not known.issuperset(selection(cell, options)):
                cells[cell] = count
    own = Counter(dict.fromkeys(known, 1))  # whole options, which show where cells divide
    return found | _folded(map(split_cells(cells + own).__getitem__, cells))


def _folded(lists: Iterable[Iterable[str]]) -> set[str]:
    return {fold(item) for items in lists for item in items}


def _spelling(name: str) -> str:
    """`2.0` is the option `2`. `2,0` stays, or a multi-select would part it."""
    number = whole_number(name)
    return name if number is None or "," in name else str(number)
