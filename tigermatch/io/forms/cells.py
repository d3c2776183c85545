"""What one cell of a questionnaire export means. A fault is a ValueError with its mend."""

import re
from typing import Any, NamedTuple

from tigermatch.data.people import Column
from tigermatch.data.questions import ANY_ANSWER, Question, domain_key
from tigermatch.errors import InputError, quoted
from tigermatch.text.cells import fold, parse_json, python_list, selection, whole_number
from tigermatch.text.words import bare, is_word, pattern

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
    """The positions of the options in a person's own answer; none if it is blank."""
    if question.counts_as_blank(cell):
        return ()
    if question.rank_of:
        return _rank(question, _items(question, cell))
    if question.type in ("multi", "priority") or is_list(cell):
        places = _places(question, _items(question, cell))
        if len(places) > 1 and question.type in ("scale", "single"):
            raise ValueError("is several answers to a question that takes one. Keep one.")
        return places
    try:
        return (question.place(cell),)
    except ValueError:
        if question.write_ins:
            return ()
        raise


def numbers_mean_steps(question: Question, column: Column) -> bool:
    """Whether a bare 2 in a column of accepted answers is two steps, or the answer 2."""
    if question.accept_numbers or question.type != "scale" or question.steps:
        return question.accept_numbers != "answers"
    numbers = {cell: n for cell in column.cells if (n := whole_number(cell)) is not None}
    texts = [c for c in column.cells if c not in numbers and not question.counts_as_blank(c)]
    if any(len(selection(c, question.places)) > 1 for c in texts if c[0] != "{" and not is_list(c)):
        return False
    on_scale = range(question.min, question.min + question.size)
    if numbers and not texts and all(n in on_scale for n in numbers.values()):
        raise InputError(
            f"{column.source}, column {quoted(column.name)}: its numbers could be steps from one's "
            'own answer, or the answers accepted. Set `accept_numbers` to "steps" or "answers".'
        )
    return True


def limits(question: Question, bare_steps: bool, cell: str) -> Limits:
    """Read which answers a person accepts: the paper's JSON, a tolerance or a list of options."""
    cell = "" if cell == "null" or question.counts_as_blank(cell) else cell
    counts_steps = question.type == "scale" and (bare_steps or whole_number(cell) is None)
    if _is_json_object(cell):
        values, tolerance = listed_in(cell), parse_json(cell).get("tol")
    elif (counts_steps and whole_number(cell) is not None) or (
        fold(cell) not in question.places
        and (_in_words(cell) is not None or (counts_steps and _steps(cell) is not None))
    ):
        values, tolerance = None, cell
    else:
        values, tolerance = _items(question, cell), None
    if values and (places := _places(question, values)):
        return Limits(places, 0)
    if tolerance in (None, ""):
        if question.accept != "near":
            return Limits(None, question.tolerance or 0)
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


def listed_in(cell: str) -> list[Any] | None:
    """The answers listed in the paper's JSON; [] for a tolerance; None for any other cell."""
    if not _is_json_object(cell):
        return [] if cell == "null" or _in_words(cell) is not None else None
    spec = parse_json(cell)
    if spec.get("mode") == "range" and spec.get("tol") not in (None, ""):
        return []
    values: Any = next((spec[k] for k in ("vals", "opts", "acc") if spec.get(k)), [])
    return values if isinstance(values, list) else [values]


def is_list(cell: str) -> bool:
    """Whether the cell is written as a list in JSON or Python."""
    return cell.startswith("[") or python_list(cell) is not None


def domains_named(option: str) -> set[str]:
    """The keys of the domains that an option of the priority question names."""
    return {key := domain_key(option), _PRIORITY_DOMAINS.get(key, key)}


def _is_json_object(cell: str) -> bool:
    return cell.startswith("{") and not is_list(cell)


def _rank(question: Question, items: list[str]) -> tuple[int, ...]:
    """The rank of the option `rank_of` among the items. If it is named twice, the better one."""
    ranking = list(dict.fromkeys(place for item in items for place in _places(question, [item])))
    place = question.place(question.rank_of or "")
    return (ranking.index(place),) if place in ranking else ()


def _items(question: Question, cell: str) -> list[str]:
    return [item for item in selection(cell, question.known) if not question.counts_as_blank(item)]


def _places(question: Question, items: list[Any]) -> tuple[int, ...]:
    places = set()
    for item in items:
        try:
            places.add(question.place(str(item)))
        except ValueError as fault:
            if not question.write_ins:
                raise ValueError(f"holds {quoted(item)}, which {fault}") from None
    return tuple(sorted(places))


def _in_words(tolerance: str) -> int | None:
    if is_word("tolerance_any", tolerance):
        return ANY_ANSWER
    return 0 if is_word("tolerance_same", tolerance) else None


def _steps(text: str) -> int | None:
    if (steps := _in_words(text)) is not None:
        return steps
    text = pattern("tolerance_steps").sub("", bare(re.sub(r"(?<=\d)(?=[a-zA-Z])", " ", text)))
    steps = whole_number(re.sub(r"^\s*(±|\+/?-)", "", text))
    return steps if steps is not None and steps >= 0 else None
