"""A programme in which people choose among projects. `solve` runs it."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tigermatch.io.drafting import shapes
from tigermatch.io.markets.column_uses import ColumnUse, column_uses, contact_candidates
from tigermatch.io.markets.config import read_solve_config
from tigermatch.io.markets.plans import read_solve_input
from tigermatch.text.options import tally
from tigermatch.ui.accounts import ChoicesAccount
from tigermatch.ui.options import Option
from tigermatch.ui.programme import State
from tigermatch.ui.setup import PSEUDONYMS, Card, Setup, read_export, relative
from tigermatch.ui.uses import Use, joined_config

_FILES = ("input", "people")
_SOLVERS = {
    "Place the most, with the best choices on the whole": "auto",
    "The most first choices, then the most second choices": "rank-maximal",
    "The best choice for whoever is worst off": "max-min",
    "Stable, where supervisors rank students too": "student-project",
}
_CELLS = {
    "As their headers say": None,
    "Places: 1 is best": "ranks",
    "Scores: more is better": "scores",
}
_ZERO = {"Ask if there is one": None, "Not chosen": "unranked", "The first choice": "first"}
_NUMBERING = {"Ask if there is one": None, "Two people": "separate", "One person": "shared"}


class _Reading(NamedTuple):
    uses: list[ColumnUse]
    contact: list[str]  # the columns that a mail could show


@lru_cache(maxsize=4)
def _read_columns(stamps: tuple[tuple[Path, int], ...], config: str) -> _Reading:
    paths = [path for path, _ in stamps]
    for path in paths:
        read_export(path)
    values = json.loads(config) | dict(zip(_FILES, paths, strict=False))
    settings = read_solve_config(None, values | {PSEUDONYMS.name: None})
    return _Reading(column_uses(settings), contact_candidates(settings))


class ProjectsSetup(Setup):
    @property
    def command(self) -> str:
        return "solve"

    def arguments(self, folder: Path) -> list[str]:
        return []

    def drafted(self) -> tuple[list[Use], dict[str, Any]]:
        return [], {"format": 1, "contact": self._contact}

    @property
    def _contact(self) -> list[str]:
        chosen = (use for use in self.state.added if use.key not in self.state.removed)
        return self._reading(joined_config(chosen, {})).contact

    def _reading(self, config: dict[str, Any]) -> _Reading:
        return _read_columns(self.programme.stamps(self.state.exports), json.dumps(config))

    def finished(self, config: dict[str, Any], folder: Path) -> dict[str, Any]:
        paths = (relative(path, folder) for path in self.paths)
        return config | dict(zip(_FILES, paths, strict=False))

    def read(self, config: Path) -> ChoicesAccount:
        return ChoicesAccount(read_solve_input(read_solve_config(config, {})))

    def cards(self) -> list[Card]:
        cards = []
        for column, use, undecided in self._reading(self.config).uses:
            place = Path(column.source).name * (len(self.paths) > 1)
            cells = tally(column)
            offers = self.new_among(_offers(column.name, cells, self.ids_are_fixed))
            card = Card(
                column.name, place, cells, use, self.uses_of(column.name), offers, is_read=True
            )
            if undecided:
                doubt = "It may bear on the matching."
                card = card._replace(doubt=doubt, choices=[offer.words for offer in offers])
            cards.append(card)
        return cards

    def answered(self, card: Card, choice: str) -> State:
        return self.with_use(next(offer for offer in card.offers if offer.words == choice))

    def round_options(self) -> list[Option]:
        return [
            Option("solver", "Aim", "one", "auto", _SOLVERS),
            Option("even_loads", "Spread people evenly over the projects", "switch", False),
            Option("cells", "In a grid, the numbers are", "one", None, _CELLS),
            Option("zero", "In a grid of places, 0 means", "one", None, _ZERO),
            Option(
                "numbering", "A number that stands on both sides means", "one", None, _NUMBERING
            ),
        ]

    def mail_options(self) -> list[Option]:
        names = {name: name for name in self._contact}
        return [Option("contact", "What partners see of each other", "several", [], names)]


def _offers(name: str, cells: Counter[str], ids_are_fixed: bool) -> Iterator[Use]:
    numbers = shapes.share(cells, str.isdigit) > 0.9
    moments = shapes.share(cells, shapes.is_moment) > 0.8
    suits = {
        **dict.fromkeys(("capacity", "minimum", "group_capacity"), numbers),
        "id": not (ids_are_fixed or moments),
        "group": not moments,
        "side": len(cells) == 2,
        "timestamp": moments,
    }
    yield from (Use(table="", settings={setting: name}) for setting in filter(suits.get, suits))
    for setting in ("consent", "contact_consent", "ignore"):
        yield Use(table="", settings={setting: [name]})
