"""Finds the columns that say which answers a person accepts, and how much a question matters.

With the column of own answers, they are a question's triad.
"""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from tigermatch.data.people import Column
from tigermatch.data.questions import Question, importance_level
from tigermatch.io.drafting.headers import mentions, title
from tigermatch.io.forms import cells
from tigermatch.io.forms.choices import with_options
from tigermatch.io.tables.table import Table
from tigermatch.text.cells import fold, grid_of, whole_number
from tigermatch.text.numbers import gives_no_answer
from tigermatch.text.words import is_word, pattern

_LISTING = ("options", "skip", "write_ins")


def stem(name: str) -> str:
    """What the three headers of `SELF_Q1` or of `Tidy [Importance]` have in common."""
    return " ".join(re.findall(r"[^\W_]+", pattern("triad_part").sub(" ", title(name))))


def part_of(name: str, column: Column, earlier: Collection[str]) -> str | None:
    """`accept_column` or `importance_column`, if the column is one. `earlier` are earlier stems."""
    answers = [cell for cell in column.cells[:100] if cell]
    marked = bool(grid_of(name)[1]) or bool(re.match(r"(?i)(acc|imp)_", name))
    # "Is smoking acceptable?" with a yes or a no is no list of accepted answers.
    if mentions("consent", name) or (not marked and _plain_yes_or_no(answers)):
        return None
    # "Career importance" is a question of its own, unless "Career" was asked.
    topic = not marked and re.fullmatch(r"([\w ]+) importance", title(name))
    matters = mentions("triad_matters", name) and not (topic and stem(name) not in earlier)
    vetoes = any(is_word("importance_veto", cell) for cell in answers)
    if matters or (vetoes and _readable(column, lambda cell: cell and importance_level(cell))):
        return "importance_column"
    in_steps = any(
        re.match(r"±|\+/-|\{\"(tol|mode|acc)", cell) or fold(cell) in ("same answer", "any answer")
        for cell in answers
    )
    return "accept_column" if in_steps or mentions("triad_accepts", name) else None


def _plain_yes_or_no(answers: list[str]) -> bool:
    return bool(answers) and all(is_word("yes", a) or is_word("no", a) for a in answers)


def attached(
    question: dict[str, Any], own: Column, part: str, name: str, column: Column
) -> dict[str, Any] | None:
    """The question with this column as one of its parts, if the cells can be read so."""
    question = question | {part: name}
    if part == "importance_column":
        return question if _readable(column, lambda cell: cell and importance_level(cell)) else None
    scale = question.get("type", "scale") == "scale"
    given = (cell for cell in column.cells if cell and not gives_no_answer(cell))
    if scale and all(whole_number(cell) is not None for cell in given):
        question["accept_numbers"] = "steps" if mentions("triad_steps", name) else "answers"
    if (scale or "options" in question) and _fits(question, column):
        return question
    if scale:
        return None
    # People accept options that nobody gave. A question that lists none takes them from both.
    open_ended = {key: value for key, value in question.items() if key not in _LISTING}
    table = Table(own.source, [own.name, column.name], {0: own, 1: column}, len(own.codes))
    names = dict(zip(("column", "accept_column"), table.names, strict=True))
    with suppress(ValueError):
        own_options, all_options = (
            with_options(table, Question.parse(open_ended | names | accepts, name), ())
            for accepts in ({"accept_column": None}, {})
        )
        if all_options.size <= 2 * own_options.size and _fits(all_options.model_dump(), column):
            return open_ended
    return None


def _fits(question: dict[str, Any], accepted: Column) -> bool:
    model = Question.parse(question, accepted.name)
    try:
        steps = cells.numbers_mean_steps(model, accepted)
    except ValueError:
        return False
    return _readable(accepted, partial(cells.limits, model, steps))


def _readable(column: Column, read: Callable[[str], object]) -> bool:
    try:
        column.parse(read)
    except ValueError:
        return False
    return True
