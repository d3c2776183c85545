"""Finds the level or the years of experience by which a mentor is to be ahead of a mentee."""

import re
from collections import Counter
from collections.abc import Iterator

from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import asks_for, mentions, mentions_any
from tigermatch.io.drafting.scales import in_order, is_usual_step
from tigermatch.io.drafting.writing import Section, rule_section
from tigermatch.text.cells import fold
from tigermatch.text.words import rung

_NUMBER = re.compile(r"\d\d?([.,]\d+)?( [^\W\d]+)?")  # 7, 2.5 or 7 years
_CALENDAR_YEAR = re.compile(r".*\b(19|20)\d\d\b.*")
_CODE = re.compile(r"(?i)([a-z]{1,5} ?)(\d\d?)")  # L4, Band 6


def find_seniority(form: Form) -> None:
    """It is sure of years, and of steps in a known order. Level 1 may be the lowest or the top."""
    if not form.is_mentoring:
        return
    found = [f for f in form.findings if f.is_plain and may_be_seniority(f)]
    by_side = {side: [f for f in found if form.only_side(f) == side] for side in form.sides}
    shared = [f for f in found if not form.only_side(f)]
    for mentors, mentees in zip(*by_side.values(), strict=False):
        if _are_numbers(mentors.cells) == _are_numbers(mentees.cells):
            mentors.other, mentees.owner = mentees, mentors
            mentors.question = mentees.question = None
            mentees.words = f"the mentees' answer to {mentors.name}"
            shared.append(mentors)
    for finding in shared:
        cells, years = _cells(finding), mentions("hint_experience", finding.name)
        ordered = _count_same_years(finding) if _are_numbers(cells) else _worded_levels(cells)
        named = years or asks_for("header_seniority", finding.name)
        if ordered and named and not form.one(Role.SENIORITY):
            finding.role = Role.SENIORITY
        else:
            finding.doubts = [Role.SENIORITY]


def _count_same_years(finding: Finding) -> bool:
    """Whether both sides' numbers are years of one thing, unlike years of work and of study."""
    names = [own.name for own in (finding, finding.other) if own]
    alike = len({mentions("hint_study", name) for name in names}) == 1
    return alike and all(mentions("hint_experience", name) for name in names)


def may_be_seniority(finding: Finding) -> bool:
    name, cells = finding.name, finding.cells
    wish = mentions_any(name, "hint_partner", "hint_seeking", "hint_least", "hint_most")
    if wish or not cells or finding.parts or shapes.are_yes_or_no(cells):
        return False
    if shapes.share(cells, _CALENDAR_YEAR.fullmatch) > 0.5:  # the earlier, the more senior
        return False
    if asks_for("header_seniority", name) or mentions("hint_experience", name):
        return not shapes.are_agreements(cells)
    steps = shapes.share(cells, lambda cell: rung("career_steps", cell) is not None)
    return steps > (0.3 if mentions("hint_seniority", name) else 0.7)


def seniority_sections(finding: Finding, form: Form) -> Iterator[Section]:
    """None if the levels have no known order."""
    cells, side = _cells(finding), form.one(Role.SIDE)
    levels = None if _are_numbers(cells) else _worded_levels(cells) or _coded_levels(cells)
    if not side or not (levels or _are_numbers(cells)):
        return
    columns = [finding.name, finding.other.name] if finding.other else finding.name
    settings = {"levels": levels, "side_column": side.name, "side": form.sides[0]}
    years = mentions("hint_experience", finding.name) and not levels
    unit = "year" if years else "level"
    for least in (1, 2):
        comment = f"A mentor is at least {least} {unit}{'s' * (least > 1)} above their mentee."
        yield rule_section(comment, "ahead", columns, **settings, least=least)
    if not years and (not levels or _coded_levels(cells)):
        comment = "The lowest number is the most senior, and a mentor is more senior."
        yield rule_section(comment, "ahead", columns, **settings, most=-1)


def _cells(finding: Finding) -> Counter[str]:
    return shapes.answers(finding.cells + (finding.other.cells if finding.other else Counter()))


def _are_numbers(cells: Counter[str]) -> bool:
    return shapes.share(cells, _NUMBER.fullmatch) > 0.9


def _spellings(cells: Counter[str]) -> list[str]:
    return list({fold(cell): cell for cell in reversed(cells)}.values())


def _worded_levels(cells: Counter[str]) -> list[str] | None:
    """The answers from the lowest up, if they are steps of a career, or bands such as `3-5`."""
    options = _spellings(cells)
    steps = {rung("career_steps", option): option for option in options}
    if None not in steps and len(steps) == len(options):
        return [steps[step] for step in sorted(steps, key=lambda step: step or 0)]
    typed = any(cells[o] < 2 and not is_usual_step(o, {*options} - {o}) for o in options)
    return None if typed or _coded_levels(cells) else in_order(options)


def _coded_levels(cells: Counter[str]) -> list[str] | None:
    """Codes such as L3 and L6 by their numbers, with those between that nobody gave."""
    codes = [_CODE.fullmatch(option) for option in _spellings(cells)]
    if not all(codes) or len({fold(code[1]) for code in codes if code}) != 1:
        return None
    given = {int(code[2]): code for code in codes if code}
    prefix = next(iter(given.values()))[1]
    return [
        given[k][0] if k in given else f"{prefix}{k}" for k in range(min(given), max(given) + 1)
    ]
