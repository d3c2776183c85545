"""The limits on the size of input. They hold for every format; past one, the input is refused."""

from typing import NamedTuple

from tigermatch.errors import InputError


class Limit(NamedTuple):
    most: int
    unit: str
    mend: str

    def check(self, amount: int, place: object) -> None:
        if amount > self.most:
            raise self.error(place)

    def error(self, place: object) -> InputError:
        return InputError(f"{place}: the limit is {self.most:,} {self.unit}. {self.mend}")


ROWS = Limit(1_000_000_000, "rows", "Split the table.")
COLUMNS = Limit(20_000, "columns", "Leave some out.")
HEAD = Limit(1 << 20, "bytes up to the end of the header", "Check that this file is the table.")
CELL = Limit(
    16 << 20, "bytes in a cell or a row", "Shorten it, or look for an unclosed quotation mark."
)
WORKBOOK = Limit(2 << 30, "bytes in a workbook, once unpacked", "Save the sheet as CSV.")
EMPTY_CELLS = Limit(
    20_000_000,
    "empty cells within a sheet",
    "Delete what lies far from the table, or save the sheet as CSV.",
)
TEXT_FILE = Limit(2 << 30, "bytes in a file that is read whole", "Give the data as a table.")
QUESTIONS = Limit(1000, "questions", "Leave some out.")
ANSWERS = Limit(20_000, "possible answers to all questions", "Leave some out.")
# Single precision holds every rank up to here.
LIST = Limit(1 << 24, "places in a list", "Shorten it.")
