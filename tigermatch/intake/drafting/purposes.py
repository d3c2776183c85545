"""The rules that an export's columns, and the purpose of the round, call for."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from tigermatch.errors import InputError, quoted
from tigermatch.intake.drafting.roles import Role, side_of
from tigermatch.intake.drafting.scales import WITHHELD
from tigermatch.intake.drafting.survey import Finding
from tigermatch.intake.drafting.writing import Section
from tigermatch.intake.layout import grid_of
from tigermatch.intake.numbers import age, number
from tigermatch.intake.text import fold

_ADULT = 18
_USUAL_GAP = 5


def with_role(findings: list[Finding], role: Role) -> list[Finding]:
    """The columns in a role that anyone filled in, the fullest first."""
    return sorted(
        (f for f in findings if f.role is role and f.cells), key=lambda f: -f.cells.total()
    )


def rules_for(findings: list[Finding], purpose: str | None, source: str) -> list[Section]:
    one = {role: found[0] for role in Role if (found := with_role(findings, role))}
    if purpose == "dating" and not {Role.GENDER, Role.SEEKING} <= one.keys():
        raise InputError(
            f"{source}: dating needs a column of gender and one of the genders sought, and "
            f"{'the second' if Role.GENDER in one else 'the first'} is missing. Ask both in the "
            "form, name the columns Gender and Seeking, or use --for friends."
        )
    if purpose == "mentoring" and Role.SIDE not in one:
        raise InputError(
            f"{source}: mentoring needs a column in which each person is a Mentor or a Mentee, "
            "with some of both. Add one."
        )
    rules = [*_gender_rules(one), *_age_rules(one)]
    if side := one.get(Role.SIDE):
        answers = {side_of(fold(cell)): cell for cell, _ in reversed(side.cells.most_common())}
        sides = [answers["mentor"], answers["mentee"]]
        rules.append(_rule("Mentors meet only mentees.", "sides", side, sides=sides))
    if slots := with_role(findings, Role.SLOTS):
        grid = grid_of(slots[0].name)[0]
        rows = [f.name for f in findings if f.cells and grid and grid_of(f.name)[0] == grid]
        settings = {"kind": "overlap", "attribute": rows or slots[0].name}
        rules.append(Section("Partners share a time slot.", settings, "[[rule]]"))
    for finding in findings if purpose == "roommates" else ():
        if finding.question and re.search(r"^(do you |are you a |i )?smok", fold(finding.name)):
            comment = f"Roommates give the same answer to {quoted(finding.name)}."
            rules.append(_rule(comment, "same", finding, skip=_withheld(finding)))
    return rules


def _rule(comment: str, kind: str, on: Finding, active: bool = True, **settings: Any) -> Section:
    settings = {name: value for name, value in settings.items() if value}
    return Section(comment, {"kind": kind, "attribute": on.name, **settings}, "[[rule]]", active)


def _gender_rules(one: dict[Role, Finding]) -> Iterator[Section]:
    gender, seeking = one.get(Role.GENDER), one.get(Role.SEEKING)
    if gender and seeking:
        comment = "Each one's gender must be among those that the other seeks."
        yield _rule(comment, "seeks", gender, wants=seeking.name)
    elif gender:
        comment = "Gender plays no part. To pair within a gender, take out the # below."
        yield _rule(comment, "same", gender, active=False, skip=_withheld(gender))


def _age_rules(one: dict[Role, Finding]) -> Iterator[Section]:
    apart = "Minors and adults both take part, and are kept apart. A blank age meets nobody."
    if (adult := one.get(Role.ADULT)) and len(set(map(fold, adult.cells))) > 1:
        yield _rule(apart, "same", adult, skip=_withheld(adult))
    if not (own := one.get(Role.AGE)):
        return
    unread = _unreadable([own], age)
    bands = [age(cell) for cell in own.cells if cell not in unread]
    youngest = min((least for least, _ in bands), default=math.inf)
    if youngest < _ADULT <= max(most for _, most in bands):
        yield _rule(apart, "minors", own, skip=unread)
    elif bands:
        # Active wherever it costs nothing now, since more answers may come after the draft.
        free = not unread and "" not in own.column.cells
        comment = "Should minors and adults both answer, " + (
            "they are kept apart." if free else "take out the # below to keep them apart."
        )
        yield _rule(comment, "minors", own, active=free, skip=unread)
    if not bands or any(least != most for least, most in bands):
        return
    limits = {"min_column": one.get(Role.LEAST_AGE), "max_column": one.get(Role.MOST_AGE)}
    names = {setting: finding.name for setting, finding in limits.items() if finding}
    skip = sorted({*unread, *_unreadable(list(filter(None, limits.values())), number)})
    if names:
        yield _rule(
            "Each one's age is within the other's limits.", "within", own, True, skip=skip, **names
        )
    else:
        comment = "To limit the gap in age, take out the # below."
        yield _rule(comment, "within", own, active=False, gap=_USUAL_GAP, skip=skip)


def _withheld(finding: Finding) -> list[str]:
    return sorted(cell for cell in finding.cells if WITHHELD.fullmatch(fold(cell)))


def _unreadable(findings: list[Finding], read: Callable[[str], object]) -> list[str]:
    unread = []
    for cell in sorted({cell for finding in findings for cell in finding.cells}):
        try:
            read(cell)
        except ValueError:
            unread.append(cell)
    return unread
