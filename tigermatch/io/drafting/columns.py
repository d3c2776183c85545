"""Groups the columns of an export that are read as one, such as the checkboxes of a question."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import Finding, Role
from tigermatch.io.rankings.cells import place_in
from tigermatch.io.tables.table import Table
from tigermatch.text.cells import fold, grid_of, name_key
from tigermatch.text.genders import genders
from tigermatch.text.options import tally
from tigermatch.text.words import has_word, is_word

_LONGEST_OPTION = 8  # words; a longer header of a checkbox column is a statement to agree to


def findings_of(table: Table) -> list[Finding]:
    """A finding for each column, in their order, with a multi-select or a grid of slots as one."""
    names = {k: table.names[k] for k, c in table.columns.items() if c.name or any(c.cells)}
    found = {k: Finding(names[k], c := table.columns[k], tally(c)) for k in names}
    grids: dict[str, list[int]] = defaultdict(list)
    for k, name in names.items():
        question, row = grid_of(name)
        if row and not is_word("write_in_option", row) and question not in table.names:
            grids[question].append(k)

    def merge(places: list[int], finding: Finding) -> None:
        for k in places:
            del found[k]
        found[places[0]] = finding

    def multi_select(name: str, titled: bool) -> Finding:
        column = table.need(name, purpose="a question")
        return Finding(name, column, tally(column), titled=titled)

    for question, places in grids.items():
        rows = [found[k] for k in places]
        if len(rows) > 1 and _are_checkboxes(rows):
            merge(places, multi_select(question, titled=True))
        elif len(rows) > 2 and _are_top_picks(rows):
            merge(places, _as_one(question, rows, Role.RANKING))
        elif len(rows) > 1 and all(map(_is_slot_row, rows)):
            merge(places, _as_one(question, rows))
    for places in list(_checkbox_runs(found)):
        merge(places, multi_select(f"{names[places[0]]} .. {names[places[-1]]}", titled=False))
    for is_slot, run in groupby(sorted(found), lambda k: _is_slot_column(found[k])):
        if is_slot and len(places := list(run)) > 1:
            merge(places, _as_one(names[places[0]], [found[k] for k in places]))
    return [found[k] for k in sorted(found)]


def _as_one(name: str, rows: list[Finding], role: Role | None = None) -> Finding:
    cells = sum((row.cells for row in rows[1:]), rows[0].cells)
    return Finding(name, rows[0].column, cells, role=role, parts=[row.name for row in rows])


def _are_checkboxes(rows: list[Finding]) -> bool:
    """Whether each column holds only its own option or one number, and some cells are blank."""
    marks = {fold(grid_of(row.name)[1]): set(map(fold, row.cells)) for row in rows}
    held = [mark for found in marks.values() for mark in found]
    return (
        all(len(found) <= 1 for found in marks.values())
        and any("" in row.column.cells for row in rows)
        and (
            all(found <= {option} for option, found in marks.items()) or all(map(str.isdigit, held))
        )
    )


def _are_top_picks(rows: list[Finding]) -> bool:
    """Whether people ranked a few of the grid's rows, and left the others blank."""
    people, picks = len(rows[0].column.codes), sum(row.cells.total() for row in rows)
    if 3 * picks > 2 * people * len(rows) or any(len(row.cells) > 50 for row in rows):
        return False
    if any(not place_in(cell) for row in rows for cell in row.cells):
        return False
    places = np.stack([row.column.values(lambda cell: place_in(cell) or 0, int) for row in rows])
    one_first = np.count_nonzero((places == 1).sum(axis=0) == 1)
    return bool(one_first >= 0.9 * np.count_nonzero(places.any(axis=0)) > 0)


def _is_slot_row(row: Finding) -> bool:
    """Whether a grid's row is a day or a time, with cells of days, times, or yes and no."""
    fits = shapes.share(row.cells, lambda c: shapes.is_slot(c) or is_word("nothing", c)) > 0.7
    fits = fits or shapes.are_yes_or_no(row.cells) or has_word("hint_available", row.name)
    return shapes.is_slot(grid_of(row.name)[1]) and (fits or not row.cells)


def _is_slot_column(finding: Finding) -> bool:
    """Whether the header is a day or a time, and the cells are checkboxes, yes or no, or times."""
    if finding.parts or not finding.titled or not shapes.is_slot(finding.name):
        return False
    ticked = len(finding.cells) == 1 or shapes.are_yes_or_no(finding.cells)
    return ticked or (shapes.share(finding.cells, shapes.is_slot) > 0.7)


def _checkbox_runs(found: dict[int, Finding]) -> Iterator[list[int]]:
    """The runs of adjacent checkbox columns that make up one question each.

    Typeform gives each option a column, headed by the option and holding it where it was chosen.
    Nothing marks where a question ends, so a run also ends where the kind of option changes.
    """
    run: list[int] = []
    for k in [*sorted(found), None]:
        finding = found[k] if k is not None else None
        kind = _option_kind(finding) if finding else None
        earlier = [found[j] for j in run]
        goes_on = kind and earlier and kind == _option_kind(earlier[-1]) and k == run[-1] + 1
        if goes_on and finding and kind == "gender":
            goes_on = genders(finding.column.name) not in [genders(f.column.name) for f in earlier]
        if not goes_on:
            if len(run) > 1 and any(f.cells for f in earlier):
                yield run
            run = []
        if kind and k is not None:
            run.append(k)


def _option_kind(finding: Finding) -> str | None:
    title = finding.column.name
    if finding.parts or any(name_key(cell) != name_key(title) for cell in finding.cells):
        return None
    if genders(title) or is_word("every_gender", title):
        return "gender"
    if shapes.is_slot(title):
        return "slot"
    words = ("consent", "contact", "opt_out", "agreement", "hint_free_text", "header_metadata")
    statement = "?" in title or len(title.split()) > _LONGEST_OPTION
    apart = statement or is_word("write_in_option", title) or any(has_word(w, title) for w in words)
    return None if apart or not title else "other"
