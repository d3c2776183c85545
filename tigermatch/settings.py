"""The base of every group of settings, and its errors."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tigermatch.errors import InputError, quoted, suggestion

# The bounds keep every weighted sum, and its square, well inside single precision.
Weight = Annotated[float, Field(ge=0, le=10_000)]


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
        return f"{place}: {fault['ctx']['error']}".removeprefix(": ")
    if fault["type"] == "missing":
        return f"{place} is missing. Add it."
    return f"{place} is {quoted(fault['input'])}. {fault['msg']}."
