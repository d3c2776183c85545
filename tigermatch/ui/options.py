"""The settings that the page has a control for, and how it reads them from a form."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from werkzeug.datastructures import MultiDict

from tigermatch.errors import InputError, quoted
from tigermatch.text.cells import whole_number
from tigermatch.ui.uses import Use

_WEIGHTS = {"A little": 1, "Somewhat": 10, "Very": 50, "Mandatory": 250}
_NUMBERS = {"gap": "Largest gap", "radius": "Radius", "least": "At least", "most": "At most"}


class Option(NamedTuple):
    name: str  # in the config; a dot leads into a table
    label: str
    kind: Literal["switch", "number", "text", "one", "several"]
    default: Any
    choices: Mapping[str, Any] = {}  # by label
    help: str = ""

    def value_in(self, config: Mapping[str, Any]) -> Any:
        table, _, name = self.name.partition(".")
        if name and not isinstance(config.get(table), Mapping):
            return self.default
        return (config[table] if name else config).get(name or table, self.default)

    def read(self, form: MultiDict[str, str]) -> Any:
        text = form.get(self.name, "").strip()
        if self.kind == "switch":
            return bool(text)
        if self.kind == "several":
            return [self.choices[one] for one in self.choices if one in form.getlist(self.name)]
        if self.kind == "text":
            return text or None
        if self.kind == "one" and text in self.choices:
            return self.choices[text]
        if self.kind == "one" or (number := whole_number(text)) is None:
            wanted = "one of the choices" if self.kind == "one" else "a whole number"
            raise InputError(f"{self.label}: {quoted(text)} is not {wanted}.")
        return number


def changes_in(
    form: MultiDict[str, str], options: Iterable[Option], config: Mapping[str, Any]
) -> dict[str, Any]:
    """The values that differ from the config's, by name."""
    values = {option.name: (option.read(form), option.value_in(config)) for option in options}
    return {name: new for name, (new, old) in values.items() if str(new) != str(old)}


def with_options(config: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A value of None takes its setting out."""
    changed = dict(config)
    for path, value in values.items():
        table, _, name = path.partition(".")
        earlier = changed.get(table)
        if name and isinstance(earlier, str):
            continue  # a column says it for each person
        within = earlier if isinstance(earlier, dict) else {}
        changed[table] = within | {name: value} if name else value
    return {name: value for name, value in changed.items() if value is not None}


def options_of(use: Use) -> list[Option]:
    """What can be adjusted in one use of a column."""
    own = use.settings
    if use.table != "question":
        numbers = (name for name in _NUMBERS if isinstance(own.get(name), int))
        return [Option(name, _NUMBERS[name], "number", own[name]) for name in numbers]
    label = "Weight, for those who gave none" if "importance_column" in own else "Weight"
    weight = Option("importance", label, "one", 10, _WEIGHTS)
    if own.keys() & {"accept_column", "accept", "coverage"}:
        return [weight]
    return [weight, Option("mix", "Prefer", "one", False, {"Alike": False, "A mix": True})]
