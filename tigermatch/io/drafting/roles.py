"""Finds the roles of which `init` is sure, from the cells alone or with a known header."""

import re

from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import asks_for, mentions, mentions_any
from tigermatch.text.cells import grid_of, whole_number
from tigermatch.text.numbers import age
from tigermatch.text.words import is_word
from tigermatch.text.yes_no import is_yes, yeses

_YES_OR_NO = {
    "header_consent_to_take_part": Role.TAKE_PART,
    "header_consent_to_contact": Role.CONTACT,
    "header_opt_out_of_contact": Role.OPT_OUT,
    "header_of_age": Role.OF_AGE,
}
_PEOPLE = {"header_request": Role.REQUEST, "header_avoid": Role.AVOID}


def find_roles(form: Form) -> None:
    for finding in form.findings:
        if finding.is_plain:
            finding.role = _role(finding, form)
    _tell_seeking_from_gender(form)
    if form.purpose == "mentoring" and len(sides := form.all(Role.SIDE)) > 1:
        for finding in sides:
            finding.role, finding.doubts = None, [Role.SIDE]


def _role(finding: Finding, form: Form) -> Role | None:
    name, cells = finding.name, finding.cells
    if holds_slots(finding):
        available = mentions("hint_available", name) and not mentions("hint_busy", name)
        typed = finding.words == "free text"  # typed slots would not match each other
        return Role.SLOTS if (available or not finding.titled) and not typed else None
    if finding.parts:
        return None
    yes_or_no = shapes.are_yes_or_no(cells, name)
    if asks_for("header_available", name) and "type" in (finding.question or {}) and not yes_or_no:
        return Role.SLOTS
    for header, role in _YES_OR_NO.items():
        if asks_for(header, name) and (yes_or_no or (not cells and role is Role.OPT_OUT)):
            return role if role is Role.OF_AGE or not has_several_yeses(finding) else None
    if yes_or_no and is_word("deal_breaker", grid_of(name)[1]):
        return Role.DEAL_BREAKER if any(f.name == grid_of(name)[0] for f in form.findings) else None
    for header, role in _PEOPLE.items():
        if asks_for(header, name) and not cells:
            return role  # with answers, only once they are seen to name people
    worded = is_scale(finding) and "options" in (finding.question or {})
    if asks_for("header_manager", name) and not yes_or_no and not worded:
        return Role.MANAGER
    if for_rules := _gender_role(finding) or _age_role(finding):
        return for_rules
    if (
        not form.files
        and shapes.sides_in(cells)
        and not mentions_any(name, "hint_partner", "hint_past")
    ):
        return Role.SIDE
    whole = shapes.share(cells, lambda cell: whole_number(cell) is not None) > 0.7
    if mentions("hint_capacity", name) and whole:
        return Role.CAPACITY
    if not is_scale(finding) and (
        mentions("hint_sensitive", name)
        or shapes.share(cells, lambda cell: is_word("sexual_orientation", cell)) > 0.5
    ):
        return None if yes_or_no and mentions("hint_partner", name) else Role.SENSITIVE
    return None


def has_several_yeses(finding: Finding) -> bool:
    """Whether the options differ as "Yes" and "Yes, first name only" do, so `init` must ask."""
    offered = [cell for cell, count in shapes.answers(finding.cells).items() if count > 1]
    counting = yeses(finding.cells, finding.name)
    return any(is_yes(cell, finding.name) and cell not in counting for cell in offered)


def role_of_people(header: str) -> Role | None:
    """REQUEST or AVOID, if the header surely asks for people to meet or to avoid."""
    return next((role for meaning, role in _PEOPLE.items() if asks_for(meaning, header)), None)


def is_scale(finding: Finding) -> bool:
    """Whether the question has ordered steps, unlike a choice, a ranking or free numbers."""
    settings = finding.question or {"type": None}
    return not {"type", "steps", "rank_of"} & settings.keys()


def holds_slots(finding: Finding) -> bool:
    """Whether the cells are time slots. Times of day, as of bedtime, need a header on meeting."""
    if finding.parts:
        return not finding.role
    if shapes.share(finding.cells, shapes.is_moment) > 0.5 and len(finding.cells) > 20:
        return False
    if mentions("hint_birth", finding.name):
        return False
    slots = shapes.share(finding.cells, lambda c: shapes.is_slot(c) or is_word("nothing", c)) > 0.7
    if not slots or not shapes.share(finding.cells, shapes.is_slot):
        return False
    several = (finding.question or {}).get("type") == "multi"
    days = shapes.share(finding.cells, shapes.is_day) > 0.5
    asked = mentions_any(finding.name, "hint_available", "hint_meeting")
    return several or days or asked


def _gender_role(finding: Finding) -> Role | None:
    name, cells = finding.name, finding.cells
    if asks_for("header_gender", name):
        return Role.GENDER if len(cells) <= 10 or shapes.are_genders(cells) else None
    if finding.titled and mentions("refusal_title", name):
        return None  # these may be the genders that someone does not want
    if shapes.are_genders(cells):
        wished = mentions_any(name, "hint_seeking", "hint_partner")
        if shapes.are_genders_sought(cells):  # "Who should pay? Men, Women, Both" is an opinion
            return (
                Role.SEEKING
                if wished or not finding.titled or _share_of_lists(finding) > 0
                else None
            )
        return Role.SEEKING if wished and finding.titled else Role.GENDER
    every = shapes.share(cells, lambda cell: is_word("every_gender", cell)) == 1
    seeks = asks_for("header_seeking", name) or (every and asks_for("hint_seeking", name))
    return Role.SEEKING if seeks and cells else None


def _age_role(finding: Finding) -> Role | None:
    name, cells = finding.name, finding.cells
    if not (
        mentions("hint_age", name) or asks_for("header_age", name) or mentions("hint_of_age", name)
    ):
        return None
    if shapes.share(cells, _is_age) < 0.5:
        return None
    if asks_for("header_age", name) or asks_for("header_of_age", name):
        return Role.AGE
    least, most = mentions("hint_least", name), mentions("hint_most", name)
    plain = shapes.share(cells, lambda cell: whole_number(cell) is not None) > 0.5
    if least == most or not plain or mentions("hint_gap", name) or not mentions("hint_age", name):
        return None
    words = re.findall(r"\w+", name)
    about_partner = mentions_any(name, "hint_partner", "hint_seeking")
    if about_partner or len(words) <= 2:
        return Role.LEAST_AGE if least else Role.MOST_AGE
    return None


def _is_age(cell: str) -> bool:
    """Whether the cell is an age. A number up to 10 is more likely the code of an age band."""
    try:
        return age(cell)[1] > 10
    except ValueError:
        return False


def _share_of_lists(finding: Finding) -> float:
    return shapes.share(finding.cells, lambda cell: re.search("[,;]", cell))


def _tell_seeking_from_gender(form: Form) -> None:
    """Of several columns of genders, one is the respondent's own. The others are asked about."""
    own = form.all(Role.GENDER)
    known = [finding for finding in own if asks_for("header_gender", finding.name)]
    if len(own) == 2 and not form.one(Role.SEEKING):
        fewer, more = sorted(own, key=_share_of_lists)
        if _share_of_lists(more) > 2 * _share_of_lists(fewer) and more not in known:
            more.role = Role.SEEKING
            return
    for finding in own if len(own) > 1 else ():
        if finding not in known[:1] and not (known and form.one(Role.SEEKING)):
            finding.role = None
            finding.doubts = [Role.GENDER] * (not known) + [Role.SEEKING]
    for finding in form.all(Role.SEEKING) if len(form.all(Role.SEEKING)) > 1 else ():
        finding.role, finding.doubts = None, [Role.SEEKING]
