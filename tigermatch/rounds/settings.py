"""The settings of a round: how to match, what came before, and what to send out."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from tigermatch.rounds.consent import Consent
from tigermatch.settings import OneOrMore, Settings, Titles

PATHS = ("history", "forced", "sat_out")  # each is a path or a list of paths


class MailSettings(Settings):
    contact: Titles = Field(min_length=1)
    opt_out: str | None = None


class RequestSettings(Settings):
    column: str = Field(min_length=1)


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
    consent: tuple[Consent, ...] = ()
    request: tuple[RequestSettings, ...] = ()

    @field_validator("capacity")
    @classmethod
    def _some_places(cls, capacity: int | str) -> int | str:
        if isinstance(capacity, int) and not 1 <= capacity < 2**31:
            raise ValueError(f"{capacity} is out of range. Give 1 or more, or a column's name.")
        return capacity

    @property
    def consents(self) -> tuple[Consent, ...]:
        """The `[[consent]]` tables, and the `opt_out` of `[mail]` as one more."""
        if not self.mail or not self.mail.opt_out:
            return self.consent
        return *self.consent, Consent(column=self.mail.opt_out, to="be contacted", opt_out=True)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the export that these settings read."""
        tables = [c.column for c in self.consents] + [r.column for r in self.request]
        names = (self.capacity, self.group_by, *(self.mail.contact if self.mail else ()), *tables)
        return tuple(name for name in names if name and isinstance(name, str))
