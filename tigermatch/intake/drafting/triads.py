"""Finds the columns that say what one accepts on a question, and how much it matters."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from tigermatch.intake import cells
from tigermatch.intake.drafting.headers import mentions, title
from tigermatch.intake.layout import grid_of
from tigermatch.intake.options import split_cells, tally
from tigermatch.intake.questions import Question, importance_level
from tigermatch.intake.text import fold, whole_number
from tigermatch.intake.words import is_word, pattern
from tigermatch.people import Column

_LISTING = ("options", "skip", "write_ins")


def stem(name: str) -> str:
    """What the three headers of `SELF_Q1` or of `Tidy [Importance]` have in common."""
    return " ".join(re.findall(r"[^\W_]+", pattern("triad_part").sub(" ", title(name))))


def part_of(name: str, column: Column, earlier: Collection[str]) -> str | None:
    """The setting that names this column, if it belongs to a question of an `earlier` stem."""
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
    if scale and all(whole_number(cell) is not None for cell in column.cells if cell):
        question["accept_numbers"] = "steps" if mentions("triad_steps", name) else "answers"
    if scale or "options" in question:
        model = Question.parse(question, name)
        if _readable(column, partial(cells.limits, model, cells.numbers_mean_steps(model, column))):
            return question
    if scale or not _adds_few_options(own, column):
        return None
    # People accept options that nobody gave. A question that lists none takes them from both.
    return {key: value for key, value in question.items() if key not in _LISTING}


def _adds_few_options(own: Column, accepted: Column) -> bool:
    def items(cells: Counter[str]) -> set[str]:
        return {fold(item) for found in split_cells(cells).values() for item in found}

    try:
        lists = Counter({c: n for c, n in tally(accepted).items() if cells.listed_in(c) is None})
    except ValueError:
        return False
    known = items(tally(own))
    return len(items(lists) - known) <= len(known)


def _readable(column: Column, read: Callable[[str], object]) -> bool:
    try:
        column.parse(read)
    except ValueError:
        return False
    return True
