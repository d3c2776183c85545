"""The people for whom lists are wanted."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.people import People
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.tables.sources import Source, is_file_list, is_table
from tigermatch.io.tables.table import read_table
from tigermatch.runtime.progress import note

Chosen = Source | Iterable[Any]


def read_chosen(
    given: Chosen, people: People, id_column: str | None, encoding: str | None
) -> NDArray[np.int32]:
    """From ids, or from a table with a column of them. Unknown ids are counted in a note."""
    known = Names.of(people)
    # People may have ids that end as file names do.
    are_ids = is_file_list(given) and any(known.find(name) >= 0 for name in given)
    if is_table(given) and not are_ids:
        names = [*filter(None, [id_column]), "id"]
        table = read_table(given, names, everything=True, encoding=encoding)
        filled = table.in_use()
        column = table.find(*names) or (filled[0] if len(filled) == 1 else None)
        column = column or table.need(*names, purpose="the chosen people")
        source, cells, found = table.source, column.cells, known.places(column.cells)
        known.with_outsiders(column)  # refuses an id that a spreadsheet has changed
        if column.name not in names and not table.typed:  # the header may be the first id
            found = np.append(found, (first := known.places([column.name]))[first >= 0])
    elif not isinstance(given, Iterable):
        raise InputError(f"only is {quoted(given)}. Give a list of ids, or a file of them.")
    else:
        source, cells = "only", list(dict.fromkeys(str(name).strip() for name in given))
        found = known.places(cells)
    unknown = [cell for cell, place in zip(cells, found, strict=False) if cell and place < 0]
    if not (found >= 0).any():
        seen = f"it names {listed(unknown, 3)}" if unknown else "it is empty"
        raise InputError(f"{source}: nobody here is in the cohort; {seen}. List their ids.")
    if unknown:
        note(f"{source}: unknown ids: {len(unknown):,}, such as {listed(unknown, 3)}.")
    return np.unique(found[found >= 0]).astype(np.int32)
