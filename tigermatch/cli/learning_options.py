"""The arguments that `train` and `evaluate` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Couples = Annotated[Path, Option(metavar="FILE", help="The known couples: two columns of ids.")]
Negatives = Annotated[
    int | None, Option(metavar="N", help="Non-partners a person in the BPR loss (default: 20).")
]
Population = Annotated[
    int | None, Option(metavar="N", help="Of the evolutionary search (default: 80).")
]
Generations = Annotated[
    int | None, Option(metavar="N", help="Of the evolutionary search (default: 120).")
]
