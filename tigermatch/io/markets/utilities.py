"""The matrices of utilities and the capacities of a dense market, checked."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.errors import InputError, listed
from tigermatch.market.ipfp import Floats
from tigermatch.runtime.memory import must_fit

_MOST_LOG_K = 1e9  # beyond this, double precision cannot hold log μ to the default tolerance
_BYTES_A_PAIR = 48


def read_utilities(
    p: Any, q: Any, eligible: Any, capacities: Any, beta: float
) -> tuple[Floats, Floats | None, Floats]:
    """p and q, with −∞ for a pair that cannot form, and the capacities of x and then of y."""
    labels = p.axes if isinstance(p, pd.DataFrame) else [None, None]
    _check_order(*(("p", p) if q is None else ("q", q)), labels[::-1])
    _check_order("eligible", eligible, labels)
    p, q = _utilities(p, q, eligible, beta)
    return p, q, _capacities(capacities, p.shape[: 1 if q is None else 2], labels)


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
