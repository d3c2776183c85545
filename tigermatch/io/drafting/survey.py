"""Goes through an export's columns and says what each one is, or may be."""

import re

import numpy as np

from tigermatch.data.ids import refuse_totals
from tigermatch.errors import InputError
from tigermatch.io.drafting import triads
from tigermatch.io.drafting.columns import findings_of
from tigermatch.io.drafting.doubts import find_doubts
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import mentions
from tigermatch.io.drafting.identity import find_identity, find_other_identities
from tigermatch.io.drafting.kinds import kind_of
from tigermatch.io.drafting.limits import find_limits
from tigermatch.io.drafting.named_people import find_named_people
from tigermatch.io.drafting.offers import find_offers
from tigermatch.io.drafting.roles import find_roles, is_scale
from tigermatch.io.drafting.scales import completed
from tigermatch.io.drafting.seniority import find_seniority
from tigermatch.io.drafting.teams import find_team_columns
from tigermatch.io.forms.submissions import not_people
from tigermatch.io.tables.table import Table
from tigermatch.text.words import is_word


def survey(table: Table, purpose: str | None, scored_elsewhere: bool = False) -> Form:
    """Classify each column of an export.

    With `scored_elsewhere`, the SELF_, ACC_ and IMP_ columns are left to a questions.json.
    """
    table = table.take(~np.logical_or.reduce(list(not_people(table).values())))
    if not table.rows:
        raise InputError(
            f"{table.source}: there are no rows under the header. Wait for some answers."
        )
    findings = findings_of(table)
    if scored_elsewhere:
        findings = [f for f in findings if not re.match("(?i)(self|acc|imp)_", f.name)] or findings
    form = Form(table.source, table.rows, purpose, table.qualtrics, findings)
    find_identity(form)
    for finding in form.findings:
        if finding.is_plain and not finding.parts:
            take_as_question(finding)
    _refuse_other_rows(form)
    classify(form)
    return form


def classify(form: Form) -> None:
    """Find the roles and doubts, once it is known who people are and what the cells look like."""
    _complete_scales(form)
    find_limits(form)
    find_roles(form)
    _attach_parts(form)
    find_seniority(form)
    find_offers(form)
    find_team_columns(form)
    if not form.files:
        find_other_identities(form)
    find_named_people(form)
    find_doubts(form)


def take_as_question(finding: Finding) -> None:
    finding.words, settings = kind_of(finding.column, finding.cells)
    finding.question = settings and {"column": finding.name, **settings}
    if mentions("hint_free_text", finding.name) and not is_scale(finding):
        finding.words, finding.question = "free text", None
    elif mentions("hint_personal", finding.name) and not is_scale(finding):
        finding.words, finding.question = Role.PERSONAL.value, None


def _refuse_other_rows(form: Form) -> None:
    """Refuse a row of units above the answers, or of totals below them."""
    first = [finding for finding in form.findings[:1] if not finding.question]
    refuse_totals([f.column for f in (*first, *form.all(Role.TIME), *form.all(Role.EMAIL))])
    for row in (0, form.rows - 1):
        cell_of = {f: f.column.cells[f.column.codes[row]] for f in form.findings}
        unnamed = not any("@" in cell_of[finding] for finding in form.all(Role.EMAIL))
        for finding in form.all(Role.TIME):
            cell = cell_of[finding]
            alone = finding.cells.total() >= form.rows - 1 > 1 and finding.cells[cell] < 2
            if unnamed and alone and not re.search(r"\d", cell):
                raise finding.column.error(row, "this row is not a submission. Delete it.")


def _complete_scales(form: Form) -> None:
    worded = [f.question for f in form.findings if is_scale(f) and f.question]
    worded = [question for question in worded if "options" in question]
    scales = [question["options"] for question in worded]
    for question in worded:
        question["options"] = completed(question["options"], scales)


def _attach_parts(form: Form) -> None:
    """Attach each column of accepted answers or importance to its question.

    That is the question of the same name, or else the one before it.
    """
    stems: dict[str, Finding] = {}
    before: Finding | None = None
    for finding in form.findings:
        free = before and finding.is_plain and not finding.parts
        part = triads.part_of(finding.name, finding.column, stems) if free else None
        if not part or not before:
            stems[triads.stem(finding.name)] = before = finding
            continue
        owner = stems.get(triads.stem(finding.name), before)
        what = "the answers accepted" if part == "accept_column" else "the importance"
        question = owner.question if owner.scored else None
        if question and part not in question:
            joined = triads.attached(question, owner.column, part, finding.name, finding.column)
            if joined:
                owner.question, finding.owner, finding.question = joined, owner, None
                finding.words = f"{what} on {owner.name}"
                continue
        finding.words = f"perhaps {what} on {owner.name}, but it cannot be read as that"
        vetoes = any(is_word("importance_veto", cell) for cell in finding.column.cells[:100])
        if finding.cells and (vetoes or part == "accept_column"):
            finding.doubts.append(Role.DEAL_BREAKER)
        else:
            finding.question = None
