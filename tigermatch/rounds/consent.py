"""Who has not consented to take part, or to be contacted."""

from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tigermatch.intake.consent import is_plain_no, yeses
from tigermatch.people import Column, People
from tigermatch.settings import Settings, Titles

Purpose = Literal["take part", "be contacted", "nothing"]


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
