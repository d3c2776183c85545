"""Finds the columns that say what one accepts on a question, and how much it matters."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from tigermatch.intake import cells
from tigermatch.intake.options import split_cells, tally
from tigermatch.intake.questions import Question, importance_level
from tigermatch.intake.text import fold, whole_number
from tigermatch.people import Column

_PART = re.compile(
    r"(?:^|\b|_)(self|own|tolerance|acc|accept\w*|imp(?:_label)?|importance|matters|weight)"
    r"(?:_|\b|$)"
)
_ACCEPTS = re.compile(
    r"^acc_|\baccept(able|ed|ability)?\W*$|\b(answers?|which)\b.*\baccept|(you|i) accept (in|from)"
    r"|(partner|match|roommate)('s)? (answer|response)|[\[(-] ?tolerance\W*$"
    r"|(partner|match|roommate) (should|may|can) (be|answer)\W*$"
    r"|how (far|different|close)\b.*\b(partner|match|answer)"
)
_MATTERS = re.compile(
    r"^imp_|\bimportance( \(\d+\))?\W*$|how (important is|much does) (this|that|it)"
    r"( question| answer| one)?( matter)?( (to|for) you)?( in a \w+)?( \(\d+\))?\W*$"
)
_COUNTS_STEPS = re.compile(r"^acc_|step|toleran|how (far|different|close)")


def stem(name: str) -> str:
    """What the three headers of `SELF_Q1` or of `Tidy [Importance]` have in common."""
    return " ".join(re.findall(r"[^\W_]+", _PART.sub(" ", fold(name))))


def part_of(name: str, column: Column, earlier: list[str]) -> str | None:
    """The setting that would name this column, if it speaks of one of the `earlier` questions."""
    title = re.sub(r"(?<=\w)_(?=accept|importance)", " ", fold(name))
    answers = set(map(fold, column.cells[:100]))
    # "Career importance" is a question of its own, unless "Career" was asked.
    topic = re.fullmatch(r"([\w ]+) importance", title)
    alone = topic and stem(topic[1]) not in map(stem, earlier)
    if (_MATTERS.search(title) and not alone) or (
        "mandatory" in answers and _readable(column, lambda cell: cell and importance_level(cell))
    ):
        return "importance_column"
    in_steps = any(re.match(r"±|\+/-|(same|any) answer$|\{\"(tol|mode|acc)", a) for a in answers)
    return "accept_column" if in_steps or _ACCEPTS.search(title) else None


def attached(
    question: dict[str, Any], part: str, name: str, column: Column
) -> dict[str, Any] | None:
    """The question with this column as one of its parts, if the cells can be read so."""
    question = question | {part: name}
    if part == "importance_column":
        return question if _readable(column, lambda cell: cell and importance_level(cell)) else None
    scale = question.get("type", "scale") == "scale"
    if scale and all(whole_number(cell) is not None for cell in column.cells if cell):
        question["accept_numbers"] = "steps" if _COUNTS_STEPS.search(fold(name)) else "answers"
    for wider in (question, _with_unchosen(question, column)):
        model = Question.parse(wider, name)
        if _readable(column, partial(cells.limits, model, cells.numbers_mean_steps(model, column))):
            return wider
    return None


def _with_unchosen(question: dict[str, Any], column: Column) -> dict[str, Any]:
    """The question with the options that people accept though nobody gave them."""
    if question.get("type", "scale") == "scale":
        return question
    known = {
        *map(fold, question["options"]),
        *map(fold, question.get("skip", ())),
        *cells.TOLERANCE_WORDS,
    }
    items = [item for cell in split_cells(tally(column)).values() for item in cell]
    new = {fold(item): item for item in items if fold(item) not in known}
    if len(new) > len(question["options"]) or any(item.startswith("{") for item in new):
        return question
    return question | {"options": sorted([*question["options"], *new.values()], key=fold)}


def _readable(column: Column, read: Callable[[str], object]) -> bool:
    try:
        column.parse(read)
    except ValueError:
        return False
    return True
