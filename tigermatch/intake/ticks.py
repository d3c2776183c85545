"""A multi-select that a tool wrote as one column for each option."""

import json
from dataclasses import replace
from itertools import compress

import numpy as np

from tigermatch.errors import InputError, quoted
from tigermatch.intake.layout import name_key
from tigermatch.intake.words import is_word
from tigermatch.people import Column


def gather_ticks(question: str, columns: dict[str, Column], plain_other: bool = False) -> Column:
    """One column of JSON lists, from a column for each option. Write-ins are left out.

    With `plain_other`, an "Other" whose cells only repeat its header is an option like the rest.
    """
    held_by = {
        option: set(map(name_key, column.cells)) - {""} for option, column in columns.items()
    }
    options = [
        option
        for option, marks in held_by.items()
        if not is_word("write_in_option", option) or (plain_other and marks == {name_key(option)})
    ] or list(columns)
    ticked = []
    for option in options:
        column, marks = columns[option], held_by[option]
        if marks != {name_key(option)}:  # an option may itself be "No"
            marks = {mark for mark in marks if not is_word("no", mark)}
        if len(marks) > 1:
            raise InputError(
                f"{column.source}: {quoted(question)} is a grid. Name each of its rows, such as "
                f"{quoted(column.name)}, which holds more than ticks."
            )
        ticked.append(
            np.array([name_key(cell) in marks for cell in column.cells], bool)[column.codes]
        )
    held = np.stack(ticked, axis=1)
    words = np.packbits(held, axis=1)
    _, first, codes = np.unique(words.view(f"S{words.shape[1]}"), True, True)
    lists = (list(compress(options, row)) for row in held[first].tolist())
    cells = [json.dumps(chosen, ensure_ascii=False) if chosen else "" for chosen in lists]
    return replace(columns[options[0]], name=question, cells=cells, codes=codes.ravel())
