"""The `avoid` rule: nobody meets a person whom they named, or may have meant."""

from typing import Literal

import numpy as np

from tigermatch.data.people import People, in_both_roles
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
        pairs = in_both_roles(named_pairs(column, [cell.possible for cell in named]), people.sides)
        unfound = np.array([cell.unfound > 0 for cell in named])[column.codes]
        if unfound.any() and not (self.outsiders and len(pairs)):
            rows = row_list(column.row_numbers[unfound])
            fault = f"an entry fits nobody who signed up, in {rows}"
            note(
                f"{column.source}, column {quoted(column.name)}: "
                f"{'no entry fits anyone who signed up' if self.outsiders else fault}. If it means "
                "one of them, put their id or address there, and check the settings `name` and "
                "`email`."
            )
        return Exclusions(pairs, f"the avoid rule on {self.attribute}")
