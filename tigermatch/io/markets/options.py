"""What a user tells `solve` about its input, apart from the tables themselves."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator

from tigermatch.data.identity import Identity
from tigermatch.settings import Titles
from tigermatch.text.cells import whole_number


def _as_texts(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [f"{side}={number}" for side, number in value.items()]
    values = value if isinstance(value, list | tuple) else [value]
    return [str(one) for one in values if one is not None]


# Each text is a column, a number for everyone, or a number for one side: `project=3`.
Limit = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


class TableOptions(Identity):
    """The options that say which column is which, and settle what is ambiguous in a table."""

    cells: Literal["ranks", "scores"] | None = None  # of a grid
    zero: Literal["unranked", "first"] | None = None  # what a rank of 0 means
    numbering: Literal["shared", "separate"] | None = None  # of the two columns of scored pairs
    minimize: bool | None = None  # by default, the header of the scores decides
    accept: Titles = ()  # categories of a PrefLib file
    ignore: Titles = ()  # columns, as are the next five
    side: str | None = None
    group: str | None = None
    consent: Titles = ()
    contact_consent: Titles = ()
    contact: Titles = ()
    capacity: Limit = ()
    minimum: Limit = ()
    group_capacity: Limit = ()

    @property
    def limit_columns(self) -> dict[str, str]:
        """The option that names each column of limits."""
        limits = {"capacity": self.capacity, "minimum": self.minimum}
        limits["group-capacity"] = self.group_capacity
        return {name: option for option, limit in limits.items() if (name := column_of(limit))}

    @property
    def columns(self) -> list[str]:
        """The columns that these options name in a table with a row for each person."""
        limits = self.limit_columns
        named = self.id, self.timestamp, self.side, self.group, *limits, *self.name, *self.email
        return [*filter(None, named), *self.consent, *self.contact_consent, *self.contact]


def numbers_of(limit: tuple[str, ...]) -> dict[str, str]:
    """A limit's numbers by side. The one for everyone comes first, under a blank."""
    parts = sorted(text.rpartition("=") for text in limit)
    return {side.strip(): number for side, _, number in parts if whole_number(number) is not None}


def column_of(limit: tuple[str, ...]) -> str | None:
    return next((text for text in limit if not numbers_of((text,))), None)


class Roles(NamedTuple):
    """What the arguments of `tm.solve`, or a JSON file, say of people by name."""

    proposers: Any = None
    capacities: Any = None
    minimums: Any = None
    groups: Any = None  # each member's group, or each group's members
    group_capacities: Any = None
