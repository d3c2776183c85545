"""A multi-select that a tool wrote as one column for each option."""

import json
import re
from dataclasses import replace
from itertools import compress

import numpy as np

from tigermatch.errors import InputError, quoted
from tigermatch.intake.text import fold
from tigermatch.people import Column

WRITE_IN = re.compile(r"other\W*$|text$|.*please specify")  # the folded name of such an option
_UNTICKED = ("", "0", "false", "no")


def gather_ticks(question: str, columns: dict[str, Column]) -> Column:
    """One column of JSON lists, from a column for each option. Write-ins are left out."""
    options = [option for option in columns if not WRITE_IN.match(fold(option))] or list(columns)
    ticked = []
    for column in map(columns.__getitem__, options):
        if len(set(map(fold, column.cells)).difference(_UNTICKED)) > 1:
            raise InputError(
                f"{column.source}: {quoted(question)} is a grid. "
                f"Name each of its rows, such as {quoted(column.name)}."
            )
        ticked.append(column.values(lambda cell: fold(cell) not in _UNTICKED, bool))
    held = np.stack(ticked, axis=1)
    words = np.packbits(held, axis=1)
    _, first, codes = np.unique(words.view(f"S{words.shape[1]}"), True, True)
    lists = (list(compress(options, row)) for row in held[first].tolist())
    cells = [json.dumps(chosen, ensure_ascii=False) if chosen else "" for chosen in lists]
    return replace(columns[options[0]], name=question, cells=cells, codes=codes.ravel())
