"""Finds the columns on which the members of a group should differ, and suggests rules on them."""

from collections.abc import Iterator

from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import asks_for, mentions, mentions_any
from tigermatch.io.drafting.writing import Section, rule_section
from tigermatch.text.words import has_word
from tigermatch.text.yes_no import is_yes

_MOST_OF_A_ROLE = 2
_MAY_HURT = ("consent", "contact", "own_details", "opt_out", "deal_breaker", "hint_taking_part")


def find_team_columns(form: Form) -> None:
    """Scored by likeness, these would put all the leaders or all the designers in one group."""
    for finding in form.findings if form.is_for_groups else ():
        choice = (finding.question or {}).get("type") in ("single", "multi")
        if finding.is_plain and choice and not mentions_any(finding.name, *_MAY_HURT):
            finding.role = _role(finding)


def _role(finding: Finding) -> Role | None:
    name = finding.name
    if shapes.are_yes_or_no(finding.cells, name):
        return Role.TEAM_ROLE if mentions("hint_leader", name) else None
    if mentions("hint_skills", name):
        return Role.SKILLS
    if mentions("hint_team_role", name):
        return Role.TEAM_ROLE
    return Role.DEPARTMENT if asks_for("header_department", name) else None


def team_suggestions(finding: Finding) -> Iterator[Section]:
    """The ways to use a column when forming groups. The organiser has to switch them on."""
    name, question = finding.name, finding.question or {}
    match finding.role:
        case Role.GENDER:
            yield _group_rule("For nobody to be the only one of their gender", "not_alone", name)
            return
        case Role.SKILLS:
            aim = "For each group to have someone with each of these"
            yield _group_rule(aim, "covers", name, options=question.get("options"))
        case Role.TEAM_ROLE if leading := _leading_answers(finding):
            yield _group_rule("For a leader in each group", "count", name, values=leading, least=1)
        case Role.TEAM_ROLE:
            aim = "To limit how many in a group have one role"
            yield _group_rule(aim, "count", name, most=_MOST_OF_A_ROLE)
        case Role.DEPARTMENT:
            comment = "For no two in a group to have the same one, take out the # below."
            yield rule_section(comment, "different", name)._replace(active=False)
        case _:
            return
    comment = "To prefer groups whose members differ here, take out the # below."
    yield Section(comment, question | {"mix": True}, "[[question]]", active=False)


def _group_rule(aim: str, kind: str, attribute: str, **settings: object) -> Section:
    section = rule_section(f"{aim}, take out the # below.", kind, attribute, **settings)
    return section._replace(heading="[[group_rule]]", active=False)


def _leading_answers(finding: Finding) -> list[str]:
    options = (finding.question or {}).get("options", ())
    if shapes.are_yes_or_no(finding.cells, finding.name):
        return [option for option in options if is_yes(option, finding.name)]
    return [o for o in options if has_word("hint_leader", o) and not shapes.refuses(o)]
