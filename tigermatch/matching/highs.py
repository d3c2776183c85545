"""One call of HiGHS, on a programme given as a sparse matrix."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_STOPPED = ("kTimeLimit", "kSolutionLimit")
_NOTHING_FITS = ("kInfeasible", "kObjectiveBound")


class Solved(NamedTuple):
    optimal: bool
    solution: NDArray[np.float64] | None  # the best found; of a relaxation, only its optimum
    value: float
    bound: float
    prices: NDArray[np.float64]  # of the rows of a relaxation


def maximised(
    matrix: Any,
    values: NDArray[np.float64],
    rows: tuple[ArrayLike, ArrayLike],
    upper: ArrayLike,
    deadline: float,
    whole: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Solved:
    """The greatest `values @ x`, for x from 0 to `upper` with `matrix @ x` between the two `rows`.

    The matrix is stored by columns. HiGHS's `options` see the negated values.
    """
    import highspy

    if (left := deadline - time.monotonic()) <= 0:
        return Solved(False, None, -np.inf, np.inf, np.empty(0))
    model, solver = highspy.HighsLp(), highspy.Highs()
    model.num_row_, model.num_col_ = height, width = matrix.shape
    model.col_cost_, model.col_lower_ = -values, np.zeros(width)
    model.col_upper_ = np.full(width, upper, float)
    model.row_lower_, model.row_upper_ = (np.full(height, limit, float) for limit in rows)
    columns = model.a_matrix_
    columns.start_, columns.index_, columns.value_ = matrix.indptr, matrix.indices, matrix.data
    if whole:
        model.integrality_ = [highspy.HighsVarType.kInteger] * width
    usual = {"output_flag": False, "time_limit": left, "mip_rel_gap": 0.0}
    for name, option in {**usual, **(options or {})}.items():
        solver.setOptionValue(name, option)
    solver.passModel(model)
    solver.run()
    status, info, found = solver.getModelStatus().name, solver.getInfo(), solver.getSolution()
    if status in _NOTHING_FITS:
        return Solved(False, None, -np.inf, -np.inf, np.empty(0))
    if not (optimal := status == "kOptimal") and status not in _STOPPED:
        raise RuntimeError(f"HiGHS stopped with the status {status}.")
    solution = np.array(found.col_value) if optimal or (whole and found.value_valid) else None
    value = -info.objective_function_value
    bound = value if optimal else -info.mip_dual_bound if whole else np.inf
    return Solved(optimal, solution, value, bound, -np.array(found.row_dual))
