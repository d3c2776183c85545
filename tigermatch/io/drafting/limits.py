"""Finds the columns that limit how far apart partners are: in age, in time zone or on the map."""

import re
from collections.abc import Iterator

from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import asks_for, mentions, mentions_any, title
from tigermatch.io.drafting.writing import Section, rule_section
from tigermatch.text.words import has_word, is_word
from tigermatch.text.zones import is_zone

_USUAL_HOURS, _USUAL_KM = 3, 25
_WIDEST_GAP = 60  # years or hours
_SHORT = 5  # words; a longer header may be about some other gap in age
_ZONE = re.compile(r"\(?(UTC|GMT) ?[-+\u2212].*|(Africa|America|Asia|Australia|Europe|Pacific)/\S+")
_COORDINATES = re.compile(r"\(?-?\d\d?\.\d{2,}°? ?[NS]?[,; ] ?-?\d{1,3}\.\d{2,}°? ?[EW]?\)?")
_AMOUNT = re.compile(r"\D{0,12}(\d{1,5})(?:[.,]\d+)?\D{0,12}")


def find_limits(form: Form) -> None:
    for finding in form.findings:
        if finding.is_plain and finding.cells and not finding.parts:
            finding.role = _role(finding)
            if finding.role is Role.ZONE and not _holds_zones(finding):
                asked = asks_for("hint_zone", finding.name) or not finding.question
                finding.role, finding.doubts = None, [Role.ZONE] * asked
    for finding in form.findings if _place(form) else ():
        if finding.is_plain and mentions("hint_radius", finding.name) and _are_amounts(finding):
            if _unit(finding) and mentions("hint_travel_limit", finding.name):
                finding.role = Role.RADIUS
            else:
                finding.doubts = [Role.RADIUS]


def _role(finding: Finding) -> Role | None:
    name, cells = finding.name, finding.cells
    if shapes.share(cells, _ZONE.fullmatch) > 0.7 and not mentions("hint_partner", name):
        return Role.ZONE
    if shapes.share(cells, _COORDINATES.fullmatch) > 0.7:
        return Role.PLACE
    if asks_for("header_latitude", name) or asks_for("header_longitude", name):
        return Role.LATITUDE if asks_for("header_latitude", name) else Role.LONGITUDE
    opinion = mentions_any(name, "hint_importance", "hint_statement")
    if opinion or shapes.are_agreements(cells):
        return None
    either_way = mentions("hint_either_way", name) and are_gaps(finding)
    if mentions("hint_zone", name):
        if either_way or (are_gaps(finding) and mentions_any(name, "hint_most", "hint_partner")):
            return Role.ZONE_GAP
        wish = mentions_any(name, "hint_partner", "hint_demand", "hint_either_way")
        return None if wish or shapes.are_yes_or_no(cells) else Role.ZONE
    # A bare "Age gap" from 1 to 5 could be a rating.
    measured = mentions_any(name, "unit_years", "hint_most") or "±" in name
    measured = measured or shapes.share(cells, lambda cell: not cell.isdigit()) > 0.5
    wished = mentions_any(name, "hint_partner", "hint_seeking", "hint_demand")
    wished = wished or len(re.findall(r"\w+", title(name))) <= _SHORT
    about_age = mentions("hint_age", name) and not mentions("hint_least", name)
    return Role.AGE_GAP if either_way and measured and wished and about_age else None


def _holds_zones(finding: Finding) -> bool:
    """Numbers without a sign are offsets only if the header says so. They may be codes."""
    if shapes.share(finding.cells, str.isdigit) == 1:
        return bool(re.search("utc|gmt", title(finding.name)))
    return shapes.share(finding.cells, is_zone) > 0.5


def are_gaps(finding: Finding) -> bool:
    return _are_amounts(finding, _WIDEST_GAP)


def _are_amounts(finding: Finding, most: float = float("inf")) -> bool:
    """Whether the cells hold one number each, or say that there is no limit."""

    def is_amount(cell: str) -> bool:
        return (found := _AMOUNT.fullmatch(cell)) is not None and int(found[1]) <= most

    def is_worded(cell: str) -> bool:
        return any(is_word(meaning, cell) for meaning in ("nothing", "gap_unlimited", "gap_zero"))

    amounts = shapes.share(finding.cells, is_amount)
    return amounts > 0 and shapes.share(finding.cells, lambda c: is_amount(c) or is_worded(c)) > 0.8


def _unit(finding: Finding) -> str | None:
    """The one unit in the header, or else any if every number stands with its own."""
    if len(stated := _units_in(finding.name)) == 1:
        return stated[0]
    named = [_units_in(cell) for cell in finding.cells if re.search(r"[1-9]", cell)]
    return named[0][0] if named and all(named) else None


def _units_in(text: str) -> list[str]:
    words = re.sub(r"[\d_]", " ", text)
    return [unit for unit in ("km", "miles") if has_word(f"measure_{unit}", words)]


def _place(form: Form) -> list[Finding]:
    """The columns that say where someone is: one, or latitude and longitude."""
    both = [*form.all(Role.LATITUDE)[:1], *form.all(Role.LONGITUDE)[:1]]
    return both if len(both) == 2 else form.all(Role.PLACE)[:1]


def subjects(role: Role | None, form: Form) -> list[Finding]:
    """The columns that an own limit in this role is a limit on."""
    if role is Role.RADIUS:
        return _place(form)
    return form.all(Role.ZONE)[:1] if role is Role.ZONE_GAP else []


def limit_sections(role: Role, finding: Finding, form: Form) -> Iterator[Section]:
    """The rules that a column in one of this module's roles can make."""
    name, about = finding.name, [subject.name for subject in subjects(role, form)]
    match role:
        case Role.AGE_GAP:
            for age in form.perhaps(Role.AGE)[:1]:
                comment = "Two ages differ by no more than either person's own gap."
                yield rule_section(comment, "within", age.name, gap_column=name, write_ins=True)
        case Role.ZONE if not form.one(Role.ZONE_GAP):
            comment = (
                f"Partners' clocks are at most {_USUAL_HOURS} hours apart. Change `gap` to suit."
            )
            yield rule_section(comment, "timezone", name, gap=_USUAL_HOURS)
        case Role.ZONE_GAP if about:
            comment = "Partners' clocks are no further apart than either accepts."
            yield rule_section(comment, "timezone", about[0], gap_column=name)
        case Role.RADIUS:
            for unit in [own] if (own := _unit(finding)) else ["km", "miles"]:
                comment = f"Each one lives within the other's radius, in {unit}."
                yield rule_section(comment, "distance", about, radius_column=name, unit=unit)
        case Role.PLACE | Role.LATITUDE if finding in _place(form) and not form.perhaps(
            Role.RADIUS
        ):
            comment = "To limit the distance between partners, take out the # below."
            columns = [f.name for f in _place(form)]
            rule = rule_section(comment, "distance", columns, radius=_USUAL_KM, unit="km")
            yield rule._replace(active=False)
