"""What the pages need to know of a programme's input, whichever command matches it."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tomli_w
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.limits import Limit
from tigermatch.data.people import People
from tigermatch.errors import writing_to
from tigermatch.io.tables.table import Table, read_table
from tigermatch.report.tables import write_table
from tigermatch.runtime.atomic import replacing
from tigermatch.runtime.fingerprints import fingerprint
from tigermatch.ui.options import Option, with_options
from tigermatch.ui.programme import Programme, State
from tigermatch.ui.uses import Use, joined_config

CONFIG = "tigermatch.toml"
ROWS = Limit(50_000, "rows on this page", "For a larger file, use the commands.")
PSEUDONYMS = Option(
    "pseudonyms", "Pseudonyms in place of ids, in every download but the mails", "switch", False
)
_SAMPLES = 5
Members = tuple[int, ...]  # a pair, a trio or a group, by positions in the ids


class Card(NamedTuple):
    """One column, as the organiser reviews it."""

    name: str
    place: str  # which file it is in, if there are two
    cells: Counter[str]
    kind: str  # what it is taken for, where no use says so
    uses: list[Use]
    offers: list[Use]  # further uses that suit it
    doubt: str = ""  # if it is undecided, what it may be
    choices: Sequence[str] = ()  # and the answers to choose from
    parts: Sequence[str] = ()  # if it is a grid, its columns
    is_read: bool = False  # whether `kind` is itself a use, which needs no setting

    @property
    def samples(self) -> list[tuple[str, int]]:
        return self.cells.most_common(_SAMPLES)


class Fit(NamedTuple):
    """How well the members of a pair or a group suit each other."""

    value: float  # on the scale that `Account.scale` names; NaN if there is none
    words: str
    bar: float = np.nan  # from 0 to 100, if the value can be drawn so


class Account(ABC):
    """The people of a round, and what the engine says of any of them together."""

    scale: str  # what a fit's value is
    names: Names
    labels: list[str]  # what the page calls each person
    capacity: NDArray[np.int32]
    largest = 2  # of the groups that someone may join

    @cached_property
    def handles(self) -> list[str]:
        """For links, which the browser keeps, so that none holds an id."""
        return [f"{key:016x}" for key in People(self.names.ids).keys(0).tolist()]

    @cached_property
    def by_handle(self) -> dict[str, int]:
        return {handle: person for person, handle in enumerate(self.handles)}

    def roles_of(self, person: int) -> list[int]:
        """Their places among the ids: two for someone who is on both sides."""
        twins = self.names.sides.twins.tolist() if self.names.sides else []
        return next((pair for pair in twins if person in pair), [person])

    def ids_of(self, person: int) -> list[str]:
        """With those of any answers that they have replaced."""
        return [str(self.names.ids[person])]

    @abstractmethod
    def fits(self, units: Sequence[Members]) -> list[Fit]: ...

    def in_order(self, members: Members) -> Members:
        """As the page lists them."""
        return members

    def badness(self, fit: Fit) -> float:
        return -fit.value

    @abstractmethod
    def why(self, members: Members, as_pair: bool = False) -> list[str]:
        """`as_pair` is for two people who would be only a part of a group."""

    @abstractmethod
    def obstacles(self, members: Members) -> list[str]:
        """The rules that they would break."""

    def overloads(self, units: Sequence[Members]) -> list[str]:
        """The minimums and shared limits that a whole matching would break."""
        return []

    def check_lock(self, members: Members) -> None:
        """Raise an InputError if they cannot be kept together by force."""
        return

    @abstractmethod
    def best_for(self, person: int, count: int) -> list[int]: ...

    @abstractmethod
    def without_candidates(self) -> list[tuple[int, str]]:
        """Who would be left with nobody, and why."""


class Setup(ABC):
    """The config that follows from one state of a programme."""

    def __init__(self, programme: Programme, state: State) -> None:
        self.programme, self.state = programme, state
        self.paths = [programme.folder / export for export in state.exports]

    @property
    @abstractmethod
    def command(self) -> str: ...

    @abstractmethod
    def arguments(self, folder: Path) -> list[str]:
        """What the command needs beside the config, when it runs in this folder."""

    @abstractmethod
    def drafted(self) -> tuple[list[Use], dict[str, Any]]:
        """The uses and the other settings before the organiser's changes."""

    @abstractmethod
    def cards(self) -> list[Card]: ...

    @abstractmethod
    def round_options(self) -> list[Option]: ...

    @abstractmethod
    def mail_options(self) -> list[Option]: ...

    @abstractmethod
    def read(self, config: Path) -> Account: ...

    @property
    def has_ids(self) -> bool:
        """And not only the numbers of people's rows."""
        return True

    @property
    def ids_are_fixed(self) -> bool:
        """Whether anything is kept about anyone, which another column of ids would lose."""
        state = self.state
        return self.has_ids and any((state.run, state.history, state.withdrawn, state.forbidden))

    def options(self) -> list[Option]:
        """Results that have pseudonyms could not be read without them."""
        fixed = PSEUDONYMS.value_in(self.config) and (self.state.run or self.state.history)
        return self.round_options() + [PSEUDONYMS] * (not fixed)

    def undecided(self) -> list[Card]:
        return [card for card in self.cards() if card.doubt]

    @abstractmethod
    def answered(self, card: Card, choice: str) -> State:
        """The state in which an undecided column is settled."""

    def remarks(self) -> list[str]:
        """What the round does not guard against."""
        return []

    def finished(self, config: dict[str, Any], folder: Path) -> dict[str, Any]:
        """With the settings that follow from the others, for a config in this folder."""
        return config

    @cached_property
    def uses(self) -> dict[str, Use]:
        state = self.state
        uses = {use.key: use for use in (*self.drafted()[0], *state.added)}
        return {
            key: use.but(state.changed.get(key, {}))
            for key, use in uses.items()
            if key not in state.removed
        }

    def uses_of(self, *columns: str) -> list[Use]:
        return [use for use in self.uses.values() if not set(columns).isdisjoint(use.columns)]

    def new_among(self, offers: Iterable[Use]) -> list[Use]:
        """Those that are not yet in force, and of any that read alike the first."""
        taken = {(key, use.words, *use.columns) for key, use in self.uses.items()}
        new = (use for use in offers if (use.key, use.words, *use.columns) not in taken)
        return list({use.words: use for use in reversed(list(new))}.values())[::-1]

    def with_use(self, use: Use) -> State:
        state = self.state
        return state.but(
            added=(*(one for one in state.added if one.key != use.key), use),
            removed=tuple(key for key in state.removed if key != use.key),
            changed={key: own for key, own in state.changed.items() if key != use.key},
        )

    def can_remove(self, use: Use) -> bool:
        """Without the columns that tell people apart, someone could be matched with themselves."""
        if not use.identifies:
            return use.key in self.uses
        fixed = "id" in use.settings and self.ids_are_fixed
        return use in self.state.added and (not fixed or use in self.uses_without_column())

    def without_use(self, use: Use) -> State:
        """One that tells people apart gives way to the draft's."""
        state = self.state
        return state.but(
            added=tuple(one for one in state.added if one.key != use.key),
            removed=state.removed + (use.key,) * (not use.identifies),
        )

    def with_use_changed(self, use: Use, changes: dict[str, Any]) -> State:
        own = self.state.changed.get(use.key, {}) | changes
        return self.state.but(changed=self.state.changed | {use.key: own})

    def keeping_rules_of(self, earlier: "Setup") -> State:
        """A newer export is drafted anew. No rule may go with that, and the id must stay.

        One whose column is gone or renamed stops the round, until the organiser removes it.
        """
        columns = self._columns()
        lost = [
            use
            for key, use in earlier.uses.items()
            if use.table not in ("question", "ranking")
            if columns.issuperset(use.columns) or use.guards
            if key not in self.uses or (not use.table and use != self.uses[key])
        ]
        return self.state.but(added=(*self.state.added, *lost))

    def uses_without_column(self) -> list[Use]:
        """Those that were added or kept, and name a column that the latest export lacks."""
        columns, added = self._columns(), {use.key for use in self.state.added}
        own = (use for key, use in self.uses.items() if key in added)
        return [use for use in own if not columns.issuperset(use.columns)]

    def _columns(self) -> set[str]:
        shown = {name for card in self.cards() for name in (card.name, *card.parts)}
        return shown.union(*(use.columns for use in self.drafted()[0]))

    @cached_property
    def config(self) -> dict[str, Any]:
        """Less the files and the people that the round's steps add."""
        return with_options(
            joined_config(self.uses.values(), self.drafted()[1]), self.state.options
        )

    @cached_property
    def basis(self) -> str:
        """It changes with all that a result depends on, but the locks and the mails' settings."""
        for_mails = {option.name.partition(".")[0] for option in self.mail_options()}
        config = {name: value for name, value in self.config.items() if name not in for_mails}
        # A rule on dates of birth is drafted for the day on which it is read.
        config["rule"] = [rule | {"as_of": None} for rule in config.get("rule", ())]
        state = self.state
        return fingerprint([repr((config, state.exports, state.withdrawn, state.forbidden))])

    def _as_shown(self) -> dict[str, Any]:
        """The config less any option or choice that has lost its control, and so could not go."""
        shown = {one.name: one for one in (*self.round_options(), *self.mail_options(), PSEUDONYMS)}
        values = {name: value for name, value in self.state.options.items() if name in shown}
        for name, option in shown.items():
            if option.kind == "several":
                values[name] = [v for v in option.value_in(self.config) if v in option.choices]
        return with_options(joined_config(self.uses.values(), self.drafted()[1]), values)

    def write(self, folder: Path) -> Path:
        """Write the config, and the lists that it names, into an empty folder."""
        state, config = self.state, self.finished(self._as_shown(), folder)
        history = [relative(self.programme.results(run), folder) for run in state.history]
        if config.pop(PSEUDONYMS.name, False):
            config[PSEUDONYMS.name] = relative(self.programme.key, folder)
        config |= {"history": history} if history else {}
        config |= {"withdrawn": list(state.withdrawn)} if state.withdrawn else {}
        locked = [pair for members in state.locked for pair in combinations(members, 2)]
        for setting, pairs in (("forced", locked), ("exclude", list(state.forbidden))):
            if pairs:
                path = folder / f"{setting}.csv"
                write_private(pd.DataFrame(pairs, columns=["a", "b"], dtype=str), path)
                config[setting] = path.name
        with writing_to(folder), replacing(folder / CONFIG) as draft:
            draft.write_text(tomli_w.dumps(config), encoding="utf-8")
        return folder / CONFIG


def read_export(path: Path) -> Table:
    table = read_table(path, everything=True)
    ROWS.check(table.rows, path)
    return table


def write_private(table: pd.DataFrame, path: Path) -> None:
    with writing_to(path.parent), replacing(path) as draft:
        write_table(table, draft)


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def told_apart(labels: Sequence[str], ids: pd.Index) -> list[str]:
    """The labels, with the id in place of a blank one and after any that two people share."""
    counts = Counter(labels)
    return [
        label if label and counts[label] == 1 else f"{label} ({own})" if label else str(own)
        for label, own in zip(labels, ids, strict=True)
    ]
