"""The settings of a round: how to match, what came before, and what to send out."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from tigermatch.settings import OneOrMore, Settings, Titles

PATHS = ("history", "forced", "sat_out")  # each is a path or a list of paths


class MailSettings(Settings):
    contact: Titles = Field(min_length=1)
    opt_out: str | None = None


class RoundSettings(Settings):
    solver: str = "auto"
    capacity: int | str = 1  # or the column that holds it
    trios: bool = False
    forced: Path | None = None
    history: Annotated[tuple[Path, ...], OneOrMore] = ()  # oldest first
    repeat_after: int | None = Field(None, ge=1)  # rounds
    sat_out: Path | None = None
    withdrawn: Titles = ()
    group_by: str | None = None
    mail: MailSettings | None = None

    @field_validator("capacity")
    @classmethod
    def _some_places(cls, capacity: int | str) -> int | str:
        if isinstance(capacity, int) and not 1 <= capacity < 2**31:
            raise ValueError(f"{capacity} is out of range. Give 1 or more, or a column's name.")
        return capacity

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the export that these settings read."""
        mail = (*self.mail.contact, self.mail.opt_out) if self.mail else ()
        names = (self.capacity, self.group_by, *mail)
        return tuple(name for name in names if name and isinstance(name, str))
