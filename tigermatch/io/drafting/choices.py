"""The lines of config for each thing that a column is, or may be."""

import re
from collections.abc import Iterator
from datetime import date

from tigermatch.errors import quoted
from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import Choice, Finding, Form, Role
from tigermatch.io.drafting.headers import title
from tigermatch.io.drafting.limits import limit_sections
from tigermatch.io.drafting.offers import offer_sections
from tigermatch.io.drafting.roles import has_several_yeses
from tigermatch.io.drafting.seniority import seniority_sections
from tigermatch.io.drafting.side_tables import same_column
from tigermatch.io.drafting.writing import Section, rule_section
from tigermatch.text.cells import fold, grid_of
from tigermatch.text.options import split_cells
from tigermatch.text.words import has_word, is_word
from tigermatch.text.yes_no import is_no, is_yes

_ORDER = ("column", "type", "rank_of", "min", "max", "steps", "options", "skip", "write_ins")
_STEM = 4  # letters; enough to join "smoke" and "smoking"
_MOST_ALTERNATIVES = 3


def choices(finding: Finding, form: Form) -> list[Choice]:
    """What the organiser may choose for an undecided column, apart from leaving it unused."""
    found = [
        Choice(role, section) for role in finding.doubts for section in uses(role, finding, form)
    ]
    if finding.question and "rank_of" not in finding.question:
        (section,) = question_sections(finding)
        found.append(Choice(None, section._replace(comment="A question: like goes with like.")))
    if Role.COUNTERPART in finding.doubts:
        joining = same_column(finding)
        return [Choice(r, own._replace(more=(*own.more, *joining))) for r, own in found]
    return found


def question_sections(finding: Finding) -> list[Section]:
    """A ranking is one scale for each of its options."""
    settings = finding.question or {}
    settings = {name: settings[name] for name in _ORDER if name in settings} | settings
    return [
        Section(finding.words.capitalize(), settings | {"rank_of": option}, "[[question]]")
        for option in (settings["options"] if "rank_of" in settings else [None])
    ]


def uses(role: Role, finding: Finding, form: Form) -> Iterator[Section]:
    """The ways to use a column in a role. Where `init` is sure of the role, it takes the first."""
    name = finding.name
    apart = "Minors and adults are kept apart. Whoever gave no age meets nobody."
    match role:
        case Role.ID | Role.EMAIL if form.files:
            setting = "id" if role is Role.ID else "email"
            for side, alone in list(finding.by_side.items())[:1]:
                both = ", and likewise for the other side" * (len(finding.by_side) == 2)
                where = f"In the [[side]] table of {side}, give {quoted(alone.name)} as `{setting}`"
                yield Section(f"It is their own. {where}{both}.", {})
        case Role.ID:
            comment = "It names people: one row counts for each. Remove any other `id` line."
            yield Section(comment, {"id": name})
        case Role.EMAIL:
            comment = "It is their own: rows that share it are one person."
            own = [other.name for other in form.all(Role.EMAIL)]
            yield Section(
                comment + " Remove any other `email` line." * bool(own), {"email": [*own, name]}
            )
        case Role.CAPACITY:
            yield Section("It says how many matches each person takes.", {"capacity": name})
        case Role.AGE:
            if re.search(r"\d\d", " ".join(shapes.answers(finding.cells))):
                yield rule_section(apart, "minors", name, write_ins=True)
            else:
                yield rule_section("Partners are of one age group.", "same", name)
        case Role.BIRTH:
            comment = f"{apart} Ages are those on the day `as_of`: move it on for a later round."
            yield rule_section(comment, "minors", name, as_of=date.today().isoformat())
        case Role.OF_AGE:
            yield rule_section(apart, "same", name)
        case Role.LEAST_AGE | Role.MOST_AGE:
            limit, end = ("min", "youngest") if role is Role.LEAST_AGE else ("max", "oldest")
            for age in form.perhaps(Role.AGE)[:_MOST_ALTERNATIVES]:
                comment = f"It is the {end} partner whom each one accepts."
                yield rule_section(
                    comment, "within", age.name, **{f"{limit}_column": name}, write_ins=True
                )
        case Role.GENDER:
            yield rule_section("Partners are of one gender.", "same", name)
        case Role.SEEKING:
            for gender in [f for f in form.perhaps(Role.GENDER) if f is not finding][
                :_MOST_ALTERNATIVES
            ]:
                comment = f"Each one's {quoted(gender.name)} is among those that the other seeks."
                few = 2 * finding.cells.total() < form.rows
                optional = few or bool(form.only_side(finding)) or None
                yield rule_section(comment, "seeks", gender.name, wants=name, optional=optional)
        case Role.SIDE if form.files:
            comment = "; ".join(f"{own.source} is {side}" for side, own in form.files.items())
            comment += ". Each meets only the other side."
            yield rule_section(comment, "sides", name, sides=list(form.sides))
        case Role.SIDE:
            if len(sides := shapes.sides_in(finding.cells) or _options(finding)[:2]) == 2:
                yield rule_section("Mentors meet only mentees.", "sides", name, sides=sides)
        case Role.SLOTS | Role.BUSY:
            yield _slots(finding, form, busy=role is Role.BUSY)
        case Role.TAKE_PART | Role.CONTACT | Role.OPT_OUT:
            yield from _consents(role, finding)
        case Role.DEAL_BREAKER:
            yield from _deal_breakers(finding, form)
        case Role.REQUEST:
            joined = "in one group" if form.is_for_groups else "paired"
            comment = f"Two people who name each other are {joined}, if the rules allow it."
            yield Section(comment, {"column": name}, "[[request]]")
        case Role.AVOID:
            yield rule_section("Nobody meets a person whom they name here.", "avoid", name)
        case Role.MANAGER:
            yield rule_section("Nobody meets their own manager.", "avoid", name, outsiders=True)
        case Role.WANTS:
            yield from offer_sections(finding, form)
        case Role.SENIORITY:
            yield from seniority_sections(finding, form)
        case _:
            yield from limit_sections(role, finding, form)


def _options(finding: Finding) -> list[str]:
    """The answers that several people gave, the commonest first."""
    return [cell for cell, count in shapes.answers(finding.cells).items() if count > 1]


def _slots(finding: Finding, form: Form, busy: bool) -> Section:
    items = {
        o: cell for cell, found in split_cells(shapes.answers(finding.cells)).items() for o in found
    }
    none = sorted(
        item
        for item, cell in items.items()
        if is_word("no", item)
        or (finding.cells[cell] > 1 and not shapes.is_slot(item) and _is_no_slot(item, busy))
    )
    who, neither = ("All in a group", "none") if form.is_for_groups else ("Partners", "neither")
    comment = f"{who} share a time slot" + (f" that {neither} has ticked." if busy else ".")
    return rule_section(
        comment, "overlap", finding.parts or finding.name, busy=busy or None, skip=none
    )


def _is_no_slot(item: str, busy: bool) -> bool:
    none = (is_word("nothing", item) or has_word("none_of_these", item)) and not is_word(
        "every_gender", item
    )
    return none or (not busy and has_word("hint_busy", item))


def _consents(role: Role, finding: Finding) -> Iterator[Section]:
    """The ways to use a consent. If it is unclear which answer is yes, there is one for each."""
    if role is Role.OPT_OUT:
        comments = {
            "be contacted": "Whoever ticks it, or says yes, is matched but not contacted.",
            "take part": "Whoever ticks it, or says yes, takes no part.",
        }
        for to, comment in (
            comments.items() if _has_plain_yes(finding) or len(finding.cells) < 2 else ()
        ):
            yield Section(
                comment, {"column": finding.name, "to": to, "opt_out": True}, "[[consent]]"
            )
        return
    to = "take part" if role is Role.TAKE_PART else "be contacted"
    outcome = "take part" if role is Role.TAKE_PART else "have their details passed on"
    for yes in [None] if _has_plain_yes(finding) else _possible_yeses(finding):
        said = " or ".join(map(quoted, yes)) if yes else "yes"
        comment = f"Only those who say {said} {outcome}."
        settings = {"column": finding.name, "to": to, "yes": yes}
        yield Section(comment, settings, "[[consent]]")


def _possible_yeses(finding: Finding) -> list[list[str]]:
    """The sets of options that may mean yes: all the candidates together, then each alone.

    The candidates are the options that agree, or else all that do not refuse.
    """
    options = _options(finding)
    granting = [o for o in options if is_yes(o)] or [o for o in options if not shapes.refuses(o)]
    together = [granting] * (1 < len(granting) < len(options))
    return together + [[option] for option in granting[:_MOST_ALTERNATIVES]]


def _has_plain_yes(finding: Finding) -> bool:
    if has_several_yeses(finding):
        return False
    return shapes.are_yes_or_no(finding.cells, finding.name) and (
        any(is_yes(cell, finding.name) for cell in finding.cells) or all(map(is_no, finding.cells))
    )


def _deal_breakers(finding: Finding, form: Form) -> Iterator[Section]:
    subject = _subject(finding, form)
    if not subject or not shapes.are_yes_or_no(finding.cells, finding.name):
        return
    about, both = quoted(subject.name), {"when": finding.name}
    refused = [cell for cell in _options(subject) if not is_no(cell)] or ["Yes"]
    if finding.role is not Role.DEAL_BREAKER and shapes.are_yes_or_no(subject.cells):
        for on in ("yes", "no"):
            comment = f"Whoever says {on} here meets nobody who says yes to {about}."
            yield rule_section(comment, "dealbreaker", subject.name, **both, on=on, refuses=refused)
    comment = f"Whoever says yes here meets only people who answer {about} as they do."
    yield rule_section(comment, "dealbreaker", subject.name, **both)


def _subject(finding: Finding, form: Form) -> Finding | None:
    """The question that shares the most words with a deal-breaker, or else the one before it."""

    def stems(name: str) -> set[str]:
        words = re.findall(rf"\w{{{_STEM},}}", title(name))
        return {word[:_STEM] for word in words if not is_word("common_words", word)}

    place = form.findings.index(finding)
    nearest = [*form.findings[:place][::-1], *form.findings[place + 1 :]]
    asked = [f for f in nearest if f.cells and not f.role and not f.owner and not f.parts]
    asked = [f for f in asked if f.question or len(set(map(fold, f.cells))) == 1]
    own, question = stems(finding.name), grid_of(finding.name)[0]
    named = [other for other in form.findings if question and other.name == question]
    return next(iter(named), None) or max(
        asked, key=lambda f: len(own & stems(f.name)), default=None
    )
