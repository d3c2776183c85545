"""Turns the columns of an export into `Answers`: own answers, what is accepted, what matters."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data import coverage, limits
from tigermatch.data.answers import PRIORITY, Answers, Stances, entries, is_narrow, is_wide
from tigermatch.data.people import Column
from tigermatch.data.questions import (
    IMPORTANCES,
    PaperQuestion,
    Question,
    domain_key,
    importance_level,
)
from tigermatch.errors import Faults, InputError, quoted
from tigermatch.io.forms import cells, choices
from tigermatch.io.forms.choices import with_options
from tigermatch.io.forms.encoding import (
    UNGIVEN,
    AcceptedAnswers,
    Coding,
    Lookup,
    count_wishes,
    encode,
)
from tigermatch.io.tables.table import Table
from tigermatch.kernels.bits import pack, unpacked
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import joint_classes
from tigermatch.text.cells import fold, name_key
from tigermatch.text.files import read_json
from tigermatch.text.numbers import gives_no_answer

_PRIORITY_DOMAIN = "importance weighting"


def check_questions(questions: Sequence[Question], source: object) -> None:
    scored = [question for question in questions if question.type != "priority"]
    repeats = [name for name, n in Counter(q.label for q in questions).items() if n > 1]
    if repeats:
        raise InputError(
            f"{source}: the question {quoted(repeats[0])} is listed twice. Remove one."
        )
    if not scored:
        raise InputError(f"{source}: there is no question to score. List at least one.")
    limits.QUESTIONS.check(len(scored), source)
    limits.ANSWERS.check(sum(map(entries, scored)), source)


def read_answers(table: Table, questions: Sequence[Question], executor: Executor) -> Answers:
    """An error lists the faulty rows of all columns."""
    with Faults() as faults:
        asked = []
        for question in questions:
            with faults.collecting():
                asked.append(with_options(table, question, questions))
            table.release()
        if not faults.lines:
            with faults.collecting():
                answers = _answers(table, asked, executor)
        if faults.lines:  # reading stops at the first faulty column
            for question in asked:
                with faults.collecting():
                    _check_cells(table, question, asked, faults)
                table.release()
    return answers


def _check_cells(
    table: Table, question: Question, questions: Sequence[Question], faults: Faults
) -> None:
    with faults.collecting():
        choices.chosen(question, _own_column(table, question))
    with faults.collecting():
        choices.accepted(question, _accept_column(table, question))
    for column in _importance_columns(table, question):
        with faults.collecting():
            column.parse(_level)
    if question.about:
        _about_column(table, question, questions)


def _answers(table: Table, questions: Sequence[Question], executor: Executor) -> Answers:
    scored = [question for question in questions if question.type != "priority"]
    limits.ANSWERS.check(sum(entries(coverage.on_sheet(q)) for q in scored), table.source)
    names = {domain_key(question.domain): question.domain for question in reversed(scored)}
    keys = sorted(names)
    scored.sort(key=lambda question: (is_wide(question), domain_key(question.domain)))
    domain_of = np.array([keys.index(domain_key(question.domain)) for question in scored])
    boosts = _priorities(table, questions, keys)
    read = [_read_cells(table, question, questions) for question in scored]

    scored = list(map(coverage.on_sheet, scored))
    first_entry = np.cumsum([0, *map(entries, scored)])
    first_word = np.cumsum([0, *(-(-q.size // 64) * is_wide(q) for q in scored)])
    counted = count_wishes(executor, [meant.wishes for meant in read], table.rows)
    codings, stances, first_grade = [], [], 0
    for q, (meant, (wishes, holders)) in enumerate(zip(read, counted, strict=True)):
        question = scored[q]
        held, distinct = _stances(question, meant, wishes, holders)
        stances.append(distinct)
        stance = first_grade - first_entry[q] + held * entries(question)
        first_grade += len(distinct.centre) * entries(question)
        if first_grade >= 2**31:
            fault = "too many distinct sets of options. Ask about fewer options."
            raise _own_column(table, question).error(0, fault)
        entry, words = _entries_and_bits(question, meant.options, first_entry[q])
        answered = Lookup(meant.wishes.answer, choices.any_option(meant.answers))
        sorted_wishes, stance = meant.wishes.table(wishes, stance.astype(np.int32))
        usual = IMPORTANCES.index(question.importance)
        weighing = usual, meant.levels, int(domain_of[q])
        codings.append(
            Coding(entry, words, answered, meant.wishes, sorted_wishes, stance, *weighing)
        )
    sheet = encode(executor, codings, boosts, table.rows, first_entry, first_word)
    return Answers(scored, [names[key] for key in keys], domain_of, stances, sheet)


class _Meanings(NamedTuple):
    """What each distinct cell of one question's columns says."""

    answers: NDArray[np.bool_]  # [cell, option]
    limits: choices.Accepted
    wishes: AcceptedAnswers
    options: Lookup  # [cell, option], of the column that others' wishes are compared with
    levels: list[Lookup]


def _read_cells(table: Table, question: Question, questions: Sequence[Question]) -> _Meanings:
    own = _own_column(table, question)
    answers = choices.chosen(question, own)
    shown, theirs = _about_column(table, question, questions) if question.about else (own, answers)
    codes, options = own.codes, Lookup(shown.codes, theirs)
    if question.coverage:  # a person's two cells make one answer
        codes = joint_classes(own.codes, shown.codes)
        first = np.unique(codes, return_index=True)[1]
        held, answers = coverage.held_and_accepted(
            answers[own.codes[first]], theirs[shown.codes[first]]
        )
        options = Lookup(codes, held)
    column = _accept_column(table, question)
    accepted = choices.accepted(coverage.on_sheet(question), column)
    wishes = AcceptedAnswers(
        codes, len(answers), column.codes if column else None, len(accepted.listed)
    )
    table.release()
    return _Meanings(answers, accepted, wishes, options, _levels(table, question))


def _entries_and_bits(
    question: Question, options: Lookup, first_entry: int
) -> tuple[Lookup, Lookup | None]:
    """Each answer's entry in the sheet and, for a wide question, its options as bits."""
    codes, chosen = options
    if is_narrow(question):
        entry = chosen @ (1 << np.arange(question.size))
    else:
        entry = (chosen.argmax(axis=1) + 1) * chosen.any(axis=1)
    words = Lookup(codes, pack(chosen)) if is_wide(question) else None
    return Lookup(codes, (first_entry + entry).astype(np.uint16)), words


def _own_column(table: Table, question: Question) -> Column:
    return table.need(*question.names("SELF"), purpose=f"the question {quoted(question.column)}")


def _about_column(
    table: Table, question: Question, questions: Sequence[Question]
) -> tuple[Column, NDArray[np.bool_]]:
    """The column that this question is `about`, and its answers in this question's options."""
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
    return column, choices.chosen(other, column)


def _other_column(table: Table, named: str | None, names: list[str]) -> Column | None:
    return table.need(named, purpose="a question") if named else table.find(*names)


def _accept_column(table: Table, question: Question) -> Column | None:
    return _other_column(table, question.accept_column, question.names("ACC"))


def _importance_columns(table: Table, question: Question) -> list[Column]:
    number = _other_column(table, question.importance_column, question.names("IMP"))
    return list(filter(None, (table.find(*question.names("IMP_LABEL")), number)))


def _stances(
    question: Question, meant: _Meanings, wishes: NDArray[np.int64], counts: NDArray[np.int64]
) -> tuple[NDArray[np.int64], Stances]:
    """Which stance each distinct wish has, and the distinct stances.

    A stance is a set of accepted options with a tolerance. Different wishes may share one.
    """
    cell, limit = np.divmod(wishes, meant.wishes.limits)
    tolerance = meant.limits.tolerance
    if question.mix:  # the tolerance is spent on finding what is unlike
        usual, tolerance = _unlike(question, meant.answers, int(tolerance[0])), 0 * tolerance
    else:
        usual = _own_centres(question, meant.answers)
    own, listed = pack(usual)[cell], pack(meant.limits.listed)[limit]
    centre = np.where(listed.any(axis=1, keepdims=True), listed, own)
    keys = np.column_stack([tolerance[limit].astype(np.uint64), centre])
    keys = np.vstack([0 * keys[:1], keys * own.any(axis=1, keepdims=True)])  # 0 is for a blank
    held = np.zeros(len(keys), np.int64)
    for key in keys.T[keys.any(axis=0)]:  # number stances in sorted order, not in that of rows
        rank = np.unique(key, return_inverse=True)[1]
        held = np.unique(held * len(keys) + rank, return_inverse=True)[1] if held.any() else rank
    distinct = np.empty((held.max() + 1, keys.shape[1]), np.uint64)
    distinct[held] = keys
    holders = np.bincount(held[1:], counts, minlength=len(distinct)).astype(np.int64)
    holders[0] = 0
    centres = unpacked(distinct[:, 1:].copy(), question.size)
    return held[1:], Stances(centres, distinct[:, 0].astype(np.int16), holders)


def _own_centres(question: Question, answers: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The options that a person accepts in full if they list none, given their own answer."""
    if question.accept == "near":
        return answers
    order = slice(None, None, -1 if question.accept == "at most" else 1)
    return np.logical_or.accumulate(answers[:, order], axis=1)[:, order]


def _unlike(question: Question, answers: NDArray[np.bool_], tolerance: int) -> NDArray[np.bool_]:
    """The options that a person accepts on a question with `mix`, given their own answer.

    No answer leaves its giver with nobody. Whoever has every option accepts any. A step with no
    other beyond the tolerance accepts the furthest ones, and they accept it.
    """
    if question.type != "scale":
        unlike = ~answers | answers.all(axis=1, keepdims=True)
        return unlike & answers.any(axis=1, keepdims=True)
    steps = np.arange(question.size)
    apart = abs(steps[:, None] - steps)
    needed = np.minimum(tolerance + 1, apart.max(axis=1))
    return answers @ (apart >= np.minimum.outer(needed, needed))


def _levels(table: Table, question: Question) -> list[Lookup]:
    columns = _importance_columns(table, question)
    return [Lookup(column.codes, np.array(column.parse(_level), np.uint8)) for column in columns]


def _level(cell: str) -> int:
    return importance_level(cell) if cell and not gives_no_answer(cell) else UNGIVEN


def _priorities(table: Table, questions: Sequence[Question], keys: list[str]) -> list[list[Lookup]]:
    """For each domain, what naming it as a priority adds to a level."""
    boosts: list[list[Lookup]] = [[] for _ in keys]
    for question in questions:
        if question.type == "priority":
            column = _own_column(table, question)
            chosen = choices.chosen(question, column)
            for key, lookups in zip(keys, boosts, strict=True):
                naming = [key in cells.domains_named(option) for option in question.options]
                added = choices.any_option(chosen[:, naming]) * np.uint8(PRIORITY)
                lookups.append(Lookup(column.codes, added))
    return boosts


# Reads the paper's questions.json.


def read_questions(path: Path) -> list[Question]:
    items = read_json(path, repeats=True)
    items = items.get("questions") if isinstance(items, dict) else items
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{path}: expected a list of {{id, domain, responseType, options}}.")
    return [_from_paper(item, f"{path}, question {k}") for k, item in enumerate(items, 1)]


def _from_paper(item: dict[str, Any], source: str) -> Question:
    for key in ("id", "responseType"):
        if item.get(key) in (None, ""):
            raise InputError(f"{source}: it has no {quoted(key)}. Add one.")
    kind, domain = fold(str(item["responseType"])), str(item.get("domain") or "General")
    options = item.get("options") or ()
    values = {"column": item["id"], "domain": domain, "options": options}
    values["text"] = " ".join(str(item.get("text") or "").split())
    if domain_key(domain) == _PRIORITY_DOMAIN:
        values["type"] = "priority"
    elif steps := re.fullmatch(r"likert(\d{1,3})", kind):
        values["max"] = int(steps[1])
        if isinstance(options, list) and len(options) != values["max"]:
            values["options"] = ()  # labels for the ends alone
    elif kind in ("mc_single", "mc_multi"):
        values["type"] = kind.removeprefix("mc_")
        if not options:  # the export gives them by number
            raise InputError(f"{source}: give the `options` of {quoted(item['id'])}.")
    else:
        raise InputError(
            f"{source}: unknown responseType {quoted(item['responseType'])}. "
            "Use Likert5, Likert6, Likert7, MC_SINGLE or MC_MULTI."
        )
    return PaperQuestion.parse(values, source)
