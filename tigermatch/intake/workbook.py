"""A workbook, read as the text of a CSV."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa

from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake.layout import HEAD_ROWS, find_layout
from tigermatch.intake.typed import cell_text
from tigermatch.runtime.progress import note


class Workbook:
    """The table is on the visible sheet with the most `expected` names, else on the largest."""

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        import python_calamine as calamine

        self.name = str(path)
        try:
            with path.open("rb") as file, calamine.load_workbook(file) as book:
                sheets = {
                    sheet.name: book.get_sheet_by_name(
                        sheet.name, load_merged_cells=False
                    ).to_python(skip_empty_area=False)
                    for sheet in book.sheets_metadata
                    if sheet.visible == calamine.SheetVisibleEnum.Visible
                    and sheet.typ == calamine.SheetTypeEnum.WorkSheet
                }
        except calamine.CalamineError as fault:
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

    def batches(self, wanted: list[int]) -> Iterator[list[pa.Array]]:
        yield [pa.array([cell_text(row[k]) for row in self._rows], pa.string()) for k in wanted]
