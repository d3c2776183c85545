"""Finds the columns that say who someone is, and when they answered."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.data.identity import USUAL_IDS
from tigermatch.data.ids import full_names, id_keys
from tigermatch.data.people import Column
from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import asks_for, mentions
from tigermatch.io.drafting.writing import Section
from tigermatch.io.tables.layout import is_metadata
from tigermatch.text.mentions import UNSPACED
from tigermatch.text.options import tally
from tigermatch.text.words import is_word

_TOOL_COLUMNS = 4  # form tools put their times among the first columns


def find_identity(form: Form) -> None:
    for k, finding in enumerate(form.findings):
        if not finding.role and not finding.parts:
            finding.role = _role(finding, k, form.qualtrics)
    first, *others = form.findings
    if first.role is Role.ID and len(others) > 1:  # Microsoft Forms: ID, then two times
        times = all(shapes.share(f.cells, shapes.is_moment) > 0.8 for f in others[:2])
        first.role = Role.RESPONSE_ID if times and is_word("header_id", first.name) else Role.ID
    _find_addresses(form)
    _count_each_person_once(form)


def _role(finding: Finding, position: int, qualtrics: bool) -> Role | None:
    name, cells = finding.name, finding.cells
    if not name:
        finding.name = f"Column {position + 1}"
        return Role.NO_HEADER
    if is_word("submitted_header", name):
        return Role.TIME
    if asks_for("header_response_id", name) or name == "#":
        return Role.RESPONSE_ID
    if shapes.share(cells, shapes.is_address) > 0.5:
        return Role.ID if asks_for("header_id", name) else None
    if asks_for("header_metadata", name) or (qualtrics and is_metadata(name)):
        return Role.METADATA
    if asks_for("header_id", name):
        return Role.ID
    if asks_for("header_name", name):
        return Role.NAME
    if asks_for("header_email", name) and (len(cells) < 2 or not shapes.mostly_distinct(cells)):
        return Role.METADATA  # as in Microsoft's anonymous forms
    if position < _TOOL_COLUMNS and shapes.share(cells, shapes.is_moment) > 0.8:
        return Role.TIME
    numbers = shapes.share(cells, str.isdigit) == 1 and len(cells) == cells.total()
    counting = shapes.are_record_numbers(finding.column, cells) and not mentions("hint_age", name)
    if counting or (numbers and asks_for("header_row_number", name)):
        return Role.RECORD_NUMBER
    return None


def _find_addresses(form: Form) -> None:
    """Mark the columns of respondents' own addresses. One that may be another's is a doubt."""
    plain = [f for f in form.findings if not f.role and not f.parts]
    found = [f for f in plain if shapes.share(f.cells, shapes.is_address) > 0.5]
    for finding in found:
        if asks_for("header_email", finding.name) and shapes.mostly_distinct(finding.cells):
            finding.role = Role.EMAIL
    unknown = [f for f in found if not f.role and not mentions("hint_third_party", f.name)]
    for finding in unknown:
        alone = len(unknown) == 1 and not form.one(Role.EMAIL)
        full = 2 * finding.cells.total() > form.rows and shapes.mostly_distinct(finding.cells)
        if (alone and full) or any(_repeats(finding, own) for own in form.all(Role.EMAIL)):
            finding.role = Role.EMAIL
        else:
            finding.doubts.append(Role.EMAIL)


def _repeats(finding: Finding, own: Finding) -> bool:
    """Whether most people typed their address once more."""
    one, other = (_keys(f.column) for f in (finding, own))
    return bool(2 * np.count_nonzero((one == other) & (one != "")) > finding.cells.total())


def _keys(column: Column) -> pd.Index:
    return id_keys(pd.Index(column.cells, dtype=str)).take(column.codes)


def _count_each_person_once(form: Form) -> None:
    """Count answers once per person, so that a resubmitted write-in is not taken for an option."""
    own = form.one(Role.EMAIL) or form.one(Role.ID)
    if not own or not (again := (keys := _keys(own.column)).duplicated(False) & (keys != "")).any():
        return
    rows = np.flatnonzero(again)
    for finding in form.findings:
        if not finding.role and not finding.parts:
            codes = finding.column.codes[rows]
            copies = pd.DataFrame({"person": keys[rows], "cell": codes}).duplicated().to_numpy()
            finding.cells = tally(finding.column)
            finding.cells.subtract(
                filter(None, map(finding.column.cells.__getitem__, codes[copies]))
            )


def find_other_identities(form: Form) -> None:
    """Look for names under unknown headers, and for columns that may be ids."""
    known = form.one(Role.EMAIL) or form.one(Role.ID)
    for finding in form.findings:
        full = finding.cells.total() > 0.8 * form.rows and shapes.mostly_distinct(finding.cells)
        if not finding.is_plain or not full or mentions("hint_third_party", finding.name):
            continue
        names = not finding.question and shapes.share(finding.cells, shapes.is_name) > 0.8
        several_words = shapes.share(finding.cells, lambda c: " " in c or UNSPACED.match(c)) > 0.5
        if names and not form.one(Role.NAME) and (several_words or not known):
            finding.role = Role.NAME
        elif not known and not mentions("hint_measure", finding.name):
            own_header = asks_for("header_email", finding.name)
            cells = finding.cells
            handles = shapes.are_handles(cells) or shapes.are_badge_numbers(cells)
            finding.doubts += [Role.ID] * (own_header or handles)
    if not known and (parts := name_parts(form)) and not form.perhaps(Role.ID):
        whole = full_names([finding.column for finding in parts])
        if whole[whole != ""].has_duplicates:
            parts[-1].doubts.append(Role.NAME_TWICE if parts[1:] else Role.ID)


def name_parts(form: Form) -> list[Finding]:
    """The columns that together hold a name, in the form's order."""
    names = [f for f in form.findings if f.role is Role.NAME and 2 * f.cells.total() > form.rows]
    return [f for f in names if not mentions("hint_nickname", f.name)] or names


def key_of(form: Form) -> Finding | None:
    """The column to use as id: an id, else an address, else the response's id.

    The first two are preferred because they stay the same in the next round.
    """
    whole = (
        finding
        for role in (Role.ID, Role.EMAIL, Role.RESPONSE_ID)
        for finding in form.all(role)
        if "" not in finding.column.cells
    )
    return next((f for f in whole if 2 * len(f.cells) > form.rows or f.name in USUAL_IDS), None)


def identity_sections(
    form: Form, is_roster: bool = False
) -> Iterator[tuple[Section, list[Finding]]]:
    """The settings that tell people apart, each with the columns that it uses."""
    key, names = key_of(form), name_parts(form)
    if key:
        comment = "Results name people by this column, and hold no other."
        if key.role is Role.RESPONSE_ID:
            comment += " It names a response, so keep the same form for a history."
        yield Section(comment, {"id": key.name}), [key]
    elif is_roster:
        yield Section("There is no id, so results name people by their names.", {}), []
    else:
        yield Section("There is no id, so people are numbered from 1 by their rows.", {}), []
    emails = form.all(Role.EMAIL)
    if emails and emails != [key]:
        comment = "Rows that share an address are one person."
        yield Section(comment, {"email": _titles(emails)}), emails
    times = [f for f in form.findings if f.role is Role.TIME and f.cells]
    if times and (key or emails):
        time = next((f for f in times if is_word("submitted_header", f.name)), times[-1])
        comment = "Of two submissions by one person, the later counts."
        yield Section(comment, {"timestamp": time.name}), [time]
    if names:
        comment = "One name under two ids is flagged, never merged."
        comment = "No two may have the same name." if is_roster and not key else comment
        yield Section(comment, {"name": [finding.name for finding in names]}), names


def _titles(findings: list[Finding]) -> Any:
    return findings[0].name if len(findings) == 1 else [finding.name for finding in findings]
