"""`equilibrium`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tigermatch.api.balance import Earlier, cleared, read_earlier, warn_unconverged
from tigermatch.api.options import must_be_cohort, must_fit, running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.errors import InputError, listed
from tigermatch.intake.factors import Factors
from tigermatch.market.dense import dense_equilibrium
from tigermatch.market.ipfp import Floats
from tigermatch.market.saved import CohortEquilibrium
from tigermatch.market.settings import PAPERS_BETA, BalanceSettings
from tigermatch.results import Equilibrium
from tigermatch.runtime.engine import start_engine, take_where

_MOST_LOG_K = 1e9  # beyond this, double precision cannot hold log μ to the default tolerance
_BYTES_A_PAIR = 48


@overload
def equilibrium(p: Cohort, *args: Any, **options: Any) -> CohortEquilibrium: ...
@overload
def equilibrium(p: ArrayLike, *args: Any, **options: Any) -> Equilibrium: ...
def equilibrium(
    p: ArrayLike | Cohort,
    q: ArrayLike | None = None,
    beta: float | None = None,
    capacities: Any = None,
    *,
    eligible: ArrayLike | None = None,
    tolerance: float | None = None,
    max_sweeps: int | None = None,
    start: Earlier = None,
    **options: Any,
) -> Equilibrium | CohortEquilibrium:
    """The Choo-Siow equilibrium of utilities `p[x, y]` and `q[y, x]`, at temperature `beta` (1).

    `capacities` are (of x, of y), each a number or one for each person. With no `q`, a square
    `p` is one population, with one set of capacities. A pair cannot form where a utility is −∞
    or `eligible[x, y]` is false. `options` say where to run, as for `match`.

    >>> equilibrium([[0.0]], [[0.0]]).mu.round(6)
    array([[0.5]])

    Given a cohort, no matrix is made, and `beta` has the default of `recommend`. The result can
    be saved, passed to `recommend`, or given as the `start` of a later call. `options` may then
    change the scoring settings too.
    """
    given = {"beta": beta, "tolerance": tolerance, "max_sweeps": max_sweeps}
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(p, Cohort):
        if any(value is not None for value in (q, capacities, eligible)):
            raise InputError("A cohort has its own capacities and rules. Set them in its config.")
        with running(p, options, balances=True) as (engine, settings):
            settings = settings.changed({"balance": given | {"on": False}})
            earlier = read_earlier(start, p, settings, serving=False)
            return cleared(engine, p, scored_pool(engine, p, settings), settings, earlier).record
    if isinstance(p, Factors):
        must_be_cohort(p)
    if start is not None:
        raise InputError("`start` is for a cohort, whose people have ids. Leave it out.")
    where = take_where(options)
    balance = BalanceSettings.parse(given | options, "equilibrium")
    labels = p.axes if isinstance(p, pd.DataFrame) else [None, None]
    _check_order(*(("p", p) if q is None else ("q", q)), labels[::-1])
    _check_order("eligible", eligible, labels)
    p, q = _utilities(p, q, eligible, balance.beta or PAPERS_BETA)
    capacity = _capacities(capacities, p.shape[: 1 if q is None else 2], labels)
    with start_engine(**where) as engine:
        result = dense_equilibrium(engine, p, q, capacity, balance)
    if not result.converged:
        warn_unconverged(result.residual, result.sweeps)
    return result


def _check_order(name: str, given: Any, labels: Sequence[pd.Index | None]) -> None:
    """People go by position, so labels that disagree with those of p would mix them up."""
    for own, expected in zip(getattr(given, "axes", ()), labels, strict=False):
        named = not any(isinstance(axis, pd.RangeIndex | None) for axis in (own, expected))
        if named and not own.equals(expected):
            raise InputError(
                f"{name} has the labels {listed(own.astype(str), 3)} where p[x, y] calls for "
                "others, or for another order. Reorder it, or give plain arrays."
            )


def _numbers(given: Any, name: str) -> Floats:
    with suppress(TypeError, ValueError, OverflowError):
        if not np.iscomplexobj(given):
            return np.asarray(given, float)
    raise InputError(f"{name} is not a regular array of real numbers. Mend it.")


def _utilities(p: Any, q: Any, eligible: Any, beta: float) -> tuple[Floats, Floats | None]:
    p, q = _numbers(p, "p"), None if q is None else _numbers(q, "q")
    if p.ndim != 2 or not p.size:
        raise InputError(f"p has the shape {p.shape}. Give a matrix p[x, y] of one pair at least.")
    if (p if q is None else q).shape != p.shape[::-1]:
        other = "there is no q" if q is None else f"q has {q.shape}"
        raise InputError(
            f"p has the shape {p.shape} and {other}. Give q[y, x], of shape {p.shape[::-1]}."
        )
    must_fit(_BYTES_A_PAIR * p.size, f"The arrays of {p.size:,} pairs", "Give factors instead.")
    allowed = None if eligible is None else _numbers(eligible, "eligible") > 0
    if allowed is not None and allowed.shape != p.shape:
        raise InputError(f"eligible has the shape {allowed.shape}. Give that of p, {p.shape}.")
    if q is None:  # what people make of themselves does not matter
        allowed = ~np.eye(len(p), dtype=bool) & (allowed is None or allowed & allowed.T)
    if allowed is not None:
        p, q = np.where(allowed, p, -np.inf), None if q is None else np.where(allowed.T, q, -np.inf)
    for name, values in (("p", p), ("q", q)):
        if values is not None and not (fine := values < _MOST_LOG_K * beta).all():
            row, col = np.argwhere(~fine)[0]
            raise InputError(
                f"{name}[{row}, {col}] is {values[row, col]}. Give a number under "
                f"{_MOST_LOG_K:g} × beta, or -inf for a pair that cannot form."
            )
    return p, q


def _capacities(given: Any, sizes: tuple[int, ...], labels: Sequence[pd.Index | None]) -> Floats:
    if len(sizes) == 1 or not np.iterable(given):
        given = [given] * len(sizes)
    if len(given) != len(sizes):
        raise InputError(f"capacities has {len(given)} parts. Give two: (of x, of y).")
    parts = []
    for side, part, size, names in zip("xy", given, sizes, labels, strict=False):
        _check_order(f"The capacity of {side}", part, [names])
        values = _numbers(1 if part is None else part, f"The capacity of {side}")
        if values.shape not in ((), (size,)):
            raise InputError(
                f"The capacities of {side} have the shape {values.shape}. Give one, or {size:,}."
            )
        parts.append(values := np.broadcast_to(values, size))
        if not (fine := (values == 0) | ((values >= 1e-12) & (values <= 1e12))).all():
            raise InputError(
                f"The capacity of {side} number {fine.argmin()} is {values[fine.argmin()]}. "
                "Give 0, or a number from 1e-12 to 1e12."
            )
    return np.concatenate(parts)
