"""The settings of a round: how to match, what came before, and what to send out."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tigermatch.data.groupings import MOST_ROUNDS
from tigermatch.data.people import Column, People
from tigermatch.errors import quoted
from tigermatch.matching.groups.request import Aim
from tigermatch.matching.rounds.sizes import Size, group_size, rooms_setting
from tigermatch.settings import OneOrMore, Settings, Titles
from tigermatch.text.cells import name_key
from tigermatch.text.yes_no import is_plain_no, yeses

Purpose = Literal["take part", "be contacted", "be described", "nothing"]
# A number for everyone, the column that holds each person's, or one of those for each side.
Limit = int | str | dict[str, int | str]
_GroupSize = Annotated[Size, BeforeValidator(group_size)]
_Rooms = Annotated[Path | dict[str, Size] | tuple[Size, ...], BeforeValidator(rooms_setting)]
MOST_NEXT_BEST = 20
PATHS = ("history", "forced", "sat_out")  # each is a path or a list of paths


# Who has not consented to take part, to be contacted, or to be described to their partner.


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
    why: bool = True
    next_best: int = Field(0, ge=0, le=MOST_NEXT_BEST)
    candidate_contact: Titles | None = None  # by default, those of `contact` that hold names

    @model_validator(mode="after")
    def _candidates_show_no_more(self) -> Self:
        contact = set(map(name_key, self.contact))
        for name in self.candidate_contact or ():
            if name_key(name) not in contact:
                raise ValueError(
                    f"`candidate_contact` names {quoted(name)}, which is not in `contact`. Add it "
                    "there, or remove it here."
                )
        return self


class RequestSettings(Settings):
    column: str = Field(min_length=1)


def _in_range(limit: Limit, least: int) -> Limit:
    for value in _values(limit):
        if isinstance(value, int) and not least <= value < 2**31:
            raise ValueError(f"{value} is out of range. Give {least} or more, or a column's name.")
    return limit


def _values(limit: Limit) -> tuple[int | str, ...]:
    return tuple(limit.values()) if isinstance(limit, dict) else (limit,)


class GroupLimitSettings(Settings):
    """People with one answer in the `column` share the `capacity`."""

    column: str = Field(min_length=1)
    capacity: Annotated[Limit, AfterValidator(partial(_in_range, least=0))]


class RoundSettings(Settings):
    solver: str = "auto"
    capacity: Annotated[Limit, AfterValidator(partial(_in_range, least=1))] = 1
    minimum: Annotated[Limit, AfterValidator(partial(_in_range, least=0))] = 0
    even_loads: bool = False
    group_limit: GroupLimitSettings | None = None
    trios: bool = False
    group_size: _GroupSize | None = None
    rooms: _Rooms | None = None
    aim: Aim = "total"
    rounds: int = Field(1, ge=1, le=MOST_ROUNDS)
    forced: Path | None = None
    history: Annotated[tuple[Path, ...], OneOrMore] = ()  # oldest first
    repeat_after: int | None = Field(None, ge=1)  # rounds
    sat_out: Path | None = None
    withdrawn: Titles = ()
    group_by: str | None = None
    mail: MailSettings | None = None
    consent: tuple[Consent, ...] = ()
    request: tuple[RequestSettings, ...] = ()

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
        groups = (self.group_limit.column, self.group_limit.capacity) if self.group_limit else ()
        limits = [value for one in (self.capacity, self.minimum, *groups) for value in _values(one)]
        names = (*limits, self.group_by, *(self.mail.contact if self.mail else ()), *tables)
        return tuple(name for name in names if name and isinstance(name, str))
