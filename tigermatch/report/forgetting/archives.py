"""Erases a person from an .npz file: factors, an equilibrium, tensors or an index of rank lists."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.data import factors
from tigermatch.data.archives import load_arrays
from tigermatch.market import saved
from tigermatch.models.tensors import FEATURES
from tigermatch.rank_index.storage import load_index, locked, write_index
from tigermatch.report.forgetting.person import Person
from tigermatch.runtime.atomic import erase_drafts, replacing
from tigermatch.runtime.executor import Executor

# Each kind of file, by the arrays that only it has.
_KINDS = {
    "index": {"rank_index"},
    "factors": {"ids", "taste", "appeal"},
    "equilibrium": {"ids", "log_u", "single"},
    "tensors": {"ids", "domains", *FEATURES},
}
_FORMATS = {"factors": factors.FORMAT, "equilibrium": saved.FORMAT, "tensors": 1}
_BY_PERSON = ("ids", "taste", "appeal", "weight", "side", "market", "log_u", "single")


def archive_kind(path: Path) -> str | None:
    """What an .npz file holds, whatever its name; None for any other file."""
    if path.suffix != ".npz" or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        names = {name.removesuffix(".npy") for name in archive.namelist()}
    return next((kind for kind, own in _KINDS.items() if own <= names), None)


def erase_from_archive(path: Path, kind: str, person: Person) -> bool:
    """Returns whether they were in it."""
    if kind == "index":
        return _erase_from_index(path, person)
    erase_drafts(path)
    arrays = load_arrays(path, _FORMATS[kind], "Delete it.")
    if kind == "factors":  # which also refuses a file whose arrays do not fit each other
        ids = factors.checked_factors(arrays, str(path)).ids
    else:
        ids = pd.Index([n.decode() if isinstance(n, bytes) else n for n in arrays["ids"].tolist()])
    if (kept := ~person.among(ids)).all():
        return False
    arrays |= {name: arrays[name][kept] for name in _BY_PERSON if name in arrays}
    if kind == "tensors":
        arrays |= {name: arrays[name][kept][:, kept] for name in FEATURES}
    else:
        arrays |= _decisions_among(arrays, kept) | {"format": _FORMATS[kind]}
    with replacing(path, keep_access=True) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)
    return True


def _decisions_among(arrays: dict[str, Any], kept: Any) -> dict[str, Any]:
    """The likes and passes between those who stay."""
    if "sender" not in arrays:
        return {}
    sender, receiver = (arrays[end].astype(np.int32) for end in ("sender", "receiver"))
    decisions = factors.Decisions(sender, receiver, arrays.get("liked", np.ones(len(sender), bool)))
    return decisions.renumbered(np.where(kept, kept.cumsum() - 1, -1))._asdict()


def _erase_from_index(path: Path, person: Person) -> bool:
    """The index is built anew, since a list that is only marked as removed stays in its file."""
    with locked(path):
        erase_drafts(path)
        catalogue, layout = load_index(path)
        if not (theirs := person.among(catalogue.owners)).any():
            return False
        catalogue = catalogue.without(catalogue.owners[theirs]).compacted(Executor())
        with replacing(path, keep_access=True) as draft:
            write_index(draft, catalogue, layout)
    return True
