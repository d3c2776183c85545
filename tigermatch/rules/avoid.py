"""The `avoid` rule: nobody meets a person whom they named, or may have meant."""

from typing import Literal

import numpy as np

from tigermatch.data.people import People
from tigermatch.errors import quoted, row_list
from tigermatch.rules.attributes import OneAttribute
from tigermatch.rules.exclusions import Exclusions
from tigermatch.runtime.progress import note
from tigermatch.sweep.rule import Rule
from tigermatch.text.mentions import Directory, named_pairs


class AvoidSettings(OneAttribute):
    kind: Literal["avoid"]
    outsiders: bool = False  # whether many of those named did not sign up, as with managers

    def bind(self, people: People) -> Rule:
        column = self.column(people, self.attribute)
        named = column.parse(Directory.of(people, self.outsiders).find)
        if (unfound := np.array([cell.unfound > 0 for cell in named])[column.codes]).any():
            note(
                f"{column.source}, column {quoted(column.name)}: an entry fits nobody who signed "
                f"up, in {row_list(column.row_numbers[unfound])}. If it means one of them, put "
                "their id or address there, and check the settings `name` and `email`."
            )
        pairs = named_pairs(column, [cell.possible for cell in named])
        return Exclusions(pairs, f"the avoid rule on {self.attribute}")
