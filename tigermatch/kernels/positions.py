"""People as the kernels take them."""

import numpy as np
from numpy.typing import NDArray


def positions(people: NDArray[np.integer]) -> NDArray[np.int32]:
    """Contiguous, writable and of 32 bits: any other form would be compiled anew."""
    return np.require(people, np.int32, ["C", "W"])
