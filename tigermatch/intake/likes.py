"""A log of likes and passes."""

from tigermatch.intake.text import fold, whole_number

_YES = ("yes", "y", "true", "t", "x", "wahr", "vrai", "ja", "oui")
_NO = ("no", "n", "false", "f", "falsch", "faux", "nein", "non")


def yes_or_no(cell: str) -> bool:
    if fold(cell) in _YES or whole_number(cell) == 1:
        return True
    if fold(cell) in _NO or whole_number(cell) == 0:
        return False
    raise ValueError("is neither yes nor no. Write one of the two, or 1 or 0.")
