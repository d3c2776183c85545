"""A config as a list of the uses of columns, each of which can be put in plain words."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tigermatch.data.questions import IMPORTANCES, importance_level
from tigermatch.settings import Settings

_TABLES = ("question", "ranking", "rule", "group_rule", "consent", "request")
_GUARDING = ("rule", "group_rule", "consent")
_NAMING = ("column", "columns", "attribute", "wants", "when", "about")  # as do all in `_column`
_TELLING_APART = ("kind", "rank_of", "to", "opt_out")  # two uses of the same columns

# The plain settings that name a column, of a cohort's config or of that of `solve`.
_PLAIN = {
    "id": "It tells people apart.",
    "email": "Rows that share this address are one person.",
    "name": "It holds people's names.",
    "timestamp": "Of two answers by one person, the later counts.",
    "capacity": "It says how many partners each one takes at most.",
    "minimum": "It says how many partners each one needs at least.",
    "side": "It says which of two sides each one is on.",
    "group": "It names a group with a limit of its own, such as a supervisor.",
    "group_capacity": "It says how many partners that whole group takes.",
    "consent": "Only those who say yes take part.",
    "contact_consent": "Only those who say yes get a mail, and have their details passed on.",
    "ignore": "It is left unused.",
}
_RULES = {
    "same": "Partners give the same answer to {attribute}.",
    "different": "Partners give different answers to {attribute}.",
    "seeks": "Each one's {attribute} is among the other's {wants}.",
    "sides": "Each one meets only the other side of {attribute}.",
    "minors": "Minors and adults are kept apart. Whoever left {attribute} blank meets nobody.",
    "within": "Partners are close in {attribute}.",
    "ahead": "The one who is {side} is ahead of their partner in {attribute}.",
    "timezone": "Partners' time zones are close.",
    "distance": "Partners live near each other.",
    "offers": "Each one's {attribute} covers something in the other's {wants}.",
    "overlap": "Partners have a ticked option in common.",
    "dealbreaker": "Whoever says {on} to {when} meets only those who share their {attribute}.",
    "avoid": "Nobody meets a person whom they name here.",
    "covers": "Each group has someone with each of these.",
    "not_alone": "Nobody is the only one in their group with their answer.",
    "count": "Each group has a limited number of members with each answer.",
}
# A rule that has one of these settings gets these words in place of its kind's.
_VARIANTS = {
    ("within", "min_column"): "Each one's {attribute} is within the other's own limits.",
    ("within", "max_column"): "Each one's {attribute} is within the other's own limits.",
    ("within", "gap_column"): "The gap in {attribute} is within each one's {gap_column}.",
    ("overlap", "busy"): "Partners have an option in common that neither has ticked.",
    ("dealbreaker", "refuses"): "Whoever says {on} to {when} meets nobody who answers {attribute} "
    "with {refuses}.",
    ("count", "values"): "Each group has a set number of members who answer {values}.",
}
_KINDS = {"scale": "a scale", "single": "one choice", "multi": "several choices"}
_WITHOUT_CONSENT = {
    "take part": "takes no part",
    "be contacted": "is matched, but gets no mail, and their details are not passed on",
    "be described": "is matched and mailed, but their partner is not told how well they fit",
}


class Use(Settings):
    """One table of a config or, with no `table`, one plain setting that names a column."""

    table: str
    settings: dict[str, Any]

    @property
    def columns(self) -> list[str]:
        named = (
            value
            for name, value in self.settings.items()
            if not self.table or name in _NAMING or name.endswith("_column")
        )
        return [name for value in named for name in _as_list(value)]

    @property
    def key(self) -> str:
        """A use replaces an earlier one with the same key."""
        if not self.table:
            ((name, value),) = self.settings.items()
            return json.dumps([name, value] if isinstance(value, list) else [name])
        columns = self.columns[:1] if self.table == "question" else sorted(self.columns)
        return json.dumps([self.table, columns, *map(self.settings.get, _TELLING_APART)])

    @property
    def words(self) -> str:
        own = self.settings
        match self.table:
            case "":
                return _PLAIN[next(iter(own))]
            case "question":
                return _question_in_words(own)
            case "ranking":
                return "People with like rankings go together."
            case "request":
                return "Two people who name each other go together, if the rules allow it."
            case "consent":
                return _consent_in_words(own)
        variants = (_VARIANTS.get((own["kind"], name)) for name in own)
        text = next(filter(None, variants), _RULES[own["kind"]])
        return text.format_map(
            {k: _named(v) for k, v in own.items()} | {"on": own.get("on", "yes")}
        )

    @property
    def identifies(self) -> bool:
        """Whether it tells people, or one person's answers, apart."""
        return not self.table and next(iter(self.settings)) in ("id", "email", "name", "timestamp")

    @property
    def guards(self) -> bool:
        """Whether people could meet who must not, were it lost."""
        if self.table:
            return self.table in _GUARDING and self.settings.get("to") != "nothing"
        return "id" in self.settings or not (self.identifies or "ignore" in self.settings)

    def but(self, changes: Mapping[str, Any]) -> "Use":
        return Use(table=self.table, settings=self.settings | dict(changes))


def split_config(config: Mapping[str, Any]) -> tuple[list[Use], dict[str, Any]]:
    """Its uses of columns, and its other settings."""
    uses, others = list[Use](), {}
    for name, value in config.items():
        if name in _TABLES:
            uses += [Use(table=name, settings=_with_weight(table)) for table in value]
        elif name in _PLAIN and name != "side" and isinstance(value, str | list):
            uses += plain_uses(name, value)
        else:
            others[name] = value
    return uses, others


def _with_weight(table: dict[str, Any]) -> dict[str, Any]:
    """An importance may be written as a word."""
    if "importance" not in table:
        return table
    return table | {"importance": IMPORTANCES[importance_level(str(table["importance"]))]}


def plain_uses(name: str, value: str | list[str]) -> Iterator[Use]:
    for one in [[column] for column in value] if isinstance(value, list) else [value]:
        yield Use(table="", settings={name: one})


def joined_config(uses: Iterable[Use], others: Mapping[str, Any]) -> dict[str, Any]:
    config = dict(others)
    for use in uses:
        for name, value in ({use.table: [use.settings]} if use.table else use.settings).items():
            earlier = _as_list(config.get(name, []))
            config[name] = earlier + value if isinstance(value, list) else value
    return config


def _question_in_words(own: Mapping[str, Any]) -> str:
    if "rank_of" in own:
        return f"Scored by the place that people give to {_named(own['rank_of'])}."
    if "about" in own:
        theirs, own_answer = _named(own["about"]), _named(own["column"])
        return f"Scored by how well the partner's {theirs} meets {own_answer}."
    limits = ", by the answers that each one accepts" * ("accept_column" in own)
    return f"Scored as {_KINDS[own.get('type', 'scale')]}{limits}."


def _consent_in_words(own: Mapping[str, Any]) -> str:
    if (to := own.get("to", "take part")) == "nothing":
        return "It is not taken for consent."
    refusal = f"does not say {_named(own['yes']) if 'yes' in own else 'yes'}"
    refusal = "ticks it or says yes" if own.get("opt_out") else refusal
    return f"Whoever {refusal} {_WITHOUT_CONSENT[to]}."


def _named(value: Any) -> str:
    return " or ".join(f"“{one}”" for one in _as_list(value))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
