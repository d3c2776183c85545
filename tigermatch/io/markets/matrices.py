"""Scores for `solve` that come as a matrix or as a networkx graph."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.ids import Names
from tigermatch.data.own_lists import Listings
from tigermatch.errors import InputError, quoted
from tigermatch.io.markets.scored_pairs import (
    LARGEST_SCORE,
    has_both_directions,
    no_pair,
    note_directions,
    scored_listings,
)
from tigermatch.io.tables.sources import as_frame, is_instance_of
from tigermatch.runtime.memory import must_fit
from tigermatch.runtime.progress import note

SOURCE = "scores"  # as messages name it
_BYTES_A_PAIR = 64  # at the peak
_ROUNDING_UNITS = 32  # np.corrcoef and matrix products are symmetric only up to a few of these
_KINDS = "Give a NumPy array, a SciPy sparse matrix, a DataFrame or a networkx graph."


class _Edges(NamedTuple):
    """The scored pairs of a matrix or a graph, as positions in `ids`."""

    ids: pd.Index
    a: NDArray[np.int32]
    b: NDArray[np.int32]
    score: NDArray[np.float64]
    first_side: NDArray[np.bool_] | None = None  # None for one population
    directed: bool = False


def is_matrix(given: object) -> bool:
    """Whether the first argument of `solve` is a matrix or a graph, and so holds scores."""
    if isinstance(given, np.ndarray) and _rows_are_rankings(given):
        raise InputError(
            "Each row of this array is a permutation, so it may hold preference lists or ranks. "
            "Give it as `lists=` or `ranks=` or, if these are scores, as `scores=`."
        )
    return isinstance(given, np.ndarray) or _is_sparse(given) or _is_graph(given)


def from_matrix(given: Any, minimize: bool) -> tuple[Listings, NDArray[np.bool_] | None]:
    """Everyone's list by score and, if there are two sides, who is on the first."""
    edges = _graph_edges(given) if _is_graph(given) else _matrix_edges(as_frame(given), minimize)
    ids, a, b, score, first_side, directed = edges
    huge = np.flatnonzero(np.abs(score) > LARGEST_SCORE)
    if len(wrong := huge[score[huge] != no_pair(minimize)]):
        k = wrong[0]
        raise InputError(
            f"{SOURCE}: {quoted(ids[a[k]])} and {quoted(ids[b[k]])} have the score {score[k]:g}. "
            f"Give numbers up to {LARGEST_SCORE:g} in size, and NaN or {no_pair(minimize)} for "
            "no pair."
        )
    if directed:
        if len(a) and not minimize and not has_both_directions(a, b):
            raise InputError(
                f"{SOURCE}: the graph is directed, and no pair has an edge in both directions. If "
                "one edge stands for a pair, give graph.to_undirected()."
            )
        note_directions(SOURCE, minimize)
    score = np.ascontiguousarray(score)
    return scored_listings(Names(ids), a, b, score, directed, minimize), first_side


def _is_sparse(given: object) -> bool:
    return any(is_instance_of(given, "scipy.sparse", name) for name in ("sparray", "spmatrix"))


def _is_graph(given: object) -> bool:
    return is_instance_of(given, "networkx", "Graph")


def _rows_are_rankings(array: NDArray[Any]) -> bool:
    if array.ndim != 2 or array.dtype.kind not in "iu" or min(array.shape) < 3:
        return False
    return array.min() in (0, 1) and bool((np.diff(np.sort(array)) == 1).all())


def _has_score(score: NDArray[np.floating], minimize: bool) -> NDArray[np.bool_]:
    """NaN and the worst infinity both mean that there is no pair."""
    return score < np.inf if minimize else score > -np.inf


def _id_index(ids: list[Any]) -> pd.Index:
    """Ids keep their Python types: a tuple stays one id, and 1 beside 2.5 stays an integer."""
    index = pd.Index(ids, dtype=object, name="id", tupleize_cols=False)
    return index.infer_objects() if index.inferred_type in ("string", "integer") else index


def _graph_edges(graph: Any) -> _Edges:
    """As in networkx, `weight` is the score and `bipartite` gives a node's side."""
    if graph.is_multigraph():
        raise InputError(
            f"{SOURCE}: a multigraph may give a pair several scores. Give a Graph or a DiGraph."
        )
    weighted = [weight is not None for *_, weight in graph.edges(data="weight")]
    if any(weighted) and not all(weighted):
        raise InputError(f"{SOURCE}: some edges have a `weight`, and others none. Give each one.")
    if not any(weighted):
        note(f"{SOURCE}: the edges have no attribute `weight`, so each weighs 1.")
    position = {node: k for k, node in enumerate(graph)}
    rows = ((position[u], position[v], w) for u, v, w in graph.edges(data="weight", default=1))
    try:
        edges = np.fromiter(rows, [("a", np.int32), ("b", np.int32), ("score", float)])
    except (TypeError, ValueError, OverflowError) as fault:
        raise InputError(
            f"{SOURCE}: the `weight` of an edge is not a number ({quoted(fault)}). Mend it."
        ) from None
    edges = edges[~np.isnan(edges["score"]) & (edges["a"] != edges["b"])]
    sides = [side for _, side in graph.nodes(data="bipartite")]
    two_sides = all(side in (0, 1) for side in sides) and len(set(sides)) == 2
    first_side = np.equal(sides, 0) if two_sides else None
    ids = _id_index(list(graph))
    return _Edges(ids, edges["a"], edges["b"], edges["score"], first_side, graph.is_directed())


def _matrix_edges(given: Any, minimize: bool) -> _Edges:
    labels = None
    if isinstance(given, pd.DataFrame):
        frame = _labelled(given)
        labels, given = (frame.index, frame.columns), _frame_values(frame)
    matrix, rounding = _scored_cells(given, minimize)
    rows, columns = labels or map(pd.RangeIndex, matrix.shape)
    row, column = matrix.coords
    ids = _shared_ids(rows, columns)
    if ids is not None and (score := _symmetric_scores(matrix, rounding)) is not None:
        upper = row < column
        return _Edges(_id_index(ids.tolist()), row[upper], column[upper], score)
    if ids is not None:
        note(
            f"{SOURCE}: the matrix is square but not symmetric, so its rows and its columns are "
            "two sides. For one population, make it symmetric or give a networkx DiGraph."
        )
    first_side = np.arange(len(rows) + len(columns)) < len(rows)
    return _Edges(
        _ids_of_two_sides(rows, columns), row, column + len(rows), matrix.data, first_side
    )


def _texts(labels: pd.Index) -> pd.Index:
    """Labels as text: read from a CSV, one id is a number in the index and text in the header."""
    return pd.Index(list(map(str, labels)), dtype=object)


def _is_unlabelled(axis: pd.Index) -> bool:
    return isinstance(axis, pd.RangeIndex) and axis.name is None and axis.start == 0


def _labelled(frame: pd.DataFrame) -> pd.DataFrame:
    """With the rows' ids in the index, and columns of the same people in the rows' order."""
    if _is_unlabelled(frame.index) and frame.size:
        frame = _with_first_column_as_index(frame)
    rows, columns = _texts(frame.index), _texts(frame.columns)
    for axis, texts in (("rows", rows), ("columns", columns)):
        if texts.has_duplicates:
            raise InputError(
                f"{SOURCE}: two {axis} have the label {quoted(texts[texts.duplicated()][0])}. Give "
                "each its own id. A table with a row for each pair goes in the first argument."
            )
    if len(rows) == len(columns) and (order := columns.get_indexer(rows)).min(initial=0) >= 0:
        return frame.iloc[:, order]
    return frame


def _with_first_column_as_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Tables of polars and Arrow have no index, so their first column may hold the rows' ids."""
    titles = _texts(frame.columns).str.lower()
    if len(titles) == 3 and titles[-1] in ("score", "weight"):
        raise InputError(
            f"{SOURCE}: this table has a row for each pair, and is no matrix. Give it as the first "
            "argument."
        )
    first = pd.Index(frame.iloc[:, 0].tolist())
    if titles[0] == "id" or isinstance(first[0], str) or set(_texts(first)) == set(titles[1:]):
        return frame.iloc[:, 1:].set_axis(first)
    return frame


def _frame_values(frame: pd.DataFrame) -> NDArray[Any]:
    if (values := frame.to_numpy()).dtype != object:
        return values
    try:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (TypeError, ValueError) as fault:
        raise InputError(
            f"{SOURCE}: a cell is not a number ({quoted(fault)}). Put the ids in the index and the "
            "header. A table with a row for each pair goes in the first argument."
        ) from None


def _scored_cells(given: Any, minimize: bool) -> tuple[Any, float]:
    """The cells that hold a score, as a COO array in row order, and their relative precision."""
    from scipy import sparse

    try:
        values = given if _is_sparse(given) else np.asarray(given)
        if values.dtype == object:
            values = values.astype(float)
    except (TypeError, ValueError, OverflowError):
        values = None
    if values is None or values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(f"{SOURCE}: this is not a matrix of real numbers. {_KINDS}")
    if _is_sparse(values):
        cells = sparse.csr_array(values, dtype=float, copy=True)
        cells.sum_duplicates()
        cells = cells.tocoo()
        scored = _has_score(cells.data, minimize)
        score, row, column = (part[scored] for part in (cells.data, *cells.coords))
    else:
        scored = _has_score(values, minimize) & ~np.ma.getmask(given)
        pairs = int(np.count_nonzero(scored))
        mend = "Give a sparse matrix of each person's best pairs."
        must_fit(_BYTES_A_PAIR * pairs, f"{pairs:,} scores", mend)
        score, (row, column) = values[scored].astype(float), np.nonzero(scored)
    rounding = (
        _ROUNDING_UNITS * float(np.finfo(values.dtype).eps) if values.dtype.kind == "f" else 0
    )
    places = row.astype(np.int32), column.astype(np.int32)
    return sparse.coo_array((score, places), shape=values.shape), min(rounding, 1e-5)


def _shared_ids(rows: pd.Index, columns: pd.Index) -> pd.Index | None:
    """The ids of one population, if the labels allow the rows and columns to be the same people."""
    if len(rows) != len(columns):
        return None
    if _is_unlabelled(columns) or _texts(rows).equals(_texts(columns)):
        return rows
    return columns if _is_unlabelled(rows) else None


def _symmetric_scores(matrix: Any, rounding: float) -> NDArray[np.float64] | None:
    """The scores above the diagonal, in row order, if those below it mirror them."""
    from scipy import sparse

    upper, lower = sparse.triu(matrix, 1, "csr"), sparse.triu(matrix.T, 1, "csr")
    if not (np.array_equal(upper.indptr, lower.indptr) and (upper.indices == lower.indices).all()):
        return None
    # A score near 0 may be the difference of larger terms, and carry their rounding error.
    typical = min(np.median(np.abs(upper.data)), LARGEST_SCORE) if upper.nnz else 0
    if not np.allclose(upper.data, lower.data, rounding, rounding * typical):
        return None
    return upper.data / 2 + lower.data / 2


def _ids_of_two_sides(rows: pd.Index, columns: pd.Index) -> pd.Index:
    """The labels as they are or, if the sides share one, as `row 0` and `column 0`."""
    if not _texts(rows).isin(_texts(columns)).any():
        return _id_index([*rows, *columns])
    sides = (("row", rows), ("column", columns))
    return _id_index([f"{side} {label}" for side, labels in sides for label in labels])
