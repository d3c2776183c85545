"""A workbook, read as the text of a CSV."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa

from tigermatch.data import limits
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.tables.layout import HEAD_ROWS, find_layout
from tigermatch.io.tables.typed import cell_text, no_fraction_is_text
from tigermatch.runtime.progress import note

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Z]{1,9})(\d{1,18})["'][^>]*(?<!/)>""")
_DAMAGE = zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, UnicodeError


class Workbook:
    """The table is on the visible sheet with the most `expected` names, else on the largest."""

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        import python_calamine as calamine

        self.name = str(path)
        try:
            _check_size(path)
            with path.open("rb") as file, calamine.load_workbook(file) as book:
                sheets = {
                    sheet.name: book.get_sheet_by_name(
                        sheet.name, load_merged_cells=False
                    ).to_python(skip_empty_area=False)
                    for sheet in book.sheets_metadata
                    if sheet.visible == calamine.SheetVisibleEnum.Visible
                    and sheet.typ == calamine.SheetTypeEnum.WorkSheet
                }
        except (calamine.CalamineError, *_DAMAGE) as fault:
            raise InputError(
                f"{path}: cannot read it as a workbook ({fault}). Unpack it if it is an archive, "
                "or save the sheet as CSV."
            ) from None
        heads = {
            s: [list(map(cell_text, r)) for r in rows[:HEAD_ROWS]] for s, rows in sheets.items()
        }
        layouts = {s: found for s, head in heads.items() if (found := find_layout(head, expected))}
        if not layouts:
            raise InputError(f"{path}: the workbook is empty. Export the table again.")
        chosen = max(layouts, key=lambda s: (layouts[s].named, len(sheets[s]) * len(heads[s][0])))
        self.layout = layouts[chosen]
        rivals = [sheet for sheet in layouts if layouts[sheet].named == self.layout.named]
        if len(rivals) > 1 and self.layout.named:
            raise InputError(
                f"{path}: the sheets {listed(rivals)} have the same columns. "
                "Hide all but one, or save that one as CSV."
            )
        if len(rivals) > 1:
            note(f"{path}: read the largest sheet, {quoted(chosen)}. Hide it to read another.")
        self._rows = sheets[chosen][self.layout.skipped :]
        self.rows = len(self._rows)

    def batches(self, wanted: list[int]) -> Iterator[list[pa.Array]]:
        yield [pa.array([cell_text(row[k]) for row in self._rows], pa.string()) for k in wanted]

    def stores_numbers(self, place: int) -> bool:
        return no_fraction_is_text(row[place] for row in self._rows)


def _check_size(path: Path) -> None:
    """Calamine holds every cell up to the farthest, and aborts the process if it cannot."""
    if not zipfile.is_zipfile(path):  # the older format has small sheets
        return
    with zipfile.ZipFile(path) as archive:
        limits.WORKBOOK.check(sum(member.file_size for member in archive.infolist()), path)
        for member in archive.infolist():
            if member.filename.endswith(".xml"):
                with archive.open(member) as xml:
                    _check_sheet(xml, path)


def _check_sheet(xml: IO[bytes], path: Path) -> None:
    rest, filled, height, letters = b"", 0, 0, {b"A"}
    while more := xml.read(1 << 20):
        text = rest + more
        last = max(0, text.rfind(b"<"))
        limits.CELL.check(len(rest := text[last:]), path)
        if cells := _FILLED_CELL.findall(text, 0, last):
            columns, rows = map(set, zip(*cells, strict=True))
            filled, height, letters = (
                filled + len(cells),
                max(height, *map(int, rows)),
                letters | columns,
            )
    column = max(letters, key=lambda name: (len(name), name))
    width = sum((letter - ord("A") + 1) * 26**k for k, letter in enumerate(column[::-1]))
    place = f"{path}, whose cells reach row {height} and column {column.decode()}"
    limits.EMPTY_CELLS.check(height * width - filled, place)
