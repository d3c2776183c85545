"""The settings that say which columns tell people apart."""

from collections.abc import Sequence
from typing import Any

from pydantic import field_validator

from tigermatch.settings import Settings, Titles
from tigermatch.text.words import by_language, is_word

STATUS_COLUMNS = ("Status", "DistributionChannel", "Finished", "Response Type")
USUAL_IDS = ("participantId", "id")
TIME_HEADERS, NAME_HEADERS, ADDRESS_HEADERS = (
    "submitted_header",
    "full_name_header",
    "own_address_header",
)


class Identity(Settings):
    """The columns that tell people apart."""

    id: str | None = None
    email: Titles = ()
    name: Titles = ()
    timestamp: str | None = None
    day_first: bool | None = None
    keep_unfinished: bool = False

    @field_validator("email", mode="before")
    @classmethod
    def _none_is_no_column(cls, value: Any) -> Any:
        return value or ()

    @property
    def identity_columns(self) -> tuple[str, ...]:
        return (
            *([self.id] if self.id else USUAL_IDS),
            *([self.timestamp] if self.timestamp else usual_headers(TIME_HEADERS)),
            *(self.name or usual_headers(NAME_HEADERS)),
            *self.email,
            *STATUS_COLUMNS,
        )

    @property
    def address_columns(self) -> Sequence[str]:
        return self.email or usual_headers(ADDRESS_HEADERS)

    def usual_columns(self, headers: Sequence[str], addresses: bool) -> list[str]:
        """The headers that are read as time, name or address because no setting names one."""
        given = {
            TIME_HEADERS: self.timestamp,
            NAME_HEADERS: self.name,
            ADDRESS_HEADERS: self.email or not addresses,
        }
        return [n for n in headers if any(is_word(k, n) for k in given if not given[k])]


def usual_headers(meaning: str) -> list[str]:
    return [title.replace("\\", "") for titles in by_language(meaning).values() for title in titles]
