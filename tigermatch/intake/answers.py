"""Turns the columns of an export into the arrays that the questionnaire models read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted
from tigermatch.evidence import Evidence
from tigermatch.intake import cells
from tigermatch.intake.encoding import UNGIVEN, Coding, Lookup, Wishes, count_wishes, encode
from tigermatch.intake.layout import name_key
from tigermatch.intake.questions import (
    IMPORTANCES,
    MANDATORY_LEVEL,
    MOST_QUESTIONS,
    Question,
    domain_key,
    importance_level,
)
from tigermatch.intake.table import Table
from tigermatch.intake.text import fold, members
from tigermatch.kernels.bits import pack
from tigermatch.kernels.sheet import Sheet
from tigermatch.people import Column
from tigermatch.runtime.progress import note

# A level is an importance's place, plus this if the question's domain is a priority of the
# person's. Whoever left a question blank has level 0 on it.
PRIORITY = len(IMPORTANCES)
IS_MANDATORY = np.arange(2 * PRIORITY) % PRIORITY == MANDATORY_LEVEL
_MOST_NARROW_OPTIONS = 6  # up to here, each combination of a multi-select's options is an entry
_MOST_ENTRIES = 20_000


class Stances(NamedTuple):
    """The distinct ways in which people accept answers to one question."""

    centre: NDArray[np.bool_]  # [stance, option]
    tolerance: NDArray[np.int16]  # [stance]: steps from the centre, on a scale
    holders: NDArray[np.int64]  # [stance]: how many of those who answered take it

    def distance(self) -> NDArray[np.int16]:
        """[stance, option]: steps to the nearest option of the centre."""
        steps = np.where(self.centre, 0, cells.ANY_ANSWER).astype(np.int16)
        for order in (steps, steps[:, ::-1]):
            for k in range(1, order.shape[1]):
                np.minimum(order[:, k], order[:, k - 1] + 1, out=order[:, k])
        return steps

    def accepted(self) -> NDArray[np.bool_]:
        return self.distance() <= self.tolerance[:, None] if self.tolerance.any() else self.centre


@dataclass(frozen=True)
class Answers(Evidence):
    """Everyone's answers to the scored questions, which stand by domain, the wide ones last."""

    kind = "answers"
    default_model = "baseline"

    questions: list[Question]
    domains: list[str]
    domain_of: NDArray[np.int64]  # [question]
    stances: list[Stances]
    sheet: Sheet

    def answered(self) -> NDArray[np.bool_]:
        return self.sheet.entry != self.sheet.first_entry[:-1].astype(np.uint16)

    def by_entry(self, by_option: Iterable[NDArray[Any]], blank: Any = None) -> NDArray[Any]:
        """Lay out one [stance, option] array a question as the flat table that a sheet indexes.

        An answer of several options takes the greatest of their values. A blank takes 0, or what
        `blank` makes of the question's array.
        """
        tables = []
        for question, values in zip(self.questions, by_option, strict=True):
            table = np.zeros((len(values), _entries(question)), values.dtype)
            if _is_narrow(question):
                for k in range(question.size):
                    table[:, 2**k : 2 ** (k + 1)] = np.maximum(table[:, : 2**k], values[:, k, None])
            else:
                table[:, 1:] = values
            if blank:
                table[:, 0] = blank(values)
            tables.append(table.ravel())
        return np.concatenate(tables)


def column_names(questions: Sequence[Question]) -> list[str]:
    """Every header that the questions may use."""
    return [
        name
        for question in questions
        for part in ("SELF", "ACC", "IMP", "IMP_LABEL")
        for name in question.names(part)
    ] + [question.about for question in questions if question.about]


def check_questions(questions: Sequence[Question], source: object) -> None:
    scored = [question for question in questions if question.type != "priority"]
    repeats = [name for name, n in Counter(q.label for q in questions).items() if n > 1]
    if repeats:
        raise InputError(
            f"{source}: the question {quoted(repeats[0])} is listed twice. Remove one."
        )
    if not scored:
        raise InputError(f"{source}: there is no question to score. List at least one.")
    if len(scored) > MOST_QUESTIONS or sum(map(_entries, scored)) > _MOST_ENTRIES:
        raise InputError(
            f"{source}: the limit is {MOST_QUESTIONS:,} questions with {_MOST_ENTRIES:,} "
            "possible answers in all. Leave some out."
        )


def read_answers(table: Table, questions: Sequence[Question]) -> Answers:
    scored = [question for question in questions if question.type != "priority"]
    names = {domain_key(question.domain): question.domain for question in reversed(scored)}
    keys = sorted(names)
    scored.sort(key=lambda question: (_is_wide(question), domain_key(question.domain)))
    domain_of = np.array([keys.index(domain_key(question.domain)) for question in scored])
    boosts = _priorities(table, questions, keys)
    first_entry = np.cumsum([0, *map(_entries, scored)])
    first_word = np.cumsum([0, *(-(-q.size // 64) * _is_wide(q) for q in scored)])

    read = [_read_cells(table, question, questions) for question in scored]
    counted = count_wishes([meant.wishes for meant in read], table.rows)
    codings, stances, first_grade = [], [], 0
    for q, (meant, (wishes, holders)) in enumerate(zip(read, counted, strict=True)):
        question = scored[q]
        held, distinct = _stances(question, meant, wishes, holders)
        stances.append(distinct)
        stance = first_grade - first_entry[q] + held * _entries(question)
        first_grade += len(distinct.centre) * _entries(question)
        if first_grade >= 2**31:
            fault = "too many distinct sets of options. Ask about fewer options."
            raise _own_column(table, question).error(0, fault)
        entry, words = _shown(question, meant.options, first_entry[q])
        coding = entry, words, meant.wishes, wishes, stance, held > 0
        usual = IMPORTANCES.index(question.importance)
        codings.append(Coding(*coding, usual, meant.levels, boosts[domain_of[q]]))
    sheet = encode(codings, table.rows, first_entry, first_word)
    return Answers(scored, [names[key] for key in keys], domain_of, stances, sheet)


class _Meanings(NamedTuple):
    """What each distinct cell of one question's columns says."""

    answers: list[tuple[int, ...]]
    limits: list[cells.Limits]
    wishes: Wishes
    options: Lookup  # [cell, option], of the column that others judge
    levels: list[Lookup]


def _read_cells(table: Table, question: Question, questions: Sequence[Question]) -> _Meanings:
    own = _own_column(table, question)
    answers = _chosen(question, own)
    shown, theirs = _judged(table, question, questions) if question.about else (own, answers)
    column = _other_column(table, question.accept_column, question.names("ACC"))
    read = partial(cells.limits, question, not column or cells.numbers_mean_steps(question, column))
    limits = column.parse(read) if column else [read("")]
    wishes = Wishes(own.codes, column.codes if column else None, len(limits))
    options = Lookup(shown.codes, members(theirs, question.size))
    return _Meanings(answers, limits, wishes, options, _levels(table, question))


def _shown(question: Question, options: Lookup, first_entry: int) -> tuple[Lookup, Lookup | None]:
    """The entry of each answer and, if the question is wide, its options as bits."""
    codes, chosen = options
    if _is_narrow(question):
        entries = chosen @ (1 << np.arange(question.size))
    else:
        entries = (chosen.argmax(axis=1) + 1) * chosen.any(axis=1)
    words = Lookup(codes, pack(chosen)) if _is_wide(question) else None
    return Lookup(codes, (first_entry + entries).astype(np.uint16)), words


def _is_narrow(question: Question) -> bool:
    return question.type == "multi" and question.size <= _MOST_NARROW_OPTIONS


def _is_wide(question: Question) -> bool:
    return question.type == "multi" and not _is_narrow(question)


def _entries(question: Question) -> int:
    return 2**question.size if _is_narrow(question) else question.size + 1


def _own_column(table: Table, question: Question) -> Column:
    return table.need(*question.names("SELF"), purpose=f"the question {quoted(question.column)}")


def _chosen(question: Question, column: Column) -> list[tuple[int, ...]]:
    if question.steps:
        return cells.quantile_steps(question, column)
    answers = column.parse(partial(cells.chosen, question))
    if question.write_ins:
        given = column.values(lambda cell: fold(cell) not in {"", *question.skipped}, bool)
        lost = np.count_nonzero(given & np.array([not a for a in answers])[column.codes])
        if 3 * lost > given.sum():
            note(
                f"{lost:,} of {given.sum():,} answers to {quoted(column.name)} are outside its "
                "`options`, and count as blank. Check that the config lists the form's options."
            )
    return answers


def _judged(
    table: Table, question: Question, questions: Sequence[Question]
) -> tuple[Column, list[tuple[int, ...]]]:
    """The answers to the question that this one is about, as places among its own options."""
    column = table.need(question.about or "", purpose=f"the question {quoted(question.column)}")
    other = next((q for q in questions if name_key(q.column) == name_key(column.name)), question)
    if question.type != "scale":  # the same words, in any order
        loose = {"skip": other.skip, "write_ins": other.write_ins}
        other = Question.model_validate(question.model_dump() | loose)
    elif other.type != "scale" or other.size != question.size:
        raise InputError(
            f"The question {quoted(question.column)} is about {quoted(other.column)}, so both "
            f"must be scales of {question.size} steps. Mend one of them."
        )
    return column, _chosen(other, column)


def _other_column(table: Table, named: str | None, names: list[str]) -> Column | None:
    return table.need(named, purpose="a question") if named else table.find(*names)


def _stances(
    question: Question, meant: _Meanings, wishes: NDArray[np.int64], counts: NDArray[np.int64]
) -> tuple[NDArray[np.int64], Stances]:
    """The stance of each distinct wish, and the distinct stances."""
    numbers: dict[tuple[tuple[int, ...], int], int] = {((), 0): 0}  # 0 is for those left blank
    held = np.empty_like(wishes)
    for k, (cell, limit) in enumerate(divmod(wish, len(meant.limits)) for wish in wishes.tolist()):
        answer, (places, tolerance) = meant.answers[cell], meant.limits[limit]
        centre = answer and (places or cells.own_centre(question, answer))
        held[k] = numbers.setdefault((centre, tolerance if centre else 0), len(numbers))
    holders = np.bincount(held, counts, minlength=len(numbers)).astype(np.int64)
    holders[0] = 0
    centres = members([places for places, _ in numbers], question.size)
    tolerances = np.minimum([tolerance for _, tolerance in numbers], cells.ANY_ANSWER)
    return held, Stances(centres, tolerances.astype(np.int16), holders)


def _levels(table: Table, question: Question) -> list[Lookup]:
    def read(cell: str) -> int:
        return importance_level(cell) if cell else UNGIVEN

    number = _other_column(table, question.importance_column, question.names("IMP"))
    columns = filter(None, (table.find(*question.names("IMP_LABEL")), number))
    return [Lookup(column.codes, np.array(column.parse(read), np.uint8)) for column in columns]


def _priorities(table: Table, questions: Sequence[Question], keys: list[str]) -> list[list[Lookup]]:
    """For each domain, what naming it as a priority adds to a level."""
    boosts: list[list[Lookup]] = [[] for _ in keys]
    for question in questions:
        if question.type == "priority":
            column = _own_column(table, question)
            sets = column.parse(partial(cells.priorities, question))
            for key, lookups in zip(keys, boosts, strict=True):
                added = np.array([PRIORITY * (key in found) for found in sets], np.uint8)
                lookups.append(Lookup(column.codes, added))
    return boosts
