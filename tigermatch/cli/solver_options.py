"""The arguments that `match` and `solve` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Solver = Annotated[
    str | None,
    Option(
        metavar="NAME", help="auto (default), greedy, da, roommates, max-weight or best-stable."
    ),
]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="For the search of best-stable (default: 300).")
]
Audit = Annotated[
    Path | None, Option(metavar="FILE", help="Audit this matching (columns a, b); run no solver.")
]
