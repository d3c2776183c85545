"""Surveys a file for each side as the one table that a run makes of them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tigermatch.data.sides import SIDE_COLUMN
from tigermatch.errors import InputError, quoted
from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.counterparts import counterparts, have_same_answers
from tigermatch.io.drafting.findings import TOOL_ROLES, Finding, Form, Role
from tigermatch.io.drafting.headers import mentions
from tigermatch.io.drafting.offers import direction
from tigermatch.io.drafting.survey import classify, survey, take_as_question
from tigermatch.io.sides.stacking import Stacker, as_lists
from tigermatch.io.tables.table import Table
from tigermatch.text.cells import name_key
from tigermatch.text.options import tally

_WHO = (*TOOL_ROLES, Role.ID, Role.EMAIL, Role.NAME, Role.NAME_TWICE)  # each file settles these
_OF_BOTH_SIDES = (Role.AGE, Role.GENDER, Role.SLOTS, Role.ZONE)
_ADULT = 18


def survey_sides(tables: Sequence[Table], purpose: str | None, scored_elsewhere: bool) -> Form:
    """The findings about two exports together. Its `files` hold those about each."""
    alone = [survey(table, None, scored_elsewhere) for table in tables]
    files, guessed = _by_side(alone, purpose)
    sides, (first, second) = list(files), files.values()
    stacker = Stacker(sides, [form.findings[0].column for form in files.values()])
    pairs = {pair.one: pair for pair in counterparts(first, second)}
    paired = {pair.other for pair in pairs.values()}
    findings = [
        _joined(stacker, dict(zip(sides, pairs[f][:2] if f in pairs else [f], strict=False)), sides)
        for f in first.findings
    ]
    for finding in (f for f in second.findings if f not in paired):
        after = (k for k, f in enumerate(findings, 1) if finding.owner in f.by_side.values())
        findings.insert(next(after, len(findings)), _joined(stacker, {sides[1]: finding}, sides))
    side = stacker.sides(SIDE_COLUMN)
    findings.append(Finding(SIDE_COLUMN, side, tally(side), role=Role.SIDE))
    qualtrics = first.qualtrics or second.qualtrics
    form = Form(stacker.source, len(stacker), purpose, qualtrics, findings, files, guessed)
    classify(form)
    for finding in findings:
        if len(finding.by_side) == 2:
            _judge_pair(finding, pairs[finding.by_side[sides[0]]].sure)
        elif finding.role in _OF_BOTH_SIDES and not _must_stay(finding, form):
            (asking,) = finding.by_side
            finding.words = f"{finding.role}, which only the {asking} form asks for"
            finding.role = finding.question = None
    return form


def _by_side(forms: list[Form], purpose: str | None) -> tuple[dict[str, Form], bool]:
    """The forms by side, the mentors' first, and whether that is only a guess."""
    for form in forms:
        if (side := form.one(Role.SIDE)) and purpose in (None, "mentoring"):
            raise InputError(
                f"{form.source}: by {quoted(side.name)} it holds both mentors and mentees. Give "
                "one file with everyone, or a file for each side."
            )
    one, other = map(_signs_of_mentors, forms)
    if purpose == "mentoring" or (purpose is None and one != other):
        forms = sorted(forms, key=lambda f: (_signs_of_mentors(f), _offering(f)), reverse=True)
        return dict(zip(("Mentor", "Mentee"), forms, strict=True)), one == other
    paths = [Path(form.source) for form in forms]
    names = [path.stem for path in paths]
    if name_key(names[0]) == name_key(names[1]):
        raise InputError(f"{paths[0]} and {paths[1]}: name each file after its side.")
    return dict(sorted(zip(names, forms, strict=True), key=lambda entry: entry[0])), False


def _signs_of_mentors(form: Form) -> tuple[int, int, int]:
    """Positive for the mentors' form, negative for the mentees'; the strongest sign first."""

    def says(text: str) -> int:
        return mentions("hint_mentors", text) - mentions("hint_mentees", text)

    stated = sum(says(next(iter(f.cells))) for f in form.findings if _states_side(f))
    # The mentors' form asks about "your mentee".
    asked = bool(form.one(Role.CAPACITY)) - sum(
        says(f.name) for f in form.findings if f.role not in _WHO
    )
    return stated, says(Path(form.source).stem), asked


def _offering(form: Form) -> int:
    """How many more of its headers offer than want. It is too weak a sign to be sure by."""
    said = [direction(finding) for finding in form.findings]
    return said.count(Role.OFFERS) - said.count(Role.WANTS)


def _states_side(finding: Finding) -> bool:
    return len(finding.cells) == 1 and shapes.share(finding.cells, shapes.side_of) == 1


def _joined(stacker: Stacker, by_side: dict[str, Finding], sides: list[str]) -> Finding:
    """One finding for a column of one form, or for two that correspond, under the first's name."""
    first, *_ = own = list(by_side.values())
    columns = {side: finding.column for side, finding in by_side.items()}
    cells = sum((finding.cells for finding in own), Counter[str]())
    lists = own[1:] and any((f.question or {}).get("type") == "multi" for f in own)
    if lists:
        columns = {side: as_lists(column) for side, column in columns.items()}
    column = stacker.column(first.name, list(map(columns.get, sides)))
    joined = Finding(first.name, column, tally(column) if lists else cells, by_side=by_side)
    joined.parts, joined.titled = first.parts, first.titled
    if all(map(_states_side, own)) or name_key(first.name) == name_key(SIDE_COLUMN):
        joined.role = Role.METADATA
    elif first.role in (*_WHO, Role.RANKING):
        joined.role = first.role
    elif doubts := [role for finding in own for role in finding.doubts if role in _WHO]:
        joined.doubts = doubts[:1]
    elif not first.parts:
        # A side may be a small part of the whole, so its own column is judged by its own rows.
        judged = joined if own[1:] else Finding(first.name, first.column, first.cells)
        take_as_question(judged)
        joined.words, joined.question = judged.words, judged.question
    return joined


def _judge_pair(finding: Finding, sure: bool) -> None:
    if finding.question and not finding.role and not have_same_answers(*finding.by_side.values()):
        finding.question, finding.words = None, "the two forms offer different answers"
    elif not sure and (finding.question or finding.role or finding.doubts) and not finding.owner:
        finding.doubts = [Role.COUNTERPART, *filter(None, [finding.role]), *finding.doubts]
        finding.role = None


def _must_stay(finding: Finding, form: Form) -> bool:
    """Whether a rule is needed that one side's answers cannot make. The trial then says so."""
    if finding.role is Role.AGE:
        wished = any(map(form.one, (Role.LEAST_AGE, Role.MOST_AGE, Role.AGE_GAP)))
        return wished or any(shapes.may_be_under(_ADULT, cell) for cell in finding.cells)
    wish = {Role.GENDER: Role.SEEKING, Role.ZONE: Role.ZONE_GAP}.get(finding.role or Role.SLOTS)
    return bool(wish and form.one(wish))
