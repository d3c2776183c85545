"""Per-domain features of every pair, or of chosen pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.pseudonyms import result_order
from tigermatch.errors import InputError, quoted, suggestion
from tigermatch.models.tensors import FEATURES, WIDTH, Features
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.memory import must_fit

_SIDE = 512  # people along the side of a block
_PAIRS_A_TASK = _SIDE**2


@dataclass(frozen=True, repr=False)
class Tensors:
    """Lazy Dask arrays by name, as in `tensors["bound"]`: [a, b, domain], then any direction.

    The names are bound, radius, n_eff, mutual, distance and reliability.
    """

    ids: pd.Index
    domains: list[str]
    stacked: Any  # [a, b, domain, feature]

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str) or name not in FEATURES:
            hint = suggestion(str(name), FEATURES)
            raise InputError(f"No tensor is named {quoted(name)}. {hint}")
        return self.stacked[..., FEATURES[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(FEATURES)

    def __repr__(self) -> str:
        return f"Tensors({len(self.ids):,} people, {len(self.domains)} domains: {', '.join(self)})"

    def compute(self, **options: Any) -> dict[str, NDArray[np.float32]]:
        """All of them in memory, unless that cannot fit. `options` go to Dask."""
        _must_fit_dense(len(self.ids), len(self.domains), copies=2)
        return _by_name(self.stacked.compute(**options))


def lazy_tensors(cohort: Cohort, settings: Scoring) -> Tensors:
    """The features of all pairs, built block by block when they are computed."""
    import dask
    import dask.array as da

    features = dask.delayed(_features(cohort, settings), traverse=False)
    # Dask holds an entry for every block, so the blocks of a large cohort are larger.
    people = da.arange(len(cohort), chunks=max(_SIDE, len(cohort) // 1000), dtype=np.int32)
    extra = {"d": len(cohort.answers.domains), "f": WIDTH}
    stacked = da.blockwise(
        Features.block, "ijdf", features, None, people, "i", people, "j",
        new_axes=extra, align_arrays=False, meta=np.empty((0,) * 4, np.float32),
    )  # fmt: skip
    return Tensors(cohort.ids, cohort.answers.domains, stacked)


def dense_tensors(executor: Executor, cohort: Cohort, settings: Scoring) -> dict[str, NDArray[Any]]:
    n, domains = len(cohort), cohort.answers.domains
    _must_fit_dense(n, len(domains), copies=1)
    stacked, people = (
        np.empty((n, n, len(domains), WIDTH), np.float32),
        np.arange(n, dtype=np.int32)[result_order(cohort.ids)],
    )
    strips = np.array_split(np.arange(n), min(n, 1 + n * n // _PAIRS_A_TASK))
    tasks = (partial(Features.block, rows=people[rows], cols=people) for rows in strips)
    for rows, block in zip(
        strips, executor.in_order(_features(cohort, settings), tasks), strict=True
    ):
        stacked[rows] = block
    ids = cohort.ids.take(people).to_numpy(str)
    return {"ids": ids, "domains": np.array(domains), **_by_name(stacked)}


def listed_tensors(
    executor: Executor, cohort: Cohort, settings: Scoring, pairs: NDArray[np.int32]
) -> Iterator[pd.DataFrame]:
    """A row for each pair and domain, in several frames that are made as they are asked for."""
    domains = cohort.answers.domains
    pairs = pairs[result_order(cohort.ids.take(pairs[:, 0]), cohort.ids.take(pairs[:, 1]))]
    parts = [part.T.copy() for part in np.array_split(pairs, 1 + len(pairs) // _PAIRS_A_TASK)]
    tasks = (partial(Features.pairs, a=a, b=b) for a, b in parts)
    for (a, b), values in zip(
        parts, executor.in_order(_features(cohort, settings), tasks), strict=True
    ):
        table: dict[str, Any] = {
            "a": cohort.ids[a.repeat(len(domains))],
            "b": cohort.ids[b.repeat(len(domains))],
            "domain": pd.Index(domains)[np.tile(np.arange(len(domains)), len(a))],
        }
        for name, tensor in _by_name(values.reshape(-1, WIDTH)).items():
            both = tensor.ndim == 2
            table |= (
                {f"{name}_ab": tensor[:, 0], f"{name}_ba": tensor[:, 1]} if both else {name: tensor}
            )
        yield pd.DataFrame(table)


def _features(cohort: Cohort, settings: Scoring) -> Features:
    return Features(cohort.answers, settings, settings.pam)


def _by_name(stacked: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    return {name: stacked[..., place] for name, place in FEATURES.items()}


def _must_fit_dense(people: int, domains: int, copies: int) -> None:
    size = copies * people**2 * domains * WIDTH * np.float32().nbytes
    must_fit(size, f"The tensors of all pairs of {people:,} people", "Ask for chosen pairs.")
