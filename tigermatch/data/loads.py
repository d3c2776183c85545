"""The limits on people's loads. Someone's load is their number of partners."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class GroupLimits(NamedTuple):
    """Groups, such as a supervisor's projects, whose members' loads add up to at most a limit."""

    names: pd.Index
    of: NDArray[np.int32]  # each person's group, or -1
    capacity: NDArray[np.int32]  # of each group

    def totals(self, values: NDArray[np.integer]) -> NDArray[np.int64]:
        """For each group, the sum of its members' values."""
        return np.bincount(self.of + 1, values, len(self.names) + 1)[1:].astype(np.int64)


@dataclass(frozen=True)
class Loads:
    """How many partners each person may have, and must have."""

    capacity: NDArray[np.int32]
    minimum: NDArray[np.int32]
    groups: GroupLimits | None = None

    @classmethod
    def up_to(cls, capacity: NDArray[np.int32]) -> "Loads":
        return cls(capacity, np.zeros(len(capacity), np.int32))

    def less(self, held: NDArray[np.integer]) -> "Loads":
        """What is left of the limits once people have this many partners."""
        capacity, minimum = (_less(limit, held) for limit in (self.capacity, self.minimum))
        groups = self.groups
        groups = groups and groups._replace(capacity=_less(groups.capacity, groups.totals(held)))
        return replace(self, capacity=capacity, minimum=minimum, groups=groups)


def _less(limit: NDArray[np.int32], used: NDArray[np.integer]) -> NDArray[np.int32]:
    return np.maximum(limit - used, 0).astype(np.int32)
