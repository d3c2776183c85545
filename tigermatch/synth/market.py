"""The synthetic market of Tomita, Togashi, Hashizume and Ohsaka (RecSys 2023)."""

import numpy as np
from numpy.typing import NDArray


def crowded_market(
    repliers: int, applicants: int, crowding: float, seed: list[int]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """p[applicant, replier] and q[replier, applicant]: own taste mixed with one shared order."""
    random = np.random.default_rng(seed)
    p, q = (
        (1 - crowding) * random.random(shape) + crowding * np.linspace(1, 0, shape[1])
        for shape in ((applicants, repliers), (repliers, applicants))
    )
    return p, q
