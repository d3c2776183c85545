"""The settings of a round: how to match, what came before, and what to send out."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from tigermatch.data.people import Column, People
from tigermatch.settings import OneOrMore, Settings, Titles
from tigermatch.text.yes_no import is_plain_no, yeses

Purpose = Literal["take part", "be contacted", "nothing"]
PATHS = ("history", "forced", "sat_out")  # each is a path or a list of paths


# Who has not consented to take part, or to be contacted.


class Consent(Settings):
    """One `[[consent]]` table."""

    column: str = Field(min_length=1)
    to: Purpose = "take part"  # "nothing" is for a column that only looks like consent
    yes: Titles = ()  # further answers that count as a yes
    opt_out: bool = False  # whether the question asks the opposite: "Leave me out"

    @model_validator(mode="after")
    def _one_way_round(self) -> Self:
        if self.opt_out and self.yes:
            raise ValueError("an opt-out takes no `yes`: any answer but a blank or a no refuses.")
        return self

    def refusing(self, column: Column) -> NDArray[np.bool_]:
        if self.opt_out:
            return column.values(lambda cell: bool(cell) and not is_plain_no(cell), bool)
        return ~column.values(yeses(column.cells, column.name, self.yes).__contains__, bool)


def without_consent(
    consents: tuple[Consent, ...], people: People, to: Purpose
) -> NDArray[np.bool_]:
    refusing = np.zeros(len(people), bool)
    for consent in consents:
        if consent.to == to:
            refusing |= consent.refusing(people.attributes[consent.column])
    return refusing


# The other settings of a round.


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
