"""Puts a drafted config together."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tigermatch.errors import InputError
from tigermatch.intake.drafting.purposes import rules_for, with_role
from tigermatch.intake.drafting.roles import Role
from tigermatch.intake.drafting.survey import Finding, survey
from tigermatch.intake.drafting.writing import Section
from tigermatch.intake.statuses import not_people
from tigermatch.intake.submissions import USUAL_IDS
from tigermatch.intake.table import Table
from tigermatch.intake.text import fold

_MOST_FOR_MAX_WEIGHT = 2000
_TOTALS = ("total", "totals", "sum", "average", "mean")
_ORDER = ("column", "type", "rank_of", "min", "max", "steps", "options", "skip", "write_ins")
_ABOUT_QUESTIONS = (
    'The questions. Each may also take a `domain` ("Lifestyle") and an `importance` ("Very"). '
    "Answers under `skip` count as blank. With `write_ins`, so do those outside the options."
)


class Draft(NamedTuple):
    text: str
    columns: list[tuple[str, str]]  # each column's name, and what it was taken for
    remarks: list[str]


def draft_config(
    table: Table, purpose: str | None, questions: str | None, encoding: str | None
) -> Draft:
    """`questions` is the path of a questions.json, which then says what is scored."""
    table = table.take(~np.logical_or.reduce(list(not_people(table).values())))
    if not table.rows:
        raise InputError(
            f"{table.source}: there are no rows under the header. Wait for some answers."
        )
    findings = survey(table)
    _refuse_totals(findings, table.rows)
    for finding in findings if questions else ():
        if not finding.role:
            finding.question, finding.words, finding.used = None, f"left to {questions}", True
    scored = [finding for finding in findings if finding.question]
    if not scored and not questions:
        raise InputError(
            f"{table.source}: no column holds a scale, a choice or numbers on which people differ. "
            "Check that this is the table of responses, or wait for more of them."
        )
    rules = rules_for(findings, purpose, table.source)
    reading = {"format": 1, "encoding": encoding, "questions": questions}
    triads = questions or any("accept_column" in f.question for f in scored if f.question)
    sections = [
        Section(
            "Drafted by `tigermatch init`. It runs as it is; read it, and change what you like.",
            _given(reading),
        ),
        *_identity(findings, table.rows),
        Section(
            "People said what they accept, which the baseline model goes by.", {"model": "baseline"}
        )
        if triads
        else Section(
            "People gave only their own answers, and pam grades them by distance.", {"model": "pam"}
        ),
        *_round(findings, purpose, table.rows),
        *rules,
    ]
    if scored:
        sections.append(Section(_ABOUT_QUESTIONS, {}))
    sections += [section for finding in scored for section in _questions(finding)]
    if unscored := [f"  {f.name}: {f.words}" for f in findings if not f.used]:
        sections.append(Section("\n".join(["Not scored:", *unscored]), {}))
    remarks = [rule.comment for rule in rules if rule.active]
    if with_role(findings, Role.BIRTH) and not with_role(findings, Role.AGE):
        remarks.append("Minors are not kept from adults: add a column of ages in years for that.")
    if table.qualtrics and not any("options" in f.question for f in scored if f.question):
        remarks.append("Choices exported as numbers pass for scales. Export choice text instead.")
    text = "\n\n".join(section.text() for section in sections) + "\n"
    return Draft(text, [(f.name, f.words) for f in findings], remarks)


def _refuse_totals(findings: list[Finding], rows: int) -> None:
    """A line of units above the answers, or of totals below them, must not pass for a person."""
    emails = with_role(findings, Role.EMAIL)
    for row in (0, rows - 1):
        for finding in (findings[0], *with_role(findings, Role.TIME)):
            cell = fold(finding.column.cells[finding.column.codes[row]])
            timeless = finding.role is Role.TIME and not re.search(r"\d", cell)
            unnamed = not any("@" in f.column.cells[f.column.codes[row]] for f in emails)
            alone = finding.cells.total() >= rows - 1 > 1 and finding.cells[cell] < 2
            if (cell in _TOTALS and not finding.question) or (timeless and unnamed and alone):
                raise finding.column.error(row, "this row is not a submission. Delete it.")


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value not in (None, [])}


def _identity(findings: list[Finding], rows: int) -> Iterator[Section]:
    """A person's own id, else their address, since either is the same in the next round."""
    roles = (Role.ID, Role.EMAIL, Role.RESPONSE_ID)
    whole = (f for role in roles for f in with_role(findings, role) if f.cells.total() == rows)
    key = next((f for f in whole if 2 * len(f.cells) > rows or f.name in USUAL_IDS), None)
    emails = [f for f in with_role(findings, Role.EMAIL) if len(f.cells) > 1]
    times = with_role(findings, Role.TIME)
    names = [f.name for f in with_role(findings, Role.NAME) if f.cells.total() * 2 > rows]
    names = [name for name in names if not re.search("preferred|nick", fold(name))] or names
    if key:
        comment = "Results name people by this column, and hold no other."
        if key.role is Role.RESPONSE_ID:
            comment += " It names a response, so keep the same form for a history."
        yield Section(comment, {"id": key.name})
    else:
        comment = "There is no id, so people are numbered from 1 in the order of the rows."
        yield Section(comment, {"id": names[0]} if len(names) == 1 else {}, active=False)
    email = emails[0].name if emails and (not key or key.role is Role.RESPONSE_ID) else None
    if times and (key or email):
        comment = "Of two submissions by one person, the later counts."
        yield Section(comment, _given({"email": email, "timestamp": times[0].name}))
    if len(names) > 1 or (
        names and not any(w in fold(names[0]) for w in ("first", "given", "nick"))
    ):
        yield Section("One name under two ids is flagged, never merged.", {"name": names})


def _round(findings: list[Finding], purpose: str | None, rows: int) -> Iterator[Section]:
    if purpose == "roommates":
        comment = "The best total, so that no pair is left with a poor score for stability's sake."
        comment += " With min_score below every score, any pair counts for more than none."
        settings = {"solver": "max-weight", "min_score": -30}
        yield Section(comment, settings, active=rows <= _MOST_FOR_MAX_WEIGHT)
    if capacity := with_role(findings, Role.CAPACITY):
        yield Section("How many matches each person takes.", {"capacity": capacity[0].name})
    elif purpose == "mentoring":
        comment = "For mentors to take several mentees, name a column that says how many."
        yield Section(comment, {"capacity": "Capacity"}, active=False)
    if purpose in ("friends", "roommates"):
        yield Section(
            "With an odd count, let one pair take a third.", {"trios": True}, active=False
        )
    if emails := with_role(findings, Role.EMAIL):
        contact = [f.name for f in (*with_role(findings, Role.NAME), emails[0])]
        opt_out = next((f.name for f in with_role(findings, Role.OPT_OUT)), None)
        comment = (
            "For a mail-merge file, which shows these columns to the partner, take out the # below."
        )
        yield Section(comment, _given({"contact": contact, "opt_out": opt_out}), "[mail]", False)


def _questions(finding: Finding) -> Iterator[Section]:
    """A ranking is one scale for each of its options."""
    settings = _given(finding.question or {})
    settings = {name: settings[name] for name in _ORDER if name in settings} | settings
    for option in settings["options"] if "rank_of" in settings else [None]:
        yield Section(
            finding.words.capitalize(), _given(settings | {"rank_of": option}), "[[question]]"
        )
