"""People as the kernels take them."""

import numpy as np
from numpy.typing import NDArray

Index = int | np.uint64  # in a kernel, an unsigned one spares the test for a negative index


def positions(people: NDArray[np.integer]) -> NDArray[np.int32]:
    """Contiguous, writable and of 32 bits: any other form would be compiled anew."""
    return np.require(people, np.int32, ["C", "W"])


# A pair of people as one number, so that pairs can be sorted and searched.


def pair_codes(a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.int64]:
    """The same in either order."""
    return np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b)
