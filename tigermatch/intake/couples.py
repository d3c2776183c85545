"""Known couples: the truth from which models learn, and by which they are judged."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, quoted
from tigermatch.intake.names import Names
from tigermatch.intake.pairs import PairsSource, read_ends
from tigermatch.kernels.pair_codes import pair_codes
from tigermatch.people import Column, People
from tigermatch.runtime.progress import note


def read_couples(source: PairsSource, people: People, encoding: str | None) -> NDArray[np.int32]:
    """[couple, 2], from a table of two id columns, from pairs of ids or from a mapping."""
    if people.numbered:
        raise InputError(
            "Couples name people by id, but the export has no id column. Add one, and name it as "
            "`id` in the config."
        )
    columns = read_ends(source, known := Names.of(people), encoding, "the couples")
    couples = np.stack([_people(column, known) for column in columns], axis=1)
    if (alone := couples[:, 0] == couples[:, 1]).any():
        name = quoted(people.ids[couples[alone.argmax(), 0]])
        raise columns[1].error(int(alone.argmax()), f"{name} is their own partner. Mend the row.")
    rows = np.sort(np.unique(pair_codes(*couples.T), return_index=True)[1])
    if repeats := len(couples) - len(rows):
        note(f"{columns[0].source}: {repeats:,} rows repeat a couple, which counts once.")
    _one_couple_each(couples[rows].ravel(), rows, columns, people.ids)
    return couples[rows].astype(np.int32)


def _people(column: Column, known: Names) -> NDArray[np.intp]:
    people = known.with_outsiders(column)
    if (people < 0).any():
        row = int(np.argmax(people < 0))
        cell = column.cells[column.codes[row]]
        fault = f"{quoted(cell)} is an unknown id" if cell else "the id is blank"
        raise column.error(row, f"{fault}. Give an id of the cohort, or remove the couple.")
    return people


def _one_couple_each(
    people: NDArray[np.intp], rows: NDArray[np.intp], columns: list[Column], ids: pd.Index
) -> None:
    if (again := pd.Index(people).duplicated()).any():
        place = int(again.argmax())
        first = columns[0].row_numbers[rows[np.argmax(people == people[place]) // 2]]
        fault = f"{quoted(ids[people[place]])} is in two couples, here and in row {first}."
        raise columns[place % 2].error(int(rows[place // 2]), f"{fault} Keep one of them.")
