"""What one cell of a questionnaire export means. A fault is a ValueError with its mend."""

import re
from typing import Any, NamedTuple

from tigermatch.errors import quoted
from tigermatch.intake.questions import Question, domain_key
from tigermatch.intake.text import fold, parse_json, selection, whole_number

ANY_ANSWER = 999
_TOLERANCE_WORDS = {"same answer": 0, "same": 0, "any answer": ANY_ANSWER, "any": ANY_ANSWER}
_PRIORITY_DOMAINS = {
    "shared values": "values",
    "communication style": "communication",
    "activity interests": "social",
    "daily routine compatibility": "lifestyle",
    "intellectual connection": "friendship",
}


class Limits(NamedTuple):
    """What a person accepts: answers within `tolerance` steps of these places, or of their own."""

    places: tuple[int, ...] | None
    tolerance: int


def chosen(question: Question, cell: str) -> tuple[int, ...]:
    """The places of the options in an own answer; none if it is blank."""
    if question.type in ("multi", "priority") or cell.startswith("["):
        places = _places(question, selection(cell, question.places))
        if len(places) > 1 and question.type in ("scale", "single"):
            raise ValueError("is several answers to a question that takes one. Keep one.")
        return places
    return (question.place(cell),) if cell else ()


def limits(question: Question, cell: str) -> Limits:
    """Read an acceptability: the paper's JSON, a tolerance in words, or a list of options."""
    if cell.startswith("{"):
        spec = parse_json(cell)
        values = next((spec[k] for k in ("vals", "opts", "acc") if spec.get(k)), None)
        tolerance = spec.get("tol")
        if spec.get("mode") == "range" and tolerance not in (None, ""):
            values = None
    elif (question.type == "scale" and not cell.startswith("[") and _steps(cell) is not None) or (
        fold(cell) in _TOLERANCE_WORDS and fold(cell) not in question.places
    ):
        values, tolerance = None, cell
    else:
        values, tolerance = selection("" if cell == "null" else cell, question.places), None
    if values:
        return Limits(_places(question, values if isinstance(values, list) else [values]), 0)
    if tolerance in (None, ""):
        usual = 1 if question.type == "scale" and question.size > 3 else 0
        return Limits(None, usual if question.tolerance is None else question.tolerance)
    if (steps := _steps(str(tolerance))) is None:
        raise ValueError(
            f"has the tolerance {quoted(tolerance)}. Use a whole number of steps, "
            "'Same answer', '±1 step', '±2 steps' or 'Any answer'."
        )
    if question.type == "scale":
        return Limits(None, min(steps, ANY_ANSWER))
    return Limits(tuple(range(question.size)) if steps >= ANY_ANSWER else None, 0)


def priorities(question: Question, cell: str) -> set[str]:
    """The keys of the domains that an answer to the priority question names."""
    names = [domain_key(question.options[place]) for place in chosen(question, cell)]
    return {*names, *(_PRIORITY_DOMAINS[name] for name in names if name in _PRIORITY_DOMAINS)}


def _places(question: Question, items: list[Any]) -> tuple[int, ...]:
    places = set()
    for item in items:
        try:
            places.add(question.place(str(item)))
        except ValueError as fault:
            raise ValueError(f"holds {quoted(item)}, which {fault}") from None
    return tuple(sorted(places))


def _steps(text: str) -> int | None:
    if fold(text) in _TOLERANCE_WORDS:
        return _TOLERANCE_WORDS[fold(text)]
    steps = whole_number(re.sub(r"^(±|\+/?-)\s*|\s*steps?$", "", fold(text)))
    return steps if steps is not None and steps >= 0 else None
