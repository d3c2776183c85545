"""What the distinct cells of one column of a questionnaire say, as arrays of [cell, option]."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tigermatch.data.people import Column
from tigermatch.data.questions import MOST_OPTIONS, Question
from tigermatch.errors import InputError, quoted
from tigermatch.io.forms import cells
from tigermatch.io.forms.cells import is_list, listed_in
from tigermatch.io.tables.table import Table
from tigermatch.runtime.progress import note
from tigermatch.text.bulk import Items, parse_others, plain_items
from tigermatch.text.cells import fold, may_go_on, members, name_key, selection, whole_number
from tigermatch.text.numbers import numbers_in
from tigermatch.text.options import names_nothing, options_in, split_cells, tally
from tigermatch.text.words import is_word

_FEW_CELLS = 100  # up to this many cells, reading one by one is faster than Arrow
_LIST_IN_JSON = r"""^\{(?:"mode": ?"(?:values|options)", ?)?"(?:vals|opts|acc)": ?(\[.*\])\}$"""
_TUPLE_OR_SET = r"""^[({]('.*['"]),?[)}]$"""


class Accepted(NamedTuple):
    """Answers within `tolerance` steps of those `listed`, or of one's own if none is listed."""

    listed: NDArray[np.bool_]  # [cell, option]
    tolerance: NDArray[np.int16]  # [cell]


def chosen(question: Question, column: Column) -> NDArray[np.bool_]:
    """[cell, option]: the options in each distinct answer."""
    if question.steps:
        return _quantile_steps(question, column)
    items = _plain_options(question, column.cells)
    held = _held(question, items, len(column.cells))
    done = any_option(held)
    if question.rank_of:
        done &= held.sum(axis=1) == np.bincount(items.cell, minlength=len(held))  # none twice
        its = (items.value == question.place(question.rank_of)) & done[items.cell]
        held = _held(question, Items(items.cell[its], items.positions()[its]), len(held))
    others, answers = parse_others(column, done, partial(cells.chosen, question))
    held[others] = members(answers, question.size)
    if question.write_ins:
        _note_write_ins(question, column, any_option(held))
    return held


def accepted(question: Question, column: Column | None) -> Accepted:
    """What each distinct cell accepts. A missing column is read as one blank cell."""
    read = partial(cells.limits, question, not column or cells.numbers_mean_steps(question, column))
    texts = pa.array(column.cells if column else [""], pa.large_string())
    if question.type == "multi" and len(texts) > _FEW_CELLS:
        lists = pc.replace_substring_regex(texts, _LIST_IN_JSON, r"\1")
        listed = _held(question, _plain_options(question, lists), len(texts))
    else:
        listed = np.zeros((len(texts), question.size), bool)
    others, said = parse_others(column, any_option(listed), read) if column else ([0], [read("")])
    listed[others] = members([places or () for places, _ in said], question.size)
    tolerance = np.zeros(len(texts), np.int16)
    tolerance[others] = [min(steps, cells.ANY_ANSWER) for _, steps in said]
    return Accepted(listed, tolerance)


def any_option(held: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(held.any(axis=1))


def _plain_options(question: Question, texts: list[str] | pa.Array) -> Items:
    """The options of the cells that can be split in bulk. The other cells are left out."""
    several = question.type in ("multi", "priority") or question.rank_of
    if not several or len(texts) <= _FEW_CELLS or any(o[:1] in "[{" for o in question.known):
        return Items(np.empty(0, np.int64), np.empty(0, np.int32))
    texts = pa.array(texts, pa.large_string())
    if any(pc.starts_with(texts, start).true_count for start in ("('", "{'")):
        texts = pc.replace_substring_regex(texts, _TUPLE_OR_SET, r"[\1]")
    return plain_items(texts, ";|\n,", lambda items: np.array([_place(question, i) for i in items]))


def _place(question: Question, item: str) -> int:
    """The option that an item names, or -1 if it is unknown or depends on the items beside it."""
    with suppress(ValueError):
        (name,) = selection(item, question.known)
        special = name == "null" or question.counts_as_blank(name)
        if not special and name == fold(item) and not may_go_on(name, question.known):
            return question.place(name)
    return -1


def _held(question: Question, items: Items, count: int) -> NDArray[np.bool_]:
    held = np.zeros((count, question.size), bool)
    held[items] = True
    return held


def _note_write_ins(question: Question, column: Column, answered: NDArray[np.bool_]) -> None:
    """Warn if over a third of the answers are outside the options, and so count as blank."""
    rows, unread = (
        np.bincount(column.codes, minlength=len(answered)),
        np.flatnonzero(~answered).tolist(),
    )
    lost = rows[[k for k in unread if not question.counts_as_blank(column.cells[k])]].sum()
    if 3 * lost > (given := lost + rows[answered].sum()):
        note(
            f"{lost:,} of {given:,} answers to {quoted(column.name)} are outside its "
            "`options`, and count as blank. Check that the config lists the form's options."
        )


def _quantile_steps(question: Question, column: Column) -> NDArray[np.bool_]:
    """The step of each distinct number: the share of people below it, in `steps` equal parts.

    Equal numbers share a step, that of the middle of their run.
    """
    values = numbers_in(column, question.skip, question.write_ins, scores=True)
    given = np.flatnonzero(~np.isnan(values))
    _, run = np.unique(values[given], return_inverse=True)
    people = np.bincount(run, np.bincount(column.codes)[given]).astype(np.int64)
    steps = (2 * people.cumsum() - people) * question.size // max(1, 2 * people.sum())
    return _held(question, Items(given, steps[run]), len(values))


# A choice question that lists no `options` takes them from its columns. Such an option may be
# text that one person typed, so it must not appear in a result, a message or a stored file.


def with_options(table: Table, question: Question, questions: Sequence[Question]) -> Question:
    """The question with its options, in an order that does not depend on that of the rows."""
    if question.options or question.type not in ("single", "multi"):
        return question

    def column(name: str) -> Column:
        return table.need(name, purpose=f"the question {quoted(question.column)}")

    found = _answers(column(question.column), question)
    if question.coverage and question.about:
        both = (tally(column(name)) for name in (question.column, question.about))
        found = _folded(option.split("\n") for option in options_in(both))
    elif question.about:
        key = name_key(question.about)
        other = next((q for q in questions if name_key(q.column) == key), question)
        found |= _answers(column(question.about), other)
    if question.accept_column:
        found |= _accepted(column(question.accept_column), found)
    skipped = {name for name in found if is_word("withheld", name)} | question.skipped
    if question.coverage:  # to want "None" is not to want someone who offers "None"
        skipped |= set(filter(names_nothing, found))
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
        with suppress(ValueError):  # `accepted` reports the fault later, with its row
            if (values := listed_in(cell)) is not None:
                found |= _folded([map(str, values)])
            elif not known.issuperset(selection(cell, options)):
                cells[cell] = count
    own = Counter(dict.fromkeys(known, 1))  # whole options, which show where cells divide
    return found | _folded(map(split_cells(cells + own).__getitem__, cells))


def _folded(lists: Iterable[Iterable[str]]) -> set[str]:
    return {fold(item) for items in lists for item in items}


def _spelling(name: str) -> str:
    """`2.0` is the option `2`. `2,0` stays as it is, since a multi-select splits at commas."""
    number = whole_number(name)
    return name if number is None or "," in name else str(number)
