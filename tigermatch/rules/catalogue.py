"""The `[[rule]]` and `[[group_rule]]` tables by their `kind`."""

from collections.abc import Mapping
from functools import partial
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
from tigermatch.rules.whole_group import CountSettings, CoversSettings, NotAloneSettings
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
_GroupSettings = CoversSettings | NotAloneSettings | CountSettings
_KINDS = {
    table: [k for rule in get_args(rules) for k in get_args(rule.model_fields["kind"].annotation)]
    for table, rules in {"rule": _Settings, "group_rule": _GroupSettings}.items()
}


def _known_kind(table: str, values: Any) -> Any:
    if isinstance(values, Mapping) and (kind := values.get("kind", "")) not in _KINDS[table]:
        for other in (other for other, kinds in _KINDS.items() if kind in kinds):
            raise ValueError(f"{quoted(kind)} is a kind of [[{other}]]. Head its table so.")
        fault = f"unknown kind {quoted(kind)}." if kind else "it has no `kind`."
        raise ValueError(f"{fault} {suggestion(str(kind), _KINDS[table])}")
    return values


AnyRule = Annotated[
    _Settings, Field(discriminator="kind"), BeforeValidator(partial(_known_kind, "rule"))
]
AnyGroupRule = Annotated[
    _GroupSettings, Field(discriminator="kind"), BeforeValidator(partial(_known_kind, "group_rule"))
]
