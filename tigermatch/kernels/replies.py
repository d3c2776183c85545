"""The apply-then-reply model: a replier's queue is Poisson-binomial, so no sampling is needed."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import kernel

_NEGLIGIBLE = 1e-20  # a length of the queue this unlikely is below the rounding of the sum


@kernel
def attention(applying: NDArray[np.float64]) -> NDArray[np.float64]:
    """[replier, place]: the mean of 1 / (1 + applicants ahead), from the chances to apply."""
    out = np.empty_like(applying)
    ahead, shares = np.empty(applying.shape[1] + 1), 1 / np.arange(1, applying.shape[1] + 2)
    for replier in range(len(applying)):
        ahead[0], longest = 1.0, 0
        for place, chance in enumerate(applying[replier]):
            mean, carried = 0.0, 0.0
            for count in range(longest + 1):
                likelihood = ahead[count] if ahead[count] > _NEGLIGIBLE else 0.0
                mean += likelihood * shares[count]
                ahead[count], carried = likelihood * (1 - chance) + carried, likelihood * chance
            if carried > _NEGLIGIBLE:
                longest += 1
                ahead[longest] = carried
            out[replier, place] = mean
    return out
