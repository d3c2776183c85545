"""Whether a `match` is of one round or a timetable, and the options that only one of them takes."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.data.results import Matching
from tigermatch.errors import InputError
from tigermatch.io.pairs import PairsSource
from tigermatch.io.plans import run_or_pairs
from tigermatch.io.tables.table import read_table
from tigermatch.runtime.folder import as_path, earlier_table
from tigermatch.runtime.progress import note


def is_timetable(config: Config, rounds: int | None, *earlier: object) -> bool:
    """Whether rounds are asked for, or the `earlier` results to audit or repair have them."""
    return rounds is not None or config.rounds > 1 or any(map(_has_rounds, earlier))


def _has_rounds(given: object) -> bool:
    if isinstance(given, str | os.PathLike):
        folder = path.parent if (path := as_path(given)).stem == "matches" else path
        return folder.is_dir() and earlier_table(folder, "schedules") is not None
    return isinstance(given, Matching) and given.timetable is not None


def has_several_rounds(cohort: Cohort, given: PairsSource | Matching | None) -> bool:
    """Whether a table of pairs is a timetable. With capacities it cannot be one."""
    pairs = None if given is None else run_or_pairs(given)
    # Any other table may be a stream, which can be read only once.
    lasting = isinstance(pairs, pd.DataFrame) or (isinstance(pairs, Path) and pairs.is_file())
    if pairs is None or not lasting or cohort.plan.capacity.max() > 1:
        return False
    rounds = read_table(pairs, ["round"]).find("round")
    return rounds is not None and len(set(rounds.cells) - {""}) > 1


def check_timetable(**of_one_round: Any) -> None:
    if name := _first_given(of_one_round):
        raise InputError(
            f"`{name}` is for the stable matching of one round. A timetable goes by the pairs' "
            "scores. Leave out this or `rounds`."
        )


def check_one_round(config: Config, **of_timetables: Any) -> None:
    if name := _first_given(of_timetables):
        raise InputError(f"`{name}` is for a timetable. Give `rounds` too, or leave it out.")
    unused: dict[str, object] = {
        "[[group_rule]]": config.group_rule,
        "group_size": config.group_size,
    }
    unused |= {"rooms": config.rooms, "aim": config.aim != "total"}
    if names := [name for name, value in unused.items() if value]:
        note(
            f"Settings that do not apply to one round of pairs, and are not used: "
            f"{', '.join(names)}. For groups, run `tigermatch group`."
        )


def _first_given(options: dict[str, Any]) -> str | None:
    return next((name for name, value in options.items() if value is not None), None)
