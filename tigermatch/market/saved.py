"""A cohort's equilibrium, stored as one potential per person, and its file."""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tigermatch.data.archives import load_arrays, save_arrays, utf8
from tigermatch.data.ids import join_ids
from tigermatch.data.pseudonyms import tag_of
from tigermatch.errors import InputError
from tigermatch.market.ipfp import Floats
from tigermatch.runtime.folder import as_path, earlier_file

FORMAT = 1
FILE = "equilibrium.npz"
_MEND = f"Name the {FILE} of `recommend --balance`, or its folder."


@dataclass(frozen=True, eq=False)
class CohortEquilibrium:
    """The equilibrium of a cohort, from which the match rate μ of any pair follows.

    μ(x, y) = exp((score − centre) / (unit × beta) + log_u[x] + log_u[y]).

    `single` is, for each person, the chance that one of their places stays empty. If not `exact`,
    `residual` is the largest in a sample of people.
    """

    ids: pd.Index = field(repr=False)
    log_u: NDArray[np.float64] = field(repr=False)
    single: NDArray[np.float64] = field(repr=False)
    model: str
    beta: float
    centre: float = field(repr=False)
    unit: float = field(repr=False)
    exact: bool
    converged: bool
    residual: float
    sweeps: int

    @property
    def singles(self) -> pd.DataFrame:
        return pd.DataFrame({"id": self.ids, "single": self.single})

    def potentials(self, ids: pd.Index) -> Floats:
        """The log u of these people; NaN for a newcomer."""
        if tag_of(ids) != tag_of(self.ids):
            raise InputError(
                "The saved equilibrium is of a run with another key or setting of `pseudonyms`. "
                "Give that run's config and key, or work it out anew."
            )
        return np.append(self.log_u, np.nan)[join_ids(ids, self.ids)]

    def save(self, path: str | os.PathLike[str]) -> None:
        save_arrays(as_path(path), FORMAT, vars(self) | {"ids": utf8(self.ids)})


def equilibrium_file(path: Path) -> Path:
    file = earlier_file(path, FILE)
    if path.is_dir() and not file.exists():
        raise InputError(f"{path} holds no saved equilibrium. {_MEND}")
    return file


def load_equilibrium(path: Path) -> CohortEquilibrium:
    arrays = load_arrays(path := equilibrium_file(path), FORMAT, _MEND)
    try:
        values: dict[str, Any] = {
            part.name: part.type(arrays[part.name].item())
            for part in fields(CohortEquilibrium)
            if isinstance(part.type, type) and part.type is not pd.Index
        }
        ids = pd.Index(pd.array(pa.array(arrays["ids"]).cast(pa.string()), dtype=str), name="id")
        log_u, single = (arrays[name].astype(float) for name in ("log_u", "single"))
        numbers = np.append(log_u, [values["centre"], *map(values.get, ("beta", "unit"))])
        sound = np.isfinite(numbers).all() and (numbers[-2:] > 0).all() and ids.is_unique
        if sound and log_u.shape == single.shape == ids.shape:
            return CohortEquilibrium(ids, log_u, single, **values)
    except (KeyError, ValueError, TypeError, NotImplementedError):
        pass
    raise InputError(f"{path}: this is not a saved equilibrium. {_MEND}")
