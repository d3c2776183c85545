"""Pairs the columns of two forms that ask the same thing."""

import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import TOOL_ROLES, Finding, Form, Role
from tigermatch.io.drafting.headers import mentions, title
from tigermatch.io.drafting.offers import direction, items_of, overlap
from tigermatch.io.drafting.roles import is_scale
from tigermatch.io.drafting.scales import in_order
from tigermatch.io.drafting.seniority import may_be_seniority
from tigermatch.text.cells import grid_of, name_key
from tigermatch.text.words import is_word, pattern

# One setting reads such a column for both sides. For other roles, each side's gets its own rule.
_SHARED_ROLES = (
    *(Role.ID, Role.EMAIL, Role.NAME, Role.AGE, Role.BIRTH, Role.OF_AGE, Role.GENDER, Role.SEEKING),
    *(Role.LEAST_AGE, Role.MOST_AGE, Role.CAPACITY, Role.SLOTS, Role.BUSY, Role.ZONE, Role.PLACE),
    *(Role.LATITUDE, Role.LONGITUDE),
)
_STEM = 4  # letters
_ENOUGH = 10  # answers, to show where a scale ends


class Counterparts(NamedTuple):
    one: Finding
    other: Finding
    sure: bool


def counterparts(first: Form, second: Form) -> list[Counterparts]:
    """The surest pairs are made first. Only the same wording or the same role is sure."""
    pairs: list[Counterparts] = []
    free = [[f for f in form.findings if f.role not in TOOL_ROLES] for form in (first, second)]

    def pair(likeness: Callable[[Finding, Finding], float], sure: bool) -> None:
        scored = [(likeness(one, other), one, other) for one, other in product(*free)]
        for alike, one, other in sorted(scored, key=lambda entry: -entry[0]):
            if alike and one in free[0] and other in free[1] and _rows(one) == _rows(other):
                pairs.append(Counterparts(one, other, sure))
                free[0].remove(one)
                free[1].remove(other)

    pair(lambda a, b: not (a.owner and b.owner) and name_key(a.name) == name_key(b.name), True)
    pair(lambda a, b: _same_role(a, b, a.role, b.role), True)
    pair(lambda a, b: _may_pair(a, b) and _wording(a) == _wording(b), True)
    pair(lambda a, b: _same_role(a, b, _likeliest(a), _likeliest(b)), False)
    pair(lambda a, b: _may_pair(a, b) and _may_guess(a, b) and _likeness(a, b, free), False)
    for one, other, _ in list(pairs):
        pairs += _parts(one, other, free)
    return pairs


def have_same_answers(one: Finding, other: Finding) -> bool:
    """Whether the two could be answered on one scale, or from one list of options."""
    both = one, other
    numeric = [shapes.share(f.cells, lambda cell: re.fullmatch(r"[-\d.,]+", cell)) for f in both]
    if max(numeric) > 0.8:
        low, high = sorted((f.question or {}).get("max", 0) for f in both)
        rescaled = 0 < 2 * low <= high and all(f.cells.total() >= _ENOUGH for f in both)
        return min(numeric) > 0.8 and not rescaled
    options = [set(shapes.options(f.cells)) for f in both]
    if all(shapes.are_yes_or_no(f.cells) for f in both) or overlap(*options) >= 0.5:
        return True
    if any(map(is_scale, both)):
        return bool(in_order(options[0] | options[1]))
    return overlap(items_of(one), items_of(other)) >= 0.5


def _rows(finding: Finding) -> list[str]:
    """The rows of a grid that is read as one."""
    return [name_key(grid_of(part)[1] or part) for part in finding.parts]


def _likeliest(finding: Finding) -> Role | None:
    return finding.role or next(iter(finding.doubts), None)


def _same_role(one: Finding, other: Finding, role: Role | None, others: Role | None) -> float:
    if role is not others or role not in _SHARED_ROLES:
        return 0
    if role is Role.NAME:  # a first name is not the other form's full name
        return all(_is_whole_name(finding) for finding in (one, other))
    return one.cells.total() + other.cells.total()


def _is_whole_name(finding: Finding) -> bool:
    return shapes.share(finding.cells, lambda cell: " " in cell) > 0.5


def _may_pair(one: Finding, other: Finding) -> bool:
    """Wants and offers are not the same question, and levels are compared without pairing."""
    both = one, other
    if any(f.role or f.owner or not f.cells or may_be_seniority(f) for f in both):
        return False
    opposed = Role.OFFERS in map(direction, both) or Role.WANTS in map(direction, both)
    listing = any(items_of(f) for f in both) and _wording(one) != _wording(other)
    return any(f.question for f in both) and not (opposed and listing) and have_same_answers(*both)


def _may_guess(one: Finding, other: Finding) -> bool:
    """Two consents stay apart, so that each can be settled for its own side."""
    return Role.TAKE_PART not in (*one.doubts, *other.doubts)


def _wording(finding: Finding) -> list[str]:
    """The header's words, apart from an opening and from whether it says mentor or mentee."""
    text = re.sub(r"^\W*\d+[.)] ", "", title(finding.name))
    for meaning in ("hint_mentees", "hint_mentors"):
        text = pattern(meaning).sub("partner", text)
    while opening := pattern("asking").match(text):
        text = text[opening.end() :].strip()
    return re.findall(r"\w+", text)


def _likeness(one: Finding, other: Finding, free: list[list[Finding]]) -> float:
    """The share of their words that two headers have in common.

    It is a little above 0 for two that share none, but are the only ones left with such answers.
    """
    stems = [
        {
            word[:_STEM]
            for word in _wording(f)
            if len(word) > 2 and not is_word("common_words", word)
        }
        for f in (one, other)
    ]
    if shared := len(stems[0] & stems[1]) / max(1, len(stems[0] | stems[1])):
        return shared if mentions("negation", one.name) == mentions("negation", other.name) else 0
    return 0.001 * (bool(items_of(one)) or sum(_may_pair(one, f) for f in free[1]) == 1)


def _parts(one: Finding, other: Finding, free: list[list[Finding]]) -> Iterator[Counterparts]:
    """The accepted answers and the importance of two questions that are one."""
    for part in ("accept_column", "importance_column"):
        found = [
            next((f for f in own if f.name == (question.question or {}).get(part)), None)
            for question, own in zip((one, other), free, strict=True)
        ]
        if found[0] and found[1]:
            yield Counterparts(found[0], found[1], True)
