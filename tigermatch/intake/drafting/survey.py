"""Goes through an export's columns and says what each one is."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tigermatch.intake.drafting import triads
from tigermatch.intake.drafting.kinds import kind_of
from tigermatch.intake.drafting.roles import Role, role_of
from tigermatch.intake.drafting.scales import completed
from tigermatch.intake.layout import QUALTRICS_OWN, grid_of
from tigermatch.intake.options import tally
from tigermatch.intake.table import Table
from tigermatch.intake.text import fold
from tigermatch.intake.ticks import WRITE_IN
from tigermatch.people import Column


@dataclass
class Finding:
    name: str
    column: Column
    cells: Counter[str] = field(repr=False)
    words: str = ""  # what it was taken for
    role: Role | None = None
    question: dict[str, Any] | None = None  # the settings, if it is scored
    used: bool = False  # as a question, or as a part of one


def survey(table: Table) -> list[Finding]:
    findings = [Finding(name, column, tally(column)) for name, column in _columns(table).items()]
    names = [fold(finding.name) for finding in findings]
    parts = {}
    for k, finding in enumerate(findings):
        finding.role = role_of(finding.name, finding.cells)
        if table.qualtrics and not finding.role and QUALTRICS_OWN.fullmatch(names[k]):
            finding.role = Role.METADATA
        if finding.role is Role.ID and "completion time" in names:  # Microsoft Forms counts rows
            finding.role = Role.RESPONSE_ID if names[k] == "id" else Role.ID
        if finding.role:
            finding.words = finding.role.value
        elif k and (part := triads.part_of(finding.name, finding.column, names[:k])):
            parts[k] = part
        else:
            _take_as_question(finding, table.rows)
    _tell_seeking_from_gender(findings)
    _complete_scales([f.question for f in findings if f.question])
    _attach(findings, parts)
    return findings


def _tell_seeking_from_gender(findings: list[Finding]) -> None:
    """Of two columns of genders with unknown headers, the one in which many give several."""
    shares = {
        k: sum(n for cell, n in f.cells.items() if re.search("[,;]", cell)) / f.cells.total()
        for k, f in enumerate(findings)
        if f.role is Role.GENDER and f.cells
    }
    if len(shares) > 1 and not any(f.role is Role.SEEKING for f in findings):
        k = max(shares, key=shares.__getitem__)
        if shares[k] > 2 * min(shares.values()):
            findings[k].role, findings[k].words = Role.SEEKING, Role.SEEKING.value


def _take_as_question(finding: Finding, rows: int) -> None:
    finding.words, settings = kind_of(finding.cells, rows)
    finding.question = settings and {"column": finding.name, **settings}
    finding.used = bool(settings)


def _columns(table: Table) -> dict[str, Column]:
    """By name, with a multi-select's columns of ticks as one."""
    grids: dict[str, dict[str, Column]] = {}
    for k, column in table.columns.items():
        question, option = grid_of(table.names[k])
        if option and not WRITE_IN.match(fold(option)):
            grids.setdefault(question, {})[option] = column
    ticked = {
        question
        for question, rows in grids.items()
        if question not in table.names and len(rows) > 1 and _are_ticks(rows)
    }
    columns = {}
    for k, column in table.columns.items():
        question, option = grid_of(name := table.names[k])
        if question in ticked and option in grids[question]:
            if question not in columns:
                columns[question] = table.need(question, purpose="a question")
        elif name or any(column.cells):
            columns[name] = column
    return columns


def _are_ticks(rows: dict[str, Column]) -> bool:
    """Each column holds its own option, or its own number, or nothing."""
    marks = {fold(option): set(map(fold, filter(None, c.cells))) for option, c in rows.items()}
    held = [mark for found in marks.values() for mark in found]
    return (
        all(len(found) <= 1 for found in marks.values())
        and any("" in column.cells for column in rows.values())
        and (
            all(found <= {option} for option, found in marks.items()) or all(map(str.isdigit, held))
        )
    )


def _complete_scales(questions: list[dict[str, Any]]) -> None:
    worded = [q for q in questions if "options" in q and "type" not in q and "rank_of" not in q]
    scales = [question["options"] for question in worded]
    for question in worded:
        question["options"] = completed(question["options"], scales)


def _attach(findings: list[Finding], parts: dict[int, str]) -> None:
    """Give each part to the question with the same stem, else to the one before it."""
    owners = {triads.stem(f.name): f for k, f in enumerate(findings) if k not in parts}
    for k, part in parts.items():
        finding = findings[k]
        before = next(findings[j] for j in range(k, -1, -1) if j not in parts)
        owner = owners.get(triads.stem(finding.name), before)
        what = "the answers accepted" if part == "accept_column" else "the importance"
        finding.words = f"perhaps {what} on {owner.name}, but it cannot be read as that"
        free = owner.question if owner.question and part not in owner.question else None
        if free and (joined := triads.attached(free, part, finding.name, finding.column)):
            owner.question, finding.words = joined, f"{what} on {owner.name}"
            finding.used = True
