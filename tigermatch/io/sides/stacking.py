"""Puts the columns of two tables under one another. Each row remembers its file and its number."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tigermatch.data.people import Column, Origin
from tigermatch.data.texts import as_arrow, as_sequence
from tigermatch.io.tables.coded import Coded, join
from tigermatch.text.options import split_cells, tally


class Stacker:
    """Stacks columns that have the same rows as `samples`, which are one from each side's table."""

    def __init__(self, sides: Sequence[str], samples: Sequence[Column]) -> None:
        self._sides, self._samples = sides, samples
        self.source = " and ".join(sample.source for sample in samples)
        labels = np.repeat(sides, [len(sample.codes) for sample in samples])
        self._rows = np.empty(len(labels), [("side", labels.dtype), ("row", np.int32)])
        self._rows["side"] = labels
        self._rows["row"] = np.concatenate([sample.row_numbers for sample in samples])

    def __len__(self) -> int:
        return len(self._rows)

    def column(self, name: str, parts: Sequence[Column | None], missing: str = "") -> Column:
        """A side that lacks the column gets the cell `missing` in every row."""
        whole = [part or self._filled(k, name, missing) for k, part in enumerate(parts)]
        cells, codes = join([Coded(as_arrow(part.cells), part.codes) for part in whole])
        origins = {s: Origin(p.source, p.name) for s, p in zip(self._sides, whole, strict=True)}
        kinds = {type(part) for part in parts if part}  # numbers stored as such stay so, if all are
        kind = kinds.pop() if len(kinds) == 1 else Column
        return kind(self.source, name, as_sequence(cells), codes, self._rows, origins)

    def sides(self, name: str) -> Column:
        """The column that holds each row's side."""
        return self.column(name, [self._filled(k, name, s) for k, s in enumerate(self._sides)])

    def _filled(self, side: int, name: str, cell: str) -> Column:
        sample = self._samples[side]
        codes = np.zeros(len(sample.codes), np.uint8)
        return Column(sample.source, name, [cell], codes, sample.row_numbers)


def as_lists(column: Column) -> Column:
    """A multi-select as JSON lists, since each form tool joins the options in its own way."""
    split = split_cells(tally(column))
    cells = [json.dumps(split[c], ensure_ascii=False) if c in split else c for c in column.cells]
    return replace(column, cells=cells)
