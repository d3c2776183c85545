"""Small invented forms for the tests of `init`."""

import re
import tomllib

import pandas as pd

from tigermatch.io.drafting.survey import survey
from tigermatch.io.tables.table import read_table

PLAIN = {"Tidy": [1, 2, 3, 4, 5, 3] * 2, "Early": [5, 4, 2, 2, 1, 3] * 2}
NAMES = [
    f"{first} {last}"
    for first, last in zip(
        ["Ana", "Bo", "Cyrus", "Dina", "Emil", "Flo", "Gus", "Hana", "Ivo", "Jun", "Kai", "Lea"],
        ["Alder", "Birch", "Cedar", "Damson", "Elm", "Fir"] * 2,
        strict=True,
    )
]
EMAILS = [f"{name.lower().replace(' ', '.')}@example.org" for name in NAMES]


def surveyed(columns, purpose=None, rows=12):
    """What `init` makes of these columns. Short ones are repeated."""
    frame = pd.DataFrame({name: (list(cells) * rows)[:rows] for name, cells in columns.items()})
    return survey(read_table(frame, everything=True), purpose)


def finding(name, cells, purpose=None, **others):
    """What `init` makes of one column of a form in English."""
    columns = {"How tidy are you?": PLAIN["Tidy"], **others, name: cells}
    return surveyed(columns, purpose, max(12, len(cells))).findings[-1]


def settled(text, picks):
    """The draft after an organiser took the # off one choice a column, and deleted its table."""
    blocks, column = [], None
    for block in text.split("\n\n"):
        if re.search(r"(?m)^\[\[undecided\]\]", block):
            column = tomllib.loads(block)["undecided"][0]["column"]
        elif block.startswith("# Choice") and picks[column] in " ".join(block.split("\n# ")):
            blocks.append(re.sub(r"(?m)^# (?=\[|\w+ = )", "", block))
            picks = picks | {column: "\0"}
        else:
            blocks.append(block)
    return tomllib.loads("\n\n".join(blocks))
