"""The base of every group of settings, and its errors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from tigermatch.errors import InputError, quoted, suggestion


def _not_tiny(weight: float) -> float:
    if 0 < weight < 1e-4:
        raise ValueError(f"{weight} is too small. Give 0, or 0.0001 at least.")
    return weight


# The bounds keep every weighted sum, and its square, inside single precision.
Weight = Annotated[float, Field(ge=0, le=10_000), AfterValidator(_not_tiny)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | Path) else value)
Titles = Annotated[tuple[str, ...], OneOrMore]  # one name, or a list of them


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, values: Any) -> Any:
        for name in values if isinstance(values, Mapping) else ():
            if name not in cls.model_fields:
                hint = suggestion(str(name), cls.model_fields)
                raise ValueError(f"unknown setting {quoted(name)}. {hint}")
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str) -> Self:
        """Validate what a user wrote in `source`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{source}: {_describe(error.errors()[0])}") from None


def _describe(fault: Any) -> str:
    place = "".join(f" {p + 1}" if isinstance(p, int) else f".{p}" for p in fault["loc"])[1:]
    if fault["type"] == "value_error":
        text = f"{place}: {fault['ctx']['error']}".removeprefix(": ")
        misplaced = place and "unknown setting" in text and "Did you mean" not in text
        return text + (" A plain setting stands above the first table." if misplaced else "")
    if fault["type"] == "missing":
        return f"{place} is missing. Add it."
    return f"{place} is {quoted(fault['input'])}. {fault['msg']}."
