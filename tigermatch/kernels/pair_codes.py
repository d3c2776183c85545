"""A pair of people as one number, so that pairs can be sorted and searched."""

import numpy as np
from numpy.typing import NDArray


def pair_codes(a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.int64]:
    """The same in either order."""
    return np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b)
