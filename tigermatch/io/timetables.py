"""Whether a `match` is of one round or a timetable, and the options that only one of them takes."""

import os
from typing import Any

from tigermatch.config import Config
from tigermatch.data.results import Matching
from tigermatch.errors import InputError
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
