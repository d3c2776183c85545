"""The `[[rule]]` tables by their `kind`."""

from collections.abc import Mapping
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field

from tigermatch.errors import quoted, suggestion
from tigermatch.rules.ahead import AheadSettings
from tigermatch.rules.avoid import AvoidSettings
from tigermatch.rules.dealbreaker import DealbreakerSettings
from tigermatch.rules.distance import DistanceSettings
from tigermatch.rules.groups import MinorsSettings, SameSettings, SidesSettings
from tigermatch.rules.offers import OffersSettings
from tigermatch.rules.overlap import OverlapSettings
from tigermatch.rules.seeks import SeeksSettings
from tigermatch.rules.timezone import TimezoneSettings
from tigermatch.rules.within import WithinSettings

_Settings = (
    SeeksSettings
    | SameSettings
    | WithinSettings
    | AheadSettings
    | TimezoneSettings
    | DistanceSettings
    | OffersSettings
    | OverlapSettings
    | SidesSettings
    | MinorsSettings
    | DealbreakerSettings
    | AvoidSettings
)
_KINDS = [
    kind for rule in get_args(_Settings) for kind in get_args(rule.model_fields["kind"].annotation)
]


def _known_kind(values: Any) -> Any:
    if isinstance(values, Mapping) and (kind := values.get("kind", "")) not in _KINDS:
        fault = f"unknown kind {quoted(kind)}." if kind else "it has no `kind`."
        raise ValueError(f"{fault} {suggestion(str(kind), _KINDS)}")
    return values


AnyRule = Annotated[_Settings, Field(discriminator="kind"), BeforeValidator(_known_kind)]
