"""Reads a plain roster: a table of people with no questions, whose pairs all score alike."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.data.evidence import WHICH_COLUMNS, NoEvidence
from tigermatch.data.identity import STATUS_COLUMNS, USUAL_IDS
from tigermatch.data.ids import BLANK_NAME, full_names
from tigermatch.data.people import Column, People
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.assembly import assemble, attribute_names, needs_ids, roster_in, with_attributes
from tigermatch.io.drafting import headers, shapes
from tigermatch.io.drafting.columns import findings_of
from tigermatch.io.drafting.findings import Form, Role
from tigermatch.io.drafting.identity import find_identity, key_of, name_parts
from tigermatch.io.drafting.kinds import kind_of
from tigermatch.io.forms.submissions import not_people
from tigermatch.io.rankings.cohort import has_plain_ranking
from tigermatch.io.sides.files import SideFiles
from tigermatch.io.sides.roster import read_sides
from tigermatch.io.tables.table import Source, Table, read_table
from tigermatch.io.tables.unread import is_plain_fact, is_withheld_consent, may_rule_out
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.text.cells import grid_of, name_key
from tigermatch.text.options import tally
from tigermatch.text.words import is_word

_FULL_NAME = "(full name)"  # the header of the column that joins the parts of a name
_WHICH_COLUMNS_OF_SIDES = (
    "A file for each side needs a --config with [[question]] or [[ranking]] tables, which "
    "`tigermatch init` drafts from the two files. To go by the rules alone, give --model equal."
)


def read_plain_roster(source: Source | SideFiles, settings: Config, executor: Executor) -> Cohort:
    """Unless the settings ask for the model `equal`, a table that may hold answers is refused."""

    two_files = isinstance(source, SideFiles)

    def read(one: Source, own: Config, columns: list[str]) -> tuple[Table, People]:
        own = own.model_copy(update={"model": settings.model, "ignore": settings.ignore})
        return _read_one(one, own, columns, needs_ids(settings), two_files, executor)

    if isinstance(source, SideFiles):
        table, people = read_sides(source, settings, attribute_names(settings), read, executor)
        people = with_attributes(people, table, settings)
    else:
        _, people = read(source, settings, attribute_names(settings))
    evidence = NoEvidence(assumed=settings.model != "equal")
    return assemble(people, evidence, settings, executor=executor)


def _read_one(
    source: Source,
    settings: Config,
    columns: list[str],
    needs_id: bool,
    two_files: bool,
    executor: Executor,
) -> tuple[Table, People]:
    """The people of one table. `columns` are those that the rules and the round read."""
    asked = settings.model == "equal"
    opening = _WHICH_COLUMNS_OF_SIDES if two_files else WHICH_COLUMNS
    expected = [*settings.identity_columns, *settings.address_columns, *columns]
    table = read_table(
        source, expected, everything=True, encoding=settings.encoding, executor=executor
    )
    responses = table.take(~np.logical_or.reduce([*not_people(table).values()]))
    if not responses.rows:
        raise InputError(f"{table.source}: there are no rows under the header. Export it again.")
    form = Form(table.source, responses.rows, None, table.qualtrics, findings_of(responses))
    find_identity(form)
    if address := next(filter(shapes.is_address, table.header), None):
        raise InputError(
            f"{table.source}: its first line holds {quoted(address)}, so it is a person and no "
            "header. Put a line of headers above it, with email over the addresses."
        )
    settings = _with_identity(settings, responses, form)
    unread = _unread(table, settings, columns)
    ignored = set(map(name_key, settings.ignore))
    known = ignored | {name_key(finding.name) for finding in form.findings if finding.role}
    if two_files and not asked and has_plain_ranking(table, settings):  # one file is read as such
        raise InputError(f"{opening} {table.source} holds rank lists.")
    if not settings.id and not settings.name:
        _refuse_nameless(table, unread, asked, opening)
    if not asked and (
        answers := [c.name for c in unread if name_key(c.name) not in known and _may_be_answers(c)]
    ):
        raise InputError(f"{opening} In {table.source}, these may hold answers: {listed(answers)}.")
    _refuse_absences(table, [column for column in unread if name_key(column.name) not in ignored])
    found = _people(table, settings, needs_id, executor)
    if names := [c.name or "(no header)" for c in unread if name_key(c.name) not in ignored]:
        note(
            f"{table.source}: pairs are not scored, so only the rules and the seed decide. No "
            f"setting or rule reads {listed(names, len(names))}."
        )
    return found


def _with_identity(settings: Config, table: Table, form: Form) -> Config:
    """With the columns of ids and of names, where the headers tell them and no setting does."""
    names = settings.name or tuple(finding.name for finding in name_parts(form))
    found = key_of(form)
    if found and found.role is Role.EMAIL and not all("@" in cell for cell in found.cells):
        found = None  # "n/a" names nobody
    key = table.find(*USUAL_IDS) or found
    own = settings.id or (key.name if key else None)
    if not own and not names:
        names = tuple(name for name in table.names if is_word("header_person", name))[:1]
    return settings.model_copy(update={"id": own, "name": names})


def _unread(table: Table, settings: Config, columns: list[str]) -> list[Column]:
    """The filled columns that no setting or rule names."""
    identity = [name for name in settings.identity_columns if name not in STATUS_COLUMNS]
    status = STATUS_COLUMNS if table.qualtrics else ()
    read = table.positions([*identity, *status, *columns])
    return [c for k, c in table.columns.items() if k not in read and any(c.cells)]


def _refuse_nameless(table: Table, unread: list[Column], asked: bool, opening: str) -> None:
    """People are numbered by row only on request, and never if the header may be one of them."""
    if len(table.in_use()) == len(unread) == 1:
        raise InputError(
            f"{table.source}: its first line, {quoted(unread[0].name)}, may be a header or a "
            "person. Head the list with the word name."
        )
    if not asked:
        raise InputError(
            f"{opening} If {table.source} is a roster, head a column id, email or name."
        )


def _may_be_answers(column: Column) -> bool:
    """Whether it is headed like a question, or holds a scale or numbers that are no plain fact."""
    name = column.name
    if "?" in name or grid_of(name)[1] or len(name.split()) > 3:
        return True
    if is_plain_fact(column) or headers.mentions("hint_personal", name):
        return False
    question = kind_of(column, tally(column)).settings
    return question is not None and ("type" not in question or headers.is_code(name))


def _refuse_absences(table: Table, unread: list[Column]) -> None:
    with Faults() as faults:
        for column in unread:
            if may_rule_out(column) or is_withheld_consent(column):
                fault = (
                    f"{table.source}: nothing reads the column {quoted(column.name)}, which may "
                    "say that not everyone takes part. Name it as `column` in a [[consent]] table "
                    "of a config, remove the rows of those who are out, or list it under `ignore`."
                )
                faults.add(InputError(fault))


def _people(
    table: Table, settings: Config, needs_id: bool, executor: Executor
) -> tuple[Table, People]:
    """Without ids, people go by their names."""
    if settings.name and not settings.id:
        parts = [table.need(name, purpose="the setting `name`") for name in settings.name]
        _refuse_unclear_names(table, parts, settings.keep_unfinished)
        joined = pd.Series("", range(table.rows))
        for part in parts:
            joined += " " + part.values(str, object)
        codes, cells = joined.str.strip().factorize()
        column = replace(parts[0], cells=list(map(str, cells)), codes=codes)
        columns = table.columns | {len(table.header): column}
        table = replace(table, header=[*table.header, _FULL_NAME], columns=columns)
        settings = settings.model_copy(update={"id": _FULL_NAME})
    return roster_in(table, settings, needs_id or bool(settings.id), executor)


def _refuse_unclear_names(table: Table, parts: list[Column], keep_unfinished: bool) -> None:
    """Two rows with one name may be two people, so the later does not replace the earlier."""
    rows = np.flatnonzero(~np.logical_or.reduce([*not_people(table, keep_unfinished).values()]))
    names, first = full_names(parts)[rows], dict[str, int]()
    unclear = names.duplicated(keep=False) | (names == "")
    with Faults() as faults:
        for row, name in zip(rows[unclear].tolist(), names[unclear], strict=True):
            if not name:
                faults.add(parts[0].error(row, BLANK_NAME))
            elif first.setdefault(name, row) != row:
                written = " ".join(part.cells[part.codes[row]] for part in parts)
                fault = (
                    f"{quoted(written)} is also in row {parts[0].row_numbers[first[name]]}, and "
                    "results would not tell the two apart. Remove one row, change one name, or "
                    "add a column of ids."
                )
                faults.add(parts[0].error(row, fault))
