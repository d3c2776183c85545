"""Finds a column of what people want, and the column of what others offer in the same options."""

from collections.abc import Iterator
from itertools import permutations

from tigermatch.errors import quoted
from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import mentions
from tigermatch.io.drafting.roles import holds_slots, is_scale
from tigermatch.io.drafting.writing import Section, rule_section
from tigermatch.text.cells import fold
from tigermatch.text.options import split_cells

_SURE = 2  # signs


def find_offers(form: Form) -> None:
    listing = [f for f in form.findings if f.is_plain and (direction(f) or form.only_side(f))]
    items = {finding: found for finding in listing if (found := items_of(finding))}
    candidates = [
        (signs, alike, wants, offers)
        for wants, offers in permutations(items, 2)
        if (alike := overlap(items[wants], items[offers])) >= 0.5
        and (signs := _signs(wants, offers, form))
    ]
    for signs, _, wants, offers in sorted(candidates, key=lambda c: c[:2], reverse=True):
        if wants.is_plain and offers.is_plain:
            wants.other, offers.owner, wants.question, offers.question = offers, wants, None, None
            wants.role, wants.doubts = (Role.WANTS, []) if signs >= _SURE else (None, [Role.WANTS])
            offers.words = f"what is offered against {wants.name}"


def _signs(wants: Finding, offers: Finding, form: Form) -> float:
    """How much says that the first column wants what the second offers; 0 if too little to ask.

    Each header is a sign, and so is that each side answered only its own. Where the headers and
    the sides of a mentoring programme disagree, the mentees' wants are asked about first.
    """
    said, sides = (direction(wants), direction(offers)), tuple(map(form.only_side, (offers, wants)))
    hints = (said[0] is Role.WANTS) + (said[1] is Role.OFFERS)
    against = (said[0] is Role.OFFERS) + (said[1] is Role.WANTS)
    if not all(sides) or sides[0] == sides[1]:
        return _SURE * (hints == 2)
    if form.is_mentoring and not form.sides_guessed:
        if sides != form.sides:  # a mentor may have wants too, but not surely
            return 0.1 * (hints == 2)
        if against:
            return 1 + (hints - against) / 4
    return 0 if against else hints + (sides == form.sides or hints > 0)


def direction(finding: Finding) -> Role | None:
    """WANTS or OFFERS, if the header says which."""
    if mentions("hint_asked_of_partner", finding.name):
        return Role.WANTS
    if mentions("hint_offers", finding.name):
        return Role.OFFERS
    return Role.WANTS if mentions("hint_wants", finding.name) else None


def items_of(finding: Finding) -> set[str]:
    """The options of a choice. A scale has none, since any two may share their steps."""
    if is_scale(finding) or holds_slots(finding) or shapes.are_yes_or_no(finding.cells):
        return set()
    split = split_cells(shapes.answers(finding.cells))
    return {fold(item) for items in split.values() for item in items if not item[:1].isdigit()}


def overlap(one: set[str], other: set[str]) -> float:
    """The share of the smaller set that is in the larger."""
    return len(one & other) / max(1, min(len(one), len(other)))


def offer_sections(wants: Finding, form: Form) -> Iterator[Section]:
    """As a score and a rule, or as a score alone, which comes first where there are no sides."""
    assert wants.other is not None
    offers, side = wants.other.name, form.one(Role.SIDE)
    question = {"column": wants.name, "type": "multi", "about": offers, "coverage": True}
    comment = f"The more of these wants that {quoted(offers)} covers, the better"
    score = Section(f"{comment}.", question | {"importance": "Very"}, "[[question]]")
    both_want = side and form.is_mentoring and not form.only_side(wants)
    whose = {"side_column": side.name, "side": form.sides[1]} if side and both_want else {}
    rule = rule_section("", "offers", offers, wants=wants.name, least=1, optional=True, **whose)
    both = score._replace(comment=f"{comment}, and at least one must be.", more=(rule,))
    yield from (both, score) if form.sides else (score, both)
