"""The file of an index: plain arrays in an .npz, which opens without being built again."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tigermatch.data.archives import load_arrays, save_arrays
from tigermatch.data.rank_lists import Ranking
from tigermatch.errors import InputError, writing_to
from tigermatch.kernels.vectors import LANES, aligned
from tigermatch.models.rank_codes import Coder, KendallSettings
from tigermatch.rank_index.catalogue import Catalogue, ShardPart
from tigermatch.rank_index.choice import Crossover, MethodChoice
from tigermatch.rank_index.hashes import Hashes
from tigermatch.rank_index.scan import Scan, ahead_bytes
from tigermatch.rank_index.shard import Shard
from tigermatch.rank_index.tree import Tree, cascade_shapes
from tigermatch.runtime.atomic import erase_drafts, replacing
from tigermatch.runtime.folder import earlier_file
from tigermatch.runtime.locks import Busy, Lock
from tigermatch.runtime.progress import note

FORMAT = 1
NAME = "index.npz"  # in the folder of `ranks build`
_MEND = "Make the index with `tigermatch ranks build`."
_SILENT_SECONDS = 1.0  # of waiting for the lock
_LONGEST_NAME = 100  # of a lock's file, to which a claim adds who made it
_LOCKS: dict[Path, Lock] = {}  # one for each path, so that its holder can take it again


def index_file(path: Path) -> Path:
    return earlier_file(path, NAME)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until nobody else is changing this index."""
    path = path.resolve()
    file = path.with_name(f".{path.name[:_LONGEST_NAME]}.lock")
    lock = _LOCKS.setdefault(file, Lock(file))
    with ExitStack() as held:
        with writing_to(path.parent):
            try:
                held.enter_context(lock.held(_SILENT_SECONDS))
            except Busy as busy:
                mend = f" If it has been killed, delete {busy.claim}" if busy.claim else ""
                note(f"Waiting for {lock.holder()}, which is changing {path}.{mend}")
                held.enter_context(lock.held())
        yield


def save_index(path: Path, catalogue: Catalogue, layout: dict[str, Any]) -> None:
    path = path.resolve()
    with locked(path), writing_to(path.parent):
        erase_drafts(path)  # an interrupted save may have left a draft with everyone's lists
        with replacing(path) as draft:
            write_index(draft, catalogue, layout)


def write_index(path: Path, catalogue: Catalogue, layout: dict[str, Any]) -> None:
    """`layout` has the settings by which its table was read."""
    header = {
        "rankings": catalogue.coder.rankings,
        "kendall": catalogue.coder.settings.model_dump(),
        "shard_size": catalogue.shard_size,
        "next_id": catalogue.next_id,
        "shards": [[part.shard.tied, part.choice] for part in catalogue.parts],
        "layout": layout,
    }
    arrays = {"rank_index": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for number, part in enumerate(catalogue.parts):
        _, sizes, tree, scan, hashes, removed = part.shard
        own = {"places": part.places, "sizes": sizes, "removed": removed, **_id_arrays(part.ids)}
        own |= {f"tree.{name}": array for name, array in tree._asdict().items()}
        own |= {f"scan.{name}": array for name, array in scan._asdict().items()}
        own |= {f"hashes.{name}": array for name, array in hashes._asdict().items()}
        arrays |= {f"{number}.{name}": array for name, array in own.items()}
    save_arrays(path, FORMAT, arrays)


def load_index(path: Path) -> tuple[Catalogue, dict[str, Any]]:
    arrays = load_arrays(path, FORMAT, _MEND)
    try:
        header = json.loads(arrays["rank_index"].tobytes())
        rankings = tuple(Ranking(name, tuple(items)) for name, items in header["rankings"])
        coder = Coder(rankings, KendallSettings(**header["kendall"]))
        parts = tuple(
            _part(coder, arrays, f"{number}.", *shard)
            for number, shard in enumerate(header["shards"])
        )
        catalogue = Catalogue(coder, int(header["shard_size"]), parts, int(header["next_id"]))
        return catalogue, dict(header["layout"])
    except (KeyError, ValueError, TypeError, IndexError):
        raise InputError(
            f"{path}: this is not an index of rank lists, or it is damaged. {_MEND}"
        ) from None


def _part(coder: Coder, arrays: dict[str, Any], prefix: str, tied: bool, choice: Any) -> ShardPart:
    own = {n.removeprefix(prefix): arrays.pop(n) for n in list(arrays) if n.startswith(prefix)}
    tree = Tree(*(own[f"tree.{name}"] for name in Tree._fields))
    if "scan.radii" not in own:  # files from earlier versions lack the panels' centres and radii
        own |= {"scan.centres": tree.codes[:0], "scan.radii": np.zeros(0, np.uint16)}
    scan = Scan(*(own[f"scan.{name}"] for name in Scan._fields))
    hashes = Hashes.empty(tree)  # files from earlier versions have none
    if "hashes.masks" in own:
        hashes = Hashes(*(own[f"hashes.{name}"] for name in Hashes._fields))
    shard = Shard(bool(tied), own["sizes"], tree, scan, hashes, own["removed"])
    part = ShardPart(
        _ids(own), own["places"], shard, MethodChoice(*(Crossover(*pair) for pair in choice))
    )
    _check(coder, part)
    scan = scan._replace(panels=_realigned(scan.panels), ahead=_realigned(scan.ahead))
    return replace(part, shard=shard._replace(scan=scan))


def _realigned(array: Any) -> Any:
    copy = aligned(array.shape, array.dtype)
    copy[...] = array
    return copy


def _check(coder: Coder, part: ShardPart) -> None:
    """Raise ValueError for an array of the wrong shape or type, as the kernels check no bounds."""
    tied, sizes, tree, scan, hashes, removed = part.shard
    size, bits = len(part.ids), coder.bits(tied)
    panels, counted = -(-size // LANES), ahead_bytes(coder)
    balls = panels * bool(len(scan.radii))
    shapes = [
        *((size, coder.items), (size * coder.sets,), (size * bool(len(removed)),)),
        *((size,), (size, -(-bits // 64)), *cascade_shapes(size)),
        *((size,), (panels, -(-bits // 8), LANES), (panels, counted * LANES), (panels,), (panels,)),
        *((balls, -(-bits // 64)), (balls,)),
    ]
    types = "u1", "u1", "?", "i4", "u8", "u1", "u2", "i4", "u1", "u1", "u8", "u8", "u8", "u2"
    found = [(array.shape, array.dtype) for array in (part.places, sizes, removed, *tree, *scan)]
    if found != list(zip(shapes, map(np.dtype, types), strict=True)):
        raise ValueError
    if any(rows.min() < 0 or rows.max() >= size for rows in (tree.rows, scan.rows)):
        raise ValueError
    if not hashes.fits(tree):
        raise ValueError


def _id_arrays(ids: pd.Index) -> dict[str, Any]:
    if pd.api.types.is_integer_dtype(ids):
        return {"ids": ids.to_numpy(np.int64)}
    # Joined anew, since the buffer of a slice may still hold the ids that were cut from it.
    text = pa.concat_arrays(pa.table({"id": ids.array})["id"].cast(pa.large_string()).chunks)
    _, ends, letters = text.buffers()
    ends = np.frombuffer(ends, np.int64, len(ids) + 1)
    return {"ids": np.frombuffer(letters, np.uint8, ends[-1]), "id_ends": ends}


def _ids(own: dict[str, Any]) -> pd.Index:
    if own.get("id_ends", own["ids"]).dtype != np.int64:
        raise ValueError
    if "id_ends" not in own:
        return pd.Index(own["ids"])
    buffers = pa.py_buffer(own["id_ends"]), pa.py_buffer(own["ids"])
    text = pa.LargeStringArray.from_buffers(len(own["id_ends"]) - 1, *buffers)
    text.validate(full=True)
    return pd.Index(text.to_pandas(), dtype=str)
